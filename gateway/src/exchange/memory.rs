//! Keeps sensitive topics out of what a recipient remembers.

use http::Request;
use jiff::Timestamp;
use maskgate_rules::Denial;
use maskgate_schemas::{MemoryWrite, Record};
use maskgate_vocab::{Topic, Topics};
use maskgate_wire::Storage;

use super::{Admitted, Caller, Errand, Refusal, message::Message, recall};
use crate::{
    gateway::Facts,
    policy::{Handling, Routes},
    review::Obstacle,
};

/// What it takes for an exchange to leave.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Precaution {
    #[default]
    None,
    SwitchStoringOff,
    /// Somebody must be asked, and the exchange names no subject.
    Review,
}

pub async fn decide(
    facts: &Facts<'_>,
    caller: &Caller,
    admitted: &Admitted,
    message: &Message<'_>,
    topics: Topics,
    now: Timestamp,
    record: &mut Record,
) -> Result<Precaution, Refusal> {
    let (controls, is_named) = (&admitted.context.controls, caller.scope.conversation.is_some());
    let is_closed = controls.private || controls.memory_disabled;
    let storage = match &caller.recipient.memory {
        Some(routes) if is_closed || is_named || !topics.is_empty() => storage(caller, message, routes),
        _ => Storage::Off,
    };
    if storage == Storage::Off {
        return Ok(Precaution::None);
    }
    // A default conversation mixes everything that an agent does, so there only the exchange itself counts.
    let policy = &facts.policy.topics;
    let topics = match is_named {
        true => topics | facts.snapshot.fresh_context(&admitted.scope, policy).await?.topics(policy, now),
        false => topics,
    };
    let is_denied =
        |topic: &Topic| policy.rule(*topic).is_none_or(|rule| rule.memory_write == MemoryWrite::Deny);
    let (denied, to_ask) = (topics.iter().find(is_denied), topics.without(admitted.permit.topics));
    let recipient = caller.recipient.name().clone();
    let refusal = match denied {
        None if !is_closed && to_ask.is_empty() => return Ok(Precaution::None),
        _ if storage == Storage::Optional => return Ok(Precaution::SwitchStoringOff),
        _ if is_closed => Refusal::MemoryDisabled(recipient),
        Some(topic) => Refusal::NeverRemembered { recipient, topic },
        None => match (&caller.scope.subject, caller.errand) {
            (None, Errand::Request) if caller.recipient.handling == Handling::Mask => {
                return Ok(Precaution::Review);
            }
            (None, Errand::DryRun) => Obstacle::WouldWait.into(),
            _ => recall::refusal(
                caller,
                Denial::Needs(to_ask.iter().flat_map(|topic| topic.as_str().parse()).collect()),
            ),
        },
    };
    caller.enforce(refusal, record).map(|()| Precaution::None)
}

fn storage(caller: &Caller, message: &Message<'_>, memory: &Routes) -> Storage {
    let is_write = match caller.errand {
        _ if memory.is_empty() => false,
        Errand::Request if memory.has_all() => !message.is_read(caller),
        Errand::Request | Errand::Message if !memory.has_all() => {
            let mut request = Request::from_parts(message.head.clone(), &message.body);
            *request.uri_mut() = caller.target.to_string().parse().unwrap_or_default();
            memory.hold(&request)
        }
        _ => memory.has_all(),
    };
    let target = &caller.target;
    if is_write {
        Storage::Needed
    } else {
        Storage::of(message.protocol, &target.origin.host, &target.path, &message.body)
    }
}
