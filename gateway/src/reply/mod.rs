//! The way back: a recipient's reply, with its masks restored.

mod card;
mod content;
mod links;
mod restorer;

use std::sync::Arc;

use http::{HeaderMap, HeaderName, HeaderValue, Response, StatusCode, header};
use maskgate_rules::Spotter;
use maskgate_schemas::{Event, Record, Verdict};
use maskgate_store::Attested;

use self::links::Links;
pub use self::restorer::{Restorer, patiently};
use crate::{
    body::Body,
    exchange::{Caller, Door, Errand, Forwarded, Inbound, Refusal, Refused},
    gateway::Gateway,
    headers,
    policy::Handling,
    websocket,
};

pub async fn restore(
    gateway: &Arc<Gateway>,
    forwarded: Forwarded,
    inbound: &mut Inbound,
) -> Result<Response<Body>, Refused> {
    let Forwarded { caller, reply, is_head, asks_for_card, masks, attested } = forwarded;
    let restorer = Restorer::new(gateway.clone(), &caller, masks);
    let restored = async {
        let mut reply = reply?;
        *reply.headers_mut() = restore_head(&restorer, &caller, &reply).await?;
        *reply.version_mut() = Default::default();
        match reply.status() {
            StatusCode::SWITCHING_PROTOCOLS => websocket::accept(restorer, inbound, reply),
            // Offsets into a part of a body would no longer fit if it changed length.
            StatusCode::NO_CONTENT | StatusCode::NOT_MODIFIED | StatusCode::PARTIAL_CONTENT => Ok(reply),
            _ if is_head || caller.errand == Errand::Mask => Ok(reply),
            StatusCode::OK if asks_for_card && matches!(caller.door, Door::Reverse(_)) => {
                card::lead_back(&restorer, &caller, reply).await
            }
            _ if restorer.has_nothing_to_do() => Ok(reply),
            _ => content::restore(restorer, reply).await,
        }
    };
    match restored.await {
        Ok(reply) => Ok(stamp(reply, Some(attested))),
        Err(refusal) => Err(record_failure(gateway, &caller, refusal, attested).await),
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
    let record = Record {
        agent: Some(caller.agent.name.clone()),
        event: Event::Reply,
        exchange: Some(attested.id()),
        policy: caller.policy.digest.clone(),
        purpose: caller.purpose.clone(),
        recipient: Some(caller.recipient.name().clone()),
        refusal: Some(refusal.code()),
        run: caller.run,
        verdict: Some(Verdict::Refused),
        ..Record::default()
    };
    // The exchange has its record. If this one fails, the store logs that.
    _ = gateway.store.append(record.clone()).await;
    Refused::new(gateway, refusal, &record, Some(attested))
}

fn restore_head(
    restorer: &Restorer,
    caller: &Caller,
    reply: &Response<Body>,
) -> impl Future<Output = Result<HeaderMap, Refusal>> {
    let (received, status) = (reply.headers(), reply.status());
    async move {
        let mut kept = HeaderMap::with_capacity(received.len() + 1);
        // An alternative service would lead the client around the gateway.
        for (name, value) in headers::end_to_end(received).filter(|(name, _)| *name != header::ALT_SVC) {
            kept.append(name, restore_header(restorer, &Links(caller), status, name, value).await?);
        }
        Ok(kept)
    }
}

async fn restore_header(
    restorer: &Restorer,
    links: &Links<'_>,
    status: StatusCode,
    name: &HeaderName,
    value: &HeaderValue,
) -> Result<HeaderValue, Refusal> {
    let Ok(text) = str::from_utf8(value.as_bytes()) else {
        return if name == header::LOCATION { Err(links.foreign_redirect()) } else { Ok(value.clone()) };
    };
    let changed = match *name {
        header::LOCATION | header::CONTENT_LOCATION => match links.url(text, restorer).await? {
            None if name == header::LOCATION
                && status.is_redirection()
                && links.0.recipient.handling == Handling::Mask =>
            {
                return Err(links.foreign_redirect());
            }
            url => url,
        },
        header::LINK => Some(links.list(text, restorer).await?),
        header::SET_COOKIE => links.cookie(text),
        _ if headers::is_credential(name) || !Spotter::may_hold_token(text.as_bytes()) => None,
        _ => restorer.run(|walk| walk.header(name.as_str(), text.as_bytes())).await?.unwrap_or_default(),
    };
    Ok(changed.and_then(|text| HeaderValue::try_from(text).ok()).unwrap_or_else(|| value.clone()))
}
