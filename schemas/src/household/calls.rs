//! What the local API takes and gives, beside the profile's documents.

use maskgate_vocab::RecipientRole;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{DerivedConstraint, Disclosure, EraseScope};
use crate::{Purpose, RecipientName};

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ConstraintRequest {
    pub recipient_role: RecipientRole,
    pub purpose: Purpose,
    /// Unless this names a recipient that is declared `in_home`, the constraints are for outside the home.
    pub recipient: Option<RecipientName>,
}

#[derive(Serialize, JsonSchema)]
pub struct Derivation {
    pub constraints: Vec<DerivedConstraint>,
    pub disclosed: Vec<Disclosed>,
    /// For the caller alone. The proxy refuses a request that holds it.
    pub withheld: Vec<Withheld>,
}

/// The value of a facet that a live grant covers.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "DisclosedFacet")]
pub struct Disclosed {
    pub facet: String,
    pub disclosure: Disclosure,
}

#[derive(PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "WithheldFacet")]
pub struct Withheld {
    pub facet: String,
    pub reason: Reason,
}

keyword! {
    #[schemars(rename = "WithholdingReason")]
    pub enum Reason {
        UnknownFacet = "unknown_facet",
        NeverTravels = "never_travels",
        NoConsent = "no_consent",
        NotAllowedForRole = "not_allowed_for_role",
        /// It tells of children, absences or behaviour, and the recipient is not in the home.
        HomeOnly = "home_only",
        /// It was inferred, and would feed a constraint that safety depends on.
        Inferred = "inferred",
        /// Its value has no field that the role's constraints are made from.
        NothingToDerive = "nothing_to_derive",
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct EraseRequest {
    pub scope: EraseScope,
    /// For `family`, a family. For `facet`, a facet's id or a type. For `incidents`, perhaps the id of one.
    pub target: Option<String>,
}
