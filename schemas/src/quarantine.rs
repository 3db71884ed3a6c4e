//! Raw content that stays sealed, and the transforms that are the only way to it.

use std::{fmt, str::FromStr};

use jiff::Timestamp;
use maskgate_vocab::Kind;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{AgentName, Channel, Personal, RecipientName};

const POINTER_PREFIX: &str = "q_";

/// Names a blob. It is 128 random bits, and no authorisation.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct Pointer(#[schemars(pattern("^q_[0-9a-f]{32}$"))] String);

#[derive(Debug, thiserror::Error)]
#[error("a pointer is `q_` and 32 hex digits")]
pub struct InvalidPointer;

keyword! {
    /// How strictly data is kept.
    pub enum Class {
        Public = "public",
        Redacted = "pii.redacted",
        Metadata = "pii.chat.metadata",
        Message = "pii.chat.message",
        Attachment = "pii.attachment",
        Secret = "secret.token",
    }
}

keyword! {
    pub enum Capability {
        RedactMessage = "redact_message",
        ExtractEntities = "extract_entities",
        SummarizeMessage = "summarize_message",
        AttachmentText = "attachment_text",
        VerifyRedaction = "verify_redaction",
        /// Makes a text `public`, after the verifier and an approver.
        Declassify = "declassify",
        RawExport = "raw_export",
        /// An approver's look at a hold. No agent has it.
        Review = "review",
    }
}

keyword! {
    pub enum Decision {
        Allow = "allow",
        Deny = "deny",
    }
}

/// The query of an agent that puts content in.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Intake {
    pub channel: Option<Channel>,
    /// The default is the request's conversation.
    pub session_id: Option<Personal>,
    pub sender_id: Option<Personal>,
    pub thread_id: Option<Personal>,
    /// May be stricter than the content's own, and never less strict.
    pub class: Option<Class>,
}

/// All that an agent learns of a blob.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Quarantined {
    pub pointer_id: Pointer,
    pub class: Class,
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub expires_at: Timestamp,
}

/// What an operator learns of it. That is never its size.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Blob {
    pub pointer_id: Pointer,
    pub class: Class,
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub expires_at: Timestamp,
    /// The class of `metadata`.
    pub metadata_class: Class,
    pub metadata: Metadata,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Metadata {
    /// The agent that put it in.
    pub agent: AgentName,
    pub channel: Channel,
    /// The recipient whose reply it is.
    pub source: Option<RecipientName>,
    pub content_type: Personal,
    pub subject: Option<Personal>,
    pub session_id: Option<Personal>,
    pub sender_id: Option<Personal>,
    pub thread_id: Option<Personal>,
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub created_at: Timestamp,
}

/// Names exactly one of the two.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Purge {
    pub session_id: Option<Personal>,
    pub sender_id: Option<Personal>,
}

#[derive(Serialize, JsonSchema)]
pub struct Purged {
    pub purged: usize,
}

/// A call of a transform. One that lacks any of the first six fields is denied.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TransformCall {
    pub pointer_id: Option<Pointer>,
    pub justification: Option<Personal>,
    /// The class that the caller takes the blob to have.
    pub input_class: Option<Class>,
    pub session_id: Option<Personal>,
    pub run_id: Option<Personal>,
    pub step_id: Option<Personal>,
    /// For `verify_redaction` and `declassify`.
    pub text: Option<Personal>,
    /// The `next` of the call before.
    pub after: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Transformed {
    pub class: Class,
    pub output: Output,
    /// Goes back as `after` for the next page of a long text.
    pub next: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
#[schemars(deny_unknown_fields)]
pub enum Output {
    Redacted { redacted_text: String, redactions: Vec<Redaction> },
    Entities { entities: Vec<Entity> },
    Summary { summary: String, topics: Vec<String> },
    Text { text: String, mime_type: String },
    Verified { ok: bool, issues: Vec<Flaw> },
    Public { text: String },
}

#[derive(Serialize, JsonSchema)]
pub struct Redaction {
    /// Where it starts and ends in `redacted_text`, in UTF-8 bytes.
    pub span: [usize; 2],
    pub r#type: Kind,
}

#[derive(Serialize, JsonSchema)]
pub struct Entity {
    pub r#type: Kind,
    /// The agent's token for it.
    pub value: String,
}

keyword! {
    pub enum Flaw {
        TooLong = "too_long",
        Identifier = "identifier",
        VerbatimQuote = "verbatim_quote",
    }
}

/// What a record says of one access. Its fields are in alphabetical order, and the agent's own words are masked.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Access {
    pub capability: Option<Capability>,
    pub capability_version: u32,
    pub input_class: Option<Class>,
    pub justification: Option<String>,
    pub output_class: Option<Class>,
    pub pointer_id: Option<Pointer>,
    /// The rule that decided.
    pub rule: String,
    pub run_id: Option<String>,
    pub step_id: Option<String>,
}

impl Class {
    pub fn strictness(self) -> u8 {
        match self {
            Self::Public => 0,
            Self::Redacted => 1,
            Self::Metadata | Self::Message | Self::Attachment => 2,
            Self::Secret => 3,
        }
    }
}

impl Capability {
    /// Rises when what any of them lets out changes.
    pub const VERSION: u32 = 1;
}

impl Pointer {
    pub fn new(random: [u8; 16]) -> Self {
        Self(format!("{POINTER_PREFIX}{:032x}", u128::from_be_bytes(random)))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for Pointer {
    type Err = InvalidPointer;

    fn from_str(text: &str) -> Result<Self, InvalidPointer> {
        let number = text.strip_prefix(POINTER_PREFIX).and_then(|hex| u128::from_str_radix(hex, 16).ok());
        number
            .map(|number| Self::new(number.to_be_bytes()))
            .filter(|same| same.0 == text)
            .ok_or(InvalidPointer)
    }
}

impl TryFrom<String> for Pointer {
    type Error = InvalidPointer;

    fn try_from(text: String) -> Result<Self, InvalidPointer> {
        text.parse()
    }
}

impl fmt::Display for Pointer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&self.0)
    }
}

impl From<Blob> for Quarantined {
    fn from(Blob { pointer_id, class, expires_at, .. }: Blob) -> Self {
        Self { pointer_id, class, expires_at }
    }
}
