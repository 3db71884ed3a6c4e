//! The household's local API.

use std::sync::Arc;

use axum::{
    Json, Router,
    extract::FromRequestParts,
    http::{StatusCode, request::Parts},
    middleware::map_request,
    routing::{delete, get, post, put},
};
use maskgate_rules::household::Erasing;
use maskgate_schemas::{
    GrantId, Personal,
    household::{
        ConsentGrant, ConstraintRequest, Derivation, EraseRequest, ErasureEntry, Facet, Grantor,
        HouseholdContext, LocalIncident,
    },
};
use maskgate_vocab::SourceKind;

use super::{
    Reply,
    error::ApiError,
    extract::{Adult, Document, Id, Member, Owner, Resident},
    home_network,
};
use crate::{acts::ActError, gateway::Gateway};

/// Only an owner declares what the household can spend. The registry allows it no other source.
const BUDGET_POSTURE: &str = "cw.facet.household.economics.budget_posture";

type Done = Result<StatusCode, ApiError>;
type Made<T> = Result<(StatusCode, Json<T>), ApiError>;

/// The `Idempotency-Key`.
struct Key(Option<Personal>);

pub fn routes() -> Router<Arc<Gateway>> {
    Router::new()
        .route("/household/context", get(context))
        .route("/household/facets", put(put_facets))
        .route("/household/facets/{id}", delete(erase_facet))
        .route("/household/incidents", post(put_incident))
        .route("/household/incidents/{id}", delete(erase_incident))
        .route("/household/consents", post(give))
        .route("/household/consents/{id}", delete(withdraw))
        .route("/household/constraints", post(derive))
        .route("/household/erase", post(erase))
        .route_layer(map_request(home_network::admit))
}

async fn context(Adult(acts): Adult) -> Reply<HouseholdContext> {
    Ok(Json(acts.household_context().await?))
}

async fn put_facets(
    Resident(acts): Resident,
    owner: Result<Owner, ApiError>,
    Key(key): Key,
    Document(facets): Document<Vec<Facet>>,
) -> Done {
    if facets.iter().any(|facet| facet.facet == BUDGET_POSTURE && facet.source.kind == SourceKind::Declared) {
        owner.map_err(|_| ApiError::Role("`owner` or `admin`, since it sets the budget posture"))?;
    }
    acts.put_facets(facets, key).await?;
    Ok(StatusCode::NO_CONTENT)
}

async fn erase_facet(Member(acts): Member, Id(id): Id<String>) -> Done {
    acts.erase_in_household(Erasing::Facet(id), None).await?;
    Ok(StatusCode::NO_CONTENT)
}

async fn put_incident(
    Resident(acts): Resident,
    Key(key): Key,
    Document(incident): Document<LocalIncident>,
) -> Made<LocalIncident> {
    acts.put_incident(incident.clone(), key).await?;
    Ok((StatusCode::CREATED, Json(incident)))
}

async fn erase_incident(Member(acts): Member, Id(id): Id<String>) -> Done {
    acts.erase_in_household(Erasing::Incident(id), None).await?;
    Ok(StatusCode::NO_CONTENT)
}

async fn give(
    Member(acts): Member,
    owner: Result<Owner, ApiError>,
    Key(key): Key,
    Document(consent): Document<ConsentGrant>,
) -> Made<ConsentGrant> {
    if consent.granted_by == Grantor::Owner {
        owner.map_err(|_| ApiError::Role("`owner` or `admin`, since `grantedBy` names the owner"))?;
    }
    Ok((StatusCode::CREATED, Json(acts.give_consent(consent, key).await?)))
}

async fn withdraw(Member(acts): Member, Id(id): Id<GrantId>) -> Done {
    acts.withdraw_consent(id).await?;
    Ok(StatusCode::NO_CONTENT)
}

async fn derive(
    Resident(acts): Resident,
    Key(key): Key,
    Document(request): Document<ConstraintRequest>,
) -> Reply<Derivation> {
    Ok(Json(acts.derive(request, key).await?))
}

async fn erase(
    Adult(acts): Adult,
    Key(key): Key,
    Document(request): Document<EraseRequest>,
) -> Made<ErasureEntry> {
    let erasing = request.try_into().map_err(ActError::from)?;
    Ok((StatusCode::ACCEPTED, Json(acts.erase_in_household(erasing, key).await?)))
}

impl<S: Send + Sync> FromRequestParts<S> for Key {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, ApiError> {
        let key = parts.headers.get("idempotency-key").and_then(|key| key.to_str().ok());
        key.filter(|key| (8..=128).contains(&key.len())).map(|key| Self(Some(key.into()))).ok_or_else(|| {
            ApiError::Malformed("send an `Idempotency-Key` of 8 to 128 ASCII characters".into())
        })
    }
}
