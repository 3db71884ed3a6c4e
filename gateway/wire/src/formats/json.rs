//! JSON: every key, string and number, with byte positions to splice at.
//!
//! The reader takes what real clients send beyond RFC 8259: lone surrogates, raw control characters in
//! strings, `NaN` and `Infinity`, and several containers in a row.

use std::{fmt::Write, mem, ops::Range};

use compact_str::CompactString;
use serde::de::IgnoredAny;

use super::{
    object::{self, Object},
    token_ids,
};
use crate::{
    Edit, Error, Mark, Place, Role, Walk,
    edit::merged,
    escaping::{Escape, Escaping},
    splice,
};

const LITERALS: [&str; 6] = ["true", "false", "null", "NaN", "Infinity", "-Infinity"];

pub(crate) fn walk(walk: &mut Walk<'_>, text: &str, place: &Place<'_>) -> Result<Vec<Edit>, Error> {
    let max_depth = walk.max_depth;
    let mut reader = Reader { text, at: 0, max_depth, walk: Some(walk), edits: Vec::new() };
    reader.document(place)?;
    Ok(reader.edits)
}

/// Whether `text` is a JSON object or array.
pub(crate) fn is_container(text: &str, max_depth: usize) -> Result<bool, Error> {
    Ok(opens_container(text) && is_valid(text, max_depth)?)
}

pub(crate) fn opens_container(text: &str) -> bool {
    trim_start(text).starts_with(['{', '['])
}

pub(crate) fn is_valid(text: &str, max_depth: usize) -> Result<bool, Error> {
    let mut reader = Reader { text, at: 0, max_depth, walk: None, edits: Vec::new() };
    match reader.document(&Place::default()) {
        Ok(()) => Ok(true),
        // Text that only starts with many brackets is no JSON, and so is past no limit.
        Err(error) if error.is_limit() && serde_json::from_str::<IgnoredAny>(trim_start(text)).is_ok() => {
            Err(error)
        }
        Err(_) => Ok(false),
    }
}

fn trim_start(text: &str) -> &str {
    text.strip_prefix('\u{feff}').unwrap_or(text).trim_ascii_start()
}

struct Reader<'r, 'w> {
    text: &'r str,
    at: usize,
    max_depth: usize,
    /// Absent when the text is only being checked.
    walk: Option<&'r mut Walk<'w>>,
    edits: Vec<Edit>,
}

impl Reader<'_, '_> {
    fn document(&mut self, place: &Place<'_>) -> Result<(), Error> {
        self.at = self.text.len() - trim_start(self.text).len();
        let may_repeat = opens_container(self.text);
        self.value(place)?;
        while may_repeat && self.has_another() {
            self.value(place)?;
        }
        self.peek().map_or(Ok(()), |_| Err(self.malformed("the end")))
    }

    /// A container may follow another at once, and anything else on a new line.
    fn has_another(&mut self) -> bool {
        let end = self.at;
        self.peek().is_some_and(|next| matches!(next, b'{' | b'[') || self.text[end..self.at].contains('\n'))
    }

    fn value(&mut self, place: &Place<'_>) -> Result<(), Error> {
        match self.peek() {
            Some(b'{') => self.object(place),
            Some(b'[')
                if matches!(place.mark, Some(Mark::TokenIds(_)))
                    && token_ids::starts(&self.text[self.at..]) =>
            {
                self.token_ids(place)
            }
            Some(b'[') => self.container(b']', place, |reader, index| reader.value(&place.element(index))),
            Some(b'"') => self.string(place),
            _ => self.scalar(place),
        }
    }

    fn object(&mut self, place: &Place<'_>) -> Result<(), Error> {
        let (start, first_edit, mut has_stand_in) = (self.at, self.edits.len(), false);
        let object = Object::at(&self.text[start..]);
        self.container(b'}', place, |reader, _| {
            reader.member(place, &object)?;
            has_stand_in |= reader.walk.as_mut().is_some_and(|walk| mem::take(&mut walk.has_stand_in));
            Ok(())
        })?;
        if has_stand_in {
            self.edits
                .extend(object::labelled_as_text(&self.text[start..self.at]).map(|edit| edit.shifted(start)));
            let own = merged(self.edits.split_off(first_edit));
            self.edits.extend(own);
        }
        Ok(())
    }

    fn container(
        &mut self,
        close: u8,
        place: &Place<'_>,
        mut item: impl FnMut(&mut Self, usize) -> Result<(), Error>,
    ) -> Result<(), Error> {
        if place.depth >= self.max_depth {
            return Err(Error::TooDeep { limit: self.max_depth });
        }
        self.at += 1;
        let mut index = 0;
        while !self.eat(close) {
            if index > 0 && !self.eat(b',') {
                return Err(self.malformed("a comma or a closing bracket"));
            }
            item(self, index)?;
            index += 1;
        }
        Ok(())
    }

    fn member(&mut self, parent: &Place<'_>, object: &Object<'_>) -> Result<(), Error> {
        let range = self.quoted()?;
        if !self.eat(b':') {
            return Err(self.malformed("a colon"));
        }
        let Some(walk) = &mut self.walk else { return self.value(&parent.field("")) };
        let raw = &self.text[range.clone()];
        let name = JsonString.decode(raw);
        let edits = walk.name(&name, parent);
        self.lift(range, edits);
        let mut place = parent.field(&name);
        place.mark = object.settle(place.mark, &name, &self.text[self.at..]);
        self.value(&place)
    }

    fn string(&mut self, place: &Place<'_>) -> Result<(), Error> {
        let range = self.quoted()?;
        let Some(walk) = &mut self.walk else { return Ok(()) };
        let text = JsonString.decode(&self.text[range.clone()]);
        let edits = walk.value(&text, place)?;
        if !edits.is_empty() && walk.visitor.was_number(&text, place) {
            let number = splice(&text, &edits);
            if number_length(number.as_bytes()) == Some(number.len()) {
                self.edits.push(Edit::new(range.start - 1..range.end + 1, number));
                return Ok(());
            }
        }
        self.lift(range, edits);
        Ok(())
    }

    fn scalar(&mut self, place: &Place<'_>) -> Result<(), Error> {
        let (start, rest) = (self.at, &self.text[self.at..]);
        let Some(length) = number_length(rest.as_bytes()) else {
            let literal = LITERALS.iter().find(|literal| rest.starts_with(**literal));
            let literal = literal.ok_or_else(|| self.malformed("a value"))?;
            self.at += literal.len();
            // A flag holds no data, but it can end a stream's channel.
            if let (Some(walk), Some(Mark::Stream(_)), "true") = (&mut self.walk, place.mark, *literal) {
                walk.visitor.text(literal, &place.as_role(Role::Number));
            }
            return Ok(());
        };
        self.at += length;
        let Some(walk) = &mut self.walk else { return Ok(()) };
        let (number, place) = (&rest[..length], place.as_role(Role::Number));
        let edits = walk.scalar(number, &place);
        if !edits.is_empty() {
            let text = splice(number, &edits);
            let stays =
                number_length(text.as_bytes()) == Some(text.len()) && walk.visitor.was_number(number, &place);
            self.edits.push(Edit::new(
                start..self.at,
                if stays { text } else { format!("\"{}\"", JsonString.escape(&text)) },
            ));
        }
        Ok(())
    }

    fn token_ids(&mut self, place: &Place<'_>) -> Result<(), Error> {
        let Some(walk) = &mut self.walk else { return Ok(()) };
        let (length, replacement) = token_ids::walk(walk, &self.text[self.at..], place)?;
        self.edits.extend(replacement.map(|text| Edit::new(self.at..self.at + length, text)));
        self.at += length;
        Ok(())
    }

    /// Reads a string and returns the range between its quotes.
    fn quoted(&mut self) -> Result<Range<usize>, Error> {
        if !self.eat(b'"') {
            return Err(self.malformed("a key in double quotes"));
        }
        let (start, bytes) = (self.at, self.text.as_bytes());
        while let Some(distance) = memchr::memchr2(b'"', b'\\', &bytes[self.at..]) {
            self.at += distance;
            if bytes[self.at] == b'"' {
                self.at += 1;
                return Ok(start..self.at - 1);
            }
            self.at += unescape(&bytes[self.at..]).ok_or_else(|| self.malformed("a known escape"))?.0;
        }
        self.at = bytes.len();
        Err(self.malformed("a closing quote"))
    }

    fn lift(&mut self, range: Range<usize>, edits: Vec<Edit>) {
        if !edits.is_empty() {
            let lifted = JsonString.lift(&self.text[range.clone()], edits);
            self.edits.extend(lifted.map(|edit| edit.shifted(range.start)));
        }
    }

    fn peek(&mut self) -> Option<u8> {
        let rest = self.text.as_bytes()[self.at..].trim_ascii_start();
        self.at = self.text.len() - rest.len();
        rest.first().copied()
    }

    fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == Some(byte);
        self.at += usize::from(found);
        found
    }

    fn malformed(&self, expected: &'static str) -> Error {
        Error::Malformed { format: "JSON", expected, at: self.at }
    }
}

/// The length of the number that `bytes` starts with.
fn number_length(bytes: &[u8]) -> Option<usize> {
    let digits = |from: usize| {
        let count = bytes.get(from..)?.iter().take_while(|byte| byte.is_ascii_digit()).count();
        (count > 0).then_some(from + count)
    };
    let first = usize::from(bytes.first() == Some(&b'-'));
    let mut end = if bytes.get(first) == Some(&b'0') { first + 1 } else { digits(first)? };
    if bytes.get(end) == Some(&b'.') {
        end = digits(end + 1)?;
    }
    if matches!(bytes.get(end), Some(b'e' | b'E')) {
        end = digits(end + 1 + usize::from(matches!(bytes.get(end + 1), Some(b'+' | b'-'))))?;
    }
    Some(end)
}

/// The escaping between the quotes of a JSON string.
pub(crate) struct JsonString;

impl Escaping for JsonString {
    fn next_escape(&self, raw: &str, from: usize) -> Option<Escape> {
        memchr::memchr_iter(b'\\', &raw.as_bytes()[from..]).find_map(|distance| {
            let start = from + distance;
            unescape(&raw.as_bytes()[start..]).map(|(length, character)| (start..start + length, character))
        })
    }

    fn escape(&self, text: &str) -> CompactString {
        if !text.bytes().any(|byte| byte < b' ' || byte == b'"' || byte == b'\\') {
            return text.into();
        }
        let mut escaped = CompactString::default();
        for character in text.chars() {
            match character {
                '"' | '\\' => escaped.extend(['\\', character]),
                '\n' => escaped.push_str("\\n"),
                '\r' => escaped.push_str("\\r"),
                '\t' => escaped.push_str("\\t"),
                ..' ' => _ = write!(escaped, "\\u{:04x}", u32::from(character)),
                _ => escaped.push(character),
            }
        }
        escaped
    }
}

/// The length and meaning of the escape that `bytes` starts with. A lone surrogate reads as U+FFFD.
fn unescape(bytes: &[u8]) -> Option<(usize, char)> {
    let character = match *bytes.get(1)? {
        same @ (b'"' | b'\\' | b'/') => char::from(same),
        b'b' => '\u{8}',
        b'f' => '\u{c}',
        b'n' => '\n',
        b'r' => '\r',
        b't' => '\t',
        _ => {
            let units = [Some(code_unit(bytes)?), bytes.get(6..).and_then(code_unit)];
            let character = char::decode_utf16(units.into_iter().flatten()).next()?;
            return Some(character.map_or((6, char::REPLACEMENT_CHARACTER), |c| (6 * c.len_utf16(), c)));
        }
    };
    Some((2, character))
}

fn code_unit(bytes: &[u8]) -> Option<u16> {
    let digits = bytes.strip_prefix(b"\\u")?.get(..4)?;
    digits.iter().try_fold(0, |unit, &digit| Some(unit << 4 | char::from(digit).to_digit(16)? as u16))
}
