//! Sends a cleared request to its recipient.

use http::{Method, Response};
use http_body_util::Full;
use maskgate_store::Attested;

use super::{Caller, Cleared, Errand, Masks, Refusal};
use crate::{
    body::{self, Body},
    gateway::Gateway,
};

pub struct Forwarded {
    pub caller: Caller,
    pub reply: Result<Response<Body>, Refusal>,
    /// Whether the reply is one without a body.
    pub is_head: bool,
    pub asks_for_card: bool,
    pub masks: Masks,
    pub attested: Attested,
}

pub async fn forward(gateway: &Gateway, cleared: Cleared) -> Forwarded {
    let Cleared { caller, request, masks, attested, .. } = cleared;
    let (is_head, asks_for_card) =
        (request.method() == Method::HEAD, masks.protocol.asks_for_card(&caller.target.path, request.body()));
    let reply = if caller.errand == Errand::Request {
        let reply = gateway.upstream.send(&caller.recipient.line, request.map(Full::new)).await;
        reply
            .map(|reply| reply.map(body::unchanged))
            .map_err(|error| Refusal::upstream(caller.recipient.name(), error))
    } else {
        // On the gateway's own routes the agent carries the message itself, so it comes straight back.
        let (head, content) = request.into_parts();
        let mut reply = Response::new(body::full(content));
        *reply.headers_mut() = head.headers;
        Ok(reply)
    };
    Forwarded { caller, reply, is_head, asks_for_card, masks, attested }
}
