//! A subject's consent.

use jiff::Timestamp;
use maskgate_vocab::Kind;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{GrantId, Language, Personal, Purpose, RecipientName, RoleName, household::ConsentGrant};

const GRANTOR_ROLES: [&str; 8] =
    ["subject", "guardian", "parent", "representative", "owner", "adult_member", "organization", "approver"];

/// Asks to record a grant. It names either a recipient or a role.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GrantRequest {
    pub subject: Personal,
    pub recipient: Option<RecipientName>,
    pub role: Option<RoleName>,
    pub purpose: Purpose,
    /// The kinds that may leave in clear. With none, the grant only allows masked exchanges.
    #[serde(default)]
    pub kinds: Vec<Kind>,
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub expires_at: Option<Timestamp>,
    /// The default is now.
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub granted_at: Option<Timestamp>,
    /// The role of whoever granted. The default is `subject`.
    pub granted_by: Option<RoleName>,
    /// The notice that was shown, as its text or its URL. It is stored encrypted, and is in no record.
    pub notice: Option<Personal>,
    /// The language of the notice.
    pub language: Option<Language>,
}

/// What a grant allows. Records hold this, so its fields are in alphabetical order.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct GrantTerms {
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub expires_at: Option<Timestamp>,
    /// In a household's grant, the facet types that may be disclosed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub facets: Vec<String>,
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub granted_at: Timestamp,
    pub granted_by: RoleName,
    pub id: GrantId,
    pub kinds: Vec<Kind>,
    pub purpose: Purpose,
    /// If it names both, it reaches only the recipient.
    pub recipient: Option<RecipientName>,
    pub role: Option<RoleName>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Grant {
    pub subject: Personal,
    #[serde(flatten)]
    pub terms: GrantTerms,
    #[serde(flatten)]
    pub notice: Notice,
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub withdrawn_at: Option<Timestamp>,
}

/// What whoever granted was shown.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Notice {
    #[serde(rename = "notice")]
    pub text: Option<Personal>,
    pub language: Option<Language>,
    /// The document by which a household gave it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub consent: Option<Box<ConsentGrant>>,
}

/// Selects the grants that match every field given.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GrantFilter {
    pub subject: Option<Personal>,
    /// Also selects grants to this recipient's role.
    pub recipient: Option<RecipientName>,
    pub purpose: Option<Purpose>,
    /// The `next` of the page before.
    pub after: Option<String>,
    pub limit: Option<u32>,
}

impl GrantTerms {
    /// These terms without a `granted_by` that might be a person's name. No erasure reaches a record.
    pub fn for_the_record(&self) -> Self {
        let other = "other".parse().ok().filter(|_| !GRANTOR_ROLES.contains(&self.granted_by.as_str()));
        Self { granted_by: other.unwrap_or_else(|| self.granted_by.clone()), ..self.clone() }
    }

    pub fn is_live(&self, now: Timestamp) -> bool {
        self.granted_at <= now && self.expires_at.is_none_or(|end| now < end)
    }

    pub fn reaches(&self, recipient: &RecipientName, role: Option<&RoleName>) -> bool {
        self.recipient
            .as_ref()
            .map_or(role.is_some() && self.role.as_ref() == role, |named| named == recipient)
    }
}
