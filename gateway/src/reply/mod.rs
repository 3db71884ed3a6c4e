//! The way back: a recipient's reply, with its masks restored.

mod card;
mod carried;
mod content;
mod head;
mod links;
mod relay;
mod restorer;
mod screen;
mod swaps;
mod withhold;

use std::sync::Arc;

use http::{HeaderValue, Response, StatusCode};
use maskgate_schemas::{Event, Record, Verdict};
use maskgate_store::Attested;
use maskgate_vocab::Topic;

pub use self::{
    carried::Carried, content::binary_message, relay::Relay, restorer::Restorer, withhold::mint_own,
};
use crate::{
    body::Body,
    exchange::{Caller, Door, Forwarded, Inbound, Refusal, Refused},
    gateway::Gateway,
    headers, quarantine, websocket,
};

pub async fn restore(
    gateway: &Arc<Gateway>,
    forwarded: Forwarded,
    inbound: &mut Inbound,
) -> Result<Response<Body>, Refused> {
    let Forwarded { caller, reply, is_head, asks_for_card, is_sealed, masks, attested, notices } = forwarded;
    // Each future that takes it would otherwise hold a copy of its own.
    let mut restorer = Box::new(Restorer::new(gateway.clone(), &caller, masks, attested));
    restorer.outcome.status =
        reply.as_ref().ok().filter(|_| !caller.errand.is_handed_back()).map(Response::status);
    let restored = async {
        let mut reply = reply?;
        if is_sealed {
            return Box::pin(quarantine::take_reply(gateway, &caller, reply, restorer.record.clone())).await;
        }
        let (received, status) = (std::mem::take(reply.headers_mut()), reply.status());
        *reply.headers_mut() = head::restore(&restorer, &caller, &received, status).await?;
        *reply.version_mut() = Default::default();
        match reply.status() {
            StatusCode::SWITCHING_PROTOCOLS => websocket::accept(*restorer, inbound, reply),
            StatusCode::NO_CONTENT | StatusCode::NOT_MODIFIED => Ok(reply),
            _ if is_head || caller.errand.is_handed_back() => Ok(reply),
            StatusCode::PARTIAL_CONTENT if restorer.reply_persona().is_some() => {
                Err(restorer.unreadable(maskgate_wire::Error::Unsupported("it is only a part of a body")))
            }
            // Offsets into a part of a body would no longer fit if it changed length.
            StatusCode::PARTIAL_CONTENT if !restorer.guards() => Ok(reply),
            StatusCode::OK if asks_for_card && matches!(caller.door, Door::Reverse(_)) => {
                card::lead_back(&restorer, &caller, reply).await
            }
            _ if restorer.has_nothing_to_do() => Ok(reply),
            _ => content::restore(restorer, reply).await,
        }
    };
    match restored.await {
        Ok(mut reply) => {
            if !notices.is_empty() {
                let names = notices.iter().map(Topic::as_str).collect::<Vec<_>>().join(", ");
                reply.headers_mut().extend(names.parse().map(|names| (headers::NOTICE, names)));
            }
            Ok(stamp(reply, Some(attested)))
        }
        Err(refusal) => Err(Box::pin(record_failure(gateway, &caller, refusal, attested)).await),
    }
}

/// Names the attestation in `reply`, before any that a gateway further on has named.
pub fn stamp(mut reply: Response<Body>, attested: Option<Attested>) -> Response<Body> {
    let own = attested.and_then(|attested| {
        HeaderValue::from_str(attested.id().hyphenated().encode_lower(&mut [0; 36])).ok()
    });
    let further_on: Vec<_> = reply.headers().get_all(headers::ATTESTATION).iter().cloned().collect();
    reply.headers_mut().remove(headers::ATTESTATION);
    for id in own.into_iter().chain(further_on) {
        reply.headers_mut().append(headers::ATTESTATION, id);
    }
    reply
}

/// An exchange that was cleared and then failed gets a second record, which names the first.
pub async fn record_failure(
    gateway: &Gateway,
    caller: &Caller,
    refusal: Refusal,
    attested: Attested,
) -> Refused {
    let record =
        Record { refusal: Some(refusal.code()), verdict: Some(Verdict::Refused), ..record(caller, attested) };
    // The exchange has its record. If this one fails, the store logs that.
    _ = gateway.store.append(record.clone()).await;
    let is_misleading = matches!(refusal, Refusal::Store(_)) && caller.errand.is_sent_on();
    let refused = Refused::new(gateway, refusal, &record, Some(attested));
    // Elsewhere this code means that nothing left, and an agent would send the request again.
    if is_misleading { refused.at("the request was sent, and its reply is lost") } else { refused }
}

/// What every record about the reply to an exchange has.
fn record(caller: &Caller, exchange: Attested) -> Record {
    Record {
        agent: Some(caller.agent.name.clone()),
        event: Event::Reply,
        exchange: Some(exchange.id()),
        policy: caller.policy.digest.clone(),
        purpose: caller.purpose.clone(),
        recipient: Some(caller.recipient.name().clone()),
        run: caller.run,
        ..Record::default()
    }
}
