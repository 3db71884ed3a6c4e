//! The routes for holds, and for links to the consent page.

use std::sync::Arc;

use axum::{
    Json, Router,
    extract::State,
    http::StatusCode,
    routing::{get, post},
};
use maskgate_schemas::{Approval, GrantId, Hold, Link, LinkRequest, Listing, Page};
use maskgate_store::Topic;
use uuid::Uuid;

use super::{
    Reply,
    error::ApiError,
    extract::{App, AppOrApprover, Approver, Document, Id, Params},
};
use crate::gateway::Gateway;

type Minted = Result<(StatusCode, Json<Link>), ApiError>;

pub fn routes() -> Router<Arc<Gateway>> {
    Router::new()
        .route("/v1/holds", get(list))
        .route("/v1/holds/{id}", get(fetch))
        .route("/v1/holds/{id}/approve", post(approve))
        .route("/v1/holds/{id}/deny", post(deny))
        .route("/v1/holds/{id}/link", post(link_to_hold))
        .route("/v1/grants/{id}/link", post(link_to_grant))
}

async fn list(AppOrApprover(acts): AppOrApprover, Params(page): Params<Page>) -> Reply<Listing<Hold>> {
    Ok(Json(acts.store.holds(page).await?))
}

async fn fetch(AppOrApprover(acts): AppOrApprover, Id(id): Id<Uuid>) -> Reply<Hold> {
    Ok(Json(acts.hold(id).await?))
}

async fn approve(
    Approver(acts): Approver,
    Id(id): Id<Uuid>,
    Document(approval): Document<Approval>,
) -> Reply<Hold> {
    Ok(Json(acts.approve(id, approval).await?))
}

async fn deny(Approver(acts): Approver, Id(id): Id<Uuid>) -> Reply<Hold> {
    Ok(Json(acts.deny(id).await?))
}

async fn link_to_hold(
    App(acts): App,
    State(gateway): State<Arc<Gateway>>,
    Id(id): Id<Uuid>,
    Document(request): Document<LinkRequest>,
) -> Minted {
    Ok((StatusCode::CREATED, Json(acts.link(Topic::Hold(id), request, gateway.page_address).await?)))
}

async fn link_to_grant(
    App(acts): App,
    State(gateway): State<Arc<Gateway>>,
    Id(id): Id<GrantId>,
    Document(request): Document<LinkRequest>,
) -> Minted {
    Ok((StatusCode::CREATED, Json(acts.link(Topic::Grant(id), request, gateway.page_address).await?)))
}
