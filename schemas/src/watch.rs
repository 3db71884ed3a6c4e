//! The lines of `GET /v1/watch`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::Record;

/// One exchange as its recipient saw it, or one refusal. It is stored nowhere.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Watched {
    /// Absent for a refusal that has no record.
    pub attestation: Option<Uuid>,
    pub record: Record,
    /// The method and URL, masked. Absent with `body` if a subject's value or anything unread left.
    pub request: Option<String>,
    /// The end of the masked body.
    pub body: Option<String>,
    /// A refusal's cause and fix.
    pub message: Option<String>,
}
