//! `maskgate audit report`

use std::io;

use clap::Args;
use maskgate_audit::{Flow, Received};
use maskgate_schemas::{AttestationFilter, Listing, Record};

use super::{records::Period, verify::Files};
use crate::cli::{
    Places,
    output::{self, Style},
    progress,
};

const HEAD: [&str; 7] = ["RECIPIENT", "PURPOSE", "AGENT", "KIND", "FORM", "EXCHANGES", "VALUES"];

#[derive(Args)]
pub struct Report {
    #[command(flatten)]
    files: Files,
    #[command(flatten)]
    period: Period,
    /// Print CSV
    #[arg(long, conflicts_with = "json")]
    csv: bool,
    #[command(flatten)]
    style: Style,
}

impl Report {
    pub async fn run(self, places: &Places) -> anyhow::Result<()> {
        let is_empty = self.period.since.zip(self.period.until).is_some_and(|(since, until)| until <= since);
        anyhow::ensure!(
            !is_empty,
            "the period is empty; it ends before --until, so for one day give the next"
        );
        let mut report = maskgate_audit::Report::default();
        let take = |record: &Record| {
            if self.period.holds(record.time) {
                report.take(record);
            }
        };
        let archived = match self.files.paths.is_empty() {
            true => self.read_store(places, take).await?,
            false => self.files.read_all(take)?.archived(),
        };
        if archived > 0 {
            eprintln!(
                "maskgate: this leaves out the first {archived} records; to count them, give their archives and an export"
            );
        }
        let listing = Listing { items: report.finish(), next: None };
        if self.csv { write_csv(&listing.items) } else { Ok(self.style.list(&listing, HEAD, row)?) }
    }

    /// Returns how many records are archived.
    async fn read_store(&self, places: &Places, mut each: impl FnMut(&Record)) -> anyhow::Result<u64> {
        let Period { since, until } = self.period;
        places.require_state()?;
        let extract =
            places.store().await?.extract(AttestationFilter { since, until, ..Default::default() }).await?;
        let bar = progress::bar("reading", extract.count() as usize);
        extract.read(|_, attestation| {
            Ok(attestation.parse().map(|record| each(&record)).inspect(|()| bar.inc(1))?)
        })?;
        Ok(extract.archived())
    }
}

fn row(Received { flow, exchanges, values }: &Received) -> [String; 7] {
    let Flow { recipient, purpose, agent, kind, form } = flow;
    let (recipient, purpose, agent) =
        (output::joined(recipient), output::joined(purpose), output::joined(agent));
    [recipient, purpose, agent, kind.clone(), (*form).to_owned(), exchanges.to_string(), values.to_string()]
}

fn write_csv(rows: &[Received]) -> anyhow::Result<()> {
    // A spreadsheet would take such a cell for a formula.
    let as_text = |cell: String| match cell.as_str() {
        "-" => String::new(),
        _ if cell.trim_start().starts_with(['=', '+', '-', '@']) => format!("'{cell}"),
        _ => cell,
    };
    let mut writer = csv::Writer::from_writer(io::stdout().lock());
    writer.write_record(HEAD.map(str::to_lowercase))?;
    rows.iter().try_for_each(|received| writer.write_record(row(received).map(as_text)))?;
    Ok(writer.flush()?)
}
