//! Finds where base64 that is worth decoding starts and ends.
//!
//! `/`, `_` and `-` are symbols of base64, and also stand between the parts of a path or a name. So one run of
//! symbols may hold prefixes and several texts, each of which decodes only from its own start.

use std::{iter, mem, ops::Range};

use crate::{
    Mark,
    formats::{
        base64::{self, HEAD, MIN_RUN},
        opaque,
    },
};

/// Base64 of no known type that is shorter than this, in a longer text, is a placeholder and no file.
const MIN_QUOTED_FILE: usize = 128;
/// A value that is all base64 is looked into from this length on, even if it starts like nothing known.
const MIN_UNNAMED_FILE: usize = 512;
const MAX_DATA_URL_LABEL: usize = 160;
const SEPARATORS: [char; 3] = ['/', '_', '-'];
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

/// A separator, as the text around it judges it.
struct Joint {
    at: usize,
    /// Whether a whole text may end before it.
    may_end: bool,
    /// Whether the text goes on if it is a symbol.
    goes_on: bool,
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
        let behind =
            move |start| rests(text, start..run.end).find_map(|rest| Carrier::opening(text, rest, None));
        let first = Carrier::opening(text, run.clone(), if is_all { assumed.or_else(unnamed) } else { None })
            .or_else(|| behind(run.start));
        iter::successors(first, move |last| behind(last.range.end))
    })
}

/// What follows each separator in `run`.
fn rests(text: &str, run: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let separators = text[run.clone()].match_indices(SEPARATORS).take(MAX_PREFIXES);
    separators.map(move |(at, _)| run.start + at + 1..run.end).take_while(|rest| rest.len() >= MIN_RUN)
}

impl<'a> Carrier<'a> {
    /// The carrier that starts where `run` does, up to where its content ends.
    fn opening(text: &'a str, run: Range<usize>, assumed: Option<&'a str>) -> Option<Self> {
        let (raw, whole) = (&text[run.clone()], Self::at(text, run.clone(), assumed));
        let is_one =
            |whole: &Self| whole.content_type.is_some() || opaque::opens_file(&base64::head(raw.as_bytes()));
        if whole.as_ref().is_some_and(is_one) {
            return whole;
        }
        if !base64::is_mixed(raw) || has_prefix(raw) {
            return None;
        }
        let is_in_path = text[..run.start].ends_with('/');
        let starts_another = |rest| Self::starts(text, rest);
        for Joint { at, may_end, goes_on } in joints(raw, if whole.is_some() { raw.len() } else { HEAD }) {
            let (end, parts_path) = (run.start + at, is_in_path && raw[at..].starts_with('/'));
            let ends = match goes_on {
                true => parts_path && may_end && starts_another(end + 1..run.end),
                // Binary data may follow, with more text in it.
                false => {
                    parts_path
                        || (may_end && (whole.is_none() || rests(text, end..run.end).any(starts_another)))
                }
            };
            if ends || !goes_on {
                return ends.then(|| Self::at(text, run.start..end, None)).flatten().or(whole);
            }
        }
        whole
    }

    /// Whether `run` is a carrier, or its part before a separator is.
    fn starts(text: &str, run: Range<usize>) -> bool {
        let part = text[run.clone()].match_indices(SEPARATORS).find(|&(at, _)| at >= MIN_RUN);
        let mut ends = part.map(|(length, _)| run.start + length).into_iter().chain([run.end]);
        run.len() >= MIN_RUN && ends.any(|end| Carrier::at(text, run.start..end, None).is_some())
    }

    fn at(text: &'a str, range: Range<usize>, assumed: Option<&'a str>) -> Option<Self> {
        let (before, raw, after) = (&text[..range.start], &text[range.clone()], &text[range.end..]);
        let label = before.strip_suffix(";base64,").and_then(|before| {
            before[before.floor_char_boundary(before.len().saturating_sub(MAX_DATA_URL_LABEL))..]
                .rsplit_once("data:")
                .map(|(_, label)| label)
                .filter(|label| !label.contains(";base64,"))
        });
        // A JWT is masked whole or not at all.
        let is_jwt = raw.starts_with("eyJ")
            && (after.starts_with(".eyJ") || (before.ends_with('.') && after.starts_with('.')));
        let is_cut = raw.len() < 2 * MIN_QUOTED_FILE
            && ["..", "…", "[trunc"].iter().any(|sign| after.trim_start_matches(' ').starts_with(sign));
        let content_type = label.or(assumed).filter(|_| !is_cut);
        let shows_content = || {
            let head = base64::head(raw.as_bytes());
            reads_as_text(&head) || (!is_cut && raw.len() >= 2 * MIN_RUN && opaque::opens_file(&head))
        };
        let is_whole = before.len() == label.map_or(0, |label| label.len() + "data:;base64,".len())
            && after.trim_start().is_empty();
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

/// The separators among the first `length` bytes of `raw` that leave room for a text before them.
fn joints(raw: &str, length: usize) -> impl Iterator<Item = Joint> {
    let (mut counted, mut count) = (0, 0);
    let separators = raw[..length.min(raw.len())].match_indices(SEPARATORS);
    separators.filter(|&(at, _)| at >= MIN_RUN).map(move |(at, _)| {
        count += base64::count(&raw[mem::replace(&mut counted, at)..at]);
        let around = &raw[at.saturating_sub(MIN_RUN + count % 4)..];
        let before = &around[..around.len() - raw[at..].len()];
        let across = around.get(..3 * MIN_RUN).filter(|across| across.len() < around.len());
        let (window, ends) = (across.unwrap_or(around), across.is_none());
        // The text may end soon after, at a separator of another sort.
        let mut others = window[before.len()..]
            .match_indices(SEPARATORS)
            .filter(|(_, other)| !raw[at..].starts_with(other));
        let goes_on =
            is_text(window, ends) || others.any(|(other, _)| is_text(&window[..before.len() + other], true));
        Joint { at, may_end: is_text(before, true), goes_on }
    })
}

/// Whether `raw` opens with no text, but has one behind a short prefix such as `/v1/`. That may read as text along
/// with it, by chance.
fn has_prefix(raw: &str) -> bool {
    let opens_text = |start: usize| {
        let opening = raw.get(start..start + MIN_RUN).unwrap_or_default();
        base64::head(opening.as_bytes()).first().is_some_and(|&byte| !continues(byte))
            && is_text(opening, false)
    };
    let mut starts = raw[..MIN_RUN].match_indices(SEPARATORS).map(|(at, _)| at + 1);
    starts.any(opens_text) && !opens_text(0)
}

/// Whether `raw` decodes to a piece of UTF-8 text. It may start inside a character, and end inside one unless it `ends`.
fn is_text(raw: &str, ends: bool) -> bool {
    let Some(bytes) = base64::decode(raw.as_bytes()) else { return false };
    let start = bytes.iter().take(3).take_while(|&&byte| continues(byte)).count();
    let is_utf8 =
        str::from_utf8(&bytes[start..]).map_or_else(|error| !ends && error.error_len().is_none(), |_| true);
    is_utf8 && opaque::is_textual(&bytes) && (!ends || base64::is_complete(raw))
}

fn continues(byte: u8) -> bool {
    matches!(byte, 0x80..0xc0)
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
