//! An exchange that waits for a subject's consent, and how the operator's app hears of it.

use jiff::Timestamp;
use maskgate_vocab::Kind;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{AgentName, Grant, GrantId, Personal, Purpose, RecipientName, RoleName};

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Hold {
    pub id: Uuid,
    pub state: HoldState,
    #[serde(flatten)]
    pub ask: Ask,
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub opened_at: Timestamp,
    /// Until then, the subject is not asked the same again.
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub expires_at: Timestamp,
    /// The grant that approved it.
    pub grant: Option<GrantId>,
}

/// What a hold asks of a subject.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Ask {
    pub subject: Personal,
    /// The agent that was refused first.
    pub agent: AgentName,
    pub recipient: RecipientName,
    /// The recipient's role. A grant to that role approves the hold too.
    pub role: Option<RoleName>,
    pub purpose: Purpose,
    /// The kinds that would leave in clear. With none, only masked exchanges are asked for.
    pub kinds: Vec<Kind>,
    /// How long the grant would last.
    pub days: u16,
}

keyword! {
    pub enum HoldState {
        Open = "open",
        Approved = "approved",
        Denied = "denied",
        Expired = "expired",
        /// This and the rest are for a review alone.
        Applying = "applying",
        Applied = "applied",
        Failed = "failed",
        Interrupted = "interrupted",
        RolledBack = "rolled_back",
    }
}

/// It needs no fields. For a subject's consent, it records a decision that was made elsewhere.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Approval {
    /// The role of whoever granted. The default is `approver`.
    pub granted_by: Option<RoleName>,
    /// The notice that they were shown.
    pub notice: Option<Personal>,
    pub language: Option<crate::Language>,
    /// For a plan. The default is every item that has no decision yet.
    pub items: Option<Vec<u32>>,
}

/// Asks for a link to the consent page. It needs no fields.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LinkRequest {
    /// How long the link works. The default is a day, and the most is 30 days.
    pub seconds: Option<u32>,
    /// The role of whoever will get the link. The default is `subject`.
    pub granted_by: Option<RoleName>,
}

/// Whoever has this URL can decide for the subject, once.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Link {
    pub url: Personal,
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub expires_at: Timestamp,
}

/// The body of a webhook.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Notification {
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub timestamp: Timestamp,
    #[serde(flatten)]
    pub news: News,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", content = "data")]
pub enum News {
    #[serde(rename = "hold.opened")]
    HoldOpened(Hold),
    #[serde(rename = "hold.approved")]
    HoldApproved(Hold),
    #[serde(rename = "hold.denied")]
    HoldDenied(Hold),
    #[serde(rename = "review.opened")]
    ReviewOpened(crate::Review),
    /// The subject withdrew it on the consent page.
    #[serde(rename = "grant.withdrawn")]
    GrantWithdrawn(Grant),
}
