//! The way back: a recipient's reply, with its masks restored.

mod content;
mod links;
mod restorer;

use std::sync::Arc;

use http::{HeaderMap, HeaderName, HeaderValue, Method, Response, StatusCode, header};
use hyper::body::Incoming;
use maskgate_rules::Spotter;
use maskgate_schemas::{Event, Record, Verdict};
use maskgate_store::Attested;

use self::{links::Links, restorer::Restorer};
use crate::{
    body::{self, Body},
    exchange::{Caller, Forwarded, Refusal},
    gateway::Gateway,
    headers,
    policy::Policy,
};

pub async fn restore(
    gateway: &Arc<Gateway>,
    policy: &Arc<Policy>,
    caller: &Caller,
    forwarded: Forwarded,
) -> Response<Body> {
    let Forwarded { reply, method, masks, attested } = forwarded;
    let restorer = Restorer {
        gateway: gateway.clone(),
        policy: policy.clone(),
        recipient: caller.recipient.clone(),
        masks,
    };
    let restored = match reply {
        Ok(reply) => restore_reply(restorer, caller, &method, reply).await,
        Err(refusal) => Err(refusal),
    };
    let refusal = match restored {
        Ok(reply) => return stamp(reply, attested),
        Err(refusal) => refusal,
    };
    let record = Record {
        agent: Some(caller.agent.name.clone()),
        event: Event::Reply,
        exchange: Some(attested.id()),
        policy: policy.digest.clone(),
        purpose: Some(caller.purpose.clone()),
        recipient: Some(caller.recipient.name().clone()),
        refusal: Some(refusal.code()),
        verdict: Some(Verdict::Refused),
        ..Record::default()
    };
    // The exchange has its record. If this second one fails, the store logs that.
    _ = gateway.store.append(record).await;
    stamp(refusal.reply(&gateway.metrics), attested)
}

/// Names the attestation in `reply`, before any that a gateway further on has named.
pub fn stamp(mut reply: Response<Body>, attested: Attested) -> Response<Body> {
    let further_on: Vec<_> = reply.headers().get_all(headers::ATTESTATION).iter().cloned().collect();
    let own = HeaderValue::from_str(attested.id().hyphenated().encode_lower(&mut [0; 36]));
    reply.headers_mut().extend(
        own.into_iter()
            .chain(further_on)
            .enumerate()
            .map(|(index, id)| ((index == 0).then_some(headers::ATTESTATION), id)),
    );
    reply
}

async fn restore_reply(
    restorer: Restorer,
    caller: &Caller,
    method: &Method,
    reply: Response<Incoming>,
) -> Result<Response<Body>, Refusal> {
    let (mut head, incoming) = reply.into_parts();
    let links = Links { policy: &restorer.policy, caller };
    let mut kept = HeaderMap::with_capacity(head.headers.len() + 1);
    for (name, value) in headers::end_to_end(&head.headers).filter(|(name, _)| *name != header::ALT_SVC) {
        kept.append(name, restore_header(&restorer, &links, head.status, name, value).await?);
    }
    head.headers = kept;
    head.version = Default::default();

    // Offsets into a part of a body would no longer fit if it changed length.
    let passes = matches!(
        head.status,
        StatusCode::NO_CONTENT | StatusCode::NOT_MODIFIED | StatusCode::PARTIAL_CONTENT
    );
    let body = if passes || method == Method::HEAD || !caller.recipient.persona.is_reversible() {
        body::unchanged(incoming)
    } else {
        content::restore(restorer, &mut head.headers, incoming).await?
    };
    Ok(Response::from_parts(head, body))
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
            None if name == header::LOCATION && status.is_redirection() => {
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
