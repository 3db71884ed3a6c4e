//! An A2A agent card names the URLs that a client calls next. Behind the reverse proxy, they lead through it.

use futures_util::StreamExt;
use http::Response;
use http_body_util::BodyExt;
use serde_json::Value;

use super::{Restorer, content, links::Links};
use crate::{
    body::Body,
    exchange::{Caller, Refusal},
};

const INTERFACE_LISTS: [&str; 2] = ["supportedInterfaces", "additionalInterfaces"];

pub async fn lead_back(
    restorer: &Restorer,
    caller: &Caller,
    reply: Response<Body>,
) -> Result<Response<Body>, Refusal> {
    let (mut head, body) = reply.into_parts();
    let mut bytes = content::read(restorer, &head.headers, body.into_data_stream().boxed()).await?.to_vec();
    let mut document: Value = serde_json::from_slice(&bytes).unwrap_or_default();
    let card = if document.get("result").is_some() { &mut document["result"] } else { &mut document };
    if INTERFACE_LISTS.iter().chain(&["skills", "capabilities"]).any(|field| card.get(field).is_some()) {
        let cause = "its agent card names no URL under a declared recipient, so the client would go around the gateway; declare one for that URL";
        rewrite(card, &Links(caller)).ok_or_else(|| restorer.failure(cause))?;
        bytes = document.to_string().into_bytes();
    }
    let restored = content::whole(restorer, &bytes, "application/json").await?;
    let body = content::relabelled(&mut head.headers, restored.unwrap_or(bytes.into()));
    Ok(Response::from_parts(head, body))
}

/// Drops each interface that cannot lead through the gateway, and fails if that leaves the client none.
fn rewrite(card: &mut Value, links: &Links<'_>) -> Option<()> {
    let leads_back = |interface: &mut Value| {
        let is_grpc = ["protocolBinding", "transport", "preferredTransport"]
            .iter()
            .any(|field| interface.get(field).is_some_and(|name| name == "GRPC"));
        let url = interface
            .get("url")
            .and_then(Value::as_str)
            .and_then(|url| links.through_gateway(url))
            .filter(|_| !is_grpc);
        url.map(|url| interface["url"] = url.into()).is_some()
    };
    let mut count = 0;
    for list in INTERFACE_LISTS {
        if let Some(interfaces) = card.get_mut(list).and_then(Value::as_array_mut) {
            interfaces.retain_mut(|interface| interface.is_object() && leads_back(interface));
            count += interfaces.len();
        }
    }
    // These signed the URLs as they were.
    card.as_object_mut()?.remove("signatures");
    if card.get("url").is_some() { leads_back(card) } else { count > 0 }.then_some(())
}
