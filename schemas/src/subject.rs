//! A person whom data is about.

use std::collections::BTreeMap;

use maskgate_vocab::Kind;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Grant, Personal, Pseudonym};

/// The values that are a subject's own, by kind. They replace those registered before.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Registration {
    pub values: BTreeMap<Kind, Vec<Personal>>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct SubjectSummary {
    pub id: Personal,
    /// Stands for the subject in attestations.
    pub pseudonym: Pseudonym,
}

/// What is registered for a subject.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct SubjectExport {
    #[serde(flatten)]
    pub summary: SubjectSummary,
    pub values: BTreeMap<Kind, Vec<Personal>>,
    /// Values that a later registration replaced. They are kept so that erasure can find their masks.
    pub former_values: BTreeMap<Kind, Vec<Personal>>,
    pub grants: Vec<Grant>,
}
