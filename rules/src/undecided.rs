//! How much of a text that is still arriving can be judged now.

use std::ops::Range;

use maskgate_vocab::WordKey;

use crate::{Canonical, Filter, Lookout, Rules, Texts};

/// No known value is awaited for longer than this.
const MAX_VALUE_BYTES: usize = 1024;
/// Text without a break is cut between words once it is this long, and then anywhere at eight times that.
const MAX_UNBROKEN_BYTES: usize = 8 << 10;
/// What stays behind such a cut, and how far before a finding its cue may stand.
const LOOKAHEAD_BYTES: usize = 2 << 10;
const CUE_BYTES: usize = 64;
/// A shorter start of a value is too often the start of something else.
const MIN_TELLING_BYTES: usize = 8;

/// Where the tail of `text` starts that more text could turn into one of the filters' values.
pub fn undecided_value(text: &str, filters: &[&Filter]) -> usize {
    let window = text.floor_char_boundary(text.len().saturating_sub(MAX_VALUE_BYTES));
    let starts = text[window..].char_indices().map(|(at, c)| (window + at, c));
    let mut starts =
        starts.filter(|&(at, c)| c.is_alphanumeric() && !text[..at].ends_with(char::is_alphanumeric));
    let may_begin = |at: usize| {
        let start = Canonical::of(without_open_escape(&text[at..]));
        filters.iter().any(|filter| filter.may_begin(&start))
    };
    let mut cut = starts.find(|&(at, _)| may_begin(at)).map_or(without_open_escape(text).len(), |(at, _)| at);
    if cut < text.len() {
        cut = runs(text, filters)
            .iter()
            .rev()
            .fold(cut, |cut, run| if crosses(run, cut) { run.start } else { cut });
    }
    // A value may start with a sign, as a phone number does.
    text[..cut].trim_end_matches(['+', '(', '-', '@']).len()
}

impl Rules {
    /// The same for anything that the detectors could find. They judge by context, so the text is cut only
    /// at the end of a sentence or line.
    pub fn undecided_finding(&self, text: &str, filters: &[&Filter]) -> usize {
        let open_key = text
            .rfind("-----BEGIN")
            .filter(|&at| !text[at..].contains("-----END") && text.len() - at < 2 * MAX_UNBROKEN_BYTES);
        let last_break = breaks(text).next_back();
        if last_break.is_none() && text.len() < MAX_UNBROKEN_BYTES {
            return 0;
        }
        let limit = undecided_value(text, filters).min(open_key.unwrap_or(usize::MAX));
        let inspection = self.inspect(Texts::of(text));
        let mut spans = runs(text, filters);
        spans.extend(inspection.findings.iter().map(|finding| finding.range.clone()));
        let is_free = |cut: usize, before: usize| {
            cut <= limit
                && !spans.iter().any(|span| crosses(&(span.start.saturating_sub(before)..span.end), cut))
        };
        let forced = || {
            let early = text
                .char_indices()
                .rev()
                .skip(LOOKAHEAD_BYTES)
                .take(LOOKAHEAD_BYTES)
                .filter(|_| text.len() >= MAX_UNBROKEN_BYTES);
            let mut anywhere =
                early.clone().filter(|_| text.len() >= 8 * MAX_UNBROKEN_BYTES).map(|(at, _)| at);
            let mut between_words = early.filter(|(_, c)| c.is_whitespace()).map(|(at, _)| at);
            between_words
                .find(|&cut| is_free(cut, CUE_BYTES))
                .or_else(|| anywhere.find(|&cut| is_free(cut, 0)))
        };
        breaks(text).rev().find(|&cut| is_free(cut, 0)).or_else(forced).unwrap_or(0)
    }
}

/// Whether `piece` is more likely a record of its own than the rest of the last word of `before`.
pub fn starts_anew(before: &str, piece: &str, filters: &[&Filter]) -> bool {
    let (last, first) = (before.rsplit(char::is_whitespace).next(), piece.split(char::is_whitespace).next());
    let (last, first) = (last.unwrap_or_default(), first.unwrap_or_default());
    let word = first.trim_end_matches([',', ':']);
    let is_word = word.len() >= 3 && first.len() < piece.len() && WordKey::of(word).traits().frequency() >= 5;
    let may_follow = before.ends_with(char::is_alphanumeric) || word.starts_with(char::is_uppercase);
    let looks_new = (is_word && may_follow) || (last.rfind('@') > Some(0) && first.contains('@'));
    let is_one_name = || WordKey::of([last, word].concat()).traits().is_listed_name();
    !last.is_empty() && looks_new && !is_one_name() && !continues_value(before, word, filters)
}

/// Whether `word` goes on with one of the filters' values, which `before` leaves unfinished.
fn continues_value(before: &str, word: &str, filters: &[&Filter]) -> bool {
    let before = &before[before.floor_char_boundary(before.len().saturating_sub(MAX_VALUE_BYTES))..];
    let joined = [before, word].concat();
    let tail = &joined[undecided_value(&joined, filters)..];
    let may_go_on = tail.len() > word.len() && Canonical::of(tail).as_bytes().len() >= MIN_TELLING_BYTES;
    runs(&joined, filters).iter().any(|run| crosses(run, before.len()))
        || (may_go_on && runs(before, filters).iter().all(|run| run.end < before.len()))
}

fn runs(text: &str, filters: &[&Filter]) -> Vec<Range<usize>> {
    Lookout::new(&Texts::of(text), filters).runs().cloned().collect()
}

/// The ends of sentences and paragraphs, and of lines whose next line has come too.
fn breaks(text: &str) -> impl DoubleEndedIterator<Item = usize> {
    let last_line_end = text.rfind('\n');
    let is_break = move |&at: &usize| {
        let before = text[..at].trim_end_matches('\r');
        let word = before.rsplit(char::is_whitespace).next();
        // A shorter word before a full stop may be `Mr`, `Apt` or `Blvd`.
        let ends_sentence = before.ends_with(['!', '?'])
            || (before.ends_with('.') && word.is_some_and(|word| word.len() > 5));
        let is_row = |line: &str| {
            line.matches([',', ';', '\t', '|']).count() >= 2 || line.trim_end().ends_with([':', '='])
        };
        let ends_line = |line: &str| line.is_empty() || (Some(at) < last_line_end && !is_row(line));
        ends_sentence || (text[at..].starts_with('\n') && before.rsplit('\n').next().is_some_and(ends_line))
    };
    let may_break = move |&at: &usize| text.as_bytes()[at] == b'\n' || text[..at].ends_with(['.', '!', '?']);
    memchr::memchr2_iter(b' ', b'\n', text.as_bytes()).filter(may_break).filter(is_break).map(|at| at + 1)
}

fn without_open_escape(text: &str) -> &str {
    let tail = text.floor_char_boundary(text.len().saturating_sub("\\u000".len()));
    let is_open =
        |&at: &usize| text[at + 1..].bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'#');
    text[tail..].rfind(['%', '\\', '&']).map(|at| tail + at).filter(is_open).map_or(text, |at| &text[..at])
}

fn crosses(span: &Range<usize>, cut: usize) -> bool {
    span.start < cut && cut < span.end
}
