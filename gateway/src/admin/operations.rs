//! The routes that keep a node running: probes, metrics and reload.

use std::sync::Arc;

use axum::{
    Json, Router,
    extract::State,
    http::{HeaderMap, StatusCode, header::CONTENT_TYPE},
    response::IntoResponse,
    routing::{get, post},
};
use jiff::Timestamp;
use maskgate_schemas::Reloaded;

use super::{
    Reply,
    error::ApiError,
    extract::{Admin, recognise},
};
use crate::{
    acts::ActError,
    gateway::Gateway,
    headers,
    reload::{self, ReloadError},
};

/// A probe or a scrape gets its answer even while the store gives none.
const STORE_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(5);

pub fn routes() -> Router<Arc<Gateway>> {
    Router::new()
        .route("/v1/reload", post(reload))
        .route("/metrics", get(metrics))
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(ready))
}

async fn reload(Admin(acts): Admin, State(gateway): State<Arc<Gateway>>) -> Reply<Reloaded> {
    // A caller that hangs up must not leave a record of a reload that did not happen.
    let task = gateway.drain.spawn(reload::run(gateway.clone(), acts.operator));
    task.await.or(Err(maskgate_store::Error::Stopped))?.map(Json).map_err(|error| match error {
        ReloadError::Store(error) => error.into(),
        wrong => ApiError::Act(ActError::Invalid(wrong.to_string())),
    })
}

async fn metrics(
    State(gateway): State<Arc<Gateway>>,
    headers: HeaderMap,
) -> Result<impl IntoResponse, ApiError> {
    let ask = async {
        _ = gateway.fresh_facts().await;
        gateway.store.is_audit_stale(Timestamp::now()).await
    };
    let is_stale = tokio::time::timeout(STORE_TIMEOUT, ask).await;
    recognise(&headers, &gateway).await?;
    gateway.metrics.audit_stale.set((!matches!(is_stale, Ok(Ok(false)))).into());
    Ok((
        [(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")],
        gateway.metrics.render(&gateway.facts()).unwrap_or_default(),
    ))
}

async fn ready(State(gateway): State<Arc<Gateway>>) -> impl IntoResponse {
    let fault = if gateway.drain.has_begun() {
        Some("the gateway is stopping\n")
    } else if !matches!(tokio::time::timeout(STORE_TIMEOUT, gateway.store.probe()).await, Ok(Ok(()))) {
        Some("the store takes no writes; the log says why\n")
    } else {
        (!gateway.facts().is_current).then_some("the configuration does not load; the log says why\n")
    };
    let status = fault.map_or(StatusCode::OK, |_| StatusCode::SERVICE_UNAVAILABLE);
    (status, [(headers::POLICY, gateway.facts().policy.digest.clone())], fault.unwrap_or("ok\n"))
}
