//! One layer of escaping: how to read through it, and how to write an edit back under it.

use std::{borrow::Cow, iter, ops::Range};

use compact_str::CompactString;

use crate::Edit;

/// Raw bytes that stand for one character.
pub(crate) type Escape = (Range<usize>, char);

pub(crate) trait Escaping {
    /// The first escape in `raw` that starts at or after `from`.
    fn next_escape(&self, raw: &str, from: usize) -> Option<Escape>;

    fn escape(&self, text: &str) -> CompactString;

    fn escapes(&self, raw: &str) -> impl Iterator<Item = Escape> {
        iter::successors(self.next_escape(raw, 0), move |(range, _)| self.next_escape(raw, range.end))
    }

    fn decode<'r>(&self, raw: &'r str) -> Cow<'r, str> {
        let mut escapes = self.escapes(raw).peekable();
        if escapes.peek().is_none() {
            return Cow::Borrowed(raw);
        }
        let mut text = String::with_capacity(raw.len());
        let mut copied = 0;
        for (range, character) in escapes {
            text.push_str(&raw[copied..range.start]);
            text.push(character);
            copied = range.end;
        }
        text.push_str(&raw[copied..]);
        Cow::Owned(text)
    }

    /// Turns edits of the decoded text into edits of `raw`. Escapes outside them keep their spelling.
    fn lift(&self, raw: &str, edits: Vec<Edit>) -> impl Iterator<Item = Edit> {
        let mut locate = self.locator(raw);
        edits.into_iter().map(move |edit| {
            let range = locate(edit.range.start)..locate(edit.range.end);
            Edit { range, with: self.escape(&edit.with) }
        })
    }

    /// Turns rising offsets in the decoded text into offsets in `raw`.
    fn locator(&self, raw: &str) -> impl FnMut(usize) -> usize {
        let mut escapes = self.escapes(raw).peekable();
        let (mut raw_seen, mut decoded_seen) = (0, 0);
        move |decoded: usize| {
            while let Some((range, character)) =
                escapes.next_if(|(range, _)| range.start - raw_seen + decoded_seen < decoded)
            {
                decoded_seen += range.start - raw_seen + character.len_utf8();
                raw_seen = range.end;
            }
            raw_seen + decoded - decoded_seen
        }
    }
}
