//! The admin API's errors, as problem documents.

use axum::{
    Json,
    http::{
        HeaderValue, StatusCode,
        header::{CONTENT_TYPE, WWW_AUTHENTICATE},
    },
    response::{IntoResponse, Response},
};
use maskgate_schemas::{Problem, RefusalCode};
use maskgate_store::Error as StoreError;

use super::extract::MAX_DOCUMENT_BYTES;
use crate::acts::ActError;

#[derive(Debug, thiserror::Error)]
pub enum ApiError {
    #[error("send an operator's key as `Authorization: Bearer KEY`")]
    NoOperator,
    #[error("this needs an operator whose role is {0}")]
    Role(&'static str),
    #[error("the household's API answers only loopback and private addresses")]
    Remote,
    #[error("this route does not take this method")]
    Method,
    #[error("{0}")]
    Malformed(String),
    #[error("the body is larger than the limit of {} MiB, or was cut short", MAX_DOCUMENT_BYTES >> 20)]
    TooLarge,
    #[error("{1}")]
    Refused((RefusalCode, StatusCode), String),
    #[error(transparent)]
    Act(#[from] ActError),
}

impl From<StoreError> for ApiError {
    fn from(error: StoreError) -> Self {
        Self::Act(error.into())
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let (status, code) = match &self {
            Self::NoOperator => (StatusCode::UNAUTHORIZED, "unknown_operator"),
            Self::Role(_) | Self::Remote => (StatusCode::FORBIDDEN, "forbidden"),
            Self::Method => (StatusCode::METHOD_NOT_ALLOWED, "method_not_allowed"),
            Self::Malformed(_) => (StatusCode::BAD_REQUEST, "malformed"),
            Self::Refused((code, status), _) => (*status, code.as_str()),
            Self::TooLarge => (StatusCode::PAYLOAD_TOO_LARGE, "too_large"),
            Self::Act(
                ActError::Invalid(_)
                | ActError::Store(
                    StoreError::Beyond { .. }
                    | StoreError::Cursor
                    | StoreError::ManyLogs
                    | StoreError::NoItem(_)
                    | StoreError::Household(_)
                    | StoreError::Full(_)
                    | StoreError::KeyReused,
                ),
            ) => (StatusCode::UNPROCESSABLE_ENTITY, "invalid"),
            Self::Act(ActError::NotFound(_) | ActError::Store(StoreError::Absent(_))) => {
                (StatusCode::NOT_FOUND, "not_found")
            }
            Self::Act(ActError::Store(
                StoreError::Conflict | StoreError::Decided(_) | StoreError::ItemDenied(_),
            )) => (StatusCode::CONFLICT, "conflict"),
            Self::Act(ActError::Store(_)) => (StatusCode::SERVICE_UNAVAILABLE, "store_unavailable"),
        };
        let problem = Problem::new(status.as_u16(), code, self.to_string());
        let mut reply = (status, [(CONTENT_TYPE, "application/problem+json")], Json(problem)).into_response();
        if status == StatusCode::UNAUTHORIZED {
            reply
                .headers_mut()
                .insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer realm=\"maskgate\""));
        }
        reply
    }
}
