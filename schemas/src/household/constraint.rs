//! What may leave a home.

use jiff::Timestamp;
use maskgate_vocab::{ConstraintType, RecipientRole};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::closed;

/// What a recipient must respect, without the facts behind it.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = closed)]
pub struct DerivedConstraint {
    pub kind: Kind,
    pub r#type: ConstraintType,
    pub value: Value,
    pub recipient_role: RecipientRole,
    /// Facet types. Outside the home, a secret one is named only by its family.
    pub derived_from: Vec<String>,
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub issued_at: Timestamp,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub valid_from: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub valid_to: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub disclosure: Option<Disclosure>,
}

#[derive(Default, Serialize, JsonSchema)]
#[schemars(inline)]
pub enum Kind {
    #[default]
    DerivedConstraint,
}

/// A value with a salted digest. Without `salt` and `value`, it commits to the value and shows nothing.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "SelectiveDisclosure", transform = closed)]
pub struct Disclosure {
    /// SHA-256 of the RFC 8785 form of `[salt, value]`.
    #[schemars(extend("pattern" = "^sha256:[0-9a-f]{64}$"))]
    pub digest: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("pattern" = "^[A-Za-z0-9_-]{22,}$"))]
    pub salt: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<Value>,
}
