//! The answer to a dry run. Nothing is stored but its record, and no hold opens.

use std::collections::BTreeMap;

use bytes::Bytes;
use http::{HeaderValue, Request, header::CONTENT_TYPE};
use maskgate_schemas::{Action, Forecast, Foreseen, Record, Verdict};

use super::{Caller, Refusal, mask::Masked, message::Message, refusal::lacking};
use crate::{gateway::Facts, policy::Handling, review::Obstacle};

pub async fn answer(
    facts: &Facts<'_>,
    caller: &Caller,
    message: &Message<'_>,
    masked: Result<Masked, Refusal>,
    record: &mut Record,
) -> Result<Request<Bytes>, Refusal> {
    let handling = caller.recipient.handling;
    let (body, uninspected) = match masked.map(Masked::into_parts) {
        _ if handling == Handling::Tunnel => (None, vec!["*".to_owned()]),
        Ok((changes, _, evidence)) => {
            let masked = changes.body.filter(|_| handling == Handling::Mask);
            (
                String::from_utf8(masked.map_or_else(|| message.body.to_vec(), |body| body.bytes)).ok(),
                evidence.uninspected,
            )
        }
        Err(refusal) => caller.enforce(refusal, record).map(|()| (None, Vec::new()))?,
    };
    let noted = caller.noted().filter(|_| handling != Handling::Observe);
    let answer =
        if let Some(Refusal::Asking { ask, .. }) = noted { facts.snapshot.answer(ask).await? } else { None };
    let reviewed = || caller.reviews_all().then_some(Obstacle::WouldWait.into());
    let refusal = noted.map(|noted| noted.clone().after(answer)).or_else(reviewed);
    let refusal = refusal.as_ref();
    let (message, ask) = match refusal {
        Some(Refusal::Asking { ask, is_required }) => (Some(lacking(ask, *is_required)), Some(ask)),
        refusal => (refusal.map(Refusal::to_string), None),
    };
    let forecast = Forecast {
        verdict: refusal.map_or(
            if handling == Handling::Observe { Verdict::Observed } else { Verdict::Forwarded },
            Refusal::verdict,
        ),
        refusal: refusal.map(Refusal::code),
        needs_consent: ask.is_some(),
        asks_for: ask.map(|ask| ask.kinds.clone()).unwrap_or_default(),
        findings: outcomes(record, handling),
        message,
        uninspected,
        body,
    };
    let mut answer = Request::new(serde_json::to_vec(&forecast).map_err(maskgate_store::Error::from)?.into());
    answer.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    Ok(answer)
}

/// The record's findings, without the rules and owners that would tell the agent who is registered.
fn outcomes(record: &Record, handling: Handling) -> Vec<Foreseen> {
    let mut counts = BTreeMap::new();
    for tally in &record.findings {
        let action = if handling == Handling::Mask { tally.action } else { Action::Clear };
        *counts.entry((tally.kind, action)).or_default() += tally.count;
    }
    counts.into_iter().map(|((kind, action), count)| Foreseen { kind, action, count }).collect()
}
