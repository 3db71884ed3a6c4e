//! Sends a cleared request to its recipient.

use http::{Method, Response};
use http_body_util::Full;
use hyper::body::Incoming;
use maskgate_store::Attested;

use super::{Caller, Masks, Refusal, attest::Cleared};
use crate::gateway::Gateway;

pub struct Forwarded {
    pub reply: Result<Response<Incoming>, Refusal>,
    pub method: Method,
    pub masks: Masks,
    pub attested: Attested,
}

pub async fn forward(gateway: &Gateway, caller: &Caller, cleared: Cleared) -> Forwarded {
    let (request, masks, attested) = cleared.into_parts();
    let (recipient, method) = (&caller.recipient, request.method().clone());
    gateway.metrics.forwarded.inc();
    tracing::debug!(attestation = %attested.id(), agent = %caller.agent.name, recipient = %recipient.name(), "forwarded");
    let reply = gateway.upstream.send(&recipient.line, request.map(Full::new)).await;
    Forwarded {
        reply: reply.map_err(|error| Refusal::upstream(recipient.name(), error)),
        method,
        masks,
        attested,
    }
}
