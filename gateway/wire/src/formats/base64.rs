//! Text and files that travel inside other text, as base64 or as a data URL.

use std::ops::Range;

use base64::{
    Engine, alphabet,
    engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig},
};

use smallvec::SmallVec;
use wide::u8x16;

use super::opaque;
use crate::{Edit, Error, Mark, Place, Walk, edit::changed};

/// A shorter run holds at most eleven bytes, and too many words decode to that by chance.
const MIN_RUN: usize = 16;
/// How much of a run is decoded to tell what it is.
const HEAD: usize = 64;
/// The shortest line of base64 that is wrapped.
const MIN_LINE: usize = 60;
const MAX_DATA_URL_LABEL: usize = 160;

/// The usual names of a field that holds a file.
const FILE_FIELDS: [&str; 6] = ["data", "blob", "bytes", "raw", "file_data", "base64"];

const LENIENT: GeneralPurposeConfig = GeneralPurposeConfig::new()
    .with_decode_allow_trailing_bits(true)
    .with_decode_padding_mode(DecodePaddingMode::Indifferent);

const STANDARD: GeneralPurpose = GeneralPurpose::new(&alphabet::STANDARD, LENIENT);

/// A run of base64 that is worth decoding.
struct Carrier<'a> {
    range: Range<usize>,
    /// From a data URL or a protocol, if it says what this is.
    content_type: Option<&'a str>,
}

/// Visits text, and the content of each carrier in it.
pub(crate) fn walk(walk: &mut Walk<'_>, text: &str, place: &Place<'_>) -> Result<Vec<Edit>, Error> {
    let (mut inner, mut edits, mut unvisited) = (Vec::new(), Vec::new(), 0);
    let mut visit = |walk: &mut Walk<'_>, range: Range<usize>| {
        edits.extend(
            walk.visitor.text(&text[range.clone()], place).into_iter().map(|edit| edit.shifted(range.start)),
        );
    };
    for Carrier { range, content_type } in carriers(text, place) {
        let raw = &text[range.clone()];
        let Some(bytes) = decode(raw.as_bytes()) else { continue };
        let is_text = opaque::is_textual(&bytes);
        let content_type = match content_type {
            Some(content_type) => content_type,
            None if !is_text && !opaque::opens_file(&bytes) => continue,
            // This charset gives every byte back as it was.
            None if is_text && str::from_utf8(&bytes).is_err() => "text/plain; charset=windows-1252",
            None => "",
        };
        let rewritten = walk.content(&bytes, content_type, &place.inside()?)?;
        inner.extend(rewritten.map(|rewritten| Edit::new(range.clone(), encode_like(raw, &rewritten.bytes))));
        // A file's base64 may look like a key by chance, and must not be read as text. But base64 of text
        // may be a password itself, so it is.
        if !is_text || bytes.starts_with(b"%PDF-") {
            visit(walk, std::mem::replace(&mut unvisited, range.end)..range.start);
        }
    }
    visit(walk, unvisited..text.len());
    if inner.is_empty() { Ok(edits) } else { merge(edits, inner) }
}

/// Visits a value that is known to be base64 of text, and returns it if it changed.
pub(crate) fn walk_text(walk: &mut Walk<'_>, raw: &str, place: &Place<'_>) -> Result<Option<String>, Error> {
    let text = decode(raw.as_bytes()).and_then(|bytes| String::from_utf8(bytes).ok());
    let text = text.ok_or(Error::Unsupported("it says that it is base64 of UTF-8 text, and is not"))?;
    Ok(changed(&text, &walk.value(&text, place)?).map(|text| encode_like("=", text.as_bytes())))
}

pub(super) fn carries_text(bytes: &[u8]) -> bool {
    runs(bytes).any(|run| reads_as_text(&head(&bytes[run])))
}

pub(super) fn decode(raw: &[u8]) -> Option<Vec<u8>> {
    STANDARD.decode(raw).ok().or_else(|| {
        let mut symbols: Vec<u8> = raw.iter().filter_map(standard).collect();
        // Text that was cut short may end in a symbol that is no whole byte.
        symbols.truncate(symbols.len() - usize::from(symbols.len() % 4 == 1));
        STANDARD.decode(symbols).ok()
    })
}

/// `byte` in the standard alphabet, unless it is padding or a line break.
fn standard(byte: &u8) -> Option<u8> {
    match *byte {
        b'-' => Some(b'+'),
        b'_' => Some(b'/'),
        b'=' | b'\r' | b'\n' => None,
        byte => Some(byte),
    }
}

/// `bytes` in the alphabet, padding and line length of `original`.
pub(super) fn encode_like(original: &str, bytes: &[u8]) -> String {
    let alphabet = if original.contains(['-', '_']) { &alphabet::URL_SAFE } else { &alphabet::STANDARD };
    let is_padded = original.ends_with('=') || original.bytes().filter(u8::is_ascii_graphic).count() % 4 == 0;
    let encoded = GeneralPurpose::new(alphabet, LENIENT.with_encode_padding(is_padded)).encode(bytes);
    let Some(width) = original.find(['\r', '\n']).filter(|&width| width > 0) else { return encoded };
    let lines: Vec<_> = (0..encoded.len())
        .step_by(width)
        .map(|start| &encoded[start..encoded.len().min(start + width)])
        .collect();
    lines.join(if original.contains('\r') { "\r\n" } else { "\n" })
}

fn carriers<'a>(text: &'a str, place: &Place<'_>) -> impl Iterator<Item = Carrier<'a>> {
    let assumed = match place.mark {
        Some(Mark::Binary(media_type)) => Some(media_type),
        // Hex and plain words are in the alphabet too, but have none of this mix.
        None if FILE_FIELDS.contains(&place.label) => {
            let is_mixed = text.contains(char::is_uppercase)
                && text.contains(char::is_lowercase)
                && text.contains(char::is_numeric);
            (is_mixed && text.len().is_multiple_of(4) && !text.starts_with("0x")).then_some(opaque::UNKNOWN)
        }
        _ => None,
    };
    runs(text.as_bytes()).flat_map(move |run| {
        let whole = carrier(
            text,
            run.clone(),
            assumed.filter(|_| run.len() == text.trim_end().len() && run.len() >= 2 * MIN_RUN),
        );
        // In a URL's path, the slashes between segments are in the alphabet too.
        let mut start = run.start;
        let segments = text[run]
            .split('/')
            .map(move |segment| (start..start + segment.len(), start += segment.len() + 1).0);
        let has_whole = whole.is_some();
        let in_path = segments
            .take_while(move |_| !has_whole)
            .take(32)
            .skip(1)
            .filter(|segment| segment.len() >= MIN_RUN);
        whole.into_iter().chain(in_path.filter_map(|segment| carrier(text, segment, None)))
    })
}

fn carrier<'a>(text: &'a str, range: Range<usize>, assumed: Option<&'a str>) -> Option<Carrier<'a>> {
    let (before, after) = (&text[..range.start], &text[range.end..]);
    let label = before.strip_suffix(";base64,").and_then(|before| {
        let (_, label) = before
            [before.floor_char_boundary(before.len().saturating_sub(MAX_DATA_URL_LABEL))..]
            .rsplit_once("data:")?;
        Some(label)
    });
    let head = head(&text.as_bytes()[range.clone()]);
    // A JWT is masked whole or not at all, and a data URL that a document only quotes the start of is no file.
    let is_jwt = text[range.clone()].starts_with("eyJ")
        && (after.starts_with(".eyJ") || (before.ends_with('.') && after.starts_with('.')));
    let is_quoted = after.starts_with("..") || after.starts_with('…');
    let is_file = !is_quoted
        && (label.is_some() || assumed.is_some() || (range.len() >= HEAD && opaque::opens_file(&head)));
    (!is_jwt && (is_file || reads_as_text(&head)))
        .then_some(Carrier { range, content_type: label.or(assumed) })
}

fn head(run: &[u8]) -> SmallVec<[u8; HEAD]> {
    let symbols: SmallVec<[u8; HEAD]> = run.iter().filter_map(standard).take(HEAD).collect();
    let mut head = SmallVec::from([0; HEAD]);
    let length = STANDARD.decode_slice(&symbols[..symbols.len() / 4 * 4], &mut head).unwrap_or(0);
    head.truncate(length);
    head
}

/// Whether `head` is text beyond chance: UTF-8, or nearly all ASCII.
fn reads_as_text(head: &[u8]) -> bool {
    let stray: usize = head.utf8_chunks().map(|chunk| chunk.invalid().len()).sum();
    let is_cut = str::from_utf8(head).is_err_and(|error| error.error_len().is_none());
    !head.is_empty() && opaque::is_textual(head) && (stray <= head.len() / 16 || is_cut)
}

/// The runs of either base64 alphabet, with their padding and the line breaks of wrapping.
fn runs(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut at = 0;
    std::iter::from_fn(move || {
        loop {
            let inside = at + next_full_eight(&text[at..])?;
            let start = inside
                - text[at..inside].iter().rev().take_while(|&&byte| IS_SYMBOL[usize::from(byte)]).count();
            at = run_end(text, start);
            if at - start >= MIN_RUN {
                return Some(start..at);
            }
        }
    })
}

/// Where the first eight bytes start, at a multiple of eight, that are all symbols. Any long enough run has
/// such eight, and few words do.
fn next_full_eight(text: &[u8]) -> Option<usize> {
    let within =
        |bytes: u8x16, low: u8, high: u8| (bytes - u8x16::splat(low)).simd_le(u8x16::splat(high - low));
    let (blocks, rest) = text.as_chunks::<16>();
    let in_blocks = blocks.iter().enumerate().find_map(|(index, &block)| {
        let bytes = u8x16::from(block);
        let letters = within(bytes | u8x16::splat(0x20), b'a', b'z');
        let others = [b'+', b'-', b'_']
            .iter()
            .fold(within(bytes, b'/', b'9'), |all, &one| all | bytes.simd_eq(u8x16::splat(one)));
        let [low, high, ..] = (letters | others).to_bitmask().to_le_bytes();
        (low == 0xff || high == 0xff).then_some(16 * index + if low == 0xff { 0 } else { 8 })
    });
    let is_full = |eight: &[u8]| eight.iter().all(|&byte| IS_SYMBOL[usize::from(byte)]);
    in_blocks.or_else(|| rest.get(..8).is_some_and(is_full).then_some(text.len() - rest.len()))
}

fn run_end(text: &[u8], start: usize) -> usize {
    let line = |from: usize| text[from..].iter().take_while(|&&byte| IS_SYMBOL[usize::from(byte)]).count();
    let padded = |end: usize| end + text[end..].iter().take(2).take_while(|&&byte| byte == b'=').count();
    let width = line(start);
    let (mut end, mut last) = (start + width, width);
    while last == width && width >= MIN_LINE && width % 4 == 0 {
        let next = match text[end..] {
            [b'\n', ..] => end + 1,
            [b'\r', b'\n', ..] => end + 2,
            _ => break,
        };
        last = line(next);
        let after = padded(next + last);
        // A word that follows on the next line is no part of it.
        if last == 0 || last > width || (after - next) % 4 != 0 || text.get(after) == Some(&b' ') {
            break;
        }
        end = next + last;
    }
    padded(end)
}

static IS_SYMBOL: [bool; 256] = {
    let (mut table, mut byte) = ([false; 256], 0_u8);
    while byte < 128 {
        table[byte as usize] = byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'-' | b'_');
        byte += 1;
    }
    table
};

/// Joins the edits of a text with those of whole carriers in it. Where one lies inside another, the larger wins.
fn merge(mut edits: Vec<Edit>, inner: Vec<Edit>) -> Result<Vec<Edit>, Error> {
    edits.extend(inner);
    edits.sort_by_key(|edit| (edit.range.start, std::cmp::Reverse(edit.range.end)));
    edits.dedup_by(|later, first| later.range.end <= first.range.end);
    let is_apart = edits.windows(2).all(|pair| pair[0].range.end <= pair[1].range.start);
    is_apart
        .then_some(edits)
        .ok_or(Error::Unsupported("a value runs into base64 that holds another; put a space between them"))
}
