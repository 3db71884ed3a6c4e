//! `maskgate audit`

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, anyhow, ensure};
use clap::Subcommand;
use jiff::Timestamp;
use maskgate_schemas::{
    AgentName, AttestationFilter, ErasureReceipt, Event, Pseudonym, RecipientName, Record, Verdict,
};
use maskgate_store::Store;
use uuid::Uuid;

use super::{
    output::{self, Style},
    time,
};
use crate::quote;

#[derive(Subcommand)]
pub enum Command {
    /// List attestations, oldest first
    List {
        /// A time, a date, or a span back from now such as 2h
        #[arg(long, value_name = "TIME", value_parser = time::ago)]
        since: Option<Timestamp>,
        #[arg(long, value_name = "TIME", value_parser = time::ago)]
        until: Option<Timestamp>,
        #[arg(long)]
        agent: Option<AgentName>,
        #[arg(long)]
        recipient: Option<RecipientName>,
        /// Records about the subject or conversation with this pseudonym
        #[arg(long, value_name = "PSEUDONYM")]
        subject: Option<Pseudonym>,
        /// Records about whoever this erasure receipt names, after checking its signature
        #[arg(long, value_name = "FILE", conflicts_with = "subject")]
        receipt: Option<PathBuf>,
        /// forwarded, refused, held or observed
        #[arg(long)]
        verdict: Option<Verdict>,
        /// Such as exchange or grant.give
        #[arg(long)]
        event: Option<Event>,
        /// Start after this attestation
        #[arg(long, value_name = "ID")]
        after: Option<String>,
        #[arg(long, default_value_t = 1000)]
        limit: u32,
        #[command(flatten)]
        style: Style,
    },
    /// Print one attestation as JSON, after checking its signature
    Show {
        id: Uuid,
        /// Print JSON, as is the default
        #[arg(long)]
        json: bool,
    },
    /// Print the HMAC key in hex. Whoever has it can check records, and could forge them
    Key,
}

impl Command {
    pub async fn run(self, store: &Store) -> anyhow::Result<()> {
        match self {
            Self::List {
                since,
                until,
                agent,
                recipient,
                subject,
                receipt,
                verdict,
                event,
                after,
                limit,
                style,
            } => {
                let subject = receipt.map(|path| erased(store, &path)).transpose()?.or(subject);
                let filter = AttestationFilter {
                    since,
                    until,
                    agent,
                    recipient,
                    subject,
                    verdict,
                    event,
                    after: None,
                    limit: None,
                };
                let page = async |after, limit| {
                    Ok(store.attestations(AttestationFilter { after, limit, ..filter.clone() }).await?)
                };
                let head = ["TIME", "ID", "AGENT", "RECIPIENT", "WHAT", "FINDINGS"];
                style.list(&output::all_pages(after, Some(limit), page).await?, head, |attestation| {
                    attestation
                        .parse()
                        .map_or_else(|_| head.map(|_| "unreadable".to_owned()), |record| row(&record))
                })?;
            }
            Self::Show { id, json: _ } => {
                let attestation = store.attestation(id).await?.context("there is no such attestation")?;
                output::json(&serde_json::to_value(&attestation)?)?;
                ensure!(
                    store.verifies(&attestation),
                    "its signature is wrong: the record was changed after it was written"
                );
            }
            Self::Key => output::line(hex::encode(store.audit_key()))?,
        }
        Ok(())
    }
}

fn erased(store: &Store, path: &Path) -> anyhow::Result<Pseudonym> {
    let text = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let receipt: ErasureReceipt = serde_json::from_slice(&text)
        .map_err(|error| anyhow!("this is no erasure receipt: {}", quote::without_values(error)))?;
    ensure!(
        store.verifies_receipt(&receipt),
        "the receipt's signature is wrong: it was changed, or is from another gateway"
    );
    receipt.erased.pseudonym.context("this receipt is for a value, and no record names one")
}

fn row(record: &Record) -> [String; 6] {
    [
        format!("{:.0}", record.time),
        record.id.to_string(),
        output::joined(&record.agent),
        output::joined(&record.recipient),
        output::outcome(record),
        output::findings(record),
    ]
}
