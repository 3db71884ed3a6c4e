//! Lists that come a page at a time.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{AgentName, Event, Pseudonym, RecipientName, Verdict};

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "{T}Listing")]
pub struct Listing<T> {
    pub items: Vec<T>,
    /// Goes back as `after` for the next page. The last page has none.
    pub next: Option<String>,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Page {
    /// The `next` of the page before.
    pub after: Option<String>,
    pub limit: Option<u32>,
}

/// Selects the attestations that match every field given.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AttestationFilter {
    /// At or after this time.
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub since: Option<Timestamp>,
    /// Before this time.
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub until: Option<Timestamp>,
    pub agent: Option<AgentName>,
    pub recipient: Option<RecipientName>,
    /// The pseudonym of a subject or conversation that the record names, or of a finding's owner.
    pub subject: Option<Pseudonym>,
    pub verdict: Option<Verdict>,
    pub event: Option<Event>,
    /// An exchange's id, to find the records of its reply and its outcome.
    pub exchange: Option<Uuid>,
    /// Otherwise the oldest come first.
    #[serde(default)]
    pub newest_first: bool,
    /// The `next` of the page before.
    pub after: Option<String>,
    pub limit: Option<u32>,
}
