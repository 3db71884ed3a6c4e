//! Puts masks in the place of findings.

use std::sync::Arc;

use bytes::Bytes;
use http::Request;
use jiff::Timestamp;
use maskgate_rules::{Persona, Texts};
use maskgate_schemas::{Action, Pseudonym, Record};
use maskgate_store::{Issue, Minted, Minting, Pending, Scope};
use maskgate_wire::{Documents, Protocol, Rewritten, Storage};

use super::{
    Caller, Errand, Refusal,
    memory::Precaution,
    message::{Changes, Message},
    recall::{Admitted, Decided},
    standing,
};
use crate::{
    gateway::Facts,
    pieces::{Masker, Numbers, Patch},
    policy::Target,
    reply::Carried,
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
    pub alias_scope: Option<Arc<Scope>>,
    /// Whether the agent may hold masks of values that it must not see.
    pub has_own_masks: bool,
    pub carried: Carried,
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
    /// Whether a registered or withheld value leaves in clear, and whose.
    pub uncovers: bool,
    pub uncovered_owner: Option<Pseudonym>,
    /// For an observed exchange, what would have left. Only a watcher sees it.
    pub preview: Option<Request<Bytes>>,
    pub needs_review: bool,
}

pub async fn mask(
    facts: &Facts<'_>,
    caller: &Caller,
    admitted: &Admitted,
    message: &Message<'_>,
    Decided { mut decision, spelt, outline, precaution }: Decided,
    now: Timestamp,
    record: &mut Record,
) -> Result<Masked, Refusal> {
    if caller.errand.is_handed_back() {
        decision.fall_back(|_, one| {
            one.withheld.is_some() && matches!(one.action, Action::Clear | Action::Generalize)
        });
    }
    let minting = Minting {
        scope: &admitted.scope,
        alias_scope: admitted.alias_scope.as_ref(),
        spelt: &spelt,
        numbers: &[],
        now,
    };
    let Minted { entries, mut pending } = facts.snapshot.mint(&minting, &mut decision).await?;
    if caller.errand != Errand::DryRun {
        decision.tallies().clone_into(&mut record.findings);
    }
    let mut masker = Masker::new(&caller.recipient.fields, Patch::all(&decision, &entries))
        .sparing(&outline.sealed.issued, message.protocol);
    let (is_untouched, has_masks) =
        (entries.is_empty(), decision.replacements().iter().any(|one| one.action != Action::Clear));
    let (uncovers, uncovered_owner) = (decision.uncovers(), decision.uncovered_owner().cloned());
    let subjects = standing::subjects_withheld(facts, caller, admitted, now).await?;
    let carried = Carried::of(&decision, entries, subjects, facts.snapshot.erasure_revision());
    // The decision ends before the walk makes another copy of the body.
    facts.snapshot.entrust(&mut pending, decision.into_texts());

    let mut changes = if is_untouched {
        Changes { body: outline.unmasked, ..Changes::default() }
    } else {
        message.walk(&facts.policy, caller, &mut masker, outline.carriers)?
    };
    if precaution == Precaution::SwitchStoringOff {
        let body = changes.body.get_or_insert_with(|| message.body.to_vec().into());
        body.bytes = Storage::switch_off(&body.bytes)
            .ok_or(Refusal::MemoryDisabled(caller.recipient.name().clone()))?;
    }
    check_harmless(caller, message, &changes, has_masks, uncovers)?;

    let Masker { numbers, has_masked_base64, in_turns, .. } = masker;
    let (dropped, issue) = outline.sealed.settle(in_turns, &record.findings);
    changes.body = without_blocks(message, changes.body, &dropped)?
        .or_else(|| without_wrapper(facts, admitted, message));

    let documents = std::mem::take(&mut changes.documents);
    let masks =
        Masks { carried, numbers, has_masked_base64, issue, documents, ..Masks::none(admitted, message) };
    let evidence = Evidence {
        pending,
        uninspected: outline.uninspected,
        uncovers,
        uncovered_owner,
        preview: None,
        needs_review: precaution == Precaution::Review,
    };
    Ok(Masked { changes, masks, evidence })
}

/// Refuses masks that would do damage at the recipient.
fn check_harmless(
    caller: &Caller,
    message: &Message<'_>,
    changes: &Changes,
    has_masks: bool,
    uncovers: bool,
) -> Result<(), Refusal> {
    let is_changed = changes.body.is_some() || changes.query.is_some() || changes.path.is_some();
    // What a source's reply generalised looks like any other value.
    let may_be_less = || caller.recipient.reply_persona.as_ref().is_some_and(Persona::generalizes);
    if caller.replaces
        && caller.recipient.named_persona.is_none()
        && ((is_changed && has_masks) || message.has_stand_ins || may_be_less())
    {
        return Err(Refusal::WouldOverwrite(caller.recipient.name().clone()));
    }
    // A withheld value may be anything, such as `..`.
    if let Some(rest) = changes.path.as_ref().filter(|_| uncovers) {
        let target =
            Target { path: [caller.recipient.destination.prefix(), rest].concat(), ..caller.target.clone() };
        caller.policy.confine(&caller.recipient, &target, &caller.agent)?;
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
    let has_findings = !admitted.sight(&facts.snapshot, facts.policy.rules.inspect(texts)).is_empty();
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
            alias_scope: admitted.alias_scope.clone(),
            has_own_masks: admitted.has_own_masks,
            carried: Carried::default(),
            protocol,
            numbers: Numbers::default(),
            has_masked_base64: false,
            documents: Documents::default(),
            issue: Issue::default(),
        }
    }
}
