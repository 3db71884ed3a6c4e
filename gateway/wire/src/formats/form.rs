//! Percent-encoding, and the `name=value&...` lists of forms and queries.

use compact_str::{CompactString, ToCompactString};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::{
    Edit, Error, Place, Walk,
    escaping::{Escape, Escaping},
};

/// Everything but the unreserved characters of RFC 3986.
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
/// The longest local part of an email address.
const MAX_LOCAL_PART: usize = 64;

pub(crate) fn walk(walk: &mut Walk<'_>, text: &str, parent: &Place<'_>) -> Result<Vec<Edit>, Error> {
    let mut edits = Vec::new();
    let mut start = 0;
    for pair in text.split('&') {
        // A pair without `=` is a bare value, as in `?qt@example.test`.
        let (raw_name, raw_value) = pair.split_once('=').unwrap_or(("", pair));
        let name = Percent::Form.decode(raw_name);
        let in_name = Percent::Form.lift(raw_name, walk.name(&name, parent));
        edits.extend(in_name.map(|edit| edit.shifted(start)));
        let in_value = walk.escaped(raw_value, &Percent::Form, &parent.field(&name))?;
        edits.extend(in_value.into_iter().map(|edit| edit.shifted(start + pair.len() - raw_value.len())));
        start += pair.len() + 1;
    }
    Ok(edits)
}

/// Whether `text` reads as a form. curl labels anything that it is given as one.
pub(crate) fn is_form(text: &str) -> bool {
    let is_name = |name: &str| !name.contains(|c: char| c.is_whitespace() || matches!(c, '<' | '"' | ','));
    text.split_once('=').map_or(text.contains('%') && is_name(text), |(name, _)| is_name(name))
}

pub(crate) enum Percent {
    Path,
    /// As in a path, and `+` stands for a space.
    Form,
}

impl Escaping for Percent {
    fn next_escape(&self, raw: &str, from: usize) -> Option<Escape> {
        let bytes = raw.as_bytes();
        memchr::memchr2_iter(b'%', b'+', &bytes[from..]).map(|distance| from + distance).find_map(
            |at| match (bytes[at], self) {
                (b'%', _) => unescape(&bytes[at..]).map(|(length, character)| (at..at + length, character)),
                (_, Self::Form) if !is_meant_as_plus(bytes, at) => Some((at..at + 1, ' ')),
                _ => None,
            },
        )
    }

    fn escape(&self, text: &str) -> CompactString {
        utf8_percent_encode(text, RESERVED).to_compact_string()
    }
}

/// People type `to=+4420...` and `a+b@example.test` unencoded. As a space, that plus would hide the number
/// or cut the address in two.
fn is_meant_as_plus(bytes: &[u8], at: usize) -> bool {
    let after = &bytes[at + 1..];
    let opens_word = at == 0 || matches!(bytes[at - 1], b'+' | b' ');
    let in_local_part = |byte: &&u8| byte.is_ascii_alphanumeric() || b"+._-".contains(byte);
    let local_part = after.iter().take(MAX_LOCAL_PART).take_while(in_local_part).count();
    (opens_word && after.first().is_some_and(u8::is_ascii_digit)) || after.get(local_part) == Some(&b'@')
}

/// The length and meaning of the escaped character that `bytes` starts with: UTF-8, or else Latin-1.
fn unescape(bytes: &[u8]) -> Option<(usize, char)> {
    let digit = |byte: u8| char::from(byte).to_digit(16);
    let byte = |escape: &[u8]| match *escape {
        [b'%', high, low] => Some((digit(high)? << 4 | digit(low)?) as u8),
        _ => None,
    };
    let decoded: smallvec::SmallVec<u8, 4> = bytes.chunks(3).take(4).map_while(byte).collect();
    match decoded.utf8_chunks().next()?.valid().chars().next() {
        Some(character) => Some((3 * character.len_utf8(), character)),
        None => Some((3, char::from(decoded[0]))),
    }
}
