//! The answer to a dry run.

use maskgate_vocab::Kind;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Action, RefusalCode, Verdict};

/// What would become of a body if it were sent now.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Forecast {
    pub verdict: Verdict,
    pub refusal: Option<RefusalCode>,
    /// The refusal's cause and fix.
    pub message: Option<String>,
    /// Whether the subject would have to agree first.
    pub needs_consent: bool,
    /// The kinds that they would be asked to uncover.
    pub asks_for: Vec<Kind>,
    pub findings: Vec<Foreseen>,
    /// What would leave unread.
    pub uninspected: Vec<String>,
    /// The masked body, if it is text. A value that is withheld from the agent is masked here in any case.
    pub body: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Foreseen {
    pub kind: Kind,
    pub action: Action,
    pub count: u32,
}
