//! `maskgate audit verify`, and reading exports for the other commands.

use std::{fs, io::BufReader, path::PathBuf};

use anyhow::{Context, ensure};
use clap::Args;
use maskgate_audit::{Checkpoint, PublicKey, Verified, Verifier};
use maskgate_schemas::Record;

use crate::cli::{output, progress};

pub const BUFFER_BYTES: usize = 256 << 10;

#[derive(Args)]
#[command(mut_arg("paths", |paths| paths.required(true)), mut_arg("public_key", |key| key.required(true)))]
pub struct Verify {
    #[command(flatten)]
    files: Files,
    /// Earlier checkpoints, which the log must have grown from
    #[arg(long, value_name = "CHECKPOINT_FILE")]
    since: Vec<PathBuf>,
}

#[derive(Args)]
pub struct Files {
    /// An export, after any archives from the oldest on, or - for standard input
    #[arg(value_name = "FILE")]
    pub paths: Vec<PathBuf>,
    /// What `maskgate audit public-key` printed
    #[arg(long, value_name = "KEY")]
    pub public_key: Option<PublicKey>,
}

impl Verify {
    pub fn run(self) -> anyhow::Result<()> {
        let earlier = checkpoints(&self.since)?;
        let largest = earlier.iter().map(|checkpoint| checkpoint.size).max();
        let verified = accounted_for(self.files.read(earlier, |_| Ok(()))?)?;
        let (count, first, size) = (verified.count, verified.archived(), verified.size());
        let logs =
            if verified.spans.len() > 1 { format!("{} logs", verified.spans.len()) } else { "a log".into() };
        output::line(format_args!("Verified {count} records of {logs} of {size}"))?;
        match verified.filter {
            Some(filter) => {
                output::line(format_args!("They were selected by {}", output::printable(&filter)))?
            }
            None if first > 0 => {
                output::line(format_args!("The first {first} are archived, and were not checked"))?
            }
            None => {}
        }
        Ok(largest.map_or(Ok(()), |size| {
            output::line(format_args!("The log has only grown since it had {size}"))
        })?)
    }
}

impl Files {
    pub fn read(
        &self,
        earlier: Vec<Checkpoint>,
        mut each: impl FnMut(&str) -> serde_json::Result<()>,
    ) -> anyhow::Result<Verified> {
        let (mut verifier, mut last) = (Verifier::new(self.public_key.clone(), earlier), String::new());
        for path in &self.paths {
            let (name, input) = progress::open(path, "verifying")?;
            last = format!("{name} does not verify");
            verifier.read(BufReader::with_capacity(BUFFER_BYTES, input), &mut each).context(last.clone())?;
        }
        verifier.finish().context(last)
    }

    /// Shows `each` every record of a log, up to some checkpoint. An answer from fewer could be wrong.
    pub fn read_all(&self, mut each: impl FnMut(&Record)) -> anyhow::Result<Verified> {
        let verified =
            self.read(Vec::new(), |record| serde_json::from_str(record).map(|record| each(&record)))?;
        ensure!(
            verified.filter.is_none(),
            "this export is filtered, and so may leave out what matters; give a full one"
        );
        if self.public_key.is_none() {
            eprintln!("maskgate: without --public-key, nothing shows who signed this export");
        }
        accounted_for(verified)
    }
}

fn accounted_for(verified: Verified) -> anyhow::Result<Verified> {
    let missing = match verified.absent_log() {
        Some(log) => format!("the records of log {log}"),
        None => format!("the first {} records", verified.archived()),
    };
    ensure!(
        verified.archived() == 0 || verified.filter.is_some() || verified.is_archiving_attested,
        "{missing} are missing, and no record says that they were archived; if this is an archive, give the files \
         before or after it too"
    );
    Ok(verified)
}

pub fn checkpoints(paths: &[PathBuf]) -> anyhow::Result<Vec<Checkpoint>> {
    let read = |path: &PathBuf| {
        let notes = fs::read_to_string(path).map_err(Into::into);
        notes
            .and_then(|notes| Checkpoint::all(&notes))
            .with_context(|| format!("cannot read {}", path.display()))
    };
    Ok(paths.iter().map(read).collect::<anyhow::Result<Vec<_>>>()?.concat())
}
