//! A household's consent, and what a record says has left under it.

use jiff::Timestamp;
use maskgate_vocab::RecipientRole;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Extensions, Id, True, closed};
use crate::{GrantId, Pseudonym, Purpose, RecipientName};

/// Lets facets whose travel rule is `consented` be disclosed. It is stored as a grant with the same id.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = closed)]
pub struct ConsentGrant {
    pub id: Id,
    pub granted_by: Grantor,
    pub scope: ConsentScope,
    pub recipient_role: RecipientRole,
    /// Narrows it to one recipient with that role.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub recipient: Option<RecipientName>,
    pub purpose: Purpose,
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub granted_at: Timestamp,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub expires_at: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub withdrawn_at: Option<Timestamp>,
    pub withdrawable: True,
    #[serde(flatten)]
    #[schemars(skip)]
    pub extensions: Extensions,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(transform = closed)]
pub struct ConsentScope {
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub facets: Vec<String>,
    /// A family does not include those below it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub families: Vec<String>,
    #[serde(flatten)]
    #[schemars(skip)]
    pub extensions: Extensions,
}

keyword! {
    pub enum Grantor {
        Owner = "owner",
        AdultMember = "adult_member",
        Guardian = "guardian",
        Organization = "organization",
    }
}

/// What was derived or sent. It names no constraint type, since that alone can tell of a child or a pet.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "HouseholdShare")]
pub struct Shared {
    /// How many types of constraint.
    pub constraints: u32,
    /// Those under which facets were disclosed.
    pub grants: Vec<GrantId>,
    pub owner: Option<Pseudonym>,
}
