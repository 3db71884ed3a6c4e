//! The routes for holds, and for links to the consent page.

use std::sync::Arc;

use axum::{
    Json, Router,
    extract::State,
    http::StatusCode,
    routing::{get, post},
};
use maskgate_schemas::{AnyHold, Approval, Denial, GrantId, Link, LinkRequest, Listing, Page, Review};
use maskgate_store::{Concern, Direction};
use uuid::Uuid;

use super::{
    Reply,
    error::ApiError,
    extract::{App, AppOrApprover, Approver, Document, Id, Params},
};
use crate::{acts::Acts, gateway::Gateway, review};

type Minted = Result<(StatusCode, Json<Link>), ApiError>;

pub fn routes() -> Router<Arc<Gateway>> {
    Router::new()
        .route("/v1/holds", get(list))
        .route("/v1/holds/{id}", get(fetch))
        .route("/v1/holds/{id}/approve", post(approve))
        .route("/v1/holds/{id}/deny", post(deny))
        .route("/v1/holds/{id}/apply", post(apply))
        .route("/v1/holds/{id}/rollback", post(roll_back))
        .route("/v1/holds/{id}/link", post(link_to_hold))
        .route("/v1/grants/{id}/link", post(link_to_grant))
}

async fn list(AppOrApprover(acts): AppOrApprover, Params(page): Params<Page>) -> Reply<Listing<AnyHold>> {
    Ok(Json(acts.holds(page).await?))
}

async fn fetch(
    AppOrApprover(acts): AppOrApprover,
    approver: Result<Approver, ApiError>,
    Id(id): Id<Uuid>,
) -> Reply<AnyHold> {
    Ok(Json(if approver.is_ok() { acts.examine(id).await? } else { acts.hold(id).await? }))
}

async fn approve(
    Approver(acts): Approver,
    Id(id): Id<Uuid>,
    Document(approval): Document<Approval>,
) -> Reply<AnyHold> {
    Ok(Json(acts.approve(id, approval).await?))
}

async fn deny(
    Approver(acts): Approver,
    Id(id): Id<Uuid>,
    Document(denial): Document<Denial>,
) -> Reply<AnyHold> {
    Ok(Json(acts.deny(id, denial).await?))
}

async fn apply(
    Approver(acts): Approver,
    State(gateway): State<Arc<Gateway>>,
    Id(id): Id<Uuid>,
) -> Reply<Review> {
    run(&acts, gateway, id, Direction::Apply).await
}

async fn roll_back(
    Approver(acts): Approver,
    State(gateway): State<Arc<Gateway>>,
    Id(id): Id<Uuid>,
) -> Reply<Review> {
    run(&acts, gateway, id, Direction::Rollback).await
}

/// A caller that hangs up must not stop a plan half way.
async fn run(acts: &Acts, gateway: Arc<Gateway>, id: Uuid, direction: Direction) -> Reply<Review> {
    let task =
        gateway.drain.spawn(review::run(gateway.clone(), acts.review(id).await?, direction, acts.actor()));
    let ended = task.await.or(Err(maskgate_store::Error::Stopped))?;
    ended.map(Json).map_err(|refused| ApiError::Refused(refused.refusal.class(), refused.message))
}

async fn link_to_hold(
    App(acts): App,
    State(gateway): State<Arc<Gateway>>,
    Id(id): Id<Uuid>,
    Document(request): Document<LinkRequest>,
) -> Minted {
    Ok((StatusCode::CREATED, Json(acts.link(Concern::Hold(id), request, gateway.page_address).await?)))
}

async fn link_to_grant(
    App(acts): App,
    State(gateway): State<Arc<Gateway>>,
    Id(id): Id<GrantId>,
    Document(request): Document<LinkRequest>,
) -> Minted {
    Ok((StatusCode::CREATED, Json(acts.link(Concern::Grant(id), request, gateway.page_address).await?)))
}
