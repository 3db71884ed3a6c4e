//! Puts masks in the place of findings.

use std::sync::Arc;

use bytes::Bytes;
use http::{Method, Request};
use jiff::Timestamp;
use maskgate_rules::{Decision, Texts};
use maskgate_schemas::{Action, Pseudonym};
use maskgate_store::{Issue, Pending, Scope, ToMask};
use maskgate_wire::{Documents, Protocol, Rewritten};

use super::{
    Caller, Errand, Refusal,
    message::{Changes, Message},
    recall::{Admitted, Decided},
};
use crate::{
    gateway::Facts,
    pieces::{Masker, Numbers},
};

/// The changes that leave only what may leave. Only [`mask`] makes one.
pub struct Masked {
    changes: Changes,
    masks: Masks,
    evidence: Evidence,
}

/// What it takes to undo a request's masks in its reply.
pub struct Masks {
    pub scope: Arc<Scope>,
    pub protocol: Protocol,
    pub numbers: Numbers,
    /// Whether a mask left inside base64, and so may come back inside it.
    pub has_masked_base64: bool,
    pub documents: Documents,
    /// What a block that the recipient signs in its reply is issued under.
    pub issue: Issue,
}

/// What goes to the store with the record.
#[derive(Default)]
pub struct Evidence {
    pub pending: Pending,
    pub uninspected: Vec<String>,
    pub uncovered_owner: Option<Pseudonym>,
    /// For an observed exchange, what would have left. Only a watcher sees it.
    pub preview: Option<Request<Bytes>>,
}

pub async fn mask(
    facts: &Facts<'_>,
    caller: &Caller,
    admitted: &Admitted,
    message: &Message<'_>,
    Decided { decision, outline }: Decided,
    now: Timestamp,
) -> Result<Masked, Refusal> {
    let (tokens, pending) = facts.snapshot.tokens(&admitted.scope, to_mask(&decision), now).await?;
    let mut masker = Masker::new(&caller.recipient.fields, &decision, &tokens)
        .sparing(&outline.sealed.issued, message.protocol);
    let mut changes = if tokens.is_empty() {
        Changes::default()
    } else {
        message.walk(&facts.policy, caller, &mut masker, outline.carriers)?
    };
    check_harmless(caller, message, &changes)?;

    let Masker { numbers, has_masked_base64, in_turns, .. } = masker;
    let (dropped, issue) = outline.sealed.settle(in_turns, decision.tallies());
    changes.body = without_blocks(message, changes.body, &dropped)?
        .or_else(|| without_wrapper(facts, admitted, message));

    let documents = std::mem::take(&mut changes.documents);
    let masks = Masks { numbers, has_masked_base64, issue, documents, ..Masks::none(admitted, message) };
    let uncovered_owner = decision.uncovered_owner().cloned();
    Ok(Masked {
        changes,
        masks,
        evidence: Evidence { pending, uninspected: outline.uninspected, uncovered_owner, preview: None },
    })
}

fn to_mask(decision: &Decision) -> impl ExactSizeIterator<Item = ToMask<'_>> {
    decision.replacements().iter().map(|replacement| ToMask {
        kind: replacement.kind,
        value: decision.value(replacement),
        is_reversible: replacement.action == Action::Token,
        is_composite: replacement.is_composite,
    })
}

/// Refuses masks that would do damage at the recipient.
fn check_harmless(caller: &Caller, message: &Message<'_>, changes: &Changes) -> Result<(), Refusal> {
    let replaces =
        caller.errand == Errand::Request && matches!(message.head.method, Method::PUT | Method::PATCH);
    let is_changed = changes.body.is_some() || changes.query.is_some() || changes.path.is_some();
    if replaces && is_changed && caller.recipient.named_persona.is_none() {
        return Err(Refusal::WouldOverwrite(caller.recipient.name().clone()));
    }
    if message.is_signed_over(caller, changes) { Err(Refusal::Signed) } else { Ok(()) }
}

fn without_blocks(
    message: &Message<'_>,
    masked: Option<Rewritten>,
    dropped: &[bool],
) -> Result<Option<Rewritten>, Refusal> {
    if !dropped.contains(&true) {
        return Ok(masked);
    }
    let body = masked.as_ref().map_or(&message.body[..], |body| &body.bytes);
    let cause = maskgate_wire::Error::Unsupported(
        "a signed block that may no longer leave cannot be taken out of it",
    );
    Ok(Some(
        message.protocol.without_blocks(body, dropped).ok_or(Refusal::Wire { part: "body", cause })?.into(),
    ))
}

/// The decoded body, if its coding holds a finding. gzip can carry a file name, and zstd and brotli any
/// metadata, outside what they decode to.
fn without_wrapper(facts: &Facts<'_>, admitted: &Admitted, message: &Message<'_>) -> Option<Rewritten> {
    let mut texts = message.is_coded.then(Texts::default)?;
    let readable = message.received.utf8_chunks().map(|chunk| chunk.valid());
    readable.filter(|text| text.len() >= 6).for_each(|text| texts.push_name(text));
    let has_findings = !admitted.sight(facts, facts.policy.rules.inspect(texts)).forms().is_empty();
    has_findings.then(|| message.body.to_vec().into())
}

impl Masked {
    pub(super) fn into_parts(self) -> (Changes, Masks, Evidence) {
        (self.changes, self.masks, self.evidence)
    }
}

impl Masks {
    pub(super) fn none(admitted: &Admitted, message: &Message<'_>) -> Self {
        let (scope, protocol) = (admitted.scope.clone(), message.protocol);
        Self {
            scope,
            protocol,
            numbers: Numbers::default(),
            has_masked_base64: false,
            documents: Documents::default(),
            issue: Issue::default(),
        }
    }
}
