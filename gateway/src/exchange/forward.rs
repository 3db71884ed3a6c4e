//! Sends a cleared request to its recipient.

use std::time::Instant;

use bytes::Bytes;
use http::{Method, Request, Response};
use http_body_util::{BodyExt, Full};
use jiff::Timestamp;
use maskgate_store::Attested;
use maskgate_vocab::Topics;
use tower::BoxError;

use super::{Caller, Cleared, Errand, Masks, Refusal, signature::sign};
use crate::{
    body::{self, Body},
    gateway::Gateway,
    metrics::Open,
    stall::Paced,
};

pub struct Forwarded {
    pub caller: Caller,
    pub reply: Result<Response<Body>, Refusal>,
    /// Whether the reply is one without a body.
    pub is_head: bool,
    pub asks_for_card: bool,
    /// Whether the reply belongs in the quarantine.
    pub is_sealed: bool,
    pub masks: Masks,
    pub attested: Attested,
    pub notices: Topics,
}

pub async fn forward(gateway: &Gateway, cleared: Cleared) -> Forwarded {
    let Cleared { caller, request, masks, attested, notices, .. } = cleared;
    let (is_head, asks_for_card) =
        (request.method() == Method::HEAD, masks.protocol.asks_for_card(&caller.target.path, request.body()));
    let is_sealed = caller.errand == Errand::Request && caller.recipient.quarantine.hold(&request);
    let reply = if caller.errand == Errand::Request {
        let reply = send(gateway, &caller, request, attested).await;
        reply.map_err(|error| Refusal::upstream(caller.recipient.name(), error))
    } else {
        // On the gateway's own routes the agent carries the message itself, so it comes straight back.
        let (head, content) = request.into_parts();
        let mut reply = Response::new(body::full(content));
        *reply.headers_mut() = head.headers;
        Ok(reply)
    };
    Forwarded { caller, reply, is_head, asks_for_card, is_sealed, masks, attested, notices }
}

async fn send(
    gateway: &Gateway,
    Caller { recipient, policy, .. }: &Caller,
    mut request: Request<Bytes>,
    attested: Attested,
) -> Result<Response<Body>, BoxError> {
    if recipient.is_signed {
        sign(&mut request, attested, &gateway.store.recipient_key(recipient.name()), Timestamp::now())?;
    }
    let (meter, size, sent) = (gateway.metrics.meter(recipient.name()), request.body().len(), Instant::now());
    let open = Open::new(&gateway.metrics.open_replies);
    meter.sent.inc_by(size as u64);
    let reply = gateway.upstream.send(&recipient.line, request.map(Full::new)).await?;
    meter.count_reply(reply.status(), sent.elapsed());
    Ok(reply.map(|body| {
        Paced::new(body, policy.timeouts.reply, Some(meter.received.clone()), open).boxed_unsync()
    }))
}
