//! A sheet's text leaves out the empty cells at the end of a row, and a header is known by being as wide as its rows.

use std::ops::Range;

use super::cuts::TOP_ROWS;

/// This bounds how much a page grows.
const MAX_PADDING: usize = 256;

/// `sheet` with no row narrower than its header, and with a header no narrower than most rows.
pub fn padded(sheet: &str) -> String {
    let width = |row: &str| row.split('\t').count();
    let mut widths: Vec<_> = sheet.lines().take(TOP_ROWS).map(width).collect();
    widths.sort_unstable();
    let usual = widths.get(widths.len() / 2).copied().unwrap_or_default();
    let least = header(sheet).map_or(0, |row| width(&sheet[row])).max(usual).min(MAX_PADDING);
    let pad = |row: &str| if row.is_empty() { 0 } else { least.saturating_sub(width(row)) };
    sheet.split('\n').map(|row| row.to_owned() + &"\t".repeat(pad(row))).collect::<Vec<_>>().join("\n")
}

pub fn unpadded(sheet: &str) -> String {
    sheet.split('\n').map(|row| row.trim_end_matches('\t')).collect::<Vec<_>>().join("\n")
}

/// The first row that is more than half as full as any near the top, and so is no title.
pub fn header(sheet: &str) -> Option<Range<usize>> {
    let top = sheet.split_inclusive('\n').take(TOP_ROWS).scan(0, |end, row| {
        *end += row.len();
        Some((*end - row.len()..*end, row.split('\t').filter(|cell| !cell.trim().is_empty()).count()))
    });
    let fullest = top.clone().map(|(_, filled)| filled).max()?;
    top.into_iter().find(|(_, filled)| 2 * filled > fullest).map(|(row, _)| row)
}
