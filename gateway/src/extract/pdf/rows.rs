//! Puts a page's lines together: a table's row on one line with tabs between its cells, so that a header
//! labels its column, and a value that was wrapped in one piece again.

use std::{mem, ops::Range};

use super::lines::Line;

/// In font sizes: the least and the greatest step down to a block's next line.
const LEADING: Range<f64> = 0.6..1.7;
/// A taller block is a column of the page.
const MAX_CELL_LINES: usize = 6;
/// A shorter line of digits was not cut from a longer number.
const MIN_CUT: usize = 6;
/// The digits of the longest card number, and of a date.
const MAX_DIGITS: usize = 19;
const DATE_DIGITS: usize = 8;
/// The digits in one group of a phone or card number.
const MAX_GROUP: usize = 6;

/// Lines that stand below one another. It is never empty.
type Block = Vec<Line>;

#[derive(Default)]
struct Page {
    text: String,
    /// Blocks that stand beside one another.
    row: Vec<Block>,
    /// Where the cells of the table's last full row stood.
    columns: Vec<Range<f64>>,
}

pub(super) fn text(lines: Vec<Line>) -> String {
    let mut page = Page::default();
    for block in blocks(lines) {
        page.add(block);
    }
    page.end_row();
    page.text.trim_end_matches('\n').to_owned()
}

fn blocks(lines: Vec<Line>) -> Vec<Block> {
    let mut blocks: Vec<Block> = Vec::new();
    for line in lines {
        let is_above = |last: &Line| {
            LEADING.contains(&((line.baseline - last.baseline) / last.size))
                && overlap(&(last.left..last.right), &(line.left..line.right))
        };
        match blocks.last_mut().filter(|block| block.last().is_some_and(is_above)) {
            Some(block) => block.push(line),
            None => blocks.push(vec![line]),
        }
    }
    blocks
}

impl Page {
    fn add(&mut self, mut block: Block) {
        let (top, size, left) = (block[0].baseline, block[0].size, span(&block).start);
        // The text above a table may run into its first cell, and the text below it into its last.
        let level = |line: &Line| line.baseline > top - size && line.right <= left;
        let is_first = self.row.len() == 1;
        let start = self.row.last().and_then(|before| {
            let start = before.iter().rposition(|line| !level(line)).map_or(0, |above| above + 1);
            let is_beside = before.get(start)?.baseline < top + size * block.len() as f64;
            let is_low = before.len() - start <= MAX_CELL_LINES;
            (is_beside && is_low).then_some(start).or_else(|| {
                // Cells may be centred in their row.
                let is_around = before[0].baseline < top && top < before[before.len() - 1].baseline + size;
                (is_around && before.len() <= MAX_CELL_LINES && span(before).end <= left).then_some(0)
            })
        });
        match start {
            Some(start) if is_first && start > 0 => {
                let cell = self.row[0].split_off(start);
                self.end_row();
                self.row.push(cell);
            }
            Some(_) => {}
            None => self.end_row(),
        }
        let row_end = self.row.last().map_or(f64::NEG_INFINITY, |before| span(before).end);
        let below = block.iter().position(|line| line.left < row_end).filter(|&below| below > 0);
        let below = below.map(|below| block.split_off(below));
        self.row.push(block);
        if let Some(below) = below {
            self.end_row();
            self.row.push(below);
        }
    }

    fn end_row(&mut self) {
        let row = mem::take(&mut self.row);
        if row.len() > 1 && row.iter().all(|block| block.len() <= MAX_CELL_LINES) {
            let cells = self.in_columns(&row);
            self.text.extend([&cells.join("\t"), "\n"]);
        } else {
            row.iter().for_each(|block| self.text.extend([&joined(block, "\n"), "\n"]));
            self.columns.clear();
        }
    }

    /// The row's cells, and an empty one for each column that it skips.
    fn in_columns(&mut self, row: &[Block]) -> Vec<String> {
        let mut rest = row.iter().peekable();
        let under = |column| rest.next_if(|block| overlap(column, &span(block))).map(|block| cell(block));
        let cells = self.columns.iter().map(under).map(Option::unwrap_or_default).collect();
        if rest.peek().is_none() {
            return cells;
        }
        self.columns = row.iter().map(|block| span(block)).collect();
        row.iter().map(|block| cell(block)).collect()
    }
}

/// A cell that is too narrow for a number or an address cuts it anywhere.
fn cell(lines: &[Line]) -> String {
    let whole = joined(lines, "");
    let digits = whole.bytes().filter(u8::is_ascii_digit).count();
    let is_number = digits == whole.len() && digits <= MAX_DIGITS;
    let is_date = digits == DATE_DIGITS && whole.len() == DATE_DIGITS + 2;
    let is_address = whole.matches('@').count() == 1 && !whole.contains(' ');
    let Range { start, end } = span(lines);
    let is_full =
        |line: &Line| line.text.len() >= MIN_CUT && line.right - line.left > end - start - line.size;
    if (is_number || is_date || is_address) && lines.iter().rev().skip(1).all(is_full) {
        return whole;
    }
    joined(lines, if digits > MAX_DIGITS { "; " } else { " " })
}

/// A line that ends in a hyphen or an at sign goes on in the next, and so may a number in groups.
fn joined(lines: &[Line], separator: &str) -> String {
    let (mut text, margin) = (lines[0].text.clone(), span(lines).end);
    for (line, next) in lines.iter().zip(&lines[1..]) {
        let is_cut =
            line.text.strip_suffix(['-', '@']).is_some_and(|rest| rest.ends_with(char::is_alphanumeric))
                && next.text.starts_with(|c: char| c.is_lowercase() || c.is_numeric());
        let is_wrapped =
            margin - line.right < MAX_GROUP as f64 * line.size && splits_number(&line.text, &next.text);
        let joint = match separator {
            _ if is_cut => "",
            "\n" if is_wrapped => " ",
            _ => separator,
        };
        text.extend([joint, &next.text]);
    }
    text
}

/// Whether a sentence's line ends in too few digits for a phone or card number, and the next has more.
fn splits_number(line: &str, next: &str) -> bool {
    let digits = |word: &str| {
        let group = word.trim_matches(['+', '(', ')', ',', '.']);
        (group.len() <= MAX_GROUP && group.bytes().all(|byte| byte.is_ascii_digit())).then_some(group.len())
    };
    let before: usize = line.rsplit(' ').map_while(digits).sum();
    let after: usize = next.split(' ').map_while(digits).sum();
    matches!((before, after), (1..=9, 3..) | (12, 4))
        && before + after <= MAX_DIGITS
        && [line, next].iter().any(|text| text.contains(char::is_alphabetic))
}

fn span(lines: &[Line]) -> Range<f64> {
    let left = lines.iter().map(|line| line.left).fold(f64::INFINITY, f64::min);
    left..lines.iter().map(|line| line.right).fold(f64::NEG_INFINITY, f64::max)
}

fn overlap(one: &Range<f64>, other: &Range<f64>) -> bool {
    one.start < other.end && other.start < one.end
}
