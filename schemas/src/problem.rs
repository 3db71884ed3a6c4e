//! Refusals and other errors, as RFC 9457 problem documents.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

keyword! {
    pub enum RefusalCode {
        UnknownAgent = "unknown_agent",
        UnknownRecipient = "unknown_recipient",
        PurposeNotDeclared = "purpose_not_declared",
        ConsentRequired = "consent_required",
        Blocked = "blocked",
        Held = "held",
        Unreadable = "unreadable",
        TooLarge = "too_large",
        RateLimited = "rate_limited",
        StoreUnavailable = "store_unavailable",
        UpstreamFailed = "upstream_failed",
    }
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Problem {
    /// `urn:maskgate:` and the code.
    pub r#type: String,
    pub title: String,
    pub status: u16,
    /// The cause and the fix.
    pub detail: String,
    pub code: String,
    /// Repeats the above where model SDKs look for it.
    pub error: SdkError,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct SdkError {
    pub message: String,
    pub r#type: String,
    pub code: String,
}

impl Problem {
    pub fn new(status: u16, code: &str, detail: String) -> Self {
        Self {
            r#type: format!("urn:maskgate:{code}"),
            title: code.replace('_', " "),
            status,
            error: SdkError { message: detail.clone(), r#type: code.into(), code: code.into() },
            detail,
            code: code.into(),
        }
    }
}
