//! Puts the record of an exchange on disk before any of it leaves.

use bytes::Bytes;
use http::Request;
use jiff::Timestamp;
use maskgate_schemas::{Record, Verdict};
use maskgate_store::{Attempt, Attested, Raising, Scope};
use maskgate_vocab::Topics;
use sha2::{Digest, Sha256};

use super::{Admitted, Caller, Errand, Masks, Refusal, mask::Evidence, review::Reviewed};
use crate::{
    gateway::{Facts, Gateway},
    policy::Handling,
};

/// A request whose record and new vault entries are synced. [`Attested`] comes only from the store, so
/// only [`attest`] makes one.
pub struct Cleared {
    pub caller: Caller,
    pub request: Request<Bytes>,
    pub masks: Masks,
    pub attested: Attested,
    /// The topics that came up for the first time in the conversation.
    pub notices: Topics,
    _attested_here: (),
}

pub async fn attest(
    gateway: &Gateway,
    facts: &Facts<'_>,
    caller: Caller,
    admitted: &Admitted,
    Reviewed(outgoing): Reviewed,
    draft: &Record,
    attempt: Attempt,
) -> Result<Cleared, Refusal> {
    let (request, masks, evidence) = outgoing.into_parts();
    let record = complete(facts, &caller, &masks.scope, &evidence, request.body(), draft).await?;
    let Evidence { pending, uncovers, preview, .. } = evidence;
    let watched = (gateway.watchers.are_there() && caller.errand != Errand::DryRun).then(|| record.clone());
    let (snapshot, now) = (&facts.snapshot, Timestamp::now());
    let topics = Topics::from_iter(record.topics.iter().copied()).without(admitted.context.recent(now));
    // A crash from here on leaves a record of a request that may not have left, and never the reverse.
    let (attested, notices) = if topics.is_empty() || caller.errand == Errand::DryRun {
        (snapshot.attest(record, Some(&masks.scope), pending, attempt).await?, Topics::default())
    } else {
        let raising = Raising { topics, policy: facts.policy.topics.clone(), now };
        Box::pin(snapshot.attest_raising(*record, &masks.scope, pending, raising, attempt)).await?
    };
    tracing::debug!(attestation = %attested.id(), agent = %caller.agent.name, recipient = %caller.recipient.name(), "cleared");
    if caller.errand != Errand::DryRun {
        gateway.metrics.count_forwarded(&draft.findings);
    }
    if let Some(record) = watched {
        let masked =
            if caller.recipient.handling == Handling::Mask { Some(&request) } else { preview.as_ref() };
        gateway.watchers.cleared(*record, attested, masked.filter(|_| !uncovers));
    }
    Ok(Cleared { caller, request, masks, attested, notices, _attested_here: () })
}

/// Adds the verdict, and what can be said of the body, to `draft`.
async fn complete(
    facts: &Facts<'_>,
    caller: &Caller,
    scope: &Scope,
    evidence: &Evidence,
    body: &[u8],
    draft: &Record,
) -> Result<Box<Record>, Refusal> {
    let (handling, uncovered) = (caller.recipient.handling, evidence.uncovered_owner.as_ref());
    let verdict = if handling == Handling::Observe { Verdict::Observed } else { Verdict::Forwarded };
    let mut record = Box::new(draft.clone());
    (record.uninspected, record.verdict) = (evidence.uninspected.clone(), Some(verdict));
    let shows_value = record.findings.iter().any(|tally| record.shows(tally) && tally.kind != "place");
    let may_hold_subjects_value = evidence.uncovers
        || record.household.is_some()
        || shows_value
        || (scope.subject().is_some() && !record.uninspected.is_empty());
    match caller.errand {
        Errand::DryRun | Errand::Restore => record.verdict = None,
        Errand::Tunnel => {}
        _ if handling == Handling::Mask && !may_hold_subjects_value => {
            record.sent_sha256 = Some(hex::encode(Sha256::digest(body)))
        }
        // A plain digest would let a reader of the record test guesses at what left in clear.
        _ => {
            let owner = uncovered.or_else(|| draft.findings.iter().find_map(|tally| tally.owner.as_ref()));
            let owner = owner.or_else(|| draft.household.as_ref()?.owner.as_ref());
            record.sent_hmac = Some(hex::encode(facts.snapshot.salted_digest(scope, owner, body).await?));
        }
    }
    Ok(record)
}
