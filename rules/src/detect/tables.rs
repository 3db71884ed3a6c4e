//! Tables in free text, such as CSV or Markdown in a prompt, whose header says what each column holds.

use std::ops::Range;

use smallvec::SmallVec;

use super::{inserts, labels::Labels};
use crate::text::words::is_word_byte;

const MAX_HEADER: usize = 1024;
const MAX_TITLE: usize = 40;
const DELIMITERS: [u8; 4] = *b"|\t;,";

struct Header {
    delimiter: u8,
    /// The rules that each column's title calls for.
    columns: Vec<SmallVec<usize, 4>>,
}

/// Reports each cell under a title that a rule knows, with that rule.
pub(super) fn cells(text: &[u8], labels: &Labels, mut report: impl FnMut(usize, Range<usize>)) {
    let (mut header, mut start, mut statement_end) = (None::<Header>, 0, 0);
    for end in memchr::memchr2_iter(b'\n', 0, text) {
        let line = std::mem::replace(&mut start, end + 1)..end;
        if line.start >= statement_end {
            statement_end = inserts::values(text, line.start, labels, &mut report);
        }
        match header.as_ref().filter(|header| header.has_row(text, line.clone(), labels)) {
            Some(header) => {
                for (cell, rules) in split(text, line, header.delimiter).zip(&header.columns) {
                    rules.iter().for_each(|&rule| report(rule, cell.clone()));
                }
            }
            None if text[end] == b'\n' => header = Header::read(text, line, labels),
            None => {}
        }
        header = header.filter(|_| text[end] == b'\n');
    }
}

impl Header {
    /// A row may lack its last cells, or end in empty ones. Prose and code have a space after a comma.
    fn has_row(&self, text: &[u8], line: Range<usize>, labels: &Labels) -> bool {
        let cells = || split(text, line.clone(), self.delimiter);
        let is_spaced = || {
            b",;".contains(&self.delimiter)
                && text[line.clone()].windows(2).any(|pair| pair == [self.delimiter, b' '])
        };
        let count = cells().count();
        count == self.columns.len()
            || (count > 1
                && cells().skip(self.columns.len()).all(|cell| cell.is_empty())
                && !is_spaced()
                && Self::read(text, line.clone(), labels).is_none())
    }

    fn read(text: &[u8], line: Range<usize>, labels: &Labels) -> Option<Self> {
        let bytes = text[line.clone()].trim_ascii();
        let is_title = |&byte: &u8| is_word_byte(byte) || b" _-.\"#/|\t;,".contains(&byte);
        // A line of code that lists names ends in a comma or a semicolon.
        if bytes.len() > MAX_HEADER
            || matches!(bytes.last()?, b',' | b';' | b'.')
            || !bytes.iter().all(is_title)
        {
            return None;
        }
        let delimiter = DELIMITERS.into_iter().find(|delimiter| bytes.contains(delimiter))?;
        let column = |cell: Range<usize>| (cell.len() <= MAX_TITLE).then(|| labels.ending(&text[cell]));
        let columns: Vec<_> = split(text, line, delimiter).map(column).collect::<Option<_>>()?;
        columns.iter().any(|rules| !rules.is_empty()).then_some(Self { delimiter, columns })
    }
}

/// A line's cells, without the spaces and quotes around them.
fn split(text: &[u8], line: Range<usize>, delimiter: u8) -> impl Iterator<Item = Range<usize>> {
    let (mut is_quoted, mut start) = (false, line.start);
    let cells = text[line].split(move |&byte| {
        is_quoted ^= byte == b'"';
        byte == delimiter && !is_quoted
    });
    cells.map(move |cell| {
        let is_padding = |byte: &&u8| byte.is_ascii_whitespace() || **byte == b'"';
        let leading = cell.iter().take_while(is_padding).count();
        let trailing = cell[leading..].iter().rev().take_while(is_padding).count();
        let range = start + leading..start + cell.len() - trailing;
        start += cell.len() + 1;
        range
    })
}
