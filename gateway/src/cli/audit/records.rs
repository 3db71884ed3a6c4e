//! `maskgate audit list` and `show`

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, anyhow, ensure};
use clap::Args;
use jiff::Timestamp;
use maskgate_schemas::{
    AgentName, AttestationFilter, ErasureReceipt, Event, Pseudonym, RecipientName, Record, Verdict,
};
use maskgate_store::Store;
use uuid::Uuid;

use crate::{
    cli::{
        output::{self, Style},
        time,
    },
    quote,
};

#[derive(Args)]
pub struct List {
    #[command(flatten)]
    filter: Filter,
    /// Start after this attestation
    #[arg(long, value_name = "ID")]
    after: Option<String>,
    #[arg(long, default_value_t = 1000)]
    limit: u32,
    #[command(flatten)]
    style: Style,
}

#[derive(Args, Clone, Copy)]
pub struct Period {
    /// From this time, date, or span back from now such as 2h
    #[arg(long, value_name = "TIME", value_parser = time::ago)]
    pub since: Option<Timestamp>,
    /// Before this one
    #[arg(long, value_name = "TIME", value_parser = time::ago)]
    pub until: Option<Timestamp>,
}

#[derive(Args)]
pub struct Filter {
    #[command(flatten)]
    period: Period,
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
    /// Records of the reply to this exchange, and of its outcome
    #[arg(long, value_name = "ID")]
    exchange: Option<Uuid>,
}

impl List {
    pub async fn run(self, store: &Store) -> anyhow::Result<()> {
        let filter = self.filter.resolve(store)?;
        let page = async |after, limit| {
            Ok(store.attestations(AttestationFilter { after, limit, ..filter.clone() }).await?)
        };
        let head = ["TIME", "ID", "AGENT", "RECIPIENT", "WHAT", "FINDINGS"];
        let listing = output::all_pages(self.after, Some(self.limit), page).await?;
        Ok(self.style.list(&listing, head, |attestation| {
            attestation.parse().map_or_else(|_| head.map(|_| "unreadable".to_owned()), |record| row(&record))
        })?)
    }
}

pub async fn show(store: &Store, id: Uuid) -> anyhow::Result<()> {
    let attestation =
        store.attestation(id).await?.context("there is no such attestation, or it is archived")?;
    output::json(&serde_json::to_value(&attestation)?)?;
    ensure!(
        store.verifies(&attestation),
        "its signature is wrong: the record was changed after it was written"
    );
    Ok(())
}

impl Period {
    pub fn holds(self, time: Timestamp) -> bool {
        self.since.is_none_or(|since| since <= time) && self.until.is_none_or(|until| time < until)
    }
}

impl Filter {
    pub fn resolve(self, store: &Store) -> anyhow::Result<AttestationFilter> {
        let Self {
            period: Period { since, until },
            agent,
            recipient,
            subject,
            receipt,
            verdict,
            event,
            exchange,
        } = self;
        let subject = receipt.map(|path| erased(store, &path)).transpose()?.or(subject);
        Ok(AttestationFilter {
            since,
            until,
            agent,
            recipient,
            subject,
            verdict,
            event,
            exchange,
            ..Default::default()
        })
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
