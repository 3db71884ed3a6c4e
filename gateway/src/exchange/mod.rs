//! One exchange, from the agent's request to its restored reply.

mod attest;
mod forward;
mod identify;
mod inbound;
mod inspect;
mod mask;
mod message;
mod recall;
mod refusal;

use std::sync::Arc;

use http::{Request, Response};
use hyper::body::Incoming;
use jiff::Timestamp;
use maskgate_schemas::{Record, Verdict};
use maskgate_store::{Attempt, Error::Stale, Pending};

use self::{
    attest::attest, forward::forward, identify::identify, inbound::Inbound, inspect::inspect, mask::mask,
};
pub use self::{
    forward::Forwarded,
    identify::{Caller, Door, authenticate_tunnel},
    mask::Masks,
    refusal::Refusal,
};
use crate::{
    body::Body,
    gateway::{Facts, Gateway},
    reply,
    tunnel::Tunnel,
    work::apart_if_large,
};

/// How often an exchange is decided before erasures and withdrawals that keep racing it make it fail.
const MAX_ATTEMPTS: usize = 8;

/// Answers one request, from the reverse proxy, the forward proxy or a tunnel.
pub async fn handle(
    gateway: &Arc<Gateway>,
    request: Request<Incoming>,
    tunnel: Option<&Tunnel>,
) -> Response<Body> {
    let mut inbound = Inbound::new(request, tunnel);
    for attempt in (0..MAX_ATTEMPTS).map(|count| if count == 0 { Attempt::First } else { Attempt::Again }) {
        let facts = gateway.facts();
        let mut record = Record { policy: facts.policy.digest.clone(), ..Record::default() };
        let answer = match exchange(gateway, &facts, &mut inbound, &mut record, attempt).await {
            Err(refusal) => refuse(gateway, &facts, refusal, record, attempt).await,
            reply => reply,
        };
        match answer {
            Err(Refusal::Store(Stale)) => {}
            answer => return answer.unwrap_or_else(|unrecorded| unrecorded.reply(&gateway.metrics)),
        }
    }
    Refusal::Store(Stale).reply(&gateway.metrics)
}

/// The whole story. Each step returns a value that only it can make and that the next one needs, and notes
/// in `record` what a refusal further on should show.
async fn exchange(
    gateway: &Arc<Gateway>,
    facts: &Facts<'_>,
    inbound: &mut Inbound<'_>,
    record: &mut Record,
    attempt: Attempt,
) -> Result<Response<Body>, Refusal> {
    let now = Timestamp::now;
    let caller = identify(&facts.policy, inbound, gateway.address, record)?;
    let message = inbound.receive(&caller, &facts.policy).await?;
    let admitted = recall::admit(facts, &caller, now(), record).await?;
    let masked = apart_if_large(message.body.len(), async {
        let inspected = inspect(&facts.policy, &caller, &message)?;
        let recalled = recall::recall(facts, &admitted, inspected, now()).await?;
        let decided = recalled.decide(&caller, &admitted, record)?;
        mask(facts, &caller, &admitted, &message, decided, now()).await
    });
    let attested = attest(facts, masked.await?, record, attempt).await?;
    let forwarded = forward(gateway, &caller, attested).await;
    Ok(reply::restore(gateway, &facts.policy, &caller, forwarded).await)
}

/// Records a refusal, if its caller is known, and answers with it. An error is a refusal without a record.
async fn refuse(
    gateway: &Gateway,
    facts: &Facts<'_>,
    refusal: Refusal,
    record: Record,
    attempt: Attempt,
) -> Result<Response<Body>, Refusal> {
    if matches!(refusal, Refusal::Store(Stale)) {
        return Err(refusal);
    }
    if record.agent.is_none() {
        // Strangers are only counted, so that they cannot fill the disk. This one may have just been added.
        let is_stale =
            gateway.fresh_facts().await.is_ok_and(|fresh| !Arc::ptr_eq(&fresh.policy, &facts.policy));
        return Err(if is_stale { Refusal::Store(Stale) } else { refusal });
    }
    let record = Record { verdict: Some(Verdict::Refused), refusal: Some(refusal.code()), ..record };
    let attested = facts.snapshot.attest(record, None, Pending::default(), attempt).await?;
    Ok(reply::stamp(refusal.reply(&gateway.metrics), attested))
}
