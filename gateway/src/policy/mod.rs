//! The configuration in force, compiled and immutable.

mod destination;
mod document;
mod fields;
mod operations;
mod routes;
mod routing;
mod target;

use std::{collections::BTreeMap, net::SocketAddr, path::PathBuf, sync::Arc, time::Duration};

pub use destination::Destination;
pub use fields::{FieldRule, Fields};
use foldhash::HashMap;
use http::{HeaderName, HeaderValue, Uri};
use maskgate_rules::{Consent, Persona, Rules};
pub use maskgate_schemas::Role;
use maskgate_schemas::{
    AgentName, Capability, Channel, OperatorName, RecipientName, TopicPolicy, household::Retention,
};
use maskgate_store::Actor;
use maskgate_vocab::{Kind, RecipientRole};
pub use operations::{
    Allowance, Collector, Layout, ListenerTls, OutboundProxy, Port, Rate, Served, Timeouts, Tls,
};
pub use routes::Routes;
pub use routing::Unroutable;
use schemars::JsonSchema;
use serde::Deserialize;
use sha2::{Digest, Sha256};
pub use target::{Origin, Target};

use crate::upstream::Line;

pub struct Policy {
    /// What records call it, once it is [`Self::published`].
    pub digest: String,
    /// SHA-256 of the configuration file.
    pub source: [u8; 32],
    /// The manifest that must cover it.
    pub boundary: Option<PathBuf>,
    /// The recipients that the manifest has every exchange reviewed for, once it has been read.
    pub confirmed: Vec<RecipientName>,
    /// The variable or file that holds the URL of the store's PostgreSQL.
    pub database: Option<PathBuf>,
    /// The environment variables that hold the gateway's keys and credentials.
    pub secret_variables: Vec<String>,
    pub quarantine: Quarantine,
    pub topics: Arc<TopicPolicy>,
    pub recognises_topics: bool,
    pub household: Retention,
    pub proxy: SocketAddr,
    pub admin: SocketAddr,
    pub page: Option<ConsentPage>,
    pub tls: ListenerTls,
    pub timeouts: Timeouts,
    pub outbound: Option<Arc<OutboundProxy>>,
    pub collector: Option<Arc<Collector>>,
    pub webhook: Option<Webhook>,
    pub checkpoints: Option<Checkpoints>,
    pub controller: Option<Controller>,
    pub limits: Limits,
    pub agents: Vec<Arc<Agent>>,
    pub recipients: Vec<Arc<Recipient>>,
    pub operators: Vec<Operator>,
    pub keys: KeyRing,
    /// The built-in kinds and the user's own.
    pub kinds: Vec<Kind>,
    pub personas: BTreeMap<String, Persona>,
    pub rules: Rules,
    pub kept_terms: usize,
}

pub struct ConsentPage {
    pub address: SocketAddr,
    /// Without a slash at its end. Absent where the page is only reached on loopback.
    pub public_url: Option<String>,
}

/// Where the operator's app hears of holds.
pub struct Webhook {
    pub url: Uri,
    /// Absent if it could not be read when the configuration was loaded again.
    pub key: Option<Vec<u8>>,
    pub line: Line,
}

pub struct Quarantine {
    pub ttl: Duration,
    pub channels: BTreeMap<Channel, Duration>,
    /// The most characters that a text may have to become `public`.
    pub public_chars: usize,
}

/// Where the auditor holds checkpoints.
pub struct Checkpoints {
    pub every: Duration,
    pub file: Option<PathBuf>,
    pub webhook: Option<(Uri, Line)>,
}

/// Who answers for subjects' data, as consent receipts and the consent page name them.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Controller {
    pub name: String,
    pub address: String,
    pub contact: String,
    pub jurisdiction: String,
    pub storage_locations: Vec<String>,
    pub retention: String,
    pub withdrawal: Option<String>,
}

#[derive(Clone, Copy)]
pub struct Limits {
    /// Of a body, both as it arrives and decoded.
    pub body_bytes: usize,
    /// Of all large requests together, and again of all large replies.
    pub buffer_bytes: usize,
    pub depth: usize,
}

pub struct Agent {
    pub name: AgentName,
    pub recipients: Vec<RecipientName>,
    pub requires_subject: bool,
    pub capabilities: Vec<Capability>,
    /// Those in which it may use the pointers of other agents.
    pub channels: Vec<Channel>,
    /// A name that its client certificate must bear.
    pub certificate: Option<String>,
    pub has_key: bool,
    pub allowance: Allowance,
}

#[derive(Clone)]
pub struct Operator {
    pub name: OperatorName,
    pub role: Role,
}

pub struct Recipient {
    pub destination: Destination,
    pub consent: Consent,
    pub persona: Persona,
    /// Absent where the persona is only the default.
    pub named_persona: Option<String>,
    /// The persona that its replies are masked under, if they are.
    pub reply_persona: Option<Persona>,
    /// What subjects know it as.
    pub title: String,
    /// How long a grant lasts that a hold asks for.
    pub grant_days: u16,
    pub fields: Fields,
    pub credential: Option<Credential>,
    pub line: Line,
    pub is_in_home: bool,
    pub is_read_only: bool,
    pub is_signed: bool,
    pub replaces_unreadable: bool,
    /// The requests that wait for an approver, and those whose replies are quarantined.
    pub review: Routes,
    pub quarantine: Routes,
    /// The requests that write to its memory. Absent if it is declared to store nothing, whatever its protocol.
    pub memory: Option<Routes>,
    pub handling: Handling,
    /// The same recipient at its `token_url`, where OAuth parameters pass clear.
    pub token_endpoint: Option<Arc<Recipient>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Handling {
    Mask,
    /// Decide and record, but change and refuse nothing.
    Observe,
    /// Check consent and record, but read nothing.
    Tunnel,
}

/// What the gateway shows a recipient in place of the agent.
pub struct Credential {
    pub header: HeaderName,
    /// Absent if it could not be read when the configuration was loaded again.
    pub value: Option<HeaderValue>,
}

/// Everyone who has a key. Keys are held as digests, so the time of a look-up says nothing about them.
#[derive(Default)]
pub struct KeyRing(HashMap<KeyDigest, KeyHolder>);

pub type KeyDigest = [u8; 32];

pub enum KeyHolder {
    Agent(Arc<Agent>),
    Operator(Operator),
}

impl Policy {
    pub fn actor(&self, operator: Option<OperatorName>) -> Actor {
        Actor { operator, link: None, policy: self.digest.clone(), notifies: self.webhook.is_some() }
    }

    /// The recipients whose requests are signed.
    pub fn signed(&self) -> Vec<RecipientName> {
        self.recipients.iter().filter(|one| one.is_signed).map(|one| one.name().clone()).collect()
    }

    pub fn agent(&self, name: &str) -> Option<&Arc<Agent>> {
        self.agents.iter().find(|agent| agent.name.as_str() == name)
    }

    pub fn recipient(&self, name: &str) -> Option<&Arc<Recipient>> {
        self.recipients.iter().find(|recipient| recipient.name().as_str() == name)
    }
}

impl Quarantine {
    pub fn ttl(&self, channel: &Channel) -> Duration {
        self.channels.get(channel).copied().unwrap_or(self.ttl)
    }
}

impl ConsentPage {
    /// What links start with, for a listener at `address`.
    pub fn url(&self, address: SocketAddr, tls: &Tls) -> String {
        self.public_url.clone().unwrap_or_else(|| format!("{}://{address}", tls.scheme()))
    }
}

impl Recipient {
    pub fn name(&self) -> &RecipientName {
        &self.consent.recipient
    }

    /// Its `role`, if the household profile has that.
    pub fn household_role(&self) -> Option<RecipientRole> {
        self.consent.role.as_ref()?.as_str().parse().ok()
    }

    /// Stands for a server at `origin` that a command under `maskgate run` runs itself.
    pub fn own_server(policy: &Policy, origin: &Origin) -> Option<Self> {
        let (recipient, purposes) = ("own-server".parse().ok()?, vec!["development".parse().ok()?]);
        Some(Self {
            destination: origin.to_string().parse().ok()?,
            consent: Consent {
                recipient,
                role: None,
                purposes,
                required: false,
                accepts: Vec::new(),
                needs: Vec::new(),
                basis: None,
            },
            persona: policy.personas.get(Persona::DEFAULT)?.clone(),
            named_persona: None,
            reply_persona: None,
            title: String::new(),
            grant_days: 0,
            fields: Fields::default(),
            credential: None,
            line: Line::local(),
            is_in_home: false,
            is_read_only: false,
            is_signed: false,
            replaces_unreadable: false,
            review: Routes::default(),
            quarantine: Routes::default(),
            memory: None,
            handling: Handling::Tunnel,
            token_endpoint: None,
        })
    }
}

impl KeyRing {
    /// Returns whether nobody had `key` before.
    pub fn insert(&mut self, key: &str, holder: KeyHolder) -> bool {
        self.0.insert(Self::digest(key.as_bytes()), holder).is_none()
    }

    pub fn holder(&self, key: &[u8]) -> Option<&KeyHolder> {
        self.0.get(&Self::digest(key))
    }

    pub fn digest(key: &[u8]) -> KeyDigest {
        Sha256::digest(key).into()
    }

    pub fn operator(&self, key: &KeyDigest) -> Option<&Operator> {
        match self.0.get(key)? {
            KeyHolder::Operator(operator) => Some(operator),
            KeyHolder::Agent(_) => None,
        }
    }

    pub fn agent(&self, key: &[u8]) -> Option<&Arc<Agent>> {
        match self.holder(key)? {
            KeyHolder::Agent(agent) => Some(agent),
            KeyHolder::Operator(_) => None,
        }
    }
}
