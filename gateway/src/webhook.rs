//! Tells the operator's app of holds, signed as Standard Webhooks are.

use std::{convert::Infallible, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use futures_util::future::try_join_all;
use hmac::{Hmac, KeyInit, Mac};
use http::{Request, header::CONTENT_TYPE};
use http_body_util::Full;
use jiff::Timestamp;
use maskgate_store::Delivery;
use sha2::Sha256;
use tower::BoxError;

use crate::{gateway::Gateway, policy::Webhook, upstream::Line};

/// How often to look for retries that are due, and for what a command has queued.
const POLL: Duration = Duration::from_secs(1);
/// Shorter than a claim on a delivery lasts.
const TIMEOUT: Duration = Duration::from_secs(15);

pub async fn deliver(gateway: &Gateway) -> Infallible {
    loop {
        let sent = match &gateway.facts().policy.webhook {
            Some(webhook) => round(gateway, webhook).await,
            None => Ok(0),
        };
        if sent.inspect_err(|error| tracing::warn!(%error, "delivering webhooks failed")).unwrap_or(0) == 0 {
            _ = tokio::time::timeout(POLL, gateway.notifications.notified()).await;
        }
    }
}

/// Returns how many were due.
async fn round(gateway: &Gateway, webhook: &Webhook) -> Result<usize, maskgate_store::Error> {
    let due = gateway.store.due_deliveries(Timestamp::now()).await?;
    let attempts = due.iter().map(async |delivery| {
        let sent = send(gateway, webhook, delivery).await;
        let will_retry = gateway.store.settle_delivery(delivery.id, sent.is_ok(), Timestamp::now()).await?;
        if let Err(error) = sent {
            let error = anyhow::Error::from_boxed(error);
            tracing::warn!(id = %delivery.id, will_retry, "a webhook was not delivered: {error:#}");
        }
        Ok(())
    });
    try_join_all(attempts).await.map(|_| due.len())
}

async fn send(
    gateway: &Gateway,
    webhook: &Webhook,
    Delivery { id, notification }: &Delivery,
) -> Result<(), BoxError> {
    let (body, time) = (serde_json::to_string(notification)?, Timestamp::now().as_second());
    let key = webhook.key.as_ref().ok_or("its secret is not in the gateway's environment")?;
    let signature =
        Hmac::<Sha256>::new_from_slice(key)?.chain_update(format!("{id}.{time}.{body}")).finalize();
    let request = Request::post(&webhook.url)
        .header(CONTENT_TYPE, "application/json")
        .header("webhook-id", id.to_string())
        .header("webhook-timestamp", time)
        .header("webhook-signature", format!("v1,{}", BASE64_STANDARD.encode(signature.into_bytes())))
        .body(Full::from(body))?;
    post(gateway, &webhook.line, request).await
}

pub async fn post(gateway: &Gateway, line: &Line, request: Request<Full<Bytes>>) -> Result<(), BoxError> {
    let status = tokio::time::timeout(TIMEOUT, gateway.upstream.send(line, request)).await??.status();
    if status.is_success() { Ok(()) } else { Err(format!("it answered {status}").into()) }
}
