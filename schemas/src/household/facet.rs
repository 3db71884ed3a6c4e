//! What a home knows about itself: facets and incidents.

use jiff::Timestamp;
use maskgate_vocab::{Privacy, SourceKind};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Day, Duration, Extensions, Id, SubjectRef, closed};

/// One fact about a home. It never leaves.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = closed)]
pub struct Facet {
    /// Without one, it gets an id that follows from its type, subject and value.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<Id>,
    /// Its type in the registry.
    #[schemars(extend("pattern" = r"^(cw|x-[a-z0-9-]+)\.facet\.[a-z0-9_.]+$"))]
    pub facet: String,
    pub subject: SubjectRef,
    pub value: Value,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub summary: Option<String>,
    pub source: Source,
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub observed_at: Timestamp,
    /// It expires this long after `observedAt`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub valid_for: Option<Duration>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0, max = 1))]
    pub confidence: Option<f64>,
    pub privacy: Privacy,
    /// Kept as written. Only a grant lets anything leave.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub consent: Option<Value>,
    #[serde(flatten)]
    #[schemars(skip)]
    pub extensions: Extensions,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "FacetSource", transform = closed)]
pub struct Source {
    pub kind: SourceKind,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub actor: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub evidence: Option<Value>,
    #[serde(flatten)]
    #[schemars(skip)]
    pub extensions: Extensions,
}

/// Something that went wrong at home. It never leaves.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = closed)]
pub struct LocalIncident {
    pub id: Id,
    pub date: Day,
    #[schemars(extend("pattern" = r"^cw\.incident\.[a-z_]+$"))]
    pub category: String,
    pub involved: Vec<Involved>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lesson: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub escalated_to: Option<Escalation>,
    pub resolved: bool,
    #[serde(flatten)]
    #[schemars(skip)]
    pub extensions: Extensions,
}

keyword! {
    pub enum Involved {
        Robot = "robot",
        OtherRobot = "other_robot",
        Appliance = "appliance",
        Utensil = "utensil",
        Alarm = "alarm",
        Adult = "adult",
        Child = "child",
        Pet = "pet",
        Visitor = "visitor",
        Worker = "worker",
        Provider = "provider",
        Network = "network",
        Power = "power",
    }
}

keyword! {
    pub enum Escalation {
        None = "none",
        Household = "household",
        MakerSupport = "maker_support",
        EmergencyServices = "emergency_services",
    }
}
