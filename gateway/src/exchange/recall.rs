//! What the store knows that bears on an exchange, and the decision that follows from it.

use std::sync::Arc;

use jiff::Timestamp;
use maskgate_rules::{
    Blocked, Canonical, Decision, Denial, Findings, Heed, Inspection, KnownValues, Permit, Sightings, Subject,
};
use maskgate_schemas::{Ask, Record};
use maskgate_store::{Context, Scope, ScopeName, Snapshot};

use super::{
    Caller, Errand, Refusal,
    inspect::{Inspected, Outline},
    memory::{self, Precaution},
    message::Message,
    standing,
};
use crate::gateway::Facts;

/// An exchange that consent allows, in its scope.
pub struct Admitted {
    pub scope: Arc<Scope>,
    /// Present if the recipient's persona has aliases.
    pub(super) alias_scope: Option<Arc<Scope>>,
    /// Whether the agent may hold masks of values that it must not see.
    pub(super) has_own_masks: bool,
    pub permit: Permit,
    pub(super) context: Arc<Context>,
    pub(super) subject: Option<Arc<Subject>>,
    near_values: Vec<Arc<KnownValues>>,
}

pub struct Recalled {
    findings: Findings,
    spelt: Vec<Canonical>,
    outline: Outline,
}

pub struct Decided {
    pub(super) decision: Decision,
    /// The forms in the text that may be stored aliases.
    pub(super) spelt: Vec<Canonical>,
    pub(super) outline: Outline,
    pub(super) precaution: Precaution,
}

pub async fn admit(
    facts: &Facts<'_>,
    caller: &Caller,
    message: &Message<'_>,
    now: Timestamp,
    record: &mut Record,
) -> Result<Admitted, Refusal> {
    let (snapshot, agent) = (&facts.snapshot, &caller.agent);
    let mut admitted = Admitted::uncovering_nothing(snapshot, &caller.scope, now).await?;
    (record.subject, record.conversation) =
        (admitted.scope.subject().cloned(), admitted.scope.conversation().cloned());
    admitted.context = snapshot.context(&admitted.scope, &facts.policy.topics).await?;
    match permit(caller, message, admitted.subject.as_deref(), now) {
        Ok(_) if admitted.context.controls.private => {}
        Ok(permit) => admitted.permit = permit,
        Err(refusal) => caller.enforce(refusal, record)?,
    }
    if caller.recipient.persona.has_aliases() {
        admitted.alias_scope = Some(snapshot.scope(&caller.scope.for_aliases()).await?);
    }
    let mut sources = facts.policy.recipients.iter().filter(|recipient| recipient.reply_persona.is_some());
    admitted.has_own_masks = sources.any(|source| agent.recipients.contains(source.name()))
        || snapshot.withholds_from(&agent.name).await?;
    Ok(admitted)
}

fn permit(
    caller: &Caller,
    message: &Message<'_>,
    subject: Option<&Subject>,
    now: Timestamp,
) -> Result<Permit, Refusal> {
    // Restoring sends nothing.
    let Some(purpose) = caller.purpose.as_ref().filter(|_| caller.errand != Errand::Restore) else {
        return Ok(Permit::for_nobody());
    };
    if caller.recipient.is_read_only && caller.errand == Errand::Request && !message.is_read(caller) {
        return Err(Refusal::ReadOnly(caller.recipient.name().clone()));
    }
    if caller.agent.requires_subject && subject.is_none() {
        return Err(Refusal::NoSubject);
    }
    caller.recipient.consent.admit(purpose, subject, now).map_err(|denial| refusal(caller, denial))
}

pub(super) fn refusal(caller: &Caller, denial: Denial) -> Refusal {
    let recipient = caller.recipient.name().clone();
    let is_required = matches!(denial, Denial::NoGrant(_));
    match (denial, caller.scope.subject.clone().zip(caller.purpose.clone())) {
        (Denial::Unregistered(kind), _) => Refusal::Unregistered { recipient, kind },
        (Denial::NoGrant(kinds) | Denial::Needs(kinds), Some((subject, purpose))) => {
            let (agent, role, days) = (
                caller.agent.name.clone(),
                caller.recipient.consent.role.clone(),
                caller.recipient.grant_days,
            );
            Refusal::Asking {
                ask: Box::new(Ask { subject, agent, recipient, role, purpose, kinds, days }),
                is_required,
            }
        }
        _ => Refusal::NoSubject,
    }
}

pub async fn recall(
    facts: &Facts<'_>,
    caller: &Caller,
    admitted: &Admitted,
    Inspected { inspection, outline }: Inspected<'_>,
    now: Timestamp,
) -> Result<Recalled, Refusal> {
    let heed = match facts.policy.recognises_topics {
        _ if admitted.context.controls.private => Heed::Mask,
        true => Heed::Recognise,
        false => Heed::Ignore,
    };
    let mut findings = admitted
        .findings(&facts.snapshot, inspection.heeding_topics(heed), now)
        .await?
        .without_spread_words(outline.unmaskable_from);
    let spelt = standing::recognise(facts, caller, admitted, &mut findings, now).await?;
    Ok(Recalled { findings, spelt, outline })
}

impl Admitted {
    /// The scope with this name, for text that no grant applies to.
    pub async fn uncovering_nothing(
        snapshot: &Snapshot<'_>,
        name: &ScopeName,
        now: Timestamp,
    ) -> Result<Self, Refusal> {
        let scope = snapshot.scope(name).await?;
        let (subject, near_values) =
            (snapshot.subject(&scope).await?, snapshot.near_values(&scope, now).await?);
        let permit = Permit::uncovering_nothing(subject.as_deref());
        Ok(Self {
            scope,
            alias_scope: None,
            has_own_masks: false,
            permit,
            context: Arc::default(),
            subject,
            near_values,
        })
    }

    /// What the detectors found, and all known values.
    pub async fn findings(
        &self,
        snapshot: &Snapshot<'_>,
        inspection: Inspection<'_>,
        now: Timestamp,
    ) -> Result<Findings, Refusal> {
        let sightings = self.sight(snapshot, inspection);
        let known = snapshot.known(&self.scope, sightings.forms(), now).await?;
        Ok(sightings.resolve(&known))
    }

    pub(super) fn sight<'a>(&'a self, snapshot: &Snapshot<'_>, inspection: Inspection<'a>) -> Sightings<'a> {
        // The named subject comes first: a value that is registered to several counts as theirs.
        let sets: Vec<_> = self
            .subject
            .iter()
            .map(|subject| &subject.values)
            .chain(self.near_values.iter().map(Arc::as_ref))
            .collect();
        inspection.naming_subject(self.subject.is_some()).sight(&sets, &snapshot.filters().known)
    }
}

impl Recalled {
    pub async fn decide(
        self,
        facts: &Facts<'_>,
        caller: &Caller,
        admitted: &Admitted,
        message: &Message<'_>,
        now: Timestamp,
        record: &mut Record,
    ) -> Result<Decided, Refusal> {
        let Self { findings, spelt, outline } = self;
        let topics = findings.topics;
        record.topics = topics.iter().collect();
        let decision = findings.decide(&caller.recipient.persona, &admitted.permit).map_err(
            |Blocked { kind, tallies }| {
                record.findings = tallies;
                Refusal::Blocked { recipient: caller.recipient.name().clone(), kind }
            },
        )?;
        record.findings = decision.tallies().to_vec();
        if let Some(last) =
            decision.replacements().last().filter(|last| last.range.end > outline.unmaskable_from)
        {
            return Err(Refusal::Unmaskable(last.kind));
        }
        match caller.recipient.consent.check_needs(&decision, &admitted.permit) {
            Ok(()) => {}
            Err(_) if admitted.context.controls.private => {
                caller.enforce(Refusal::Private(caller.recipient.name().clone()), record)?
            }
            Err(denial) => caller.enforce(refusal(caller, denial), record)?,
        }
        let precaution = memory::decide(facts, caller, admitted, message, topics, now, record).await?;
        Ok(Decided { decision, spelt, outline, precaution })
    }
}
