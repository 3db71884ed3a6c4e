//! Where a piece of text stands in a message.

use crate::{
    Error,
    attachments::FILE_FIELDS,
    marks::{Cursor, Mark, Step},
    walk::MAX_LAYERS,
};

/// The keywords of a JSON Schema whose values are structural.
const SCHEMA_KEYWORDS: [&str; 5] = ["type", "required", "format", "$ref", "propertyOrdering"];
/// Those whose values are data, whatever their shape.
const SCHEMA_DATA: [&str; 5] = ["default", "const", "enum", "example", "examples"];

/// What a piece of text is to the format that holds it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Role {
    /// The name of a field, such as a JSON key.
    Name,
    #[default]
    Value,
    /// A JSON number. An edit turns it into a string, unless the visitor says that it is still a number.
    Number,
    /// A line of the base64 of one of the walk's `quoted_files`. It has no text to read.
    File,
    /// Text from a reply that could not be taken apart, so no selector applies to it.
    Loose,
}

#[derive(Clone, Default)]
pub struct Place<'a> {
    pub role: Role,
    /// The name of the nearest field around the text, or nothing.
    pub label: &'a str,
    /// The mark on this position, or else on the nearest marked one around it.
    pub mark: Option<Mark>,
    /// Whether the text was decoded from base64 or from encoded words.
    pub is_encoded: bool,
    /// Whether this is a file that a text only quotes, as a style sheet does an image.
    pub(crate) is_quoted: bool,
    /// The name of the outermost field around the text.
    pub(crate) top: &'a str,
    cursor: Cursor<'a>,
    /// The index in each of the outermost arrays around the text.
    pub(crate) indexes: Indexes,
    /// Containers around the text, across all layers.
    pub(crate) depth: usize,
    /// Strings around the text that hold a document of their own.
    pub(crate) layers: usize,
}

impl<'a> Place<'a> {
    pub(crate) fn root(cursor: Cursor<'a>) -> Self {
        Self { mark: cursor.mark(), cursor, ..Self::default() }
    }

    /// For text whose position is not known.
    pub(crate) fn loose() -> Self {
        Self { role: Role::Loose, ..Self::default() }
    }

    /// The value of this place's field `name`.
    pub(crate) fn field<'b>(&self, name: &'b str) -> Place<'b>
    where
        'a: 'b,
    {
        Place {
            label: name,
            top: if self.depth == 0 { name } else { self.top },
            ..self.step(Step::Field(name))
        }
    }

    pub(crate) fn element(&self, index: usize) -> Self {
        Self { indexes: self.indexes.and(index), ..self.step(Step::Element(index)) }
    }

    /// For text that holds no document.
    pub(crate) fn as_role(&self, role: Role) -> Self {
        Self { role, cursor: Cursor::default(), ..*self }
    }

    /// The names of this place's fields. In an object that a protocol describes, they are structural.
    pub(crate) fn name(&self) -> Self {
        let mark = self
            .mark
            .filter(|mark| mark.is_inherited())
            .or(self.cursor.is_described().then_some(Mark::Structural));
        Self { role: Role::Name, mark, cursor: Cursor::default(), ..*self }
    }

    /// The top of a document that this place's text holds. That is data, whatever its shape, so no
    /// protocol's marks reach into it.
    pub(crate) fn inside(&self) -> Result<Self, Error> {
        if self.layers == MAX_LAYERS {
            return Err(Error::TooManyLayers { limit: MAX_LAYERS });
        }
        let mark = self.mark.filter(|mark| matches!(mark, Mark::Field(_)));
        Ok(Self { layers: self.layers + 1, mark, cursor: self.cursor.without_protocols(), ..*self })
    }

    pub(crate) fn encoded(self) -> Self {
        Self { is_encoded: true, ..self }
    }

    /// The content of base64.
    pub(crate) fn carried(self, is_quoted: bool) -> Self {
        Self { is_quoted, ..self.encoded() }
    }

    /// Whether a value here that is all base64 is a file for the recipient to open.
    pub(crate) fn offers_file(&self) -> bool {
        self.layers == 0 && (FILE_FIELDS.contains(&self.label) || matches!(self.mark, Some(Mark::Binary(_))))
    }

    pub(crate) fn is_structural(&self) -> bool {
        match self.mark {
            Some(Mark::Structural) => true,
            Some(Mark::Schema) => self.role == Role::Name || SCHEMA_KEYWORDS.contains(&self.label),
            _ => false,
        }
    }

    fn step(&self, step: Step<'_>) -> Self {
        let cursor = self.cursor.step(step);
        let holds_data = matches!(step, Step::Field(name) if SCHEMA_DATA.contains(&name));
        let (own, inherited) = (
            cursor.mark(),
            self.mark.filter(|&mark| mark.is_inherited() && !(mark == Mark::Schema && holds_data)),
        );
        // Of two field rules the nearer one wins, whatever their numbers.
        let mark = if let Some(Mark::Field(_)) = own { own } else { own.max(inherited) };
        Self { mark, cursor, depth: self.depth + 1, ..*self }
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Indexes {
    indexes: [u32; 4],
    count: usize,
}

impl Indexes {
    pub(crate) fn as_slice(&self) -> &[u32] {
        &self.indexes[..self.count]
    }

    /// Whether a place with these indexes is in every array element that one with `other` is in.
    pub(crate) fn is_within(&self, other: &Self) -> bool {
        self.as_slice().starts_with(other.as_slice())
    }

    fn and(mut self, index: usize) -> Self {
        if let Some(slot) = self.indexes.get_mut(self.count) {
            (*slot, self.count) = (index as u32, self.count + 1);
        }
        self
    }
}
