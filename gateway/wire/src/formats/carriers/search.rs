//! Finds where base64 that is worth decoding starts and ends.
//!
//! `/`, `_` and `-` are symbols of base64, and also stand between the parts of a path or a name. So one run of
//! symbols may hold prefixes and several texts, each of which decodes only from its own start.

use std::{iter, ops::Range};

use crate::{
    Mark,
    formats::{
        base64::{self, MIN_RUN, SEPARATORS},
        opaque,
    },
};

/// Base64 of no known type that is shorter than this, in a longer text, is a placeholder and no file.
const MIN_QUOTED_FILE: usize = 128;
/// A value that is all base64 is looked into from this length on, even if it starts like nothing known.
const MIN_UNNAMED_FILE: usize = 512;
const MAX_DATA_URL_LABEL: usize = 160;
/// How many separators in a run are tried as the end of a prefix, as in `/files/` or `token_`.
const MAX_PREFIXES: usize = 64;
/// So many printing bytes in a row are text, whatever follows them.
const MIN_OPENING: usize = 16;

/// A run of base64 that is worth decoding.
pub(super) struct Carrier<'a> {
    pub(super) range: Range<usize>,
    /// From a data URL or a protocol, if it says what this is.
    pub(super) content_type: Option<&'a str>,
    /// Where a data URL's label starts.
    pub(super) label_start: Option<usize>,
    /// Whether it is all of its value. If not, a source file or a document only quotes it.
    pub(super) is_whole: bool,
}

pub(super) fn carriers(text: &str, mark: Option<Mark>) -> impl Iterator<Item = Carrier<'_>> {
    let assumed = if let Some(Mark::Binary(media_type)) = mark { Some(media_type) } else { None };
    let all = text.trim().len();
    base64::runs(text.as_bytes()).flat_map(move |run| {
        let is_file = || {
            base64::decode(text[run.clone()].as_bytes())
                .is_some_and(|bytes| !opaque::is_textual(&bytes) && opaque::has_structure(&bytes))
        };
        let unnamed =
            || (mark.is_none() && run.len() >= MIN_UNNAMED_FILE && is_file()).then_some(opaque::UNKNOWN);
        let is_all = run.len() == all && run.len() >= 2 * MIN_RUN;
        let first = Carrier::opening(text, run.clone(), if is_all { assumed.or_else(unnamed) } else { None });
        let behind =
            move |start| openings(text, start..run.end).next().map(|carrier| carrier.ended(text, run.end));
        let first = first.map(|carrier| carrier.ended(text, run.end)).or_else(|| behind(run.start));
        iter::successors(first, move |last| behind(last.range.end))
    })
}

/// The carriers in `run` that follow a separator.
fn openings(text: &str, run: Range<usize>) -> impl Iterator<Item = Carrier<'_>> {
    let separators = text[run.clone()].match_indices(SEPARATORS).take(MAX_PREFIXES);
    let rests = separators.map(move |(at, _)| run.start + at + 1..run.end);
    rests.take_while(|rest| rest.len() >= MIN_RUN).filter_map(|rest| Carrier::opening(text, rest, None))
}

impl<'a> Carrier<'a> {
    /// All of `run` if that is a carrier, or else its part before a separator.
    fn opening(text: &'a str, run: Range<usize>, assumed: Option<&'a str>) -> Option<Self> {
        Self::at(text, run.clone(), assumed).or_else(|| {
            let mut separators = text[run.clone()].match_indices(SEPARATORS);
            let (length, _) = separators.find(|&(at, _)| at >= MIN_RUN)?;
            Self::at(text, run.start..run.start + length, None)
        })
    }

    /// This carrier up to where its text ends, in a run that ends at `run_end`.
    fn ended(self, text: &str, run_end: usize) -> Self {
        let (start, raw) = (self.range.start, &text[self.range.start..run_end]);
        if self.content_type.is_some() || opaque::opens_file(&base64::head(raw.as_bytes())) {
            return self;
        }
        let is_in_path = raw.starts_with('/') || text[..start].ends_with('/');
        let segment = is_in_path.then(|| segment_end(raw)).flatten().unwrap_or(raw.len());
        let joint = text_end(&raw[..segment]).filter(|at| {
            self.range.end < run_end || openings(text, start + at..start + segment).next().is_some()
        });
        let end = start + joint.unwrap_or(segment);
        Self { range: start..end, is_whole: self.is_whole && end == run_end, ..self }
    }

    fn at(text: &'a str, range: Range<usize>, assumed: Option<&'a str>) -> Option<Self> {
        let (before, raw, after) = (&text[..range.start], &text[range.clone()], &text[range.end..]);
        let label = before.strip_suffix(";base64,").and_then(|before| {
            before[before.floor_char_boundary(before.len().saturating_sub(MAX_DATA_URL_LABEL))..]
                .rsplit_once("data:")
                .map(|(_, label)| label)
        });
        // A JWT is masked whole or not at all.
        let is_jwt = raw.starts_with("eyJ")
            && (after.starts_with(".eyJ") || (before.ends_with('.') && after.starts_with('.')));
        let is_cut = ["..", "…", "[trunc"].iter().any(|sign| after.trim_start_matches(' ').starts_with(sign))
            && raw.len() < 2 * MIN_QUOTED_FILE;
        let content_type = label.or(assumed).filter(|_| !is_cut);
        let shows_content = || {
            let head = base64::head(raw.as_bytes());
            reads_as_text(&head) || (!is_cut && raw.len() >= 2 * MIN_RUN && opaque::opens_file(&head))
        };
        let is_whole = after.trim_start().is_empty()
            && before.len() == label.map_or(0, |label| label.len() + "data:;base64,".len());
        (!is_jwt && (content_type.is_some() || (base64::is_mixed(raw) && shows_content()))).then_some(Self {
            label_start: label.map(|label| range.start - label.len() - ";base64,".len()),
            range,
            content_type,
            is_whole,
        })
    }

    pub(super) fn is_file(&self, bytes: &[u8]) -> bool {
        let is_offered =
            self.content_type.is_some() && (self.is_whole || self.range.len() >= MIN_QUOTED_FILE);
        bytes.starts_with(b"%PDF-")
            || (!opaque::is_textual(bytes) && !is_utf16(bytes) && (is_offered || opaque::opens_file(bytes)))
    }
}

/// The first slash in `raw` that is not plainly a symbol of the text before it.
fn segment_end(raw: &str) -> Option<usize> {
    let is_symbol = |after: &str, skip| {
        let next = after.split('/').next().unwrap_or(after);
        skip != 0 && next.len() >= MIN_RUN && reads_as_text(&base64::head_behind(next.as_bytes(), skip))
    };
    let mut slashes = base64::separators(raw).filter(|&(at, _)| at >= MIN_RUN && raw[at..].starts_with('/'));
    slashes.find(|&(at, skip)| !is_symbol(&raw[at + 1..], skip)).map(|(at, _)| at)
}

/// The first separator in `raw` behind which it no longer decodes to text.
fn text_end(raw: &str) -> Option<usize> {
    let goes_on = |after: &str, skip| {
        let readings = iter::once(after).chain(after.split(SEPARATORS).take(1));
        readings.map(|raw| base64::head_behind(raw.as_bytes(), skip)).any(|head| reads_as_text(&head))
    };
    base64::separators(raw)
        .find(|&(at, skip)| at >= MIN_RUN && !goes_on(&raw[at + 1..], skip))
        .map(|(at, _)| at)
}

/// Whether `head` is text beyond chance: its opening, or nearly all of it, is characters that print.
fn reads_as_text(head: &[u8]) -> bool {
    let invalid: usize = head.utf8_chunks().map(|chunk| chunk.invalid().len()).sum();
    let is_cut = str::from_utf8(head).is_err_and(|error| error.error_len().is_none());
    let controls = head.iter().filter(|&&byte| !opaque::is_textual(&[byte])).count();
    let opens_so = head.iter().take_while(|byte| matches!(byte, b' '..=b'~')).count() >= MIN_OPENING;
    !head.is_empty()
        && (opens_so || controls + if is_cut { 0 } else { invalid } <= head.len() / 10 || is_utf16(head))
}

/// Whether `bytes` start as ASCII does in UTF-16, which is how PowerShell encodes a command.
pub(super) fn is_utf16(bytes: &[u8]) -> bool {
    let pairs = bytes.strip_prefix(b"\xff\xfe").unwrap_or(bytes).as_chunks::<2>().0;
    pairs.len() >= 4
        && pairs.iter().take(4).all(|&[low, high]| high == 0 && (low == b' ' || low.is_ascii_graphic()))
}
