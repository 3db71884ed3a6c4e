//! What the console asks of the admin API, beyond the documents that everyone uses.

use std::collections::BTreeMap;

use jiff::Timestamp;
use maskgate_vocab::{Kind, Topic};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Action, AgentName, ManifestReview, OperatorName, Personal, Purpose, RecipientName, RecipientPolicy,
    RefusalCode, Role, RoleName, Verdict,
};

/// Who is calling.
#[derive(Serialize, JsonSchema)]
pub struct Session {
    pub operator: OperatorName,
    pub role: Role,
    /// Goes back in `Maskgate-Session`, beside the cookie. Only a log-in gives it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token: Option<Personal>,
}

/// The names that the configuration declares.
#[derive(Serialize, JsonSchema)]
pub struct Catalog {
    pub agents: Vec<AgentName>,
    pub recipients: BTreeMap<RecipientName, Grantable>,
    pub kinds: Vec<Kind>,
    pub personas: Vec<String>,
}

/// What a grant to a recipient can name.
#[derive(Serialize, JsonSchema)]
pub struct Grantable {
    pub role: Option<RoleName>,
    pub purposes: Vec<Purpose>,
    pub accepts: Vec<Kind>,
    /// Those that it may remember only under a grant.
    pub topics: Vec<Topic>,
}

keyword! {
    #[derive(Default)]
    pub enum Span {
        Hour = "hour",
        #[default]
        Day = "day",
        Week = "week",
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ActivityQuery {
    #[serde(default)]
    pub span: Span,
}

/// The exchanges of a span that ends now, counted from the log.
#[derive(Serialize, JsonSchema)]
pub struct Activity {
    pub step_minutes: u32,
    /// Oldest first. The last is under way.
    pub periods: Vec<Period>,
    pub flows: Vec<Flow>,
    /// Present while only a part of the span has been counted. Each call counts more.
    pub partial: Option<Counted>,
}

#[derive(Serialize, JsonSchema)]
pub struct Period {
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub start: Timestamp,
    #[serde(flatten)]
    pub counts: Counts,
}

/// What one agent sent to one recipient.
#[derive(Serialize, JsonSchema)]
pub struct Flow {
    pub agent: Option<AgentName>,
    /// Absent where none was declared for the destination.
    pub recipient: Option<RecipientName>,
    #[serde(flatten)]
    pub counts: Counts,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct Counts {
    pub verdicts: BTreeMap<Verdict, u64>,
    /// The causes of those that were refused.
    pub refusals: BTreeMap<RefusalCode, u64>,
    /// The findings that left as masks.
    pub masked: BTreeMap<Kind, u64>,
    /// Those that left as they were, which all of an observed exchange do.
    pub clear: BTreeMap<Kind, u64>,
    /// The exchanges that left with a part unread.
    pub uninspected: u64,
}

#[derive(Serialize, JsonSchema)]
pub struct Counted {
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub since: Timestamp,
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub until: Timestamp,
}

/// The gateway's own check of a stored attestation. An auditor who does not trust it verifies an export.
#[derive(Serialize, JsonSchema)]
pub struct Check {
    /// Whether its HMAC is right.
    pub is_signed: bool,
    /// Whether its inclusion proof leads to the root of the current checkpoint.
    pub is_included: bool,
    /// Its place in its log, from 0.
    pub index: u64,
    pub size: u64,
}

/// What may cross, and how that stands with the manifest.
#[derive(Serialize, JsonSchema)]
pub struct BoundaryState {
    /// The digest of the policy in force.
    pub policy: String,
    /// If not, the configuration was edited and does not load.
    pub is_current: bool,
    /// Absent without a manifest that can be read.
    pub review: Option<ManifestReview>,
    /// Why the manifest, as it is on disk now, does not cover the policy.
    pub problem: Option<String>,
    pub recipients: BTreeMap<RecipientName, RecipientPolicy>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TrialRequest {
    /// At most 64 KiB.
    pub text: Personal,
    /// The default is `assistant`.
    pub persona: Option<String>,
}

/// What a persona makes of a text. Its masks restore nowhere.
#[derive(Default, Serialize, JsonSchema)]
pub struct Trial {
    /// Absent if it is blocked.
    pub masked: Option<Personal>,
    /// The kind for which an exchange would be refused.
    pub blocked: Option<Kind>,
    /// The values that are replaced, in their order.
    pub findings: Vec<TrialFinding>,
}

#[derive(Serialize, JsonSchema)]
pub struct TrialFinding {
    pub kind: Kind,
    pub action: Action,
    pub value: Personal,
    pub mask: Personal,
    pub rule: String,
    /// Why the rule found it, as the rest of a sentence that starts with "it".
    pub reason: String,
}
