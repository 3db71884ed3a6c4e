//! The routes that show an operator what the gateway does, and would do.

use std::sync::Arc;

use axum::{
    Extension, Json, Router,
    extract::State,
    routing::{get, post},
};
use jiff::Timestamp;
use maskgate_rules::Persona;
use maskgate_schemas::{
    Activity, ActivityQuery, BoundaryState, Catalog, Grantable, MemoryWrite, Trial, TrialRequest,
};

use super::{
    Reply,
    error::ApiError,
    extract::{Admin, AppOrAuditor, Auditor, Document, Params},
};
use crate::{
    activity::Rollup,
    acts::ActError,
    boundary::{self, Tree},
    gateway::Gateway,
    policy::{Policy, Recipient},
    trial::{TrialError, Trier},
    work,
};

const MAX_TRIAL_BYTES: usize = 64 << 10;

pub fn routes() -> Router<Arc<Gateway>> {
    Router::new()
        .route("/v1/activity", get(activity))
        .route("/v1/boundary", get(boundary_state))
        .route("/v1/catalog", get(catalog))
        .route("/v1/trials", post(trial))
        .layer(Extension(Arc::new(Rollup::default())))
}

async fn activity(
    Auditor(acts): Auditor,
    Extension(rollup): Extension<Arc<Rollup>>,
    Params(query): Params<ActivityQuery>,
) -> Reply<Activity> {
    Ok(Json(work::apart(rollup.activity(&acts.store, query.span, Timestamp::now())).await?))
}

async fn boundary_state(Auditor(acts): Auditor, State(gateway): State<Arc<Gateway>>) -> Json<BoundaryState> {
    let policy = acts.policy;
    let read =
        async { (Tree::of(&policy).and_then(|tree| tree.read().ok()), boundary::check(&policy).err()) };
    let (manifest, problem) = work::apart(read).await;
    Json(BoundaryState {
        policy: policy.digest.clone(),
        is_current: gateway.facts().is_current,
        review: manifest.map(|manifest| manifest.review),
        problem: problem.map(|error| crate::quote::without_values(format!("{error:#}"))),
        recipients: policy.recipients.iter().map(|one| (one.name().clone(), policy.describe(one))).collect(),
    })
}

async fn catalog(AppOrAuditor(acts): AppOrAuditor) -> Json<Catalog> {
    let Policy { agents, recipients, kinds, personas, topics, .. } = &*acts.policy;
    let asked = topics.topics.iter().filter(|rule| rule.memory_write == MemoryWrite::Ask);
    let grantable = |Recipient { consent, memory, .. }: &Recipient| Grantable {
        role: consent.role.clone(),
        topics: asked.clone().filter(|_| memory.is_some()).map(|rule| rule.topic).collect(),
        purposes: consent.purposes.clone(),
        accepts: consent.accepts.clone(),
    };
    Json(Catalog {
        agents: agents.iter().map(|agent| agent.name.clone()).collect(),
        recipients: recipients.iter().map(|one| (one.name().clone(), grantable(one))).collect(),
        kinds: kinds.clone(),
        personas: personas.keys().cloned().collect(),
    })
}

/// It is an admin's alone, since it tests a guess at the configuration's terms.
async fn trial(
    Admin(acts): Admin,
    Document(TrialRequest { text, persona }): Document<TrialRequest>,
) -> Reply<Trial> {
    let invalid = |message: String| ApiError::Act(ActError::Invalid(message));
    if text.reveal().len() > MAX_TRIAL_BYTES {
        let limit = MAX_TRIAL_BYTES >> 10;
        return Err(invalid(format!("a text to try has at most {limit} KiB; use `maskgate scan` for more")));
    }
    let trier = Trier::new(&acts.policy, persona.as_deref().unwrap_or(Persona::DEFAULT));
    let trier = trier.map_err(|error| invalid(error.to_string()))?;
    match trier.mask(text.reveal().as_bytes(), "") {
        Ok(tried) => {
            let masked = tried.masked.as_deref().map(|bytes| String::from_utf8_lossy(bytes).as_ref().into());
            Ok(Json(Trial { masked: masked.or(Some(text)), blocked: None, findings: trier.explain(&tried) }))
        }
        Err(TrialError::Blocked(kind)) => Ok(Json(Trial { blocked: Some(kind), ..Trial::default() })),
        Err(error) => Err(invalid(error.to_string())),
    }
}
