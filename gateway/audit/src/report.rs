//! Who received which kinds for which purposes, in clear or masked.

use std::collections::{BTreeMap, BTreeSet};

use maskgate_schemas::{AgentName, Purpose, RecipientName, Record};
use serde::Serialize;

#[derive(Default)]
pub struct Report(BTreeMap<Flow, (u64, u64)>);

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Flow {
    pub recipient: Option<RecipientName>,
    pub purpose: Option<Purpose>,
    pub agent: Option<AgentName>,
    /// For what was uninspected, the field or media type.
    pub kind: String,
    /// `clear`, `masked` or `uninspected`.
    pub form: &'static str,
}

#[derive(Serialize)]
pub struct Received {
    #[serde(flatten)]
    pub flow: Flow,
    pub exchanges: u64,
    pub values: u64,
}

impl Report {
    pub fn take(&mut self, record: &Record) {
        if !record.has_left() {
            return;
        }
        let found = record.findings.iter().map(|tally| {
            (tally.kind.as_str(), if record.shows(tally) { "clear" } else { "masked" }, tally.count)
        });
        let unread = record.uninspected.iter().map(|what| (what.as_str(), "uninspected", 0));
        let mut counted = BTreeSet::new();
        for (kind, form, count) in found.chain(unread) {
            let Record { recipient, purpose, agent, .. } = record;
            let (recipient, purpose, agent) = (recipient.clone(), purpose.clone(), agent.clone());
            let (exchanges, values) =
                self.0.entry(Flow { recipient, purpose, agent, kind: kind.to_owned(), form }).or_default();
            *exchanges += u64::from(counted.insert((kind, form)));
            *values += u64::from(count);
        }
    }

    pub fn finish(self) -> Vec<Received> {
        self.0.into_iter().map(|(flow, (exchanges, values))| Received { flow, exchanges, values }).collect()
    }
}
