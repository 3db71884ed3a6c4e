//! Replacements, and applying them.

use std::{cmp::Reverse, ops::Range};

use compact_str::CompactString;

/// Replaces a byte range of some text. A list of edits is always in order and free of overlaps.
#[derive(Clone)]
pub struct Edit {
    pub range: Range<usize>,
    pub with: CompactString,
}

impl Edit {
    pub fn new(range: Range<usize>, with: impl Into<CompactString>) -> Self {
        Self { range, with: with.into() }
    }

    /// The same edit, for a text in which the edited one starts at `offset`.
    pub(crate) fn shifted(self, offset: usize) -> Self {
        Self { range: self.range.start + offset..self.range.end + offset, ..self }
    }
}

/// Returns `text` with `edits` applied and every other byte as it was.
pub fn splice(text: &str, edits: &[Edit]) -> String {
    let added: usize = edits.iter().map(|edit| edit.with.len()).sum();
    let mut spliced = String::with_capacity(text.len() + added);
    let mut copied = 0;
    for edit in edits {
        spliced.push_str(&text[copied..edit.range.start]);
        spliced.push_str(&edit.with);
        copied = edit.range.end;
    }
    spliced.push_str(&text[copied..]);
    spliced
}

/// Like [`splice`], but `None` stands for the unchanged text.
pub(crate) fn changed(text: &str, edits: &[Edit]) -> Option<String> {
    (!edits.is_empty()).then(|| splice(text, edits))
}

/// Orders the edits from several readings of one text. All that any of them replaces is replaced.
pub(crate) fn merged(mut edits: Vec<Edit>) -> Vec<Edit> {
    edits.sort_by_key(|edit| (edit.range.start, Reverse(edit.range.end)));
    edits.dedup_by(|later, first| {
        later.range.start = later.range.start.max(first.range.end);
        later.range.end <= first.range.end
    });
    edits
}
