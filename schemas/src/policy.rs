//! The policy behind a record, as auditors may see it. Its digest is the SHA-256 of its RFC 8785 form.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    Action, AgentName, Basis, Capability, Channel, OperatorName, Purpose, RecipientName, RoleName,
    TopicPolicy,
};

/// The configuration with its defaults filled in. It holds no key, term, pattern, URL path or comment.
#[derive(Serialize, JsonSchema)]
pub struct PolicyDocument {
    pub agents: BTreeMap<AgentName, AgentPolicy>,
    /// How many values `terms.keep` has. They leave in clear, and are no findings.
    pub kept_terms: usize,
    /// Each operator's role.
    pub operators: BTreeMap<OperatorName, String>,
    pub recipients: BTreeMap<RecipientName, RecipientPolicy>,
    /// SHA-256 of the built-in rules and personas, in hex.
    pub rules_sha256: String,
    pub schema: Version,
    /// A keyed digest of the configuration file. It changes with what is left out here, and tests no guess at it.
    pub source_hmac: String,
    /// Absent if topics are not recognised.
    pub topics: Option<TopicPolicy>,
    /// Of maskgate.
    pub version: String,
}

#[derive(Default, Serialize, JsonSchema)]
#[schemars(rename = "PolicyVersion")]
pub enum Version {
    #[default]
    #[serde(rename = "maskgate.policy.v1")]
    V1,
}

#[derive(Serialize, JsonSchema)]
pub struct AgentPolicy {
    /// `raw_export` is among them if the agent has that exception.
    pub capabilities: Vec<Capability>,
    pub channels: Vec<Channel>,
    pub recipients: Vec<RecipientName>,
    pub require_subject: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct RecipientPolicy {
    pub accepts: Vec<String>,
    pub basis: Option<Basis>,
    pub consent_required: bool,
    /// A kind, or `clear`, for each field that has a rule.
    pub fields: BTreeMap<String, String>,
    /// The scheme and host of its `url`, or the pattern. A path may hold a secret.
    pub hosts: String,
    /// Whether it may have constraints that tell of children, absences or behaviour.
    pub in_home: bool,
    /// The action for each kind in its replies, if they are masked.
    pub mask_replies: Option<BTreeMap<String, Action>>,
    /// The methods and paths that write to memory. Absent if it is declared to store nothing.
    pub memory: Option<Vec<String>>,
    /// `enforce`, `observe` or `tunnel`.
    pub mode: String,
    pub needs: Vec<String>,
    /// The action for each kind.
    pub persona: BTreeMap<String, Action>,
    pub private: bool,
    pub purposes: Vec<Purpose>,
    /// The methods and paths whose replies are quarantined. `*` stands for all.
    pub quarantine: Vec<String>,
    pub read_only: bool,
    /// Whether a note takes the place of what cannot be read.
    pub replaces_unreadable: bool,
    /// Whether its manifest has every exchange reviewed.
    pub requires_confirmation: bool,
    /// The methods and paths that wait for an approver.
    pub review: Vec<String>,
    pub role: Option<RoleName>,
    pub sign: bool,
    /// The scheme and host of its `token_url`.
    pub token_host: Option<String>,
    pub uninspected: Vec<String>,
}

/// A node has loaded its configuration again.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Reloaded {
    /// The record of that.
    pub attestation: uuid::Uuid,
    /// The digest of the policy that is now in force there.
    pub policy: String,
}

keyword! {
    pub enum Role {
        Admin = "admin",
        /// Manages subjects and grants.
        App = "app",
        /// Decides holds.
        Approver = "approver",
        /// Reads records.
        Auditor = "auditor",
        /// The rest are a household's.
        Owner = "owner",
        AdultMember = "adult_member",
        Guardian = "guardian",
        Device = "device",
    }
}
