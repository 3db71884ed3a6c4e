//! Text that comes in pieces and may be JSON, such as a tool call's arguments.
//!
//! A value that is restored inside a JSON string needs that string's escaping, once for each layer. So
//! this follows the text just far enough to know which strings it is in.

use crate::{
    Edit, Place, Visitor, Walk,
    escaping::Escaping,
    formats::{carriers, json::JsonString},
    protocols::offsets::Shifts,
    splice,
    walk::MAX_LAYERS,
};

/// How deep a document in base64 may nest.
const MAX_CARRIED_DEPTH: usize = 128;
/// What JSON has between its strings, beside brackets.
const BETWEEN_STRINGS: &[u8] = b" \t\r\n,:0123456789+-.eEtrufalsnNIiy";

#[derive(Clone, Default)]
pub(crate) struct Nesting {
    /// The tail that could begin a mask, as it came.
    held: String,
    /// Where the text stands at the start of `held`.
    layer: Layer,
    shifts: Shifts,
}

pub(crate) struct Fed {
    pub(crate) text: String,
    pub(crate) is_edited: bool,
}

#[derive(Clone, Default)]
enum Layer {
    /// Nothing but spaces, or whole documents, so far.
    #[default]
    Start,
    Prose,
    /// Between the strings of a document, inside this many brackets.
    Json(usize),
    /// In a string, whose decoded content is a layer too.
    String(usize, Box<Layer>),
}

struct Reader<'a> {
    visitor: &'a mut dyn Visitor,
    place: &'a Place<'a>,
}

impl Nesting {
    /// For what stands between the elements of an array.
    pub(super) fn in_array() -> Self {
        Self { layer: Layer::Json(1), ..Self::default() }
    }

    pub(super) fn held(&self) -> &str {
        &self.held
    }

    pub(super) fn shifts(&self) -> &Shifts {
        &self.shifts
    }

    /// For a caller that holds text itself: the edits for the start of `text`, and how much they cover.
    pub(super) fn read(
        &mut self,
        visitor: &mut dyn Visitor,
        place: &Place<'_>,
        text: &str,
        is_last: bool,
    ) -> (Vec<Edit>, usize) {
        self.layer.read(&mut Reader { visitor, place }, text, is_last, 0)
    }

    /// Takes the next piece and returns what can be released, edited. With `is_last`, that is everything.
    pub(crate) fn feed(
        &mut self,
        visitor: &mut dyn Visitor,
        place: &Place<'_>,
        piece: &str,
        is_last: bool,
    ) -> Fed {
        let mut text = std::mem::take(&mut self.held) + piece;
        let (edits, used) = self.read(visitor, place, &text, is_last);
        self.held = text.split_off(used);
        self.shifts.extend(&text, &edits);
        Fed {
            is_edited: !edits.is_empty(),
            text: if edits.is_empty() { text } else { splice(&text, &edits) },
        }
    }
}

impl Layer {
    /// Returns edits for the start of `text`, and how much of it they cover.
    fn read(
        &mut self,
        reader: &mut Reader<'_>,
        text: &str,
        is_last: bool,
        depth: usize,
    ) -> (Vec<Edit>, usize) {
        let (mut edits, mut used) = (Vec::new(), 0);
        loop {
            let rest = &text[used..];
            let (found, length, goes_on) = match self {
                Self::String(..) => self.read_string(reader, rest, is_last, depth),
                _ => self.read_outside(reader, rest, is_last, depth),
            };
            edits.extend(found.into_iter().map(|edit| edit.shifted(used)));
            used += length;
            if !goes_on {
                return (edits, used);
            }
        }
    }

    /// Reads up to and including the quote that opens a string, or else as far as can be decided.
    fn read_outside(
        &mut self,
        reader: &mut Reader<'_>,
        text: &str,
        is_last: bool,
        depth: usize,
    ) -> (Vec<Edit>, usize, bool) {
        let mut ahead = self.clone();
        if let Some(quote) = ahead.scan(text, depth) {
            *self = ahead;
            return (between_strings(text, reader.visit(&text[..quote])), quote + 1, true);
        }
        let decided = if is_last { text.len() } else { reader.visitor.undecided_from(text) };
        self.scan(&text[..decided], depth);
        let edits = reader.visit(&text[..decided]);
        (
            if let Self::Json(_) | Self::Start = self { between_strings(text, edits) } else { edits },
            decided,
            false,
        )
    }

    /// Reads up to and including the closing quote, or else as far as can be decided.
    fn read_string(
        &mut self,
        reader: &mut Reader<'_>,
        text: &str,
        is_last: bool,
        depth: usize,
    ) -> (Vec<Edit>, usize, bool) {
        let Self::String(brackets, inner) = self else { return (Vec::new(), 0, false) };
        let (length, is_closed) = string_length(text.as_bytes());
        let raw = if is_last && !is_closed { text } else { &text[..length] };
        let (edits, used) = inner.read(reader, &JsonString.decode(raw), is_last || is_closed, depth + 1);
        let (edits, used) = (JsonString.lift(raw, edits).collect(), JsonString.locator(raw)(used));
        if is_closed {
            *self = Self::Json(*brackets);
        }
        (edits, used + usize::from(is_closed), is_closed)
    }

    /// Moves over `text` up to the first quote that opens a string, and returns where that is.
    fn scan(&mut self, text: &str, depth: usize) -> Option<usize> {
        for (at, byte) in text.bytes().enumerate() {
            *self = match (&*self, byte) {
                (Self::Start, b'{' | b'[') if depth < MAX_LAYERS => Self::Json(1),
                (Self::Start, _) if byte.is_ascii_whitespace() => continue,
                (&Self::Json(brackets), b'"') => {
                    *self = Self::String(brackets, Box::default());
                    return Some(at);
                }
                (Self::Json(1), b'}' | b']') => Self::Start,
                (Self::Json(brackets), b'}' | b']') => Self::Json(brackets - 1),
                (Self::Json(brackets), b'{' | b'[') => Self::Json(brackets + 1),
                (Self::Json(_), _) if BETWEEN_STRINGS.contains(&byte) => continue,
                _ => {
                    *self = Self::Prose;
                    return None;
                }
            };
        }
        None
    }
}

impl Reader<'_> {
    fn visit(&mut self, text: &str) -> Vec<Edit> {
        // Base64 that cannot be read stays as it is.
        let walked = carriers::walk(&mut Walk::new(self.visitor, &[], MAX_CARRIED_DEPTH), text, self.place);
        walked.unwrap_or_else(|_| self.visitor.text(text, self.place))
    }
}

/// What takes the place of a JSON number is a string, unless it is a number too.
fn between_strings(text: &str, mut edits: Vec<Edit>) -> Vec<Edit> {
    let is_number = |text: &str| text.parse::<serde_json::Number>().is_ok();
    for edit in edits.iter_mut().filter(|edit| is_number(&text[edit.range.clone()]) && !is_number(&edit.with))
    {
        edit.with = format!("\"{}\"", JsonString.escape(&edit.with)).into();
    }
    edits
}

/// How much of `text` is a string's content that can be decoded, and whether the string ends there.
fn string_length(text: &[u8]) -> (usize, bool) {
    let mut at = 0;
    while let Some(distance) = memchr::memchr2(b'"', b'\\', &text[at..]) {
        at += distance;
        match &text[at..] {
            [b'"', ..] => return (at, true),
            [_] => return (at, false),
            [_, b'u', digits @ ..] if digits.len() < 4 && digits.iter().all(u8::is_ascii_hexdigit) => {
                return (at, false);
            }
            _ => at += 2,
        }
    }
    (text.len(), false)
}
