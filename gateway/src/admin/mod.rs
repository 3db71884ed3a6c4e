//! The admin API. `schemas/openapi.json` describes it.

mod console;
mod error;
mod extract;
mod holds;
mod home_network;
mod household;
mod insight;
mod log;
mod operations;
mod session;

use std::{convert::Infallible, sync::Arc};

use axum::{
    Json, Router,
    extract::State,
    http::{StatusCode, header::CONTENT_TYPE},
    response::IntoResponse,
    routing::{get, post},
};
use futures_util::{StreamExt, stream};
use maskgate_schemas::{
    Blob, ConsentReceipt, Erasure, ErasureReceipt, Grant, GrantFilter, GrantId, GrantRequest, Listing, Page,
    Personal, Purge, Purged, Registration, SubjectExport, SubjectSummary,
};
use maskgate_store::GrantOutcome;

use self::{
    error::ApiError,
    extract::{App, Document, Id, Params, Watcher},
};
use crate::{acts::ActError, gateway::Gateway, listen};

type Reply<T> = Result<Json<T>, ApiError>;

pub async fn serve(listener: listen::Listener, gateway: Arc<Gateway>) -> Infallible {
    let router = Router::new()
        .route("/v1/subjects", get(list_subjects))
        .route("/v1/subjects/{id}", get(export_subject).put(register_subject).delete(erase_subject))
        .route("/v1/grants", get(list_grants).post(give_grant).delete(withdraw_grants))
        .route("/v1/grants/{id}", get(fetch_grant).put(put_grant).delete(withdraw_grant))
        .route("/v1/grants/{id}/receipt", get(consent_receipt))
        .route("/v1/erasures", post(erase))
        .route("/v1/quarantine", get(list_blobs).delete(purge))
        .merge(holds::routes())
        .merge(household::routes())
        .merge(log::routes())
        .merge(insight::routes())
        .merge(session::routes())
        .merge(console::routes())
        .route("/v1/watch", get(watch))
        .merge(operations::routes())
        .route("/openapi.json", get(async || Json(maskgate_schemas::openapi())))
        .fallback(async || ApiError::Act(ActError::NotFound("route")))
        .method_not_allowed_fallback(async || ApiError::Method)
        .layer(axum::middleware::map_request(extract::whole))
        .layer(axum::middleware::map_response(console::protect))
        .with_state(gateway);
    listen::routes(listener, router).await
}

async fn list_subjects(App(acts): App, Params(page): Params<Page>) -> Reply<Listing<SubjectSummary>> {
    Ok(Json(acts.store.subjects(page).await?))
}

async fn export_subject(App(acts): App, Id(id): Id<Personal>) -> Reply<SubjectExport> {
    Ok(Json(acts.export(id).await?))
}

async fn register_subject(
    App(acts): App,
    Id(id): Id<Personal>,
    Document(values): Document<Registration>,
) -> Reply<SubjectSummary> {
    Ok(Json(acts.register(id, values).await?))
}

async fn erase_subject(App(acts): App, Id(id): Id<Personal>) -> Reply<ErasureReceipt> {
    Ok(Json(acts.erase(Erasure::Subject(id)).await?))
}

async fn erase(App(acts): App, Document(erasure): Document<Erasure>) -> Reply<ErasureReceipt> {
    Ok(Json(acts.erase(erasure).await?))
}

async fn list_blobs(App(acts): App, Params(page): Params<Page>) -> Reply<Listing<Blob>> {
    Ok(Json(acts.store.blobs(page).await?))
}

async fn purge(App(acts): App, Params(purge): Params<Purge>) -> Reply<Purged> {
    Ok(Json(acts.purge(purge).await?))
}

async fn list_grants(App(acts): App, Params(filter): Params<GrantFilter>) -> Reply<Listing<Grant>> {
    Ok(Json(acts.grants(filter).await?))
}

async fn give_grant(
    App(acts): App,
    Document(request): Document<GrantRequest>,
) -> Result<impl IntoResponse, ApiError> {
    Ok(given(acts.give(None, request).await?))
}

async fn put_grant(
    App(acts): App,
    Id(id): Id<GrantId>,
    Document(request): Document<GrantRequest>,
) -> Result<impl IntoResponse, ApiError> {
    Ok(given(acts.give(Some(id), request).await?))
}

fn given(outcome: GrantOutcome) -> (StatusCode, Json<Grant>) {
    match outcome {
        GrantOutcome::Given(grant) => (StatusCode::CREATED, Json(grant)),
        GrantOutcome::Repeated(grant) => (StatusCode::OK, Json(grant)),
    }
}

async fn fetch_grant(App(acts): App, Id(id): Id<GrantId>) -> Reply<Grant> {
    Ok(Json(acts.grant(id).await?))
}

async fn consent_receipt(App(acts): App, Id(id): Id<GrantId>) -> Reply<ConsentReceipt> {
    Ok(Json(acts.receipt(id).await?))
}

async fn withdraw_grant(App(acts): App, Id(id): Id<GrantId>) -> Reply<Grant> {
    Ok(Json(acts.withdraw(id).await?))
}

async fn withdraw_grants(App(acts): App, Params(filter): Params<GrantFilter>) -> Reply<Listing<Grant>> {
    Ok(Json(Listing { items: acts.withdraw_matching(filter).await?, next: None }))
}

async fn watch(watcher: Watcher, State(gateway): State<Arc<Gateway>>) -> impl IntoResponse {
    let feed = (Box::pin(gateway.watchers.subscribe()), watcher, gateway);
    let lines = stream::unfold(feed, |(mut lines, watcher, gateway)| async move {
        let line = lines.next().await?;
        watcher.check(&gateway).await.ok()?;
        Some((Ok::<_, Infallible>(line), (lines, watcher, gateway)))
    });
    ([(CONTENT_TYPE, "application/x-ndjson")], axum::body::Body::from_stream(lines))
}
