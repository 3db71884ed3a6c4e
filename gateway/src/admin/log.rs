//! The routes for auditors.

use std::sync::Arc;

use axum::{Json, Router, http::header::CONTENT_TYPE, response::IntoResponse, routing::get};
use maskgate_audit::{Checkpoint, merkle};
use maskgate_schemas::{
    Attestation, AttestationFilter, Check, ConsistencyProof, ConsistencyQuery, InclusionProof, Listing,
    Retention, SizeQuery,
};

use super::{
    Reply,
    error::ApiError,
    extract::{Auditor, Id, Params},
};
use crate::{acts::ActError, gateway::Gateway};

const NO_ATTESTATION: ActError = ActError::NotFound("attestation");

pub fn routes() -> Router<Arc<Gateway>> {
    Router::new()
        .route("/v1/attestations", get(list))
        .route("/v1/attestations/{id}", get(fetch))
        .route("/v1/attestations/{id}/proof", get(inclusion))
        .route("/v1/attestations/{id}/check", get(check))
        .route("/v1/checkpoint", get(checkpoint))
        .route("/v1/consistency", get(consistency))
        .route("/v1/policies/{id}", get(policy))
        .route("/v1/retention", get(retention))
}

async fn list(
    Auditor(acts): Auditor,
    Params(filter): Params<AttestationFilter>,
) -> Reply<Listing<Attestation>> {
    Ok(Json(acts.store.attestations(filter).await?))
}

async fn fetch(Auditor(acts): Auditor, Id(id): Id<String>) -> Reply<Attestation> {
    Ok(Json(acts.store.attestation(id.parse().or(Err(NO_ATTESTATION))?).await?.ok_or(NO_ATTESTATION)?))
}

async fn inclusion(
    Auditor(acts): Auditor,
    Id(id): Id<String>,
    Params(query): Params<SizeQuery>,
) -> Reply<InclusionProof> {
    let id = id.parse().or(Err(NO_ATTESTATION))?;
    Ok(Json(acts.store.prove_inclusion(id, query.size).await?.ok_or(NO_ATTESTATION)?))
}

async fn check(Auditor(acts): Auditor, Id(id): Id<String>) -> Reply<Check> {
    let id = id.parse().or(Err(NO_ATTESTATION))?;
    let attestation = acts.store.attestation(id).await?.ok_or(NO_ATTESTATION)?;
    let proof = acts.store.prove_inclusion(id, None).await?.ok_or(NO_ATTESTATION)?;
    let (is_signed, is_included) = (acts.store.verifies(&attestation), is_included(&attestation, &proof));
    Ok(Json(Check { is_signed, is_included, index: proof.index, size: proof.size }))
}

/// Whether `proof` leads from `attestation` to its log's root in the checkpoint that comes with it.
fn is_included(attestation: &Attestation, proof: &InclusionProof) -> bool {
    let leaf = maskgate_audit::leaf(attestation.record.get(), &attestation.key_id, &attestation.hmac);
    Checkpoint::all(&proof.checkpoint).unwrap_or_default().iter().any(|checkpoint| {
        let (size, root) = checkpoint.head(proof.log);
        merkle::climb(proof.index, size, leaf, &proof.hashes).is_some_and(|path| path.root == root)
    })
}

async fn checkpoint(Auditor(acts): Auditor, Params(query): Params<SizeQuery>) -> Result<String, ApiError> {
    Ok(acts.store.checkpoint(query.size).await?.1)
}

async fn consistency(
    Auditor(acts): Auditor,
    Params(query): Params<ConsistencyQuery>,
) -> Reply<ConsistencyProof> {
    Ok(Json(acts.store.prove_consistency(query).await?))
}

/// The body is the very bytes that the digest is of.
async fn policy(Auditor(acts): Auditor, Id(digest): Id<String>) -> Result<impl IntoResponse, ApiError> {
    Ok((
        [(CONTENT_TYPE, "application/json")],
        acts.store.policy(digest).await?.ok_or(ActError::NotFound("policy"))?,
    ))
}

async fn retention(Auditor(acts): Auditor) -> Reply<Retention> {
    Ok(Json(acts.retention().await?))
}
