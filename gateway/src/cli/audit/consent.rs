//! `maskgate audit consent`

use anyhow::ensure;
use clap::Args;
use maskgate_audit::{Authority, ConsentAudit, ConsentFindings, InClear, Unread};
use maskgate_schemas::Pseudonym;

use super::verify::Files;
use crate::cli::output::{self, Style};

#[derive(Args)]
#[command(mut_arg("paths", |paths| paths.required(true)))]
pub struct Consent {
    #[command(flatten)]
    files: Files,
    /// As `maskgate subject list` or an erasure receipt has it
    #[arg(long, value_name = "PSEUDONYM")]
    subject: Pseudonym,
    #[command(flatten)]
    style: Style,
}

impl Consent {
    pub fn run(self) -> anyhow::Result<()> {
        let mut audit = ConsentAudit::new(self.subject);
        let first = self.files.read_all(|record| audit.take(record))?.archived();
        ensure!(first == 0, "the first {first} records are archived; give the archives too, oldest first");
        let findings = audit.finish();
        ensure!(
            findings.records > 0,
            "no record names this pseudonym; it is not the subject's id, and starts with `sub_`"
        );
        if self.style.json {
            output::json(&findings)?
        } else {
            show(&findings)?
        }
        ensure!(findings.violations == 0, "values left in clear without a live grant or basis");
        Ok(())
    }
}

fn show(findings: &ConsentFindings) -> std::io::Result<()> {
    let ConsentFindings { exchanges, violations, in_clear, uninspected, .. } = findings;
    output::line(format_args!("Exchanges about this subject: {exchanges}"))?;
    output::line(format_args!(
        "\nFindings that left in clear: {}. Without a live grant or basis: {violations}",
        in_clear.len()
    ))?;
    if !in_clear.is_empty() {
        output::table(
            ["TIME", "ATTESTATION", "RECIPIENT", "PURPOSE", "VALUES", "AUTHORITY"],
            in_clear.iter().map(clear_row),
        )?;
    }
    if uninspected.is_empty() {
        return output::line("\nNothing went uninspected");
    }
    output::line("\nUninspected:")?;
    output::table(["RECIPIENT", "WHAT", "EXCHANGES", "NAMING"], uninspected.iter().map(unread_row))
}

fn clear_row(clear: &InClear) -> [String; 6] {
    let authority = match &clear.authority {
        Some(Authority::Grant(id)) => format!("grant {id}"),
        Some(Authority::Basis(basis)) => format!("basis {basis}"),
        Some(Authority::Source) => "back to its source".to_owned(),
        None => "NONE".to_owned(),
    };
    [
        format!("{:.0}", clear.time),
        clear.attestation.to_string(),
        output::joined(&clear.recipient),
        output::joined(&clear.purpose),
        format!("{} {}{}", clear.count, clear.kind, if clear.is_registered { "" } else { ", unregistered" }),
        authority,
    ]
}

fn unread_row(unread: &Unread) -> [String; 4] {
    let naming = if unread.names_subject { "this subject" } else { "nobody" };
    [output::joined(&unread.recipient), unread.what.clone(), unread.exchanges.to_string(), naming.to_owned()]
}
