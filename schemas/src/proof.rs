//! Proofs about the log's Merkle tree (RFC 9162), and the lines of an export.

use std::{borrow::Cow, fmt, str::FromStr};

use base64::{Engine, display::Base64Display, prelude::BASE64_STANDARD};
use compact_str::CompactString;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize, Serializer};
use serde_json::value::RawValue;

use crate::Record;

/// A node of the tree. It is written in base64.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(try_from = "CompactString")]
pub struct Hash(pub [u8; 32]);

#[derive(Debug, thiserror::Error)]
#[error("a hash is 32 bytes in base64")]
pub struct InvalidHash;

/// Shows that an attestation is in the tree that `checkpoint` signs.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct InclusionProof {
    /// Which of the checkpoint's logs it is in.
    #[serde(default)]
    pub log: u16,
    /// The attestation's place in that log, from 0.
    pub index: u64,
    pub size: u64,
    /// From the leaf upward.
    pub hashes: Vec<Hash>,
    pub checkpoint: String,
}

/// Shows that the tree of `from` records is the start of the one of `size`.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct ConsistencyProof {
    #[serde(default)]
    pub log: u16,
    pub from: u64,
    pub size: u64,
    pub hashes: Vec<Hash>,
    /// Signs the larger tree.
    pub checkpoint: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SizeQuery {
    /// The size of an earlier checkpoint. The default is the log's.
    pub size: Option<u64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ConsistencyQuery {
    /// Where nodes have several logs, the one that the sizes are of.
    #[serde(default)]
    pub log: u16,
    /// The size of the earlier checkpoint.
    pub from: u64,
    /// The size of the later one. The default is the log's.
    pub size: Option<u64>,
}

/// Each line of an export but the last: an attestation, and what ties it to the checkpoint.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ExportLine<'a> {
    #[serde(borrow)]
    #[schemars(with = "Record")]
    pub record: &'a RawValue,
    pub key_id: &'a str,
    pub hmac: &'a str,
    /// Absent for the first log.
    #[serde(default, skip_serializing_if = "is_first")]
    pub log: u16,
    /// Its place in that log, from 0.
    pub index: u64,
    /// That log's size, where `proof` is a whole inclusion proof.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub size: Option<u64>,
    /// Without `size`, only those hashes of the inclusion proof that earlier lines have not given.
    pub proof: Vec<Hash>,
}

/// The last line of an export. Its strings are signed notes.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ExportEnd {
    pub checkpoint: String,
    /// Says which records the export has.
    pub contents: String,
    /// One for each rotation of the checkpoint key, oldest first.
    pub handovers: Vec<String>,
    pub consistency: Vec<ConsistencyProof>,
}

fn is_first(log: &u16) -> bool {
    *log == 0
}

impl fmt::Display for Hash {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        Base64Display::new(&self.0, &BASE64_STANDARD).fmt(formatter)
    }
}

impl FromStr for Hash {
    type Err = InvalidHash;

    fn from_str(text: &str) -> Result<Self, InvalidHash> {
        BASE64_STANDARD.decode(text).ok().and_then(|bytes| bytes.try_into().ok()).map(Self).ok_or(InvalidHash)
    }
}

impl TryFrom<CompactString> for Hash {
    type Error = InvalidHash;

    fn try_from(text: CompactString) -> Result<Self, InvalidHash> {
        text.parse()
    }
}

impl Serialize for Hash {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl JsonSchema for Hash {
    fn schema_name() -> Cow<'static, str> {
        "Hash".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "pattern": "^[A-Za-z0-9+/]{43}=$"})
    }
}
