//! Did any of a subject's values leave in clear without a live grant or basis, and what went uninspected?
//!
//! It replays the subject's grants from the log, and does not take a record's word that one was live.

use std::collections::BTreeMap;

use jiff::Timestamp;
use maskgate_schemas::{Basis, Event, GrantId, GrantTerms, Pseudonym, Purpose, RecipientName, Record, Tally};
use maskgate_vocab::Kind;
use serde::Serialize;
use uuid::Uuid;

pub struct ConsentAudit {
    subject: Pseudonym,
    /// Given, and neither withdrawn nor erased so far.
    grants: BTreeMap<GrantId, GrantTerms>,
    unread: BTreeMap<(bool, Option<RecipientName>, String), u64>,
    /// Their records from several logs, which are yet to be put in order.
    unordered: Vec<Record>,
    findings: ConsentFindings,
}

#[derive(Default, Serialize)]
pub struct ConsentFindings {
    /// How many records name the subject, and how many of those are of exchanges that left.
    pub records: u64,
    pub exchanges: u64,
    /// How many of `in_clear` have no authority.
    pub violations: u64,
    pub in_clear: Vec<InClear>,
    pub uninspected: Vec<Unread>,
}

#[derive(Serialize)]
pub struct InClear {
    pub attestation: Uuid,
    pub time: Timestamp,
    pub recipient: Option<RecipientName>,
    pub purpose: Option<Purpose>,
    pub kind: Kind,
    pub count: u32,
    /// If not, the value is registered to nobody, and stood in an exchange that names the subject.
    pub is_registered: bool,
    pub authority: Option<Authority>,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Authority {
    Grant(GrantId),
    Basis(Basis),
    /// It went back to the recipient that it came from.
    Source,
}

#[derive(Serialize)]
pub struct Unread {
    /// If not, these exchanges name nobody, and so may hold anybody's values.
    pub names_subject: bool,
    pub recipient: Option<RecipientName>,
    pub what: String,
    pub exchanges: u64,
}

impl ConsentAudit {
    pub fn new(subject: Pseudonym) -> Self {
        Self {
            subject,
            grants: BTreeMap::new(),
            unread: BTreeMap::new(),
            unordered: Vec::new(),
            findings: ConsentFindings::default(),
        }
    }

    /// Takes each log's records in order.
    pub fn take(&mut self, record: &Record) {
        let names_subject = record.parties().any(|party| *party == self.subject);
        let is_out = record.has_left() || record.event == Event::TransformOutput;
        if is_out && (names_subject || record.subject.is_none()) {
            for what in &record.uninspected {
                *self.unread.entry((!names_subject, record.recipient.clone(), what.clone())).or_default() +=
                    1;
            }
        }
        match record.sequence {
            _ if !names_subject => {}
            Some(_) => self.unordered.push(record.clone()),
            None => {
                self.replay_unordered();
                self.replay(record);
            }
        }
    }

    /// The act that advanced the sequence comes before the exchanges that saw it. Nodes' clocks may differ.
    fn replay_unordered(&mut self) {
        let mut records = std::mem::take(&mut self.unordered);
        records.sort_by_key(|record| (record.sequence, record.has_left(), record.time));
        records.iter().for_each(|record| self.replay(record));
    }

    fn replay(&mut self, record: &Record) {
        self.findings.records += 1;
        match (record.event, &record.grant) {
            (Event::GrantGive, Some(grant)) => _ = self.grants.insert(grant.id.clone(), grant.clone()),
            (Event::GrantWithdraw, Some(grant)) => _ = self.grants.remove(&grant.id),
            (Event::SubjectErase, _) => self.grants.clear(),
            _ if record.has_left() => self.exchange(record),
            _ => {}
        }
    }

    pub fn finish(mut self) -> ConsentFindings {
        self.replay_unordered();
        let unread = |((is_nobodys, recipient, what), exchanges): ((bool, _, _), _)| Unread {
            names_subject: !is_nobodys,
            recipient,
            what,
            exchanges,
        };
        ConsentFindings { uninspected: self.unread.into_iter().map(unread).collect(), ..self.findings }
    }

    fn exchange(&mut self, record: &Record) {
        self.findings.exchanges += 1;
        for tally in record.findings.iter().filter(|tally| record.shows(tally)) {
            // A town that somebody mentions is not theirs.
            let named = record.subject.as_ref().filter(|_| tally.kind != "place");
            if tally.owner.as_ref().or(named) != Some(&self.subject)
                && !tally.co_owners.contains(&self.subject)
            {
                continue;
            }
            let authority = self.authority(record, tally);
            self.findings.violations += u64::from(authority.is_none());
            self.findings.in_clear.push(InClear {
                attestation: record.id,
                time: record.time,
                recipient: record.recipient.clone(),
                purpose: record.purpose.clone(),
                kind: tally.kind,
                count: tally.count,
                is_registered: tally.owner.is_some(),
                authority,
            });
        }
    }

    fn authority(&self, record: &Record, tally: &Tally) -> Option<Authority> {
        let covers = |grant: &&GrantTerms| {
            grant.is_live(record.time)
                && grant.kinds.contains(&tally.kind)
                && record.purpose.as_ref() == Some(&grant.purpose)
                && record
                    .recipient
                    .as_ref()
                    .is_some_and(|recipient| grant.reaches(recipient, record.role.as_ref()))
        };
        let named = tally.grant.as_ref().and_then(|id| self.grants.get(id));
        let grant = named.into_iter().chain(self.grants.values()).find(covers);
        (grant.map(|grant| Authority::Grant(grant.id.clone())))
            .or_else(|| tally.basis.clone().map(Authority::Basis))
            .or_else(|| (tally.rule == Tally::RETURNED_RULE).then_some(Authority::Source))
    }
}
