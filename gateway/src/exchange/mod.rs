//! One exchange, from the agent's request to its restored reply.

mod attachments;
mod attest;
mod door;
mod forecast;
mod forward;
mod identify;
mod inbound;
mod inspect;
mod mask;
mod message;
mod outgoing;
mod recall;
mod refusal;
mod refused;
mod sealed;
mod signature;
mod standing;

use std::sync::Arc;

use http::{Request, Response};
use hyper::body::Incoming;
use jiff::Timestamp;
use maskgate_schemas::Record;
use maskgate_store::{Attempt, Attested, Error::Stale, Pending};

pub use self::{
    attest::Cleared,
    door::{Door, Errand},
    forward::Forwarded,
    identify::{Caller, authenticate_tunnel},
    inbound::Inbound,
    mask::Masks,
    recall::Admitted,
    refusal::Refusal,
    refused::Refused,
};
use self::{attest::attest, forward::forward, identify::identify, inspect::inspect, mask::mask};
use crate::{
    body::Body,
    gateway::{Facts, Gateway},
    reply,
    tunnel::Tunnel,
    work::{apart_if_large, weight},
};

/// How often an exchange is decided before erasures and withdrawals that keep racing it make it fail.
pub const MAX_ATTEMPTS: usize = 8;

/// Answers one request, from the reverse proxy, the forward proxy or a tunnel.
pub async fn handle(
    gateway: &Arc<Gateway>,
    request: Request<Incoming>,
    tunnel: Option<Arc<Tunnel>>,
) -> Response<Body> {
    let mut inbound = Inbound::new(request, tunnel);
    let answer = match clear(gateway, &mut inbound).await {
        Ok(cleared) => reply::restore(gateway, forward(gateway, cleared).await, &mut inbound).await,
        Err(refused) => Err(refused),
    };
    match answer {
        Ok(reply) => reply,
        Err(refused) => {
            let (protocol, request) = inbound.protocol().await;
            refused.reply(protocol, &request)
        }
    }
}

/// The story of everything that leaves: a request, a WebSocket message or a tunnel. Each step returns a
/// value that only it can make and that the next one needs, and notes in `record` what a refusal further
/// on should show.
async fn exchange(
    gateway: &Gateway,
    facts: &Facts<'_>,
    inbound: &mut Inbound,
    record: &mut Record,
    attempt: Attempt,
) -> Result<Cleared, Refusal> {
    let now = Timestamp::now;
    facts.is_current.then_some(()).ok_or(Refusal::Outdated)?;
    let caller = identify(gateway, &facts.policy, inbound, record)?;
    let mut message = inbound.receive(&caller, &facts.policy).await?;
    let admitted = recall::admit(facts, &caller, &message, now(), record).await?;
    let outgoing = if caller.is_inspected() {
        let masked = apart_if_large(weight(&message.body), async {
            let sealed = sealed::recognise(facts, &caller, &admitted, &message, now()).await?;
            let inspected = inspect(gateway, facts, &caller, &mut message, sealed).await?;
            let recalled = recall::recall(facts, &caller, &admitted, inspected, now()).await?;
            let decided = recalled.decide(&caller, &admitted, record)?;
            mask(facts, &caller, &admitted, &message, decided, now(), record).await
        })
        .await;
        outgoing::masked(facts, &caller, &admitted, &message, masked, record).await?
    } else {
        outgoing::unread(&caller, &admitted, &message)?
    };
    attest(gateway, facts, caller, outgoing, record, attempt).await
}

/// Decides an exchange, again if its facts were stale, and records it either way.
pub async fn clear(gateway: &Gateway, inbound: &mut Inbound) -> Result<Cleared, Refused> {
    for count in 1..=MAX_ATTEMPTS {
        let (facts, attempt) = (gateway.facts(), if count == 1 { Attempt::First } else { Attempt::Again });
        let mut record = Record { policy: facts.policy.digest.clone(), ..Record::default() };
        let mut refusal = match exchange(gateway, &facts, inbound, &mut record, attempt).await {
            Ok(cleared) => return Ok(cleared),
            Err(refusal) => refusal,
        };
        match record_refusal(gateway, &facts, &mut refusal, &mut record, attempt).await {
            Ok(attested) => return Err(Refused::new(gateway, refusal, &record, attested)),
            Err(Stale) => {}
            Err(error) => return Err(Refused::new(gateway, error.into(), &record, None)),
        }
    }
    Err(Refused::unrecorded(gateway, Stale.into()))
}

/// Strangers are only counted, so that they cannot fill the disk.
async fn record_refusal(
    gateway: &Gateway,
    facts: &Facts<'_>,
    refusal: &mut Refusal,
    record: &mut Record,
    attempt: Attempt,
) -> Result<Option<Attested>, maskgate_store::Error> {
    if matches!(refusal, Refusal::Store(Stale)) {
        return gateway.fresh_facts().await.and(Err(Stale));
    }
    if record.agent.is_none() {
        // This one may have just been added.
        let is_stale = gateway
            .fresh_facts()
            .await
            .is_ok_and(|fresh| fresh.snapshot.callers_revision() != facts.snapshot.callers_revision());
        return if is_stale { Err(Stale) } else { Ok(None) };
    }
    (record.verdict, record.refusal) = (Some(refusal.verdict()), Some(refusal.code()));
    let Refusal::Asking { ask, .. } = refusal else {
        return facts.snapshot.attest(record.clone(), None, Pending::default(), attempt).await.map(Some);
    };
    let notifies = facts.policy.webhook.is_some();
    let (attested, answer) =
        facts.snapshot.attest_hold(record.clone(), *ask.clone(), notifies, attempt).await?;
    gateway.notifications.notify_one();
    (record.hold, *refusal) = (answer.hold(), refusal.clone().after(Some(answer)));
    Ok(Some(attested))
}
