//! Finds the deltas, keys and ends in one event.

use compact_str::CompactString;
use smallvec::SmallVec;

use super::{
    deltas::{self, Key, Part},
    event::Event,
};
use crate::{Edit, Mark, Place, Role, Visitor, Walk, place::Indexes, protocols::offsets::EditedTexts};

pub(super) type Keys = SmallVec<[(Key, CompactString); 2]>;

/// Takes the stream's fields out of an event's walk, and hands all other text to the visitor.
struct Survey<'a> {
    visitor: &'a mut dyn Visitor,
    fields: SmallVec<[Field; 6]>,
    /// On a second walk, what each of the fields becomes.
    replacements: &'a [Option<String>],
    is_edited: bool,
}

pub(super) struct Surveyed {
    /// The event, if anything in it changed.
    pub(super) rewritten: Option<String>,
    /// The strings that changed, if the event has citations.
    pub(super) cited: Option<EditedTexts>,
    pub(super) fields: SmallVec<[Field; 6]>,
    pub(super) is_edited: bool,
}

pub(super) struct Field {
    pub(super) number: usize,
    indexes: Indexes,
    pub(super) text: CompactString,
}

impl Field {
    pub(super) fn is_delta(&self) -> bool {
        matches!(deltas::part(self.number), Part::Delta | Part::Guess)
    }

    pub(super) fn ends(&self) -> Option<&'static [Key]> {
        if let Part::End(ends) = deltas::part(self.number) { ends(&self.text) } else { None }
    }
}

/// The keys that apply to `field`. One that is 0 is left out, as some protocols do.
pub(super) fn keys_of(field: &Field, fields: &[Field]) -> Keys {
    let around = fields.iter().filter(|other| field.indexes.is_within(&other.indexes) && other.text != "0");
    let mut keys: Keys = around
        .filter_map(|other| {
            if let Part::Key(key) = deltas::part(other.number) {
                Some((*key, other.text.clone()))
            } else {
                None
            }
        })
        .collect();
    keys.sort();
    keys
}

pub(super) fn value(keys: &Keys, key: Key) -> Option<&CompactString> {
    keys.iter().find(|(known, _)| *known == key).map(|(_, value)| value)
}

pub(super) fn survey(
    walk: &mut Walk<'_>,
    event: &Event<'_>,
    replacements: &[Option<String>],
) -> Option<Surveyed> {
    let mut survey =
        Survey { visitor: walk.visitor, fields: SmallVec::new(), replacements, is_edited: false };
    let (rewritten, cited) = event.walk(walk.marks, walk.max_depth, &mut survey).ok()?;
    Some(Surveyed { rewritten, cited, fields: survey.fields, is_edited: survey.is_edited })
}

impl Visitor for Survey<'_> {
    fn text(&mut self, text: &str, place: &Place<'_>) -> Vec<Edit> {
        let number = match place.mark {
            Some(Mark::Stream(number)) if place.role != Role::Name => number,
            _ => {
                let edits = self.visitor.text(text, place);
                self.is_edited |= !edits.is_empty();
                return edits;
            }
        };
        let field = Field { number, indexes: place.indexes, text: text.into() };
        if field.is_delta() && place.role == Role::Number {
            return Vec::new();
        }
        // The end of a stream may be an error's message. Keys and types are structural, and stay as they are.
        let own_edits = if place.label == "message" { self.visitor.text(text, place) } else { Vec::new() };
        self.is_edited |= !own_edits.is_empty();
        let replacement = self.replacements.get(self.fields.len()).and_then(Option::as_deref);
        self.fields.push(field);
        replacement.map_or(own_edits, |with| vec![Edit::new(0..text.len(), with)])
    }

    fn keeps_sealed(&mut self, text: &str, place: &Place<'_>) -> bool {
        self.visitor.keeps_sealed(text, place)
    }

    fn was_number(&self, text: &str, place: &Place<'_>) -> bool {
        !matches!(place.mark, Some(Mark::Stream(_))) && self.visitor.was_number(text, place)
    }
}
