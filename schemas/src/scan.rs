//! The lines that `maskgate scan --jsonl` reads and prints.

use maskgate_vocab::Kind;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Personal;

#[derive(Debug, Deserialize, JsonSchema)]
pub struct ScanInput {
    #[serde(default)]
    pub id: Value,
    pub text: Personal,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct ScanOutput {
    pub id: Value,
    pub spans: Vec<ScanSpan>,
}

/// A finding, in UTF-8 byte offsets.
#[derive(Debug, Serialize, JsonSchema)]
pub struct ScanSpan {
    pub start: usize,
    pub end: usize,
    pub kind: Kind,
}
