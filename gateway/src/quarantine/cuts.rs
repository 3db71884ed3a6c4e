//! Where a page can end without parting a value from what gives it away: its field's name, its column's title or its
//! encoding.

use std::ops::Range;

use maskgate_wire::Format;
use serde::de::IgnoredAny;

const SEPARATORS: [u8; 4] = *b"|\t;,";
/// A table's header is among so many of its first rows.
pub const TOP_ROWS: usize = 24;
const INSERT: &str = "insert into ";
/// How far into such a statement its `VALUES` is looked for.
const COLUMNS_BYTES: usize = 16 << 10;

pub enum Cut {
    /// All the rest must be read together.
    Nowhere,
    At(usize),
    /// At any place that lies inside no value.
    InProse,
}

/// `text` starts a page, and goes on after its end.
pub fn of(text: &str, format: Format) -> Cut {
    let start = text.trim_start_matches('\u{feff}').trim_start();
    let at = |place: usize| if place > 0 { Cut::At(place) } else { Cut::Nowhere };
    match (format, json_end(start)) {
        (_, Some(0)) => Cut::Nowhere,
        (_, Some(end)) => Cut::At(text.len() - start.len() + end),
        (Format::Table, _) => at(rows(text).last().map_or(0, |row| row.end)),
        (Format::Text | Format::Events, _) if !start.starts_with("<?xml") => {
            open_insert(text).map_or(Cut::InProse, at)
        }
        _ => Cut::Nowhere,
    }
}

/// The header of a CSV file: the first row that is as wide as most, and more than half filled.
pub fn header_of_table(table: &str) -> Option<Range<usize>> {
    let top: Vec<_> =
        rows(table).filter(|row| !table[row.clone()].trim().is_empty()).take(TOP_ROWS).collect();
    let layouts = SEPARATORS.into_iter().flat_map(|separator| {
        let widths: Vec<_> = top.iter().map(|row| cells(&table[row.clone()], separator).count()).collect();
        let alike = |width: usize| widths.iter().filter(|&&other| other == width && width > 1).count();
        widths.iter().map(|&width| (alike(width), width, separator)).max()
    });
    let (_, width, separator) = layouts.max_by_key(|&(alike, width, _)| (alike, width))?;
    top.into_iter().find(|row| {
        let cells = || cells(&table[row.clone()], separator);
        cells().count() == width && 2 * cells().filter(|cell| !cell.trim().is_empty()).count() > width
    })
}

/// If `place` is in a row of a table in prose: that table's header, and where the row starts.
pub fn table_around(prose: &str, place: usize) -> Option<(Range<usize>, usize)> {
    let start = prose[..place].rfind('\n')? + 1;
    let row = prose[start..].lines().next()?;
    SEPARATORS.into_iter().find_map(|separator| {
        let width = Some(cells(row, separator).count()).filter(|&width| width > 1)?;
        let above = prose[..start].split_inclusive('\n').rev().scan(start, |end, line| {
            *end -= line.len();
            Some((*end..*end + line.len(), line))
        });
        let alike = above.take_while(|(_, line)| cells(line, separator).count() == width);
        let mut titles: Vec<_> = alike.filter(|(_, line)| is_titles(line)).collect();
        // A sentence above a table may have as many commas, but has spaces after them.
        let is_spaced = |line: &str| cells(line, separator).skip(1).all(|cell| cell.starts_with(' '));
        if matches!(&titles[..], [.., (_, second), (_, first)] if is_spaced(first) && !is_spaced(second)) {
            titles.pop();
        }
        Some((titles.pop()?.0, start))
    })
}

/// If `text` is JSON so far, where its last whole document ends.
fn json_end(text: &str) -> Option<usize> {
    text.starts_with(['{', '[']).then_some(())?;
    let mut documents = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    documents.find_map(Result::err).is_none_or(|error| error.is_eof()).then(|| documents.byte_offset())
}

/// Where an SQL statement starts that names columns, and whose rows have not ended.
fn open_insert(text: &str) -> Option<usize> {
    let mut end = text.len();
    for (index, line) in text.split_inclusive('\n').rev().enumerate() {
        end -= line.len();
        let (line, is_cut) = (line.trim(), index == 0 && !line.ends_with('\n'));
        if !is_cut && line.ends_with(';') {
            return None;
        }
        if line.get(..INSERT.len()).is_some_and(|start| start.eq_ignore_ascii_case(INSERT)) {
            let head = &text[end..text.floor_char_boundary(end + COLUMNS_BYTES)];
            return head.to_ascii_lowercase().contains("values").then_some(end);
        }
    }
    None
}

/// The rows that have ended. Only at the start of a cell does a quote open anything.
fn rows(table: &str) -> impl Iterator<Item = Range<usize>> {
    let (mut start, mut is_quoted, mut may_open) = (0, false, true);
    let mark = table.len() - table.trim_start_matches('\u{feff}').len();
    table.bytes().enumerate().filter_map(move |(at, byte)| {
        if byte == b'"' && (is_quoted || may_open) {
            (is_quoted, may_open) = (!is_quoted, true);
            return None;
        }
        let ends_line = byte == b'\n' || (byte == b'\r' && table.as_bytes().get(at + 1) != Some(&b'\n'));
        may_open = ends_line || SEPARATORS.contains(&byte) || (may_open && (byte == b' ' || at < mark));
        (ends_line && !is_quoted).then(|| std::mem::replace(&mut start, at + 1)..at + 1)
    })
}

fn cells(row: &str, separator: u8) -> impl Iterator<Item = &str> {
    let mut is_quoted = false;
    row.split(move |c| {
        is_quoted ^= c == '"';
        c == char::from(separator) && !is_quoted
    })
}

fn is_titles(line: &str) -> bool {
    let is_title = |c: char| c.is_alphanumeric() || " _-.\"#/|\t;,".contains(c);
    let line = line.trim();
    line.contains(char::is_alphabetic) && !line.ends_with([',', ';', '.']) && line.chars().all(is_title)
}
