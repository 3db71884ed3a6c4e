//! Text as a reader sees it, joined from the pieces in which a part stores it.

use std::ops::Range;

use compact_str::CompactString;
use smallvec::SmallVec;

use super::xml::Attribute;
use crate::{
    Edit,
    escaping::{Escape, Escaping},
    formats::markup_text::{Context, entity, take_within},
};

#[derive(Default)]
pub(super) struct Text {
    pub(super) joined: String,
    pieces: SmallVec<Piece, 1>,
}

struct Piece {
    in_joined: Range<usize>,
    in_xml: Range<usize>,
    context: Context,
    /// Where its tag would have to say that the spaces at its ends count.
    trimming_tag: Option<usize>,
}

/// XML's escaping, and Office's own `_x000D_`.
struct Escaped(Context);

impl Text {
    pub(super) fn of(xml: &str, range: Range<usize>, context: Context) -> Self {
        let mut text = Self::default();
        text.push(xml, range, context, None);
        text
    }

    pub(super) fn of_attribute(xml: &str, attribute: &Attribute<'_>) -> Self {
        let range = attribute.value_range();
        let quote = xml.as_bytes().get(range.end).copied();
        Self::of(xml, range, Context::Attribute(quote))
    }

    pub(super) fn push(
        &mut self,
        xml: &str,
        in_xml: Range<usize>,
        context: Context,
        trimming_tag: Option<usize>,
    ) {
        let start = self.joined.len();
        self.joined.push_str(&Escaped(context).decode(&xml[in_xml.clone()]));
        self.pieces.push(Piece { in_joined: start..self.joined.len(), in_xml, context, trimming_tag });
    }

    /// Adds a character that markup stands for, such as a tab. No edit removes it.
    pub(super) fn push_gap(&mut self, gap: char) {
        if !self.joined.is_empty() {
            self.joined.push(gap);
        }
    }

    /// Without the gaps at its end.
    pub(super) fn finished(mut self) -> Self {
        self.joined.truncate(self.pieces.last().map_or(0, |piece| piece.in_joined.end));
        self
    }

    /// Turns edits of the joined text into edits of `xml`. One across pieces goes into the first of them.
    pub(super) fn lift(&self, xml: &str, edits: Vec<Edit>, lifted: &mut Vec<Edit>) {
        let mut edits = edits.into_iter().peekable();
        for Piece { in_joined, in_xml, context, trimming_tag } in &self.pieces {
            let own = take_within(&mut edits, in_joined.clone());
            if own.is_empty() {
                continue;
            }
            lifted.extend(trimming_tag.map(|at| Edit::new(at..at, " xml:space=\"preserve\"")));
            let raw = &xml[in_xml.clone()];
            let escaped = Escaped(*context);
            lifted.extend(
                escaped.lift(raw, own).map(|edit| context.contained(raw, edit).shifted(in_xml.start)),
            );
        }
    }
}

impl Escaping for Escaped {
    fn next_escape(&self, raw: &str, from: usize) -> Option<Escape> {
        let has_entities = matches!(self.0, Context::Text | Context::Attribute(_));
        memchr::memchr2_iter(b'&', b'_', &raw.as_bytes()[from..]).find_map(|distance| {
            let (start, rest) = (from + distance, &raw[from + distance..]);
            let escape = if has_entities && rest.starts_with('&') { entity(rest) } else { code_unit(rest) };
            escape.map(|(length, character)| (start..start + length, character))
        })
    }

    fn escape(&self, text: &str) -> CompactString {
        self.0.escape(&text.replace(|c: char| c < ' ' && !"\t\n\r".contains(c), " "))
    }
}

fn code_unit(text: &str) -> Option<(usize, char)> {
    let escape = text.get(.."_x000D_".len())?;
    let code = u32::from_str_radix(escape.strip_prefix("_x")?.strip_suffix('_')?, 16).ok()?;
    Some((escape.len(), char::from_u32(code).filter(|&character| character != '\0')?))
}
