//! One exchange, from the agent's request to its restored reply.

mod attest;
mod door;
mod forward;
mod identify;
mod inbound;
mod inspect;
mod mask;
mod message;
mod outgoing;
mod recall;
mod refusal;
mod sealed;

use std::sync::Arc;

use http::{Request, Response};
use hyper::body::Incoming;
use jiff::Timestamp;
use maskgate_schemas::{Record, Verdict};
use maskgate_store::{Attempt, Attested, Error::Stale, Pending};

pub use self::{
    attest::Cleared,
    door::{Door, Errand},
    forward::Forwarded,
    identify::{Caller, authenticate_tunnel},
    inbound::Inbound,
    mask::Masks,
    refusal::Refusal,
};
use self::{attest::attest, forward::forward, identify::identify, inspect::inspect, mask::mask};
use crate::{
    body::Body,
    gateway::{Facts, Gateway},
    reply,
    tunnel::Tunnel,
    work::apart_if_large,
};

/// How often an exchange is decided before erasures and withdrawals that keep racing it make it fail.
const MAX_ATTEMPTS: usize = 8;

/// A refusal, and its record if it has one.
pub struct Refused {
    pub refusal: Refusal,
    pub attested: Option<Attested>,
}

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
        Err(Refused { refusal, attested }) => {
            let (protocol, request) = inbound.protocol().await;
            reply::stamp(refusal.reply(protocol, &request), attested)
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
    let caller = identify(gateway, &facts.policy, inbound, record)?;
    let message = inbound.receive(&caller, &facts.policy).await?;
    let admitted = recall::admit(facts, &caller, &message, now(), record).await?;
    let masking = apart_if_large(message.body.len(), async {
        let sealed = sealed::recognise(facts, &caller, &admitted, &message, now()).await?;
        let inspected = inspect(&facts.policy, &caller, &message, sealed)?;
        let recalled = recall::recall(facts, &admitted, inspected, now()).await?;
        let decided = recalled.decide(&caller, &admitted, record)?;
        mask(facts, &caller, &admitted, &message, decided, now()).await
    });
    let masked = if caller.is_inspected() {
        Some(masking.await)
    } else {
        drop(masking);
        None
    };
    let outgoing = outgoing::prepare(&facts.policy, &caller, &admitted, &message, masked, record)?;
    attest(gateway, facts, caller, outgoing, record, attempt).await
}

/// Decides an exchange, again if its facts were stale, and records it either way.
pub async fn clear(gateway: &Gateway, inbound: &mut Inbound) -> Result<Cleared, Refused> {
    let mut attempts =
        (0..MAX_ATTEMPTS).map(|count| if count == 0 { Attempt::First } else { Attempt::Again });
    let mut attempt = attempts.next().unwrap_or(Attempt::Again);
    loop {
        let facts = gateway.facts();
        let mut record = Record { policy: facts.policy.digest.clone(), ..Record::default() };
        let refused = match exchange(gateway, &facts, inbound, &mut record, attempt).await {
            Ok(cleared) => return Ok(cleared),
            Err(refusal) => refuse(gateway, &facts, refusal, &mut record, attempt).await,
        };
        match attempts.next().filter(|_| matches!(refused.refusal, Refusal::Store(Stale))) {
            Some(next) => attempt = next,
            None => return Err(refused.announce(gateway, &record)),
        }
    }
}

/// Records a refusal, if its caller is known.
async fn refuse(
    gateway: &Gateway,
    facts: &Facts<'_>,
    refusal: Refusal,
    record: &mut Record,
    attempt: Attempt,
) -> Refused {
    (record.verdict, record.refusal) = (Some(Verdict::Refused), Some(refusal.code()));
    let recorded = match (&refusal, &record.agent) {
        (Refusal::Store(Stale), _) => Err(Stale),
        (_, Some(_)) => {
            facts.snapshot.attest(record.clone(), None, Pending::default(), attempt).await.map(Some)
        }
        // Strangers are only counted, so that they cannot fill the disk. This one may have just been added.
        (_, None)
            if gateway.fresh_facts().await.is_ok_and(|fresh| !Arc::ptr_eq(&fresh.policy, &facts.policy)) =>
        {
            Err(Stale)
        }
        (_, None) => Ok(None),
    };
    recorded.map_or_else(
        |error| Refused { refusal: error.into(), attested: None },
        |attested| Refused { refusal, attested },
    )
}

impl Refused {
    /// Counts a final refusal, and tells whoever is watching.
    pub fn announce(self, gateway: &Gateway, record: &Record) -> Self {
        tracing::debug!(code = %self.refusal.code(), "refused");
        gateway.metrics.count_refusal(self.refusal.code());
        gateway.watchers.refused(record, &self);
        self
    }
}
