//! What the store knows that bears on an exchange, and the decision that follows from it.

use std::sync::Arc;

use jiff::Timestamp;
use maskgate_rules::{
    Blocked, Decision, Denial, Findings, Inspection, KnownValues, Permit, Sightings, Subject,
};
use maskgate_schemas::Record;
use maskgate_store::Scope;

use super::{
    Caller, Errand, Refusal,
    inspect::{Inspected, Outline},
    message::Message,
};
use crate::gateway::Facts;

/// An exchange that consent allows, in its scope.
pub struct Admitted {
    pub(super) scope: Arc<Scope>,
    pub(super) permit: Permit,
    subject: Option<Arc<Subject>>,
    near_values: Vec<Arc<KnownValues>>,
}

pub struct Recalled {
    findings: Findings,
    outline: Outline,
}

pub struct Decided {
    pub(super) decision: Decision,
    pub(super) outline: Outline,
}

pub async fn admit(
    facts: &Facts<'_>,
    caller: &Caller,
    message: &Message<'_>,
    now: Timestamp,
    record: &mut Record,
) -> Result<Admitted, Refusal> {
    let scope = facts.snapshot.scope(&caller.scope).await?;
    (record.subject, record.conversation) = (scope.subject().cloned(), scope.conversation().cloned());
    let subject = facts.snapshot.subject(&scope).await?;
    let permit = match permit(caller, message, subject.as_deref(), now) {
        Ok(permit) => permit,
        Err(refusal) => caller.enforce(refusal, record).map(|()| Permit::for_nobody())?,
    };
    let near_values = facts.snapshot.near_values(&scope, now).await?;
    Ok(Admitted { scope, permit, subject, near_values })
}

fn permit(
    caller: &Caller,
    message: &Message<'_>,
    subject: Option<&Subject>,
    now: Timestamp,
) -> Result<Permit, Refusal> {
    let recipient = caller.recipient.name().clone();
    // Restoring sends nothing.
    let Some(purpose) = caller.purpose.as_ref().filter(|_| caller.errand != Errand::Restore) else {
        return Ok(Permit::for_nobody());
    };
    if caller.recipient.is_read_only && caller.errand == Errand::Request && !message.is_read(caller) {
        return Err(Refusal::ReadOnly(recipient));
    }
    if caller.agent.requires_subject && subject.is_none() {
        return Err(Refusal::NoSubject);
    }
    caller.recipient.consent.admit(purpose, subject, now).map_err(|denial| match denial {
        Denial::NoSubject => Refusal::NoSubject,
        Denial::NoGrant => Refusal::NoGrant { recipient, purpose: purpose.clone() },
    })
}

pub async fn recall(
    facts: &Facts<'_>,
    admitted: &Admitted,
    inspected: Inspected<'_>,
    now: Timestamp,
) -> Result<Recalled, Refusal> {
    let sightings = admitted.sight(facts, inspected.inspection);
    let known = facts.snapshot.known(&admitted.scope, sightings.forms(), now).await?;
    Ok(Recalled {
        findings: sightings.resolve(&known).without_spread_words(inspected.outline.unmaskable_from),
        outline: inspected.outline,
    })
}

impl Admitted {
    pub(super) fn sight<'a>(&'a self, facts: &Facts<'_>, inspection: Inspection<'a>) -> Sightings<'a> {
        // The named subject comes first: a value that is registered to several counts as theirs.
        let sets: Vec<_> = self
            .subject
            .iter()
            .map(|subject| &subject.values)
            .chain(self.near_values.iter().map(Arc::as_ref))
            .collect();
        inspection.naming_subject(self.subject.is_some()).sight(&sets, facts.snapshot.filter())
    }
}

impl Recalled {
    pub fn decide(
        self,
        caller: &Caller,
        admitted: &Admitted,
        record: &mut Record,
    ) -> Result<Decided, Refusal> {
        let decision = self.findings.decide(&caller.recipient.persona, &admitted.permit).map_err(
            |Blocked { kind, tallies }| {
                record.findings = tallies;
                Refusal::Blocked { recipient: caller.recipient.name().clone(), kind }
            },
        )?;
        record.findings = decision.tallies().to_vec();
        match decision.replacements().last().filter(|last| last.range.end > self.outline.unmaskable_from) {
            Some(last) => Err(Refusal::Unmaskable(last.kind)),
            None => Ok(Decided { decision, outline: self.outline }),
        }
    }
}
