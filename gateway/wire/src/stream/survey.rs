//! Finds the deltas, keys and ends in one event.

use compact_str::CompactString;
use smallvec::SmallVec;

use super::{
    deltas::{self, Key, Part},
    event::Event,
};
use crate::{Edit, Mark, Place, Role, Visitor, Walk, place::Indexes, protocols::offsets::EditedTexts};

/// An event with more deltas and keys than this is no delta of a stream.
const MAX_FIELDS: usize = 512;

pub(super) struct Survey {
    /// The event, if anything in it changed.
    pub(super) rewritten: Option<String>,
    /// The strings that changed, if the event has citations.
    pub(super) cited: Option<EditedTexts>,
    pub(super) is_edited: bool,
    fields: Vec<Field>,
}

pub(super) struct Field {
    pub(super) number: usize,
    pub(super) text: CompactString,
    /// The keys that stand around it.
    pub(super) keys: Keys,
    indexes: Indexes,
}

/// Which channel a delta belongs to.
#[derive(Clone)]
pub(super) struct Name {
    /// The number of the field that its pieces come in.
    pub(super) field: usize,
    pub(super) keys: Keys,
}

/// What tells the channels of one field apart. A key that is 0 is left out, as some protocols do.
#[derive(Clone, Default, PartialEq, Eq)]
pub(super) struct Keys(SmallVec<(Key, CompactString), 1>);

/// Takes the stream's fields out of an event's walk, and hands all other text to the visitor.
struct Surveyor<'a> {
    visitor: &'a mut dyn Visitor,
    fields: Vec<Field>,
    replacements: &'a [(usize, String)],
    is_edited: bool,
}

impl Survey {
    /// Walks `event`. Each of `replacements` is a delta's position among the fields, and its new text.
    pub(super) fn of(
        walk: &mut Walk<'_>,
        event: &Event<'_>,
        replacements: &[(usize, String)],
    ) -> Option<Self> {
        let mut surveyor =
            Surveyor { visitor: walk.visitor, fields: Vec::new(), replacements, is_edited: false };
        let (rewritten, cited) = event.walk(walk.marks, walk.max_depth, &mut surveyor).ok()?;
        let Surveyor { mut fields, is_edited, .. } = surveyor;
        if fields.len() <= MAX_FIELDS {
            for index in 0..fields.len() {
                fields[index].keys = Keys::around(&fields[index], &fields);
            }
        }
        Some(Self { rewritten, cited, is_edited, fields })
    }

    /// Whether it has too many fields to say which channel each delta belongs to.
    pub(super) fn is_crowded(&self) -> bool {
        self.fields.len() > MAX_FIELDS
    }

    /// Each delta, with its position among the fields.
    pub(super) fn deltas(&self) -> impl Iterator<Item = (usize, &Field)> {
        self.fields.iter().enumerate().filter(|(_, field)| field.is_delta())
    }

    /// The delta, if the event has one and nothing else of note.
    pub(super) fn only_delta(&self) -> Option<&Field> {
        let is_plain = self.cited.is_none()
            && self.deltas().count() == 1
            && self.fields.iter().all(|field| field.ends().is_none());
        self.deltas().next().filter(|_| is_plain).map(|(_, delta)| delta)
    }

    /// Whether `test` holds for the event's type.
    pub(super) fn has_type(&self, test: fn(&str) -> bool) -> bool {
        self.fields.iter().any(|field| matches!(field.part(), Part::End(_)) && test(&field.text))
    }

    /// Whether the event says that `channel` ends. A guess also ends when the stream goes on without it.
    pub(super) fn ends(&self, channel: &Name) -> bool {
        let is_passed_by = channel.is_guess()
            && self.deltas().next().is_some()
            && self.deltas().all(|(_, delta)| !channel.carries(delta));
        let ends_it = |field: &Field| {
            field
                .ends()
                .is_some_and(|scope| scope.iter().all(|&key| field.keys.get(key) == channel.keys.get(key)))
        };
        is_passed_by || self.fields.iter().any(ends_it)
    }
}

impl Field {
    fn part(&self) -> &'static Part {
        deltas::part(self.number)
    }

    fn is_delta(&self) -> bool {
        deltas::is_delta(self.number)
    }

    fn ends(&self) -> Option<&'static [Key]> {
        if let Part::End(ends) = self.part() { ends(&self.text) } else { None }
    }
}

impl Name {
    pub(super) fn of(delta: &Field) -> Self {
        Self { field: delta.number, keys: delta.keys.clone() }
    }

    pub(super) fn carries(&self, delta: &Field) -> bool {
        self.field == delta.number && self.keys == delta.keys
    }

    pub(super) fn is_guess(&self) -> bool {
        matches!(deltas::part(self.field), Part::Guess)
    }
}

impl Keys {
    fn around(field: &Field, fields: &[Field]) -> Self {
        let key = |other: &Field| {
            if let Part::Key(key) = other.part() { Some((*key, other.text.clone())) } else { None }
        };
        let around =
            fields.iter().filter(|other| field.indexes.is_within(&other.indexes) && other.text != "0");
        let mut keys: SmallVec<_, _> = around.filter_map(key).collect();
        keys.sort();
        Self(keys)
    }

    pub(super) fn get(&self, key: Key) -> Option<&str> {
        self.0.iter().find(|(known, _)| *known == key).map(|(_, value)| value.as_str())
    }
}

impl Surveyor<'_> {
    fn hand_on(&mut self, text: &str, place: &Place<'_>) -> Vec<Edit> {
        let edits = self.visitor.text(text, place);
        self.is_edited |= !edits.is_empty();
        edits
    }
}

impl Visitor for Surveyor<'_> {
    fn text(&mut self, text: &str, place: &Place<'_>) -> Vec<Edit> {
        let Some(number) = deltas::field_at(place) else { return self.hand_on(text, place) };
        let field = Field { number, text: text.into(), keys: Keys::default(), indexes: place.indexes };
        if field.is_delta() && place.role == Role::Number {
            return Vec::new();
        }
        let replacement = self.replacements.iter().find(|(position, _)| *position == self.fields.len());
        self.fields.push(field);
        match replacement {
            Some((_, with)) => vec![Edit::new(0..text.len(), with)],
            // The end of a stream may be an error's message. Keys and types are structural, and stay.
            None if place.label == "message" => self.hand_on(text, place),
            None => Vec::new(),
        }
    }

    fn keeps_sealed(&mut self, text: &str, place: &Place<'_>) -> bool {
        self.visitor.keeps_sealed(text, place)
    }

    fn was_number(&self, text: &str, place: &Place<'_>) -> bool {
        !matches!(place.mark, Some(Mark::Stream(_))) && self.visitor.was_number(text, place)
    }
}
