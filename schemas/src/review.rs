//! A hold that waits for an approver: an exchange, a plan of many, or a release from the quarantine.

use std::collections::BTreeMap;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use uuid::Uuid;

use crate::{AgentName, Decision, Hold, HoldState, Personal, Pointer, Purpose, RecipientName, Tally};

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub enum AnyHold {
    Consent(Hold),
    Review(Review),
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Review {
    /// Random.
    pub id: Uuid,
    pub state: HoldState,
    pub review: ReviewKind,
    pub agent: AgentName,
    pub recipients: Vec<RecipientName>,
    /// How many items it has.
    pub count: u32,
    /// For a release, the blob that it is from, and the agent's reason with its findings masked.
    pub pointer_id: Option<Pointer>,
    pub justification: Option<String>,
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub opened_at: Timestamp,
    /// Until then it can be applied or, once it has been, rolled back.
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub expires_at: Timestamp,
    /// Absent in a listing and a webhook.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub items: Vec<Item>,
}

keyword! {
    pub enum ReviewKind {
        Exchange = "exchange",
        Plan = "plan",
        Declassify = "declassify",
        RawExport = "raw_export",
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Item {
    /// From 0.
    pub index: u32,
    pub decision: Option<Decision>,
    #[serde(flatten)]
    pub journal: Journal,
    /// Only an approver sees this.
    #[serde(flatten)]
    pub content: Option<ItemContent>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Journal {
    /// Absent until the item is first tried.
    pub progress: Option<Progress>,
    /// Of the last request that was sent for it, which may be its undo.
    pub attestation: Option<Uuid>,
    pub status: Option<u16>,
    /// Why the gateway refused that request, or got no reply to it.
    pub problem: Option<String>,
}

keyword! {
    pub enum Progress {
        /// It may have been sent, and is never sent again.
        Unknown = "unknown",
        Done = "done",
        Failed = "failed",
        UndoUnknown = "undo_unknown",
        Undone = "undone",
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ItemContent {
    pub request: Option<Preview>,
    pub undo: Option<Preview>,
    /// What would become `public`.
    pub text: Option<Personal>,
}

/// A request exactly as it would leave.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Preview {
    pub recipient: RecipientName,
    pub purpose: Option<Purpose>,
    pub method: String,
    pub url: Personal,
    /// Each is a name and a value. A credential's value is not shown.
    pub headers: Vec<(String, Personal)>,
    /// In base64, if `is_binary`.
    pub body: Personal,
    pub is_binary: bool,
    pub findings: Vec<Tally>,
}

/// Requests that an agent submits as one hold.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Plan {
    pub items: Vec<PlannedRequest>,
    /// An earlier plan, which ends. Its decisions carry over to the items that have not changed.
    pub replaces: Option<Uuid>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PlannedRequest {
    pub method: String,
    /// `/RECIPIENT/PATH` as for the reverse proxy, or a whole URL as for the forward proxy.
    pub url: Personal,
    #[serde(default)]
    pub headers: BTreeMap<String, Personal>,
    /// The body, as one of these.
    #[schemars(with = "Option<serde_json::Value>")]
    pub json: Option<Box<RawValue>>,
    pub text: Option<Personal>,
    pub base64: Option<Personal>,
    /// What takes this request back. It has no undo of its own.
    pub undo: Option<Box<PlannedRequest>>,
}

/// Which items a denial is of. With no fields, that is all.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Denial {
    pub items: Option<Vec<u32>>,
    /// Those that have no decision yet.
    #[serde(default)]
    pub rest: bool,
}

impl Item {
    pub fn is_approved(&self) -> bool {
        self.decision == Some(Decision::Allow)
    }
}
