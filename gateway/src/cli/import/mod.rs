//! `maskgate subject import` and `maskgate grant import`

mod rows;
mod table;

use std::{
    fs::File,
    io::{self, Read},
    path::PathBuf,
};

use anyhow::{Context, ensure};
use clap::Args;
use maskgate_store::{Import as Staging, Imported};

use self::rows::Rows;
pub use self::rows::Sort;
use super::{
    output::{self, Style},
    progress,
};
use crate::acts::Acts;

const MAX_FILE_BYTES: usize = 1 << 30;

#[derive(Args)]
pub struct Import {
    /// CSV with a header, or JSON Lines. `-` is standard input
    file: PathBuf,
    /// A column or field to leave out
    #[arg(long, value_name = "COLUMN", value_delimiter = ',')]
    ignore: Vec<String>,
    #[command(flatten)]
    style: Style,
}

impl Import {
    pub async fn run(self, acts: &Acts, sort: Sort) -> anyhow::Result<()> {
        let name = output::printable(&self.file.to_string_lossy());
        let mut staging = acts.store.import(acts.actor());
        let failed = || format!("nothing was imported from {name}");
        self.check(acts, sort, &mut staging).with_context(failed)?;
        let count = staging.commit().await.with_context(failed)?;
        let (bar, mut total) = (progress::bar("importing", count), Imported::default());
        while let Some(batch) = staging
            .apply()
            .await
            .context("the import is saved, and the gateway or the next command will finish it")?
        {
            bar.inc(batch.changed + batch.unchanged + batch.skipped);
            total += batch;
        }
        drop(bar);
        let Imported { changed, unchanged, skipped } = total;
        let summary = format!(
            "Rows changed: {changed}. Already there: {unchanged}. Withdrawn or erased since: {skipped}"
        );
        Ok(self.style.one(&total, summary)?)
    }

    fn check(&self, acts: &Acts, sort: Sort, staging: &mut Staging) -> anyhow::Result<()> {
        let text = self.read()?;
        let (bar, mut rows) =
            (progress::bar("checking", text.lines().count()), Rows::new(acts, sort, &self.ignore));
        for record in table::records(&text, |column| sort.is_key(column))? {
            let record = record?;
            rows.read(&record)
                .and_then(|row| Ok(staging.add(&row)?))
                .with_context(|| format!("line {}", record.line))?;
            bar.set_position(record.line);
        }
        Ok(())
    }

    fn read(&self) -> anyhow::Result<String> {
        let input: Box<dyn Read> = if self.file.as_os_str() == "-" {
            Box::new(io::stdin())
        } else {
            Box::new(File::open(&self.file)?)
        };
        let mut bytes = Vec::new();
        input.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
        ensure!(
            bytes.len() <= MAX_FILE_BYTES,
            "it is larger than the limit of {} MiB; split it",
            MAX_FILE_BYTES >> 20
        );
        let (text, _, has_errors) = encoding_rs::UTF_8.decode(&bytes);
        let line = || text.lines().take_while(|line| !line.contains(char::REPLACEMENT_CHARACTER)).count() + 1;
        ensure!(!has_errors, "line {} is not UTF-8 text; save the file as CSV in UTF-8", line());
        Ok(text.into_owned())
    }
}
