//! Puts masks in the place of findings, and builds the request that leaves.

use std::sync::Arc;

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Method, Request, header};
use jiff::Timestamp;
use maskgate_rules::Texts;
use maskgate_schemas::{Action, Pseudonym};
use maskgate_store::{Pending, Scope, ToMask};

use super::{
    Caller, Refusal,
    message::{Changes, Message},
    recall::{Admitted, Decided},
};
use crate::{
    gateway::Facts,
    headers,
    pieces::{Masker, Numbers},
    policy::{Policy, Target},
};

/// A request that holds only what may leave. Only [`mask`] makes one.
pub struct Masked {
    pub(super) request: Request<Bytes>,
    pub(super) masks: Masks,
    pub(super) pending: Pending,
    pub(super) uninspected: Vec<String>,
    pub(super) uncovered_owner: Option<Pseudonym>,
}

/// What it takes to undo a request's masks in its reply.
pub struct Masks {
    pub scope: Arc<Scope>,
    pub numbers: Numbers,
}

pub async fn mask(
    facts: &Facts<'_>,
    caller: &Caller,
    admitted: &Admitted,
    message: &Message<'_>,
    Decided { decision, outline }: Decided,
    now: Timestamp,
) -> Result<Masked, Refusal> {
    let values = decision.replacements().iter().map(|replacement| ToMask {
        kind: replacement.kind,
        value: decision.value(replacement),
        is_reversible: replacement.action == Action::Token,
        is_composite: replacement.is_composite,
    });
    let (tokens, pending) = facts.snapshot.tokens(&admitted.scope, values, now).await?;

    let recipient = &*caller.recipient;
    let mut masker = Masker::new(&recipient.fields, &decision, &tokens);
    let mut changes = if tokens.is_empty() {
        Changes::default()
    } else {
        message.walk(&facts.policy, caller, &mut masker)?
    };
    if matches!(*message.method, Method::PUT | Method::PATCH)
        && changes.touch_content()
        && recipient.named_persona.is_none()
    {
        return Err(Refusal::WouldOverwrite(recipient.name().clone()));
    }
    let body = match (changes.body.take(), &message.coded) {
        (None, None) => Sent::AsItCame(message.body.clone()),
        (None, Some(coded)) if !wrapper_holds_findings(facts, admitted, coded) => {
            Sent::AsItCame(coded.clone())
        }
        (None, Some(_)) => Sent::Rewritten(message.body.clone()),
        (Some(masked), _) => Sent::Rewritten(masked.into()),
    };
    Ok(Masked {
        request: request(&facts.policy, caller, message, changes, body)
            .map_err(|error| Refusal::upstream(recipient.name(), error))?,
        masks: Masks { scope: admitted.scope.clone(), numbers: masker.numbers },
        pending,
        uninspected: outline.uninspected,
        uncovered_owner: decision.uncovered_owner().cloned(),
    })
}

enum Sent {
    AsItCame(Bytes),
    /// Without a content coding.
    Rewritten(Bytes),
}

/// gzip can carry a file name, and zstd and brotli any metadata, outside what they decode to.
fn wrapper_holds_findings(facts: &Facts<'_>, admitted: &Admitted, coded: &[u8]) -> bool {
    let mut texts = Texts::default();
    coded
        .utf8_chunks()
        .map(|chunk| chunk.valid())
        .filter(|text| text.len() >= 6)
        .for_each(|text| texts.push_name(text));
    !admitted.sight(facts, facts.policy.rules.inspect(texts)).forms().is_empty()
}

fn request(
    policy: &Policy,
    caller: &Caller,
    message: &Message<'_>,
    changes: Changes,
    body: Sent,
) -> Result<Request<Bytes>, tower::BoxError> {
    let mut sent = HeaderMap::with_capacity(message.headers.len() + message.credentials.len() + 4);
    let mut changed = changes.headers.into_iter().peekable();
    for (index, &(name, value)) in message.headers.iter().enumerate() {
        let masked =
            changed.next_if(|(changed, _)| *changed == index).map(|(_, value)| HeaderValue::try_from(value));
        if matches!(body, Sent::AsItCame(_))
            || !(name == header::CONTENT_ENCODING || headers::is_body_digest(name))
        {
            sent.append(name, masked.unwrap_or_else(|| Ok(value.clone()))?);
        }
    }
    // A key to this gateway is no recipient's business, wherever the agent put it.
    let is_foreign = |value: &HeaderValue| policy.keys.holder(headers::bare_key(value.as_bytes())).is_none();
    sent.extend(
        message
            .credentials
            .iter()
            .filter(|(_, value)| is_foreign(value))
            .map(|&(name, value)| (name.clone(), value.clone())),
    );
    if let Some(credential) = &caller.recipient.credential {
        sent.insert(
            &credential.header,
            credential.value.clone().ok_or("its `credential` could not be read; start the gateway again")?,
        );
    }
    // A reply would only be decoded again to restore it.
    sent.insert(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"));

    let (Sent::AsItCame(body) | Sent::Rewritten(body)) = body;
    if body.is_empty() && matches!(*message.method, Method::POST | Method::PUT | Method::PATCH) {
        sent.insert(header::CONTENT_LENGTH, HeaderValue::from(0));
    }
    let Target { origin, path, query } = &caller.target;
    let path = changes
        .path
        .map_or_else(|| path.clone(), |rest| [caller.recipient.destination.prefix(), &rest].concat());
    let target = Target { origin: origin.clone(), path, query: changes.query.or_else(|| query.clone()) };
    let mut request = Request::builder().method(message.method).uri(target.to_string()).body(body)?;
    *request.headers_mut() = sent;
    Ok(request)
}
