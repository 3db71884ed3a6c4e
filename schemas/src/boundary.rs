//! A boundary manifest, version 3: what may enter a model's context, and which outside services are touched.
//!
//! Later files of this version add fields. Each `more` keeps them.

use jiff::civil::Date;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Manifest {
    pub schema_version: u32,
    pub workstream: String,
    pub display_name: String,
    pub role: ManifestRole,
    /// The files and folders that the review covers.
    pub governed_paths: Vec<String>,
    /// The same, under a second root.
    #[serde(default)]
    pub governed_shared_paths: Vec<String>,
    pub runtime_profiles: Vec<String>,
    pub model_context: ModelContext,
    pub external_boundaries: Vec<ExternalBoundary>,
    pub security_controls: Vec<SecurityControl>,
    pub review: ManifestReview,
    #[serde(flatten)]
    pub more: Map<String, Value>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct ModelContext {
    pub policy: String,
    pub classes: Vec<ContextClass>,
    #[serde(flatten)]
    pub more: Map<String, Value>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct ContextClass {
    pub id: String,
    pub purpose: String,
    pub content: String,
    pub runtime_profiles: Vec<String>,
    #[serde(flatten)]
    pub more: Map<String, Value>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct ExternalBoundary {
    /// For a recipient, its name.
    pub id: String,
    pub kind: BoundaryKind,
    pub destination: String,
    pub purpose: String,
    pub content: String,
    pub optional: bool,
    pub requires_confirmation: bool,
    pub runtime_profiles: Vec<String>,
    pub controls: Vec<String>,
    #[serde(flatten)]
    pub more: Map<String, Value>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct SecurityControl {
    pub id: String,
    pub control: String,
    #[serde(flatten)]
    pub more: Map<String, Value>,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub struct ManifestReview {
    #[schemars(with = "String", extend("format" = "date"))]
    pub reviewed_at: Date,
    pub reviewed_by: String,
    pub basis: String,
    /// SHA-256 of the governed files, in hex.
    pub source_fingerprint: String,
    #[serde(flatten)]
    pub more: Map<String, Value>,
}

keyword! {
    pub enum ManifestRole {
        Workflow = "workflow",
        InternalEngine = "internal_engine",
    }
}

keyword! {
    pub enum BoundaryKind {
        PublicResearch = "public_research",
        HostedService = "hosted_service",
        ExternalConnector = "external_connector",
        SendOrPublish = "send_or_publish",
    }
}
