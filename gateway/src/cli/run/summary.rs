//! What a run sent, from its records.

use std::collections::BTreeMap;

use jiff::Timestamp;
use maskgate_schemas::{AttestationFilter, Event, Record, Verdict};
use maskgate_store::Store;

use crate::runs::Pass;

const NO_TRAFFIC: &str = "maskgate: no traffic arrived. If the command used the network, it ignored the proxy settings, and nothing was masked";

/// Counts, by heading and then by what was counted.
#[derive(Default)]
struct Summary(BTreeMap<(u8, &'static str), BTreeMap<String, u64>>);

pub async fn of(store: &Store, pass: &Pass, started: Timestamp) -> anyhow::Result<String> {
    let mut summary = Summary::default();
    let mut filter = AttestationFilter {
        since: Some(started),
        agent: Some(pass.agent.clone()),
        limit: Some(u32::MAX),
        ..Default::default()
    };
    loop {
        let page = store.attestations(filter.clone()).await?;
        page.items
            .iter()
            .flat_map(|attestation| attestation.parse())
            .filter(|record| record.run == Some(pass.run))
            .for_each(|record| summary.add(&record));
        filter.after = page.next;
        if filter.after.is_none() {
            return Ok(summary.text());
        }
    }
}

impl Summary {
    fn add(&mut self, record: &Record) {
        let recipient = record.recipient.as_ref().map_or("an undeclared recipient", |name| name.as_str());
        let mut count = |heading, what: String, count: u32| {
            *self.0.entry(heading).or_default().entry(what).or_default() += u64::from(count)
        };
        match (record.verdict, record.refusal) {
            (Some(Verdict::Refused | Verdict::Held), Some(code)) => {
                return count(
                    (4, "refused (`maskgate watch` shows why)"),
                    format!("{code} for {recipient}"),
                    1,
                );
            }
            _ if record.event != Event::Exchange => return,
            _ => count((0, "sent"), format!("to {recipient}"), 1),
        }
        for tally in &record.findings {
            count(
                if record.shows(tally) { (2, "left in clear") } else { (1, "masked") },
                tally.kind.to_string(),
                tally.count,
            );
        }
        if !record.uninspected.is_empty() {
            count((3, "not all read"), format!("to {recipient}"), 1);
        }
    }

    fn text(&self) -> String {
        let line = |((_, heading), counts): (&(u8, &str), &BTreeMap<String, u64>)| {
            format!(
                "maskgate: {heading}: {}",
                counts.iter().map(|(what, count)| format!("{count} {what}")).collect::<Vec<_>>().join(", ")
            )
        };
        if self.0.is_empty() {
            NO_TRAFFIC.to_owned()
        } else {
            self.0.iter().map(line).collect::<Vec<_>>().join("\n")
        }
    }
}
