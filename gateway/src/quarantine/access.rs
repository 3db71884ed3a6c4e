//! Decides each access to a blob, and attests it either way before a byte is read.

use http::{Response, StatusCode};
use maskgate_schemas::{
    Access, Capability, Class, Decision, Event, Flaw, Metadata, Personal, Record, RefusalCode, TransformCall,
};
use maskgate_store::{Attempt, Error::Stale, Pending, ScopeName, Snapshot, Stored};

use super::{MAX_BLOB_BYTES, masking, transforms};
use crate::{
    body::Body,
    exchange::{Admitted, Asker, Inbound, MAX_ATTEMPTS, Refusal, Refused},
    own_routes::Call,
};

const MAX_CALL_BYTES: usize = 1 << 20;
const MAX_JUSTIFICATION_CHARS: usize = 1000;
const MAX_ID_CHARS: usize = 128;
/// Stands for the source of content that no recipient gave, in the scope of the agent's masks.
const OWN_SOURCE: &str = "maskgate.quarantine";

/// An access that is allowed and attested. Only [`allow`] makes one, and only it leads to a blob's content.
pub struct Allowed<'a> {
    pub call: &'a Call,
    /// Older than the decision, so an erasure since then keeps any output from being attested.
    pub snapshot: Snapshot<'a>,
    pub stored: Stored,
    pub scope: ScopeName,
    pub admitted: Admitted,
    /// That of the access, for the record of its output to start from.
    pub record: Record,
    _allowed_here: (),
}

#[derive(Debug, Clone, thiserror::Error)]
pub enum Denied {
    #[error("this agent was not given `{0}`; an operator can add it to the agent's `capabilities`")]
    Capability(Capability),
    #[error(
        "this agent has no exception for raw exports; an operator can state one in the agent's `raw_export`"
    )]
    Exception,
    #[error("a call needs `{0}`, of 1 to {1} characters")]
    Incomplete(&'static str, usize),
    /// The caller is not told which of these it is.
    #[error(
        "this agent has no such pointer for this session and subject; it may have expired or been purged"
    )]
    Pointer(&'static str),
    #[error("`input_class` must declare the blob's class, which is `{0}`")]
    Class(Class),
    #[error("nothing is derived from `secret.token`")]
    Secret,
    #[error("a caller can never lower a class")]
    Lowered,
    #[error("`session_id` differs from the request's conversation")]
    Session,
    #[error("the text may not become public: {}", .0.iter().map(|flaw| flaw.as_str()).collect::<Vec<_>>().join(", "))]
    Flawed(Vec<Flaw>),
    #[error("the blob cannot be read: {0}")]
    Unreadable(String),
    #[error("`after` is not the `next` of an earlier call on this blob")]
    Cursor,
    #[error("the output does not fit its schema, so it is withheld")]
    Output,
    #[error("the content is larger than the quarantine's limit of {} MiB", MAX_BLOB_BYTES >> 20)]
    TooLarge,
    #[error(
        "the blob has a document or a row that must be read whole, and is larger than the limit of {} MiB; an operator can raise `limits.body_mib`",
        .0 >> 20
    )]
    Uncut(usize),
    #[error(
        "this reply is quarantined, and a part of it could cut a value in two; ask for all of it, without `Range`"
    )]
    Part,
}

pub async fn transform(
    call: &Call,
    capability: Capability,
    inbound: &mut Inbound,
) -> Result<Response<Body>, Refused> {
    let request = inbound.document(MAX_CALL_BYTES).await;
    guarded(call, capability, request.as_ref(), |allowed, request| {
        Box::pin(transforms::run(allowed, capability, request))
    })
    .await
}

pub(super) type Work<'a> = futures_util::future::BoxFuture<'a, Result<Response<Body>, Refusal>>;

/// Runs `work` if the access is allowed. A refusal, before it or by it, is attested as a denial.
pub(super) async fn guarded<'a>(
    call: &'a Call,
    capability: Capability,
    request: Result<&'a TransformCall, &Refusal>,
    work: impl Fn(Allowed<'a>, &'a TransformCall) -> Work<'a>,
) -> Result<Response<Body>, Refused> {
    let mut record = Record { event: Event::QuarantineAccess, ..call.record() };
    let mut refusal = Refusal::Store(Stale);
    for _ in 0..MAX_ATTEMPTS {
        let access = Access {
            capability: Some(capability),
            capability_version: Capability::VERSION,
            ..Access::default()
        };
        record.access = Some(access.into());
        let attempt = async {
            let request = request.map_err(Clone::clone)?;
            work(allow(call, capability, request, &mut record).await?, request).await
        };
        match attempt.await {
            Ok(reply) => return Ok(reply),
            Err(Refusal::Store(Stale)) => {}
            Err(other) => {
                refusal = other;
                break;
            }
        }
    }
    (record.decision, record.verdict, record.refusal) =
        (Some(Decision::Deny), Some(refusal.verdict()), Some(refusal.code()));
    record
        .access
        .iter_mut()
        .for_each(|access| (access.rule, access.output_class) = (rule(&refusal).into(), None));
    let attested = call.gateway.store.append(record.clone()).await.ok();
    Err(Refused::new(&call.gateway, refusal, &record, attested))
}

async fn allow<'a>(
    call: &'a Call,
    capability: Capability,
    request: &TransformCall,
    record: &mut Record,
) -> Result<Allowed<'a>, Refusal> {
    let (store, asker) = (&call.gateway.store, &call.asker);
    let snapshot = store.fresh_snapshot().await?;
    let stored = request.pointer_id.as_ref().map(|pointer| store.blob(pointer)).transpose()?.flatten();
    let metadata = stored.as_ref().map(|stored| &stored.blob.metadata);
    let scope = scope(asker, request, metadata)?;
    let admitted = Admitted::uncovering_nothing(&snapshot, &scope, jiff::Timestamp::now()).await?;
    (record.subject, record.conversation) =
        (admitted.scope.subject().cloned(), admitted.scope.conversation().cloned());
    record.sender = metadata
        .and_then(|metadata| metadata.sender_id.as_ref())
        .map(|id| store.pseudonym(id))
        .transpose()?
        .flatten();

    let words = [
        (&request.justification, MAX_JUSTIFICATION_CHARS),
        (&request.run_id, MAX_ID_CHARS),
        (&request.step_id, MAX_ID_CHARS),
    ];
    let [justification, run_id, step_id] =
        words.map(|(text, limit)| text.as_ref().filter(|text| fits(text, limit)));
    let ids = ids(asker, request, metadata);
    let masked = async |text| masking::for_the_record(call, &snapshot, &admitted, &ids, text).await;
    record.access = Some(Box::new(Access {
        capability: Some(capability),
        capability_version: Capability::VERSION,
        input_class: request.input_class,
        justification: masked(justification).await?,
        output_class: stored.as_ref().map(|stored| transforms::output_class(capability, stored.blob.class)),
        pointer_id: request.pointer_id.clone(),
        rule: if capability == Capability::RawExport { "raw-export-exception" } else { "capability" }.into(),
        run_id: masked(run_id).await?,
        step_id: masked(step_id).await?,
    }));
    let stored = decide(asker, capability, request, stored)?;
    let record = Record { decision: Some(Decision::Allow), ..record.clone() };
    snapshot.attest(record.clone().into(), None, Pending::default(), Attempt::Again).await?;
    Ok(Allowed { call, snapshot, stored, scope, admitted, record, _allowed_here: () })
}

fn decide(
    asker: &Asker,
    capability: Capability,
    request: &TransformCall,
    stored: Option<Stored>,
) -> Result<Stored, Denied> {
    if !asker.agent.capabilities.contains(&capability) {
        return Err(if capability == Capability::RawExport {
            Denied::Exception
        } else {
            Denied::Capability(capability)
        });
    }
    let needed = [
        ("justification", &request.justification, MAX_JUSTIFICATION_CHARS),
        ("session_id", &request.session_id, MAX_JUSTIFICATION_CHARS),
        ("run_id", &request.run_id, MAX_ID_CHARS),
        ("step_id", &request.step_id, MAX_ID_CHARS),
    ];
    if let Some((name, _, limit)) =
        needed.iter().find(|(_, text, limit)| !text.as_ref().is_some_and(|text| fits(text, *limit)))
    {
        return Err(Denied::Incomplete(name, *limit));
    }
    let (stored, session) =
        (stored.ok_or(Denied::Pointer("unknown-pointer"))?, session(asker, request.session_id.clone())?);
    let Metadata { agent, channel, subject, session_id, .. } = &stored.blob.metadata;
    match stored.blob.class {
        _ if channel.as_str() == crate::review::CHANNEL => Err(Denied::Pointer("under-review")),
        _ if *agent != asker.agent.name && !asker.agent.channels.contains(channel) => {
            Err(Denied::Pointer("other-agent"))
        }
        _ if session_id.is_some() && *session_id != session => Err(Denied::Pointer("other-session")),
        _ if subject.is_some() && asker.subject.is_some() && *subject != asker.subject => {
            Err(Denied::Pointer("other-subject"))
        }
        class if request.input_class != Some(class) => Err(Denied::Class(class)),
        Class::Secret if capability != Capability::RawExport => Err(Denied::Secret),
        _ => Ok(stored),
    }
}

/// A session is a conversation, so the two cannot differ.
pub(super) fn session(asker: &Asker, named: Option<Personal>) -> Result<Option<Personal>, Denied> {
    match (named.filter(|id| !id.reveal().is_empty()), &asker.conversation) {
        (Some(named), Some(own)) if named != *own => Err(Denied::Session),
        (named, own) => Ok(named.or_else(|| own.clone())),
    }
}

/// What a sender writes is taken to be about them, so that erasing them reaches its masks.
fn scope(asker: &Asker, request: &TransformCall, metadata: Option<&Metadata>) -> Result<ScopeName, Refusal> {
    let source = metadata.and_then(|metadata| metadata.source.clone());
    let subject = metadata.and_then(|metadata| metadata.subject.as_ref().or(metadata.sender_id.as_ref()));
    Ok(ScopeName {
        agent: asker.agent.name.clone(),
        recipient: source
            .map_or_else(|| OWN_SOURCE.parse(), Ok)
            .map_err(|error| Refusal::Malformed(format!("{error}")))?,
        subject: subject.or(asker.subject.as_ref()).cloned(),
        conversation: request.session_id.clone().or_else(|| asker.conversation.clone()),
        is_agents: false,
    })
}

/// A record has these only as pseudonyms. Each comes with what stands for it in the agent's own words.
fn ids<'a>(
    asker: &'a Asker,
    request: &'a TransformCall,
    metadata: Option<&'a Metadata>,
) -> Vec<(&'a str, &'static str)> {
    let calls = [
        (&asker.subject, "[SUBJECT]"),
        (&asker.conversation, "[SESSION]"),
        (&request.session_id, "[SESSION]"),
    ];
    let blobs =
        metadata.into_iter().flat_map(|Metadata { subject, session_id, sender_id, thread_id, .. }| {
            [
                (subject, "[SUBJECT]"),
                (session_id, "[SESSION]"),
                (sender_id, "[SENDER]"),
                (thread_id, "[THREAD]"),
            ]
        });
    calls.into_iter().chain(blobs).filter_map(|(id, mask)| Some((id.as_ref()?.reveal(), mask))).collect()
}

fn fits(text: &Personal, limit: usize) -> bool {
    (1..=limit).contains(&text.reveal().trim().chars().count())
}

fn rule(refusal: &Refusal) -> &'static str {
    match refusal {
        Refusal::Quarantine(Denied::Capability(_)) => "capability",
        Refusal::Quarantine(Denied::Exception) => "raw-export-exception",
        Refusal::Quarantine(Denied::Incomplete(..)) => "incomplete-call",
        Refusal::Quarantine(Denied::Pointer(rule)) => rule,
        Refusal::Quarantine(Denied::Session) => "other-session",
        Refusal::Quarantine(Denied::Class(_) | Denied::Lowered) => "declared-class",
        Refusal::Quarantine(Denied::Secret) => "secret",
        Refusal::Quarantine(Denied::Flawed(_)) => "verifier",
        Refusal::Quarantine(Denied::Output) => "output-schema",
        Refusal::Obstacle(_) => "approval",
        other => other.code().as_str(),
    }
}

impl Denied {
    pub fn class(&self) -> (RefusalCode, StatusCode) {
        match self {
            Self::Incomplete(..) | Self::Cursor => (RefusalCode::Unreadable, StatusCode::BAD_REQUEST),
            Self::Unreadable(_) | Self::Output => (RefusalCode::Unreadable, StatusCode::UNPROCESSABLE_ENTITY),
            Self::TooLarge | Self::Uncut(_) => (RefusalCode::TooLarge, StatusCode::PAYLOAD_TOO_LARGE),
            _ => (RefusalCode::Blocked, StatusCode::FORBIDDEN),
        }
    }
}
