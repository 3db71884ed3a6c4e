//! Reads CSV and JSON Lines as records of named cells.

use std::ops::Range;

use anyhow::{Context, anyhow, ensure};
use csv::{Reader, ReaderBuilder, StringRecord, Trim};
use serde_json::{Map, Value};

use crate::quote;

const SEPARATORS: &[u8] = b",;\t|";
/// How many rows of title may stand above the header.
const MAX_TITLE_ROWS: usize = 20;
/// Each cell has a copy of its name.
const MAX_NAME_CHARACTERS: usize = 256;

pub struct Record {
    pub line: u64,
    /// Those that are not empty. A name is in lower case with underscores, and may come several times.
    pub cells: Vec<(String, String)>,
    /// Whether it is a row with fewer cells than its header.
    pub is_short: bool,
}

type Records<'t> = Box<dyn Iterator<Item = anyhow::Result<Record>> + 't>;

/// The header of a table is the first row with a column that `is_key`.
pub fn records<'t>(text: &'t str, is_key: impl Fn(&str) -> bool) -> anyhow::Result<Records<'t>> {
    if text
        .lines()
        .take(MAX_TITLE_ROWS)
        .any(|line| line.trim_start().starts_with('{') || line.starts_with("[{"))
    {
        let lines = (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty());
        return Ok(Box::new(lines.map(|(line, json)| {
            Ok(Record {
                line,
                is_short: false,
                cells: json_cells(json).with_context(|| format!("line {line}"))?,
            })
        })));
    }
    let headers = SEPARATORS.iter().filter_map(|&separator| {
        let mut reader = reader(text, separator);
        let is_header = |row: &StringRecord| row.iter().any(|cell| is_key(&name(cell))) && row.len() > 1;
        let header = reader.records().take(MAX_TITLE_ROWS).flatten().find(is_header)?;
        Some((header, reader))
    });
    let (header, reader) = headers
        .max_by_key(|(header, _)| header.len())
        .context("no header names a `subject` column and at least one more")?;
    let (names, mut lines): (Vec<_>, _) = (header.iter().map(name).collect(), line_counter(text));
    let width = names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
    let rows = with_ranges(reader).filter(move |row| {
        row.as_ref().map_or(true, |(row, _)| *row != header && row.iter().any(|cell| !cell.is_empty()))
    });
    Ok(Box::new(rows.map(move |row| {
        let (row, range) = row?;
        let (line, raw) = (lines(range.start), text[range].trim());
        ensure!(
            !raw.contains(['\r', '\n']) || raw.matches('"').count() % 2 == 0,
            "line {line}: a quote is not closed"
        );
        Ok(Record {
            line,
            is_short: row.len() < width,
            cells: csv_cells(&names, &row).with_context(|| format!("line {line}"))?,
        })
    })))
}

fn with_ranges(mut reader: Reader<&[u8]>) -> impl Iterator<Item = csv::Result<(StringRecord, Range<usize>)>> {
    std::iter::from_fn(move || {
        let (mut row, start) = (StringRecord::new(), reader.position().byte() as usize);
        let has_row = reader.read_record(&mut row);
        has_row.map(|has_row| has_row.then(|| (row, start..reader.position().byte() as usize))).transpose()
    })
}

/// `First Name`, `first-name` and `firstName` are all `first_name`.
pub fn name(written: &str) -> String {
    let mut parted = String::new();
    for character in written.chars().take(MAX_NAME_CHARACTERS) {
        parted.extend((character.is_uppercase() && parted.ends_with(char::is_lowercase)).then_some(' '));
        parted.push(character);
    }
    let words: Vec<_> =
        parted.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    words.join("_").to_lowercase()
}

fn reader(text: &str, separator: u8) -> Reader<&[u8]> {
    ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .trim(Trim::All)
        .from_reader(text.as_bytes())
}

/// Gives the line of the row that is read from each rising offset. The reader skips empty lines before a row.
fn line_counter(text: &str) -> impl FnMut(usize) -> u64 {
    let (ending, mut counted, mut line) = (if text.contains('\n') { '\n' } else { '\r' }, 0, 1);
    move |offset| {
        let start = text.len() - text[offset..].trim_start_matches(['\r', '\n']).len();
        line += text[std::mem::replace(&mut counted, start)..start].matches(ending).count() as u64;
        line
    }
}

fn csv_cells(names: &[String], row: &StringRecord) -> anyhow::Result<Vec<(String, String)>> {
    let cells = row.iter().enumerate().filter(|(_, cell)| !cell.is_empty()).map(|(index, cell)| {
        let name = names.get(index).filter(|name| !name.is_empty());
        let name = name.with_context(|| {
            format!("cell {} has no header; if a value holds the separator, put it in quotes", index + 1)
        })?;
        Ok((name.clone(), cell.to_owned()))
    });
    ensure!(row.len() > 1, "it has one cell, and the header has {}", names.len());
    cells.collect()
}

fn json_cells(json: &str) -> anyhow::Result<Vec<(String, String)>> {
    let mut fields: Map<String, Value> = serde_json::from_str(json).map_err(|error| {
        anyhow!("it is not one whole JSON object: {}", quote::without_values(error).replace("line 1 ", ""))
    })?;
    // As in the body of a registration.
    let values =
        if fields.get("values").is_some_and(Value::is_object) { fields.remove("values") } else { None };
    let nested = values.iter().filter_map(Value::as_object).flatten();
    let mut cells = Vec::new();
    for (field, value) in fields.iter().chain(nested) {
        for item in value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice) {
            match item {
                Value::Null => {}
                Value::String(text) => cells.extend(
                    Some(text.trim())
                        .filter(|text| !text.is_empty())
                        .map(|text| (name(field), text.to_owned())),
                ),
                other => cells.push((name(field), other.to_string())),
            }
        }
    }
    Ok(cells)
}
