//! `maskgate audit export` and `archive`

use std::{
    fs::File,
    io::{self, BufRead, BufReader, BufWriter, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};
use clap::Args;
use jiff::Timestamp;
use maskgate_audit::{Checkpoint, Position};
use maskgate_schemas::{ExportEnd, ExportLine};
use maskgate_store::{Extract, Store};

use super::{
    records::Filter,
    verify::{self, BUFFER_BYTES, Files},
};
use crate::{
    acts::Acts,
    cli::{output, progress, time},
};

#[derive(Args)]
pub struct Export {
    /// Or - for standard output
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// Prove that the log grew from these checkpoints, as an export of part of it otherwise cannot
    #[arg(long, value_name = "FILE")]
    checkpoint: Vec<PathBuf>,
    #[command(flatten)]
    filter: Filter,
}

#[derive(Args)]
pub struct Archive {
    /// A time, a date, or a span back from now such as 90d
    #[arg(long, value_name = "TIME", value_parser = time::ago)]
    before: Timestamp,
    /// A new file
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
}

impl Export {
    pub async fn run(self, store: &Store) -> anyhow::Result<()> {
        let earlier = verify::checkpoints(&self.checkpoint)?;
        let extract = store.extract(self.filter.resolve(store)?).await?;
        if self.out == Path::new("-") {
            return write(&extract, io::stdout().lock(), &earlier).map(drop);
        }
        let name = self.out.display();
        ensure!(
            is_dispensable(&self.out, &extract),
            "{name} is an archive or is no export, so it is not overwritten; name another file"
        );
        let count = output::replace(&self.out, |file| write(&extract, file, &earlier))?;
        Ok(output::line(format_args!("Exported {count} records to {name}"))?)
    }
}

impl Archive {
    pub async fn run(self, acts: &Acts) -> anyhow::Result<()> {
        let (extract, name) = (acts.store.extract_before(self.before).await?, self.out.display());
        ensure!(
            !self.out.exists() && self.out != Path::new("-"),
            "an archive needs a new file, and {name} is none"
        );
        if extract.count() == 0 {
            return Ok(output::line("No record in the store is that old, so no file was written")?);
        }
        let count = output::replace(&self.out, |file| write(&extract, file, &[]))?;
        let archive = Files { paths: vec![self.out.clone()], public_key: Some(acts.store.public_key()?) };
        let verified = archive.read(Vec::new(), |_| Ok(())).context("nothing was archived")?;
        ensure!(
            verified.count == extract.count(),
            "nothing was archived: records are missing from the store"
        );
        extract.archive(acts.actor()).await?;
        Ok(output::line(format_args!("Archived {count} records to {name}, which is now their only copy"))?)
    }
}

/// Whether there is nothing at `path`, or only an export of records that the store still has.
fn is_dispensable(path: &Path, extract: &Extract) -> bool {
    let Ok(file) = File::open(path) else { return true };
    let is_kept = |line: io::Result<String>| {
        let line = line.unwrap_or_default();
        match serde_json::from_str(&line) {
            Ok(ExportLine { log, index, .. }) => !extract.follows(Position { log, index }),
            Err(_) => serde_json::from_str::<ExportEnd>(&line).is_ok(),
        }
    };
    // Each log starts on a line of its own, anywhere in the file.
    BufReader::new(file).lines().take(if extract.archived() > 0 { usize::MAX } else { 1 }).all(is_kept)
}

fn write(extract: &Extract, out: impl Write, earlier: &[Checkpoint]) -> anyhow::Result<u64> {
    let bar = progress::bar("exporting", extract.count() as usize);
    Ok(extract.export(BufWriter::with_capacity(BUFFER_BYTES, out), earlier, || bar.inc(1))?)
}
