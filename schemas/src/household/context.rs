//! All that is held on a home.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{ConsentGrant, Facet, LocalIncident, True, closed};

/// All that is held on a home. It never leaves.
#[derive(Serialize, JsonSchema)]
#[schemars(transform = closed)]
pub struct HouseholdContext {
    pub profile: Profile,
    pub kind: Kind,
    #[schemars(with = "super::Id")]
    pub id: &'static str,
    pub holder: &'static str,
    pub meta: Meta,
    pub facets: Vec<Facet>,
    pub consents: Vec<ConsentGrant>,
    #[serde(default)]
    pub incidents: Vec<LocalIncident>,
    pub retention: Retention,
    #[serde(default)]
    pub erasures: Vec<ErasureEntry>,
}

#[derive(Default, Serialize, JsonSchema)]
#[schemars(inline)]
pub enum Profile {
    #[default]
    #[serde(rename = "0.1.0")]
    First,
}

#[derive(Default, Serialize, JsonSchema)]
#[schemars(inline)]
pub enum Kind {
    #[default]
    HouseholdContext,
}

#[derive(Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(inline, transform = closed)]
pub struct Meta {
    pub visibility: Visibility,
    pub sensitive: True,
    /// When the oldest and the newest of its facets, incidents and erasures were written.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub created_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub updated_at: Option<Timestamp>,
}

#[derive(Default, Serialize, JsonSchema)]
#[schemars(inline)]
pub enum Visibility {
    #[default]
    #[serde(rename = "local_only")]
    LocalOnly,
}

/// Days count from when a facet or an incident was last written. Without a number, it is kept.
#[derive(Clone, Copy, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "HouseholdRetention", transform = closed)]
pub struct Retention {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub facets_days: Option<u16>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub incidents_days: Option<u16>,
    #[schemars(range(min = 1, max = 30))]
    pub erasure_window_days: u16,
}

/// A line of the home's own log of erasures.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = closed)]
pub struct ErasureEntry {
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub requested_at: Timestamp,
    pub scope: EraseScope,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target: Option<String>,
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub completed_at: Timestamp,
}

keyword! {
    pub enum EraseScope {
        All = "all",
        Facets = "facets",
        Incidents = "incidents",
        Family = "family",
        Facet = "facet",
    }
}
