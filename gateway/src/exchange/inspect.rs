//! Gathers all of a request's text and lets the detectors read it.

use maskgate_rules::{Inspection, Texts, household::Scout};
use maskgate_schemas::Record;
use maskgate_wire::{Carriers, Rewritten};

use super::{
    Admitted, Caller, Errand, Refusal, attachments, household,
    message::{Changes, Message},
    sealed::Sealed,
};
use crate::{
    gateway::{Facts, Gateway},
    pieces::Gatherer,
    policy::Policy,
};

/// The headers that every client sends. A term such as `agent` must not refuse them all.
const COMMON_HEADERS: [&str; 8] = [
    "accept",
    "accept-language",
    "cache-control",
    "content-encoding",
    "content-type",
    "range",
    "referer",
    "user-agent",
];

pub struct Inspected<'p> {
    pub(super) inspection: Inspection<'p>,
    pub(super) outline: Outline,
}

/// What later steps need to know about the text, beside its findings.
pub struct Outline {
    /// From here on the text comes from places that cannot hold a mask.
    pub unmaskable_from: usize,
    pub uninspected: Vec<String>,
    pub sealed: Sealed,
    pub carriers: Carriers,
    /// The body as it leaves if nothing in it needs a mask, unless that is as it came.
    pub unmasked: Option<Rewritten>,
}

pub async fn inspect<'p>(
    gateway: &Gateway,
    facts: &'p Facts<'_>,
    caller: &Caller,
    admitted: &Admitted,
    message: &mut Message<'_>,
    sealed: Sealed,
    record: &mut Record,
) -> Result<Inspected<'p>, Refusal> {
    let policy = &*facts.policy;
    let mut scout = Scout::default();
    let mut gathered = gather(policy, caller, message, &sealed, &mut scout);
    if let Err(Refusal::Wire { part: "body", .. }) = gathered {
        Box::pin(attachments::replace(gateway, facts, caller, message, &sealed, record)).await?;
        gathered = gather(policy, caller, message, &sealed, &mut scout);
    }
    let (mut texts, uninspected, Changes { carriers, body: unmasked, .. }) = gathered?;
    attachments::check_quoted(&texts)?;
    let unmaskable_from = texts.end();
    unmaskable(caller, message).for_each(|text| texts.push_name(text));
    if texts.end() > Texts::MAX_BYTES {
        return Err(Refusal::TooLarge(policy.limits.body_bytes));
    }
    household::check(facts, caller, admitted, scout, &texts, record).await?;
    Ok(Inspected {
        inspection: policy.rules.inspect_for(&caller.agent.name, texts),
        outline: Outline { unmaskable_from, uninspected, sealed, carriers, unmasked },
    })
}

/// The text, what is left unread, and what the walk changes of its own accord.
fn gather(
    policy: &Policy,
    caller: &Caller,
    message: &Message<'_>,
    sealed: &Sealed,
    scout: &mut Scout,
) -> Result<(Texts, Vec<String>, Changes), Refusal> {
    let mut gatherer = Gatherer::new(&caller.recipient.fields, message.body.len()).sparing(&sealed.issued);
    gatherer.scout = Some(scout);
    let changes = message.walk(policy, caller, &mut gatherer, Carriers::Unseen)?;
    Ok((gatherer.texts, gatherer.uninspected, changes))
}

/// What the agent chose, in places that cannot hold a mask.
fn unmaskable<'a>(caller: &'a Caller, message: &'a Message<'_>) -> impl Iterator<Item = &'a str> {
    let origin = &caller.target.origin;
    let chosen_host = (caller.errand == Errand::Request
        && caller.recipient.destination.origin().is_none()
        && origin.address().is_none())
    .then_some(&*origin.host);
    let own_method = Some(message.head.method.as_str()).filter(|method| method.len() > "OPTIONS".len());
    let names = message.headers.iter().map(|(name, _)| name.as_str());
    let own_names = names.filter(|name| !COMMON_HEADERS.contains(name));
    chosen_host.into_iter().chain(own_method).chain(own_names)
}
