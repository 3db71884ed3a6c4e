//! `maskgate audit export` and `archive`

use std::{
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};
use clap::Args;
use jiff::Timestamp;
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
        let earlier: Vec<_> = verify::checkpoints(&self.checkpoint)?.iter().map(|one| one.size).collect();
        let extract = store.extract(self.filter.resolve(store)?).await?;
        if self.out == Path::new("-") {
            return write(&extract, io::stdout().lock(), &earlier).map(drop);
        }
        let is_kept = verify::first_index(&self.out).is_some_and(|index| index < extract.archived());
        ensure!(
            !is_kept,
            "{} holds records that the store no longer does; name another file",
            self.out.display()
        );
        let count = output::replace(&self.out, |file| write(&extract, file, &earlier))?;
        Ok(output::line(format_args!("Exported {count} records to {}", self.out.display()))?)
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

fn write(extract: &Extract, out: impl Write, earlier: &[u64]) -> anyhow::Result<u64> {
    let bar = progress::bar("exporting", extract.count() as usize);
    Ok(extract.export(BufWriter::with_capacity(BUFFER_BYTES, out), earlier, || bar.inc(1))?)
}
