//! SQL `INSERT` statements, whose list of columns says what each value is.

use std::ops::Range;

use smallvec::SmallVec;

use super::labels::Labels;

const OPENING: &[u8] = b"insert into ";
const MAX_TABLE_NAME: usize = 128;
const MAX_COLUMNS: usize = 256;
const MAX_COLUMN_NAME: usize = 64;

/// If a statement starts at `start`, reports each value in a column that a rule knows, with that rule. Returns
/// how far it read.
#[inline]
pub(super) fn values(
    text: &[u8],
    start: usize,
    labels: &Labels,
    report: &mut impl FnMut(usize, Range<usize>),
) -> usize {
    let mut statement = Statement { text, at: start };
    if statement.take(OPENING) {
        statement.read(labels, report);
    }
    statement.at
}

struct Statement<'t> {
    text: &'t [u8],
    at: usize,
}

impl Statement<'_> {
    #[cold]
    fn read(&mut self, labels: &Labels, report: &mut impl FnMut(usize, Range<usize>)) -> Option<()> {
        let rest = self.text[self.at..].iter();
        self.at += rest.take(MAX_TABLE_NAME).take_while(|byte| !b"(;\n\0".contains(byte)).count();
        let names = self.list()?.into_iter().map(|name| &self.text[name]);
        let rules =
            |name: &[u8]| if name.len() <= MAX_COLUMN_NAME { labels.ending(name) } else { SmallVec::new() };
        let columns: Vec<_> = names.map(rules).collect();
        let mut goes_on = self.take(b"values");
        while goes_on {
            for (value, rules) in self.list()?.into_iter().zip(&columns) {
                if is_literal(self.text, &value) {
                    rules.iter().for_each(|&rule| report(rule, value.clone()));
                }
            }
            goes_on = self.take(b",");
        }
        Some(())
    }

    /// The items between the next brackets, without their quotes.
    fn list(&mut self) -> Option<Vec<Range<usize>>> {
        self.take(b"(").then_some(())?;
        let mut items = vec![self.item()?];
        while items.len() < MAX_COLUMNS && self.take(b",") {
            items.push(self.item()?);
        }
        self.take(b")").then_some(items)
    }

    fn item(&mut self) -> Option<Range<usize>> {
        self.take(b"");
        let (start, mut quote, mut depth) = (self.at, None, 0_usize);
        loop {
            match (quote, *self.text.get(self.at)?) {
                (_, 0) => return None,
                (Some(_), b'\\') if self.text.get(self.at + 1).is_some_and(|&next| next != 0) => self.at += 1,
                (Some(open), byte) => quote = quote.filter(|_| byte != open),
                (None, byte @ (b'\'' | b'"' | b'`')) => quote = Some(byte),
                (None, b',' | b')') if depth == 0 => break,
                (None, b'(') => depth += 1,
                (None, b')') => depth -= 1,
                (None, _) => {}
            }
            self.at += 1;
        }
        let item = self.text[start..self.at].trim_ascii_end();
        let quotes =
            usize::from(matches!(item, [b'\'' | b'"' | b'`', .., b'\'' | b'"' | b'`'] | [b'[', .., b']']));
        Some(start + quotes..start + item.len() - quotes)
    }

    /// Passes over spaces, and then over `word` if it is next.
    #[inline]
    fn take(&mut self, word: &[u8]) -> bool {
        let rest = self.text[self.at..].trim_ascii_start();
        let is_next = rest.get(..word.len()).is_some_and(|next| next.eq_ignore_ascii_case(word));
        self.at = self.text.len() - rest.len() + if is_next { word.len() } else { 0 };
        is_next
    }
}

/// Whether `value` is a string or a number, and no parameter or call.
fn is_literal(text: &[u8], value: &Range<usize>) -> bool {
    let is_number = text[value.clone()].iter().all(|byte| matches!(byte, b'0'..=b'9' | b'-' | b'.'));
    !value.is_empty() && (is_number || matches!(text[..value.start], [.., b'\'' | b'"']))
}
