//! CSV and TSV as people save them: any usual separator, a title above the header, empty rows.

use std::{borrow::Cow, iter, ops::Range};

use compact_str::CompactString;

use super::titles::is_title;
use crate::{
    Edit, Error, Place, Walk,
    escaping::{Escape, Escaping},
    splice,
};

const SEPARATORS: [u8; 4] = *b",;\t|";
/// How many rows are read to tell the separator and find the header.
const SAMPLE_ROWS: usize = 24;
/// As many columns as a spreadsheet has. Cells beyond them have no label.
const MAX_LABELS: usize = 16384;

#[derive(Clone)]
struct Cell {
    /// Without the quotes.
    range: Range<usize>,
    is_quoted: bool,
    ends_row: bool,
}

/// Between the quotes of a cell, a quote is doubled.
struct Quoted;

/// A cell's label is its column's header, and a selector reaches it as `$[*].header`.
pub(super) fn walk(walk: &mut Walk<'_>, text: &str, place: &Place<'_>) -> Result<Vec<Edit>, Error> {
    let (separator, header) = layout(text);
    let body_start = header.last().map_or(0, |cell| cell.range.end);
    let labels: Vec<_> = header.iter().map(|cell| cell.text(text).trim().to_owned()).collect();
    let (mut edits, mut row, mut column) = (Vec::new(), 0, 0);
    let mut row_place = place.element(0);
    for cell in cells(text, separator) {
        let is_data = cell.range.start > body_start || header.is_empty();
        if !cell.range.is_empty() {
            let label = labels.get(column).filter(|_| is_data).map_or("", String::as_str);
            cell.visit(walk, text, separator, &row_place.field(label), &mut edits)?;
        }
        column = if cell.ends_row { 0 } else { column + 1 };
        if cell.ends_row && is_data {
            row += 1;
            row_place = place.element(row);
        }
    }
    Ok(edits)
}

/// The separator that cuts the most rows alike, and the header.
fn layout(text: &str) -> (u8, Vec<Cell>) {
    let sample = |separator: u8| {
        let mut cells = cells(text, separator);
        let next_row = || {
            let mut row = Vec::new();
            for cell in cells.by_ref() {
                let is_last = cell.ends_row;
                row.extend((row.len() < MAX_LABELS).then_some(cell));
                if is_last {
                    return Some(row);
                }
            }
            None
        };
        let rows: Vec<_> = iter::from_fn(next_row).filter(|row| filled(row) > 0).take(SAMPLE_ROWS).collect();
        let alike = |width: usize| rows.iter().filter(|row| row.len() == width).count();
        let (count, width) = rows
            .iter()
            .map(|row| (if row.len() > 1 { alike(row.len()) } else { 0 }, row.len()))
            .max()
            .unwrap_or_default();
        ((count, width), separator, header(text, rows, width))
    };
    let present = SEPARATORS
        .into_iter()
        .rev()
        .filter(|&separator| separator == b',' || memchr::memchr(separator, text.as_bytes()).is_some());
    present
        .map(sample)
        .max_by_key(|(score, ..)| *score)
        .map_or((b',', Vec::new()), |(_, separator, header)| (separator, header))
}

/// The first row that is filled and has the usual `width`, unless one above it is more like a header. Writers leave
/// out empty cells at the end of a row or add some, so a header may be wider or narrower than its rows.
fn header(text: &str, mut rows: Vec<Vec<Cell>>, width: usize) -> Vec<Cell> {
    rows.retain(|row| row.len() > 1 || width == 1);
    let is_full = |row: &[Cell]| 2 * filled(row) > row.len();
    let usual = rows.iter().position(|row| row.len() == width && is_full(row));
    let needed = usual.map_or(0, |usual| filled(&rows[usual]));
    rows.truncate(usual.map_or(rows.len(), |usual| usual + 1));
    let ranked = rows.into_iter().filter(|row| is_full(row)).filter_map(|row| {
        let titles = row.iter().filter(|cell| is_title(cell.text(text).trim())).count();
        let is_data = |cell: &Cell| {
            let raw = text[cell.range.clone()].trim_start_matches([' ', '+', '-', '(']);
            raw.contains('@') || raw.starts_with(|c: char| c.is_ascii_digit())
        };
        let rank = (titles, !row.iter().any(is_data), row.len() == width);
        (row.len() >= width || filled(&row) >= needed || titles > 1).then_some((rank, row))
    });
    ranked.rev().max_by_key(|(rank, _)| *rank).map(|(_, row)| row).unwrap_or_default()
}

fn filled(row: &[Cell]) -> usize {
    row.iter().filter(|cell| !cell.range.is_empty()).count()
}

fn cells(text: &str, separator: u8) -> impl Iterator<Item = Cell> {
    let bytes = text.as_bytes();
    let mut at = if text.starts_with('\u{feff}') { '\u{feff}'.len_utf8() } else { 0 };
    iter::from_fn(move || {
        let rest = bytes.get(at..)?;
        let (inside, length) = match quoted(rest, separator) {
            Some((inside, length)) => (Some(inside), length),
            None => (
                None,
                rest.iter()
                    .position(|&byte| matches!(byte, b'\n' | b'\r') || byte == separator)
                    .unwrap_or(rest.len()),
            ),
        };
        let range = inside.clone().unwrap_or(0..length);
        let cell = Cell {
            range: at + range.start..at + range.end,
            is_quoted: inside.is_some(),
            ends_row: rest.get(length) != Some(&separator),
        };
        at += length + 1 + usize::from(rest[length..].starts_with(b"\r\n"));
        Some(cell)
    })
}

/// The range between the quotes of the cell that `rest` starts with, and the cell's length.
fn quoted(rest: &[u8], separator: u8) -> Option<(Range<usize>, usize)> {
    let spaces = |from: usize| from + rest[from..].iter().take_while(|&&byte| byte == b' ').count();
    let start = Some(spaces(0)).filter(|&open| rest.get(open) == Some(&b'"'))? + 1;
    let mut end = start + memchr::memchr(b'"', &rest[start..])?;
    while rest.get(end + 1) == Some(&b'"') {
        end += 2 + memchr::memchr(b'"', &rest[end + 2..])?;
    }
    let length = spaces(end + 1);
    rest.get(length)
        .is_none_or(|&byte| matches!(byte, b'\n' | b'\r') || byte == separator)
        .then_some((start..end, length))
}

impl Cell {
    fn text<'t>(&self, text: &'t str) -> Cow<'t, str> {
        let raw = &text[self.range.clone()];
        if self.is_quoted { Quoted.decode(raw) } else { raw.into() }
    }

    fn visit(
        &self,
        walk: &mut Walk<'_>,
        text: &str,
        separator: u8,
        place: &Place<'_>,
        edits: &mut Vec<Edit>,
    ) -> Result<(), Error> {
        let raw = &text[self.range.clone()];
        let mut found =
            if self.is_quoted { walk.escaped(raw, &Quoted, place)? } else { walk.value(raw, place)? };
        if !self.is_quoted
            && found.iter().any(|edit| edit.with.contains(['"', '\n', '\r', char::from(separator)]))
        {
            found = vec![Edit::new(0..raw.len(), format!("\"{}\"", Quoted.escape(&splice(raw, &found))))];
        }
        edits.extend(found.into_iter().map(|edit| edit.shifted(self.range.start)));
        Ok(())
    }
}

impl Escaping for Quoted {
    fn next_escape(&self, raw: &str, from: usize) -> Option<Escape> {
        memchr::memchr(b'"', &raw.as_bytes()[from..])
            .map(|distance| (from + distance..from + distance + 2, '"'))
    }

    fn escape(&self, text: &str) -> CompactString {
        text.replace('"', "\"\"").into()
    }
}
