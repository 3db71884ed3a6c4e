//! The lines of a file's base64, where a source file or a tool's output quotes it.
//!
//! Each line is a piece of its own. What stands between two, such as an escaped line break or a line's number,
//! belongs to the text around them, and is spelt differently when that text is written back.

use std::ops::Range;

use super::base64;

/// A shorter line is the last one.
const MIN_FULL_LINE: usize = 40;
/// A longer line was not wrapped, so a short word after it is no rest of it.
const MAX_WRAPPED_LINE: usize = 256;
/// Room between two lines for quotes, indentation, a line's number and a file's name.
const MAX_GAP: usize = 160;

#[derive(Default)]
pub(super) struct Lines {
    pub(super) ranges: Vec<Range<usize>>,
    /// The width of the last line, if the text ends where the file may go on, as in a list of strings.
    pub(super) open_width: Option<usize>,
}

impl Lines {
    /// Those of the file that starts with `run`.
    pub(super) fn from_run(text: &str, run: Range<usize>) -> Self {
        let mut lines = Self::default();
        let width = lines.add(text, run.clone());
        if width >= MIN_FULL_LINE && !is_padded(&text[run.clone()]) {
            lines.follow(text, run.end, width);
        }
        lines
    }

    /// Those that go on with a file from the text before, whose lines had `width`.
    pub(super) fn from_start(text: &str, width: usize) -> Self {
        let mut lines = Self::default();
        lines.follow(text, 0, width);
        lines
    }

    /// Only the first line shows what a file is. The others look like hashes, and would leave as text.
    fn follow(&mut self, text: &str, from: usize, width: usize) {
        let mut full_end = from;
        for run in base64::runs(&text.as_bytes()[from..]) {
            let is_escape =
                text[..from + run.start].ends_with('\\') && text[from + run.start..].starts_with('n');
            let run = from + run.start + usize::from(is_escape)..from + run.end;
            if run.start - full_end > MAX_GAP || text[..run.start].ends_with(";base64,") {
                return;
            }
            let raw = &text[run.clone()];
            if raw.len() >= MIN_FULL_LINE {
                full_end = run.end;
            } else if width > MAX_WRAPPED_LINE || !(base64::is_mixed(raw) || is_padded(raw)) {
                continue;
            }
            self.add(text, run);
            if is_padded(raw) {
                return;
            }
        }
        self.open_width = (full_end > 0 && text[full_end..].trim_ascii().is_empty()).then_some(width);
    }

    /// Returns the width of the last line of `run`.
    fn add(&mut self, text: &str, run: Range<usize>) -> usize {
        let offset = |line: &str| line.as_ptr().addr() - text.as_ptr().addr();
        self.ranges
            .extend(text[run].split_ascii_whitespace().map(|line| offset(line)..offset(line) + line.len()));
        self.ranges.last().map_or(0, Range::len)
    }
}

fn is_padded(run: &str) -> bool {
    run.ends_with('=') || run.ends_with("%3D")
}
