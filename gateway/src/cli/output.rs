//! What commands print: tables for people, and JSON for programs.

use std::{
    fmt::Display,
    fs::{self, File, Metadata, Permissions},
    io::{self, Write},
    os::unix::fs::PermissionsExt,
    path::{self, Path},
};

use anyhow::{Context, ensure};
use clap::Args;
use comfy_table::{Table, presets};
use maskgate_schemas::{Listing, Record};
use serde::Serialize;

#[derive(Args, Clone, Copy)]
pub struct Style {
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

impl Style {
    pub fn list<T: Serialize, const N: usize>(
        self,
        listing: &Listing<T>,
        head: [&str; N],
        row: impl Fn(&T) -> [String; N],
    ) -> io::Result<()> {
        if self.json {
            return json(listing);
        }
        table(head, listing.items.iter().map(row))?;
        listing.next.iter().for_each(|next| eprintln!("There is more: add --after {next}"));
        Ok(())
    }

    pub fn one(self, document: &impl Serialize, summary: impl Display) -> io::Result<()> {
        if self.json { json(document) } else { line(summary) }
    }
}

pub fn table<const N: usize>(head: [&str; N], rows: impl Iterator<Item = [String; N]>) -> io::Result<()> {
    let mut table = Table::new();
    table
        .load_style(presets::NOTHING)
        .set_header(head)
        .add_rows(rows.map(|row| row.map(|cell| printable(&cell))));
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    line(table.trim_fmt())
}

/// Unlike `println!`, this does not panic when the reader has gone.
pub fn line(text: impl Display) -> io::Result<()> {
    writeln!(anstream::stdout().lock(), "{text}")
}

pub fn json(document: &impl Serialize) -> io::Result<()> {
    writeln!(io::stdout().lock(), "{}", serde_json::to_string_pretty(document)?)
}

/// Writes a new file in the place of `path`, with the old one's mode. A failure or a crash leaves the old one.
pub fn replace<T>(path: &Path, write: impl FnOnce(&mut File) -> anyhow::Result<T>) -> anyhow::Result<T> {
    let path = fs::canonicalize(path).or_else(|_| path::absolute(path))?;
    let (folder, old) = (path.with_file_name("."), fs::metadata(&path).ok());
    ensure!(old.as_ref().is_none_or(Metadata::is_file), "{} is not a file", path.display());
    let new = tempfile::Builder::new().permissions(Permissions::from_mode(0o644)).tempfile_in(&folder);
    let mut file = new.with_context(|| format!("cannot write in {}", folder.display()))?;
    old.map(|old| file.as_file().set_permissions(old.permissions())).transpose()?;
    let result = write(file.as_file_mut())?;
    file.as_file().sync_all()?;
    file.persist(&path)?;
    File::open(folder)?.sync_all()?;
    Ok(result)
}

/// All pages of a listing as one, unless a limit was asked for.
pub async fn all_pages<T>(
    mut after: Option<String>,
    limit: Option<u32>,
    page: impl AsyncFn(Option<String>, Option<u32>) -> anyhow::Result<Listing<T>>,
) -> anyhow::Result<Listing<T>> {
    let mut items = Vec::new();
    loop {
        let left = limit.map_or(u32::MAX, |limit| limit.saturating_sub(items.len() as u32));
        let listing = page(after, Some(left)).await?;
        after = listing.next;
        items.extend(listing.items);
        if after.is_none() || limit.is_some_and(|limit| items.len() >= limit as usize) {
            return Ok(Listing { items, next: after });
        }
    }
}

pub fn outcome(record: &Record) -> String {
    match (record.verdict, record.refusal) {
        (Some(verdict), Some(code)) => format!("{verdict}: {code}"),
        (Some(verdict), None) => verdict.to_string(),
        (None, _) => record.event.to_string(),
    }
}

pub fn findings(record: &Record) -> String {
    joined(record.findings.iter().map(|tally| format!("{} {} {}", tally.count, tally.kind, tally.action)))
}

pub fn joined(items: impl IntoIterator<Item = impl Display>) -> String {
    let joined = items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ");
    if joined.is_empty() { "-".to_owned() } else { joined }
}

/// `text` without anything that a terminal would take as a command or a new line.
pub fn printable(text: &str) -> String {
    text.chars().flat_map(|c| if c.is_control() { c.escape_default().collect() } else { vec![c] }).collect()
}
