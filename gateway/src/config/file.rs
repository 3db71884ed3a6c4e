//! The configuration as it is written. Whatever a later check may reject carries its place in the file.

use std::{collections::BTreeMap, path::PathBuf};

use maskgate_rules::Check;
use maskgate_schemas::{
    AgentName, Basis, Capability, Channel, OperatorName, Personal, Purpose, RecipientName, RoleName,
};
use maskgate_vocab::Kind;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Spanned, schema::Routes};
use crate::policy::{Controller, Role};

pub type Table<K, V> = BTreeMap<Spanned<K>, V>;

#[derive(Deserialize, JsonSchema, Default)]
#[serde(deny_unknown_fields, default)]
#[schemars(title = "maskgate.toml")]
pub struct File {
    pub boundary: Option<PathBuf>,
    pub listen: Listen,
    pub store: Option<Spanned<Store>>,
    pub limits: Limits,
    pub tls: super::tls::TlsTables,
    pub timeouts: super::operations::Waits,
    pub outbound: Option<super::operations::Outbound>,
    pub traces: Option<super::operations::Traces>,
    pub webhook: Option<Webhook>,
    pub checkpoints: Option<Spanned<Checkpoints>>,
    pub quarantine: Quarantine,
    pub topics: Topics,
    pub household: super::household::Household,
    pub controller: Option<Controller>,
    pub agents: Table<AgentName, Agent>,
    pub operators: Table<OperatorName, Operator>,
    pub recipients: Table<RecipientName, Recipient>,
    /// `extends`, and an action for each kind.
    pub personas: Table<String, Table<String, Spanned<String>>>,
    pub terms: Terms,
    pub patterns: Table<String, Pattern>,
}

#[derive(Deserialize, JsonSchema, Default)]
#[serde(deny_unknown_fields)]
pub struct Listen {
    pub proxy: Option<Spanned<String>>,
    pub admin: Option<Spanned<String>>,
    pub consent: Option<Spanned<String>>,
    pub public_url: Option<Spanned<String>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Store {
    pub url_env: Option<Spanned<String>>,
    pub url_file: Option<Spanned<PathBuf>>,
    pub ca_file: Option<Spanned<PathBuf>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Webhook {
    pub url: Spanned<String>,
    pub secret_env: Option<Spanned<String>>,
    pub secret_file: Option<Spanned<PathBuf>>,
    pub ca_file: Option<Spanned<PathBuf>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Checkpoints {
    pub every: Option<Spanned<String>>,
    pub file: Option<PathBuf>,
    pub url: Option<Spanned<String>>,
    pub ca_file: Option<Spanned<PathBuf>>,
}

#[derive(Deserialize, JsonSchema, Default)]
#[serde(deny_unknown_fields)]
pub struct Limits {
    pub body_mib: Option<Spanned<usize>>,
    pub buffer_mib: Option<Spanned<usize>>,
    pub depth: Option<Spanned<usize>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Agent {
    pub key_env: Option<Spanned<String>>,
    pub key_file: Option<Spanned<PathBuf>>,
    pub recipients: Option<Vec<Spanned<RecipientName>>>,
    #[serde(default)]
    pub require_subject: bool,
    #[serde(default)]
    pub capabilities: Vec<Spanned<Capability>>,
    #[serde(default)]
    pub channels: Vec<Channel>,
    pub raw_export: Option<Spanned<String>>,
    /// A DNS name or URI that its client certificate must bear. It may then have no key.
    pub certificate: Option<Spanned<String>>,
    /// Its exchanges a minute, on each node.
    pub per_minute: Option<Spanned<usize>>,
    /// How many of those may come together.
    pub burst: Option<Spanned<usize>>,
    /// Its open requests, streams and WebSockets, on each node.
    pub concurrent: Option<Spanned<usize>>,
}

impl Agent {
    pub fn has_key(&self) -> bool {
        self.key_env.is_some() || self.key_file.is_some()
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Operator {
    pub key_env: Option<Spanned<String>>,
    pub key_file: Option<Spanned<PathBuf>>,
    pub role: Role,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Recipient {
    pub url: Spanned<String>,
    pub purposes: Spanned<Vec<Purpose>>,
    pub persona: Option<Spanned<String>>,
    pub role: Option<RoleName>,
    #[serde(default)]
    pub consent: Consent,
    #[serde(default)]
    pub accepts: Vec<Spanned<String>>,
    pub needs: Option<Vec<Spanned<String>>>,
    pub basis: Option<Spanned<Basis>>,
    pub title: Option<String>,
    pub grant_days: Option<Spanned<usize>>,
    pub mask_replies: Option<Spanned<String>>,
    #[serde(default)]
    pub fields: Table<String, Spanned<String>>,
    pub credential: Option<Credential>,
    /// The certificate chain that the gateway shows it, in PEM.
    pub client_cert_file: Option<Spanned<PathBuf>>,
    pub client_key_file: Option<Spanned<PathBuf>>,
    pub ca_file: Option<Spanned<PathBuf>>,
    #[serde(default)]
    pub private: bool,
    #[serde(default)]
    pub in_home: bool,
    #[serde(default)]
    pub read_only: bool,
    #[serde(default)]
    pub sign: bool,
    pub tunnel: Option<Spanned<bool>>,
    pub mode: Option<Spanned<Mode>>,
    pub token_url: Option<Spanned<String>>,
    #[serde(default)]
    pub uninspected: Vec<Spanned<String>>,
    #[serde(default)]
    pub unreadable: Unreadable,
    /// Each is `true`, or a list of methods and paths.
    #[schemars(with = "Option<Routes>")]
    pub review: Option<Spanned<toml::Value>>,
    #[schemars(with = "Option<Routes>")]
    pub quarantine: Option<Spanned<toml::Value>>,
    #[schemars(with = "Option<Routes>")]
    pub memory: Option<Spanned<toml::Value>>,
}

#[derive(Deserialize, JsonSchema, Default)]
#[serde(deny_unknown_fields)]
pub struct Topics {
    pub policy: Option<Spanned<PathBuf>>,
    pub recognise: Option<Spanned<bool>>,
}

#[derive(Deserialize, JsonSchema, Default, PartialEq, Eq)]
#[serde(rename_all = "lowercase")]
pub enum Unreadable {
    #[default]
    Refuse,
    Replace,
}

#[derive(Deserialize, JsonSchema, Default)]
#[serde(deny_unknown_fields, default)]
pub struct Quarantine {
    pub ttl: Option<Spanned<String>>,
    /// A time to live for each.
    pub channels: BTreeMap<Channel, Spanned<String>>,
    pub public_chars: Option<Spanned<usize>>,
}

#[derive(Deserialize, JsonSchema, PartialEq, Eq)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    Enforce,
    Observe,
}

#[derive(Deserialize, JsonSchema, Default, PartialEq, Eq)]
#[serde(rename_all = "lowercase")]
pub enum Consent {
    #[default]
    Optional,
    Required,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Credential {
    pub header: Spanned<String>,
    pub value_env: Option<Spanned<String>>,
    pub value_file: Option<Spanned<PathBuf>>,
}

#[derive(Deserialize, JsonSchema, Default)]
#[serde(deny_unknown_fields, default)]
pub struct Terms {
    pub mask: Table<Kind, Vec<Spanned<Personal>>>,
    pub keep: Vec<Spanned<Personal>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Pattern {
    pub kind: Kind,
    pub pattern: Spanned<String>,
    #[serde(default)]
    pub check: Check,
    #[serde(default)]
    pub cues: Vec<String>,
    pub examples: Spanned<Vec<String>>,
}
