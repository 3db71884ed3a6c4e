//! Text in XML and HTML: its escaping in each context, and runs of it that markup interrupts.

use std::{fmt::Write, ops::Range};

use compact_str::CompactString;

use crate::{
    Edit, Error, Place, Walk,
    escaping::{Escape, Escaping},
};

const MAX_ENTITY_BYTES: usize = 34;
/// A number or word this long is whole, and what stands in the element beside it does not belong to it.
const WHOLE_NUMBER: usize = 9;
const WHOLE_WORD: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Context {
    Text,
    /// With its quote, if it has one.
    Attribute(Option<u8>),
    Cdata,
    Comment,
    Script,
    /// JSON in a `script` element, whose strings have their own escaping already.
    ScriptData,
}

/// Text that a reader sees as one, though comments, CDATA sections or inline tags stand in it.
#[derive(Default)]
pub(super) struct Run(Vec<(Range<usize>, Context)>);

impl Run {
    /// Whether the text at `next` would go on with a word of this run, or begin another. Joined to the word
    /// before it, a value would no longer be found.
    pub(super) fn continues_with(&self, text: &str, next: Range<usize>) -> bool {
        let Some((last, _)) = self.0.last() else { return true };
        let (between, last, next) = (&text[last.end..next.start], &text[last.clone()], &text[next]);
        let count = |bytes: &mut dyn Iterator<Item = u8>, test: fn(&u8) -> bool| {
            bytes.take(WHOLE_WORD).take_while(test).count()
        };
        match last.chars().next_back().zip(next.chars().next()) {
            Some(('0'..='9', '0'..='9')) => {
                count(&mut last.bytes().rev(), u8::is_ascii_digit)
                    .max(count(&mut next.bytes(), u8::is_ascii_digit))
                    < WHOLE_NUMBER
            }
            Some((before, after)) if before.is_alphanumeric() && after.is_alphanumeric() => {
                let is_whole =
                    count(&mut next.bytes(), |byte| byte.is_ascii_alphanumeric() || b"_-".contains(byte))
                        == WHOLE_WORD;
                // Two elements side by side hold two words, unless the first ends in half an email address.
                let are_siblings = between.starts_with("</")
                    && between.rsplit('<').next().is_some_and(|tag| !tag.starts_with('/'));
                let is_half = last.rsplit_once('@').is_some_and(|(_, domain)| !domain.contains(['.', ' ']));
                before.is_alphabetic() && after.is_lowercase() && !is_whole && (is_half || !are_siblings)
            }
            _ => true,
        }
    }

    pub(super) fn push(&mut self, range: Range<usize>, context: Context) {
        self.0.push((range, context));
    }

    /// Visits the run and empties it. An edit across pieces goes into the first, and the markup stays.
    pub(super) fn visit(
        &mut self,
        walk: &mut Walk<'_>,
        text: &str,
        place: &Place<'_>,
        edits: &mut Vec<Edit>,
    ) -> Result<(), Error> {
        match self.0.as_slice() {
            [] => {}
            [(range, _)] if text[range.clone()].trim_ascii().is_empty() => {}
            [(range, context)] => context.visit(walk, text, range.clone(), place, edits)?,
            pieces => {
                let decoded: Vec<_> =
                    pieces.iter().map(|(range, context)| context.decode(&text[range.clone()])).collect();
                let mut found = walk.value(&decoded.concat(), place)?.into_iter().peekable();
                let mut start = 0;
                for ((range, context), piece) in pieces.iter().zip(&decoded) {
                    let own = take_within(&mut found, start..start + piece.len());
                    edits.extend(
                        context.lift(&text[range.clone()], own).map(|edit| edit.shifted(range.start)),
                    );
                    start += piece.len();
                }
            }
        }
        self.0.clear();
        Ok(())
    }
}

/// The parts of `edits` that fall in `piece`, relative to it. One that goes on stays behind to delete the rest.
pub(super) fn take_within(
    edits: &mut std::iter::Peekable<std::vec::IntoIter<Edit>>,
    piece: Range<usize>,
) -> Vec<Edit> {
    let mut own = Vec::new();
    while let Some(edit) = edits.peek_mut().filter(|edit| edit.range.start < piece.end) {
        let within = |at: usize| at.clamp(piece.start, piece.end) - piece.start;
        own.push(Edit::new(within(edit.range.start)..within(edit.range.end), std::mem::take(&mut edit.with)));
        if edits.next_if(|edit| edit.range.end <= piece.end).is_none() {
            break;
        }
    }
    own
}

impl Context {
    pub(super) fn visit(
        self,
        walk: &mut Walk<'_>,
        text: &str,
        range: Range<usize>,
        place: &Place<'_>,
        edits: &mut Vec<Edit>,
    ) -> Result<(), Error> {
        let raw = &text[range.clone()];
        let found = walk.escaped(raw, &self, place)?;
        edits.extend(found.into_iter().map(|edit| self.contained(raw, edit).shifted(range.start)));
        Ok(())
    }

    /// Keeps an edit of `raw` from spelling `]]>`, which would end a CDATA section and is forbidden outside one.
    pub(super) fn contained(self, raw: &str, mut edit: Edit) -> Edit {
        if edit.with.ends_with(']') && raw[edit.range.end..].starts_with("]>") {
            edit.with.push_str(match self {
                Self::Cdata => "]]><![CDATA[",
                Self::Text => "<!---->",
                _ => "",
            });
        }
        edit
    }
}

impl Escaping for Context {
    fn next_escape(&self, raw: &str, from: usize) -> Option<Escape> {
        if !matches!(self, Self::Text | Self::Attribute(_)) {
            return None;
        }
        memchr::memchr_iter(b'&', &raw.as_bytes()[from..]).find_map(|distance| {
            let start = from + distance;
            entity(&raw[start..]).map(|(length, character)| (start..start + length, character))
        })
    }

    fn escape(&self, text: &str) -> CompactString {
        let mut escaped = CompactString::default();
        for character in text.chars() {
            let code = u32::from(character);
            match (*self, character) {
                (Self::Text | Self::Attribute(_), '&') => escaped.push_str("&amp;"),
                (Self::Text | Self::Attribute(_), '<') => escaped.push_str("&lt;"),
                (Self::Text | Self::Attribute(_), '>') => escaped.push_str("&gt;"),
                (Self::Attribute(Some(b'"') | None), '"' | '\n')
                | (Self::Attribute(Some(b'\'') | None), '\'' | '\n') => {
                    _ = write!(escaped, "&#{code};");
                }
                (Self::Attribute(None), ' ' | '\t' | '\r' | '=' | '`') => _ = write!(escaped, "&#{code};"),
                (Self::Cdata, '>') if escaped.ends_with("]]") => escaped.push_str("]]><![CDATA[>"),
                (Self::Comment, '-' | '>') if escaped.ends_with(['-', '?']) => {
                    escaped.extend([' ', character])
                }
                (Self::Script, '<' | '"' | '\'' | '`' | '\\' | '\n' | '\r') | (Self::ScriptData, '<') => {
                    _ = write!(escaped, "\\u{code:04x}")
                }
                _ => escaped.push(character),
            }
        }
        escaped
    }
}

/// The length and meaning of the reference that `text` starts with. A number needs no semicolon in HTML.
pub(super) fn entity(text: &str) -> Option<(usize, char)> {
    let name = text
        .bytes()
        .skip(1)
        .take(MAX_ENTITY_BYTES)
        .take_while(|&byte| byte.is_ascii_alphanumeric() || byte == b'#')
        .count();
    let has_semicolon = text.as_bytes().get(name + 1) == Some(&b';');
    let Some(number) = text[1..=name].strip_prefix('#') else {
        let decoded = html_escape::decode_html_entities(text.get(..name + 2).filter(|_| has_semicolon)?);
        return decoded.parse().ok().map(|character| (name + 2, character));
    };
    let (digits, radix) = number.strip_prefix(['x', 'X']).map_or((number, 10), |digits| (digits, 16));
    let rest = digits.trim_start_matches(|c: char| c.is_digit(radix));
    let character = char::from_u32(u32::from_str_radix(&digits[..digits.len() - rest.len()], radix).ok()?)?;
    Some((1 + name - rest.len() + usize::from(has_semicolon && rest.is_empty()), character))
}
