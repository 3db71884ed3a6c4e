//! The encoded words of mail headers (RFC 2047), such as `=?utf-8?q?Andr=C3=A9?=`, wherever they stand.

use std::{borrow::Cow, fmt::Write, iter, ops::Range};

use encoding_rs::{Encoding, UTF_8};

use super::{base64, charset::actual};
use crate::{Edit, Place, Walk, splice};

/// As in `=?utf8?q?a?=`.
const MIN_WORD: usize = 12;
/// A charset's name is not inspected, so an unknown one must have no room for a value.
const MAX_UNKNOWN_CHARSET: usize = 16;

/// Encoded words with only white space between them, which a reader drops.
pub(super) struct Phrase<'a> {
    pub(super) range: Range<usize>,
    text: String,
    /// How the first word is written.
    style: Style<'a>,
}

#[derive(Clone, Copy)]
struct Style<'a> {
    /// Up to the encoded text, as in `=?utf-8?q?`.
    opening: &'a str,
    charset: &'static Encoding,
    is_base64: bool,
}

pub(super) fn phrases(text: &str) -> Vec<Phrase<'_>> {
    let (mut phrases, mut at) = (Vec::new(), 1);
    while text.len() >= MIN_WORD
        && let Some(distance) = memchr::memchr(b'?', &text.as_bytes()[at..])
    {
        let start = at + distance - 1;
        let phrase = (text.as_bytes()[start] == b'=').then(|| Phrase::at(text, start)).flatten();
        at = phrase.as_ref().map_or(start + 2, |phrase| text.len().min(phrase.range.end + 1));
        phrases.extend(phrase);
    }
    phrases
}

pub(crate) fn are_in(text: &str) -> bool {
    !phrases(text).is_empty()
}

/// Visits `text` as a mail reader shows it, so that a value is whole though only a part of it is encoded.
/// A phrase that changes is encoded again, together with all of each value that reaches into it.
pub(super) fn visit(walk: &mut Walk<'_>, text: &str, phrases: &[Phrase<'_>], place: &Place<'_>) -> Vec<Edit> {
    let (mut shown, mut spans, mut copied) = (String::new(), Vec::new(), 0);
    for phrase in phrases {
        shown.push_str(&text[copied..phrase.range.start]);
        spans.push(shown.len()..shown.len() + phrase.text.len());
        shown.push_str(&phrase.text);
        copied = phrase.range.end;
    }
    shown.push_str(&text[copied..]);
    // The offset in `text` of one in `shown` that lies behind so many phrases, and inside none.
    let locate = |offset: usize, passed: usize| {
        passed.checked_sub(1).map_or(offset, |last| phrases[last].range.end + offset - spans[last].end)
    };

    let mut edits = walk.visitor.text(&shown, &place.clone().encoded()).into_iter().peekable();
    let next_edit = || {
        let edit = edits.next()?;
        let first = spans.partition_point(|span| span.end <= edit.range.start);
        let (mut range, mut joined, mut passed) = (edit.range.clone(), vec![edit], first);
        loop {
            if let Some(span) = spans.get(passed).filter(|span| span.start < range.end) {
                (range, passed) = (range.start.min(span.start)..range.end.max(span.end), passed + 1);
            } else if let Some(edit) = edits.next_if(|edit| edit.range.start < range.end) {
                range.end = range.end.max(edit.range.end);
                joined.push(edit);
            } else {
                break;
            }
        }
        let inside =
            |edit: Edit| Edit::new(edit.range.start - range.start..edit.range.end - range.start, edit.with);
        let new = splice(&shown[range.clone()], &joined.into_iter().map(inside).collect::<Vec<_>>());
        let raw = locate(range.start, first)..locate(range.end, passed);
        if passed == first || walk.decodes_words {
            return Some(Edit::new(raw, new));
        }
        // The space towards a neighbouring phrase now stands between two encoded words, where it would be dropped.
        let space = |gap: &str| if gap.trim_ascii().is_empty() { " " } else { "" };
        let before = first.checked_sub(1).map_or("", |last| space(&text[phrases[last].range.end..raw.start]));
        let after = phrases.get(passed).map_or("", |next| space(&text[raw.end..next.range.start]));
        Some(Edit::new(raw, phrases[first].style.encode(&[before, &new, after].concat())))
    };
    iter::from_fn(next_edit).collect()
}

impl<'a> Phrase<'a> {
    #[cold]
    fn at(text: &'a str, start: usize) -> Option<Self> {
        let (style, mut bytes, length) = word(&text[start..])?;
        let (mut decoded, mut charset, mut end) = (String::new(), style.charset, start + length);
        while let Some((next, more, length)) = word(text[end..].trim_ascii_start()) {
            // Some mailers cut a character in two, so the bytes of one charset are decoded together.
            if next.charset != charset {
                decoded.push_str(&decode(charset, &bytes));
                (bytes, charset) = (Vec::new(), next.charset);
            }
            bytes.extend(more);
            end = text.len() - text[end..].trim_ascii_start().len() + length;
        }
        decoded.push_str(&decode(charset, &bytes));
        Some(Self { range: start..end, text: decoded, style })
    }
}

fn decode<'b>(charset: &'static Encoding, bytes: &'b [u8]) -> Cow<'b, str> {
    actual(charset, bytes, str::from_utf8(bytes).is_ok()).decode_without_bom_handling(bytes).0
}

/// The word that `text` starts with: its style, its bytes and its length.
fn word(text: &str) -> Option<(Style<'_>, Vec<u8>, usize)> {
    let mut fields = text.strip_prefix("=?")?.splitn(4, '?');
    let (label, encoding, encoded) = (fields.next()?, fields.next()?, fields.next()?);
    fields.next().filter(|rest| rest.starts_with('=') && !encoded.contains(['\r', '\n']))?;
    let is_base64 = encoding.eq_ignore_ascii_case("b");
    let bytes = match encoding {
        "q" | "Q" => unquoted(encoded.as_bytes()),
        _ => is_base64.then(|| base64::decode(encoded.as_bytes()))??,
    };
    let style = Style { opening: &text[..label.len() + "=??q?".len()], charset: charset(label)?, is_base64 };
    (!bytes.is_empty()).then(|| (style, bytes, style.opening.len() + encoded.len() + "?=".len()))
}

/// RFC 2231 adds a language, as in `utf-8*en`.
fn charset(label: &str) -> Option<&'static Encoding> {
    let is_plain = |name: &str| {
        name.len() <= MAX_UNKNOWN_CHARSET
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
            && name.bytes().filter(u8::is_ascii_digit).count() <= 4
    };
    let (name, _) = Some(label.split_once('*').unwrap_or((label, ""))).filter(|(_, tag)| is_plain(tag))?;
    Encoding::for_label_no_replacement(name.as_bytes()).or_else(|| is_plain(name).then_some(UTF_8))
}

fn unquoted(mut encoded: &[u8]) -> Vec<u8> {
    let digit = |byte: u8| char::from(byte).to_digit(16);
    let next_byte = || {
        let (byte, length) = match *encoded {
            [] => return None,
            [b'=', high, low, ..] if let Some((high, low)) = digit(high).zip(digit(low)) => {
                ((high * 16 + low) as u8, 3)
            }
            [b'_', ..] => (b' ', 1),
            [byte, ..] => (byte, 1),
        };
        encoded = &encoded[length..];
        Some(byte)
    };
    iter::from_fn(next_byte).collect()
}

impl Style<'_> {
    /// One word, however long: a mask that was cut in two could not be restored in a stream.
    fn encode(self, text: &str) -> String {
        let (bytes, charset, has_gaps) = self.charset.encode(text);
        let (opening, bytes) = match charset == self.charset && !has_gaps {
            true => (self.opening, &*bytes),
            false => (if self.is_base64 { "=?utf-8?b?" } else { "=?utf-8?q?" }, text.as_bytes()),
        };
        if self.is_base64 {
            return format!("{opening}{}?=", base64::encode_like("=", bytes));
        }
        let mut word = opening.to_owned();
        for &byte in bytes {
            match byte {
                b' ' => word.push('_'),
                _ if byte.is_ascii_alphanumeric() || b"!*+-/".contains(&byte) => word.push(char::from(byte)),
                _ => _ = write!(word, "={byte:02X}"),
            }
        }
        word + "?="
    }
}
