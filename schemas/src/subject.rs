//! A person whom data is about.

use std::collections::BTreeMap;

use jiff::{Timestamp, civil::Date};
use maskgate_vocab::Kind;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{
    AgentName, Event, Grant, Hold, Personal, Pseudonym, Purpose, RecipientName, Record, Tally, Verdict,
};

/// The values that are a subject's own, by kind. They replace those registered before.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Registration {
    #[schemars(extend("propertyNames" = Kind::json_schema(&mut Default::default())))]
    pub values: BTreeMap<Kind, Vec<Personal>>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct SubjectSummary {
    pub id: Personal,
    /// Stands for the subject in attestations.
    pub pseudonym: Pseudonym,
}

/// All that is held on a subject, and every exchange about them.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct SubjectExport {
    #[serde(flatten)]
    pub summary: SubjectSummary,
    pub values: BTreeMap<Kind, Vec<Personal>>,
    /// Values that a later registration replaced. They are kept so that erasure can find their masks.
    pub former_values: BTreeMap<Kind, Vec<Personal>>,
    pub grants: Vec<Grant>,
    pub holds: Vec<Hold>,
    pub quarantined: Vec<crate::Blob>,
    pub vault: Vec<VaultEntry>,
    /// Oldest first.
    pub exchanges: Vec<Disclosure>,
}

/// A value of the subject's, or one that was masked in an exchange that named them.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct VaultEntry {
    pub agent: AgentName,
    pub recipient: RecipientName,
    pub kind: Kind,
    /// Absent where it is registered to somebody else.
    pub value: Option<Personal>,
    /// Whether the recipient was its source, and the agent got a mask.
    pub is_withheld: bool,
    /// When it is swept unless it is used again. An alias is kept until erasure.
    #[schemars(with = "Option<String>", extend("format" = "date"))]
    pub kept_until: Option<Date>,
}

/// What one record says about a subject: who got what, in clear or masked, and under which grant.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Disclosure {
    pub attestation: Uuid,
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub time: Timestamp,
    /// With `reply`, the findings went from the recipient to the agent.
    pub event: Event,
    pub agent: Option<AgentName>,
    pub recipient: Option<RecipientName>,
    pub purpose: Option<Purpose>,
    /// With `observed`, all left in clear, whatever the findings say would have been done.
    pub verdict: Option<Verdict>,
    pub findings: Vec<Tally>,
    pub uninspected: Vec<String>,
}

impl Disclosure {
    /// Leaves out the findings that are other people's. An act, such as a grant, discloses nothing.
    pub fn of(mut record: Record, subject: &Pseudonym) -> Option<Self> {
        let named = record.subject.as_ref();
        record.findings.retain(|tally| {
            tally.owner.as_ref().or(named) == Some(subject) || tally.co_owners.contains(subject)
        });
        for tally in &mut record.findings {
            (tally.owner, tally.co_owners) = (tally.owner.as_ref().map(|_| subject.clone()), Vec::new());
        }
        let Record { id, time, event, agent, recipient, purpose, verdict, findings, uninspected, .. } =
            record;
        verdict.map(|_| Self {
            attestation: id,
            time,
            event,
            agent,
            recipient,
            purpose,
            verdict,
            findings,
            uninspected,
        })
    }
}
