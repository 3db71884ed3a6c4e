//! What a handler takes: an operator with the right role, and the parts of the request as types.

use std::sync::Arc;

use axum::{
    body::to_bytes,
    extract::{FromRequest, FromRequestParts, Path, Query, Request},
    http::{HeaderMap, header::AUTHORIZATION, request::Parts},
};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{error::ApiError, session};
use crate::{
    acts::Acts,
    gateway::Gateway,
    headers,
    listen::HEAD_TIMEOUT,
    policy::{KeyDigest, KeyRing, Operator, Policy, Role},
    quote, watch,
};

pub const MAX_DOCUMENT_BYTES: usize = 2 << 20;

/// A handler can act only through one of these, so none can forget the check.
pub struct Admin(pub Acts);
pub struct App(pub Acts);
pub struct AppOrAuditor(pub Acts);
pub struct Approver(pub Acts);
pub struct AppOrApprover(pub Acts);
pub struct Auditor(pub Acts);
pub struct Owner;
pub struct Adult(pub Acts);
/// A person who may decide for the household.
pub struct Member(pub Acts);
/// Such a person, or a device.
pub struct Resident(pub Acts);
/// An admin, or `maskgate watch` on the same state.
pub struct Watcher(HeaderMap);

pub struct Id<T>(pub T);
pub struct Params<T>(pub T);
/// A JSON body, whatever it is labelled. An empty one is an empty object.
pub struct Document<T>(pub T);

async fn authorise(
    parts: &Parts,
    gateway: &Gateway,
    roles: &[Role],
    names: &'static str,
) -> Result<Acts, ApiError> {
    let (operator, policy) = identify(&parts.headers, gateway).await?;
    if operator.role != Role::Admin && !roles.contains(&operator.role) {
        return Err(ApiError::Role(names));
    }
    Ok(Acts { store: gateway.store.clone(), operator: Some(operator.name), policy })
}

/// The request's operator, under the newest policy that can be had.
pub async fn identify(headers: &HeaderMap, gateway: &Gateway) -> Result<(Operator, Arc<Policy>), ApiError> {
    _ = gateway.fresh_facts().await;
    recognise(headers, gateway).await
}

/// The operator whose key the request has, or else whose key its session stands for, under the policy as last seen.
pub async fn recognise(headers: &HeaderMap, gateway: &Gateway) -> Result<(Operator, Arc<Policy>), ApiError> {
    let key = match bearer(headers) {
        None => session::key(&gateway.store, headers).await?,
        key => key,
    };
    let policy = gateway.facts().policy;
    let operator = key.and_then(|key| policy.keys.operator(&key)).cloned();
    Ok((operator.ok_or(ApiError::NoOperator)?, policy))
}

pub fn bearer(headers: &HeaderMap) -> Option<KeyDigest> {
    headers::without_scheme(headers.get(AUTHORIZATION)?.as_bytes(), "bearer ").map(KeyRing::digest)
}

macro_rules! operators {
    ($($extractor:ident: $roles:expr, $names:literal => $make:expr;)*) => {$(
        impl FromRequestParts<Arc<Gateway>> for $extractor {
            type Rejection = ApiError;

            async fn from_request_parts(parts: &mut Parts, gateway: &Arc<Gateway>) -> Result<Self, ApiError> {
                authorise(parts, gateway, &$roles, $names).await.map($make)
            }
        }
    )*};
}

operators! {
    Admin: [], "`admin`" => Self;
    App: [Role::App], "`app` or `admin`" => Self;
    AppOrAuditor: [Role::App, Role::Auditor], "`app`, `auditor` or `admin`" => Self;
    Approver: [Role::Approver], "`approver` or `admin`" => Self;
    AppOrApprover: [Role::App, Role::Approver], "`app`, `approver` or `admin`" => Self;
    Auditor: [Role::Auditor], "`auditor` or `admin`" => Self;
    Owner: [Role::Owner], "`owner` or `admin`" => |_| Self;
    Adult: [Role::Owner, Role::AdultMember], "`owner`, `adult_member` or `admin`" => Self;
    Member: [Role::Owner, Role::AdultMember, Role::Guardian], "`owner`, `adult_member`, `guardian` or `admin`" => Self;
    Resident: [Role::Owner, Role::AdultMember, Role::Guardian, Role::Device],
        "`owner`, `adult_member`, `guardian`, `device` or `admin`" => Self;
}

impl FromRequestParts<Arc<Gateway>> for Watcher {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, gateway: &Arc<Gateway>) -> Result<Self, ApiError> {
        _ = gateway.fresh_facts().await;
        let watcher = Self(parts.headers.clone());
        watcher.check(gateway).await.map(|()| watcher)
    }
}

impl Watcher {
    /// A feed may outlast its key, its role or its session, so this is asked before each line.
    pub async fn check(&self, gateway: &Gateway) -> Result<(), ApiError> {
        let key = self.0.get(AUTHORIZATION).map(|key| headers::bare_key(key.as_bytes()));
        let may_watch = key.is_some_and(|key| watch::is_ticket(&gateway.store, key))
            || recognise(&self.0, gateway).await?.0.role == Role::Admin;
        may_watch.then_some(()).ok_or(ApiError::Role("`admin`"))
    }
}

impl<T: DeserializeOwned + Send, S: Send + Sync> FromRequestParts<S> for Id<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, ApiError> {
        let path = Path::from_request_parts(parts, state).await;
        path.map(|Path(id)| Self(id))
            .map_err(|_| ApiError::Malformed("the id in the path is not one that this route takes".into()))
    }
}

impl<T: DeserializeOwned, S: Send + Sync> FromRequestParts<S> for Params<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, ApiError> {
        // An offset such as `+00:00` is often left unencoded, and no time has a space in it.
        let times = |pair: &str| {
            if pair.starts_with("since=") || pair.starts_with("until=") {
                pair.replace('+', "%2B")
            } else {
                pair.into()
            }
        };
        let query = parts.uri.query().unwrap_or_default().split('&').map(times).collect::<Vec<_>>().join("&");
        let uri = format!("/?{query}").parse().unwrap_or_else(|_| parts.uri.clone());
        Query::try_from_uri(&uri)
            .map(|Query(params)| Self(params))
            .map_err(|error| ApiError::Malformed(quote::without_values(error.body_text())))
    }
}

impl<T: DeserializeOwned + JsonSchema, S: Send + Sync> FromRequest<S> for Document<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, _: &S) -> Result<Self, ApiError> {
        let body = to_bytes(request.into_body(), usize::MAX).await.map_err(|_| ApiError::TooLarge)?;
        let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&body);
        // serde would take an array for an object's fields in their order.
        let takes_array =
            || T::json_schema(&mut Default::default()).get("type").is_some_and(|sort| sort == "array");
        if body.trim_ascii_start().starts_with(b"[") && !takes_array() {
            return Err(ApiError::Malformed("the body is an array, and this route takes an object".into()));
        }
        let document = serde_json::from_slice(if body.is_empty() { b"{}" } else { body });
        let document = document.or_else(|error| with_integers(body, &error).ok_or(error));
        document.map(Self).map_err(|error| ApiError::Malformed(quote::without_values(error)))
    }
}

/// To JSON Schema `60.0` is an integer, and to serde it is not.
fn with_integers<T: DeserializeOwned>(body: &[u8], error: &serde_json::Error) -> Option<T> {
    fn convert(value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(convert),
            Value::Object(fields) => fields.values_mut().for_each(convert),
            _ => {
                let exact = |float: f64| Some(float as i64).filter(|&whole| whole as f64 == float);
                if let Some(whole) = value.as_f64().filter(|_| value.is_f64()).and_then(exact) {
                    *value = whole.into();
                }
            }
        }
    }
    let is_the_cause = error.to_string().starts_with("invalid type: floating point");
    let mut value = serde_json::from_slice(is_the_cause.then_some(body)?).ok()?;
    convert(&mut value);
    serde_json::from_value(value).ok()
}

/// Waits for the body before any answer. After an earlier one the connection would close unannounced, under
/// the client's next request.
pub async fn whole(request: Request) -> Result<Request, ApiError> {
    let (head, body) = request.into_parts();
    let read = tokio::time::timeout(HEAD_TIMEOUT, to_bytes(body, MAX_DOCUMENT_BYTES)).await;
    Ok(Request::from_parts(head, read.ok().and_then(Result::ok).ok_or(ApiError::TooLarge)?.into()))
}
