//! What to erase, and the proof that it was.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{Event, Personal, Pseudonym};

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Erasure {
    Subject(Personal),
    Conversation(Personal),
    Value(Personal),
}

/// The only link that is left between an id and its pseudonym. The gateway keeps no copy.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ErasureReceipt {
    #[serde(flatten)]
    pub erased: Erased,
    /// Names the key behind `hmac`.
    pub key_id: String,
    /// HMAC-SHA256, in hex, of the RFC 8785 form of all fields but this and `key_id`.
    pub hmac: String,
}

/// It is signed as it serialises, so its fields are in alphabetical order.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Erased {
    /// The record of the erasure.
    pub attestation: Uuid,
    pub event: Event,
    /// The subject's or conversation's id, or the value.
    pub id: Personal,
    /// What records call the subject or conversation.
    pub pseudonym: Option<Pseudonym>,
    pub schema: Version,
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub time: Timestamp,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "ReceiptVersion")]
pub enum Version {
    #[default]
    #[serde(rename = "maskgate.erasure.v1")]
    V1,
}
