//! The one walk over text.

use crate::{
    Edit, Error, Marks, Place, Role,
    escaping::Escaping,
    json,
    marks::{Cursor, Part},
};

/// How many documents may stand inside one another's strings. Each layer is read in full, so this bounds
/// the work per byte.
pub(crate) const MAX_LAYERS: usize = 8;

/// Sees each piece of text in a message. Two walks of one message show the same pieces in the same order.
pub trait Visitor {
    /// Returns the edits to make in `text`, which is free of its format's escaping.
    fn text(&mut self, text: &str, place: &Place<'_>) -> Vec<Edit>;

    /// Whether the edited JSON string `text` stands for a number, and so loses its quotes.
    fn was_number(&self, _text: &str, _place: &Place<'_>) -> bool {
        false
    }

    /// Where the tail of `text` starts that the visitor cannot judge before it sees what follows.
    fn undecided_from(&self, text: &str) -> usize {
        text.len()
    }
}

/// Each public method returns the part with the visitor's edits in it, or `None` if it made none.
pub struct Walk<'a> {
    pub(crate) visitor: &'a mut dyn Visitor,
    pub(crate) marks: &'a [&'a Marks],
    pub(crate) max_depth: usize,
}

impl<'a> Walk<'a> {
    pub fn new(visitor: &'a mut dyn Visitor, marks: &'a [&'a Marks], max_depth: usize) -> Self {
        Self { visitor, marks, max_depth }
    }

    pub(crate) fn root(&self, part: Part) -> Place<'a> {
        Place::root(Cursor::start(self.marks, part))
    }

    /// Visits a value, or the pieces of the document that it holds. A marked value is always seen whole.
    pub(crate) fn value(&mut self, text: &str, place: &Place<'_>) -> Result<Vec<Edit>, Error> {
        if place.mark.is_some() || !json::is_container(text, self.max_depth)? {
            return Ok(self.visitor.text(text, place));
        }
        if place.layers == MAX_LAYERS {
            return Err(Error::TooManyLayers { limit: MAX_LAYERS });
        }
        json::walk(self, text, &place.inside())
    }

    /// Visits the name of one of `parent`'s fields.
    pub(crate) fn name(&mut self, name: &str, parent: &Place<'_>) -> Vec<Edit> {
        self.visitor.text(name, &parent.as_role(Role::Name))
    }

    /// Visits the value that `raw` holds under `escaping`, and returns edits of `raw`.
    pub(crate) fn escaped(
        &mut self,
        raw: &str,
        escaping: &impl Escaping,
        place: &Place<'_>,
    ) -> Result<Vec<Edit>, Error> {
        let edits = self.value(&escaping.decode(raw), place)?;
        Ok(if edits.is_empty() { edits } else { escaping.lift(raw, edits).collect() })
    }
}
