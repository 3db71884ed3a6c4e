//! One exchange, from the agent's request to its restored reply.

mod attachments;
mod attest;
mod door;
mod forecast;
mod forward;
mod household;
mod identify;
mod inbound;
mod inspect;
mod mask;
mod memory;
mod message;
mod outgoing;
mod recall;
mod refusal;
mod refused;
mod review;
mod sealed;
mod signature;
mod standing;

use std::{sync::Arc, time::Instant};

use http::{Request, Response};
use hyper::body::Incoming;
use jiff::Timestamp;
use maskgate_schemas::{AgentName, Record};
use maskgate_store::{Attempt, Attested, Error::Stale, Pending};

pub use self::{
    attest::Cleared,
    door::{Door, Errand, own_path},
    forward::{Forwarded, forward},
    identify::{Asker, Caller, authenticate_tunnel},
    inbound::Inbound,
    mask::Masks,
    recall::Admitted,
    refusal::Refusal,
    refused::Refused,
    review::{Approved, Held, Replay, Saved},
};
use self::{attest::attest, identify::identify, inspect::inspect, mask::mask};
use crate::{
    allowance::Exceeded,
    body::{self, Body},
    gateway::{Facts, Gateway},
    own_routes, reply,
    review::Obstacle,
    traces::Trace,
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
    let (arrived, mut trace) = (Instant::now(), Trace::start(gateway, &request));
    let mut inbound = Inbound::new(request, tunnel);
    let answer = match own_routes::Route::of(&inbound, gateway.address) {
        Some(route) => Box::pin(route.serve(gateway, &mut inbound)).await,
        None => match clear(gateway, &mut inbound).await {
            Ok(mut cleared) => {
                inbound.forget_body(cleared.masks.protocol);
                gateway.metrics.clearing.observe(arrived.elapsed().as_secs_f64());
                trace.iter_mut().for_each(|trace| trace.cleared(&mut cleared));
                let forwarded = forward(gateway, cleared).await;
                trace.iter_mut().for_each(|trace| trace.forwarded(&forwarded));
                reply::restore(gateway, forwarded, &mut inbound).await
            }
            Err(refused) => Err(refused),
        },
    };
    let reply = match answer {
        Ok(reply) => reply,
        Err(refused) => {
            trace.iter_mut().for_each(|trace| trace.refused(&refused));
            let (protocol, request) = inbound.protocol().await;
            refused.reply(protocol, &request)
        }
    };
    trace.iter_mut().for_each(|trace| trace.answered(&reply));
    match (inbound.slot.take(), trace) {
        (None, None) => reply,
        kept => reply.map(|content| body::keeping(content, kept)),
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
    inbound.charge(gateway, &caller.agent)?;
    let mut message = inbound.receive(&caller, &facts.policy).await?;
    let admitted = recall::admit(facts, &caller, &message, now(), record).await?;
    let outgoing = if caller.is_inspected() {
        let masked = apart_if_large(weight(&message.body), async {
            let sealed = sealed::recognise(facts, &caller, &admitted, &message, now()).await?;
            let inspected = inspect(gateway, facts, &caller, &admitted, &mut message, sealed, record).await?;
            let recalled = recall::recall(facts, &caller, &admitted, inspected, now()).await?;
            let decided = recalled.decide(facts, &caller, &admitted, &message, now(), record).await?;
            mask(facts, &caller, &admitted, &message, decided, now(), record).await
        })
        .await
        .map_err(|_| Exceeded::Buffers)?;
        outgoing::masked(facts, &caller, &admitted, &message, masked, record).await?
    } else {
        outgoing::unread(&caller, &admitted, &message)?
    };
    let reviewed = review::pass(facts, &caller, inbound, outgoing, record).await?;
    attest(gateway, facts, caller, &admitted, reviewed, record, attempt).await
}

pub async fn clear(gateway: &Gateway, inbound: &mut Inbound) -> Result<Cleared, Refused> {
    settle(gateway, inbound).await.map_err(|stopped| stopped.refused(gateway))
}

/// What a request would send, if it could leave now. Only a refusal is recorded.
pub async fn preview(gateway: &Gateway, saved: &Saved, agent: &AgentName) -> Result<Arc<Held>, Refused> {
    let inbound = saved.replay(Replay { agent: agent.clone(), approved: None });
    match settle(gateway, &mut inbound.map_err(|refusal| Refused::unrecorded(gateway, refusal))?).await.err()
    {
        Some(Stopped { refusal: Refusal::Review(held), .. }) => Ok(held),
        Some(stopped) => Err(stopped.refused(gateway)),
        None => Err(Refused::unrecorded(gateway, Obstacle::Unholdable.into())),
    }
}

struct Stopped {
    refusal: Refusal,
    record: Box<Record>,
    attested: Option<Attested>,
}

impl Stopped {
    fn refused(self, gateway: &Gateway) -> Refused {
        Refused::new(gateway, self.refusal, &self.record, self.attested)
    }
}

/// Decides an exchange, again if its facts were stale, and records it either way.
async fn settle(gateway: &Gateway, inbound: &mut Inbound) -> Result<Cleared, Stopped> {
    for count in 1..=MAX_ATTEMPTS {
        let (facts, attempt) = (gateway.facts(), if count == 1 { Attempt::First } else { Attempt::Again });
        let mut record = Record { policy: facts.policy.digest.clone(), ..Record::default() };
        let mut refusal = match exchange(gateway, &facts, inbound, &mut record, attempt).await {
            Ok(cleared) => return Ok(cleared),
            Err(refusal) => refusal,
        };
        match Box::pin(record_refusal(gateway, &facts, &mut refusal, &mut record, attempt)).await {
            Ok(attested) => return Err(Stopped { refusal, record: record.into(), attested }),
            Err(Stale) => {}
            Err(error) => {
                return Err(Stopped { refusal: error.into(), record: record.into(), attested: None });
            }
        }
    }
    Err(Stopped { refusal: Stale.into(), record: Box::default(), attested: None })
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
    match refusal {
        Refusal::Review(held) if held.is_preview => return Ok(None),
        Refusal::Review(held) => {
            *refusal = crate::review::hold_exchange(gateway, facts, held, record).await?
        }
        _ => {}
    }
    (record.verdict, record.refusal) = (Some(refusal.verdict()), Some(refusal.code()));
    let Refusal::Asking { ask, .. } = refusal else {
        return facts
            .snapshot
            .attest(record.clone().into(), None, Pending::default(), attempt)
            .await
            .map(Some);
    };
    let notifies = facts.policy.webhook.is_some();
    let (attested, answer) =
        facts.snapshot.attest_hold(record.clone(), *ask.clone(), notifies, attempt).await?;
    gateway.notifications.notify_one();
    (record.hold, *refusal) = (answer.hold(), refusal.clone().after(Some(answer)));
    Ok(Some(attested))
}
