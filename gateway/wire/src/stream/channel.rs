//! One text that a stream sends in pieces: a message, or a tool call's arguments.

use std::sync::Arc;

use super::{
    deltas::{self, Key},
    event::Event,
    framer::Frame,
    nesting::{Fed, Nesting},
    survey::{Field, Name},
};
use crate::{Edit, Place, Visitor, Walk, formats::json, protocols::offsets::Shifts};

#[derive(Clone)]
pub(super) struct Channel {
    pub(super) name: Name,
    text: Nesting,
    /// While text is held: the event that it came in, with a placeholder for its delta.
    pub(super) template: Option<(Frame, Arc<str>)>,
}

/// Holds back only what looks much like the start of a mask. See [`deltas::Part::Guess`].
struct Guessing<'a>(&'a mut dyn Visitor);

impl Channel {
    pub(super) fn of(delta: &Field) -> Self {
        Self { name: Name::of(delta), text: Nesting::default(), template: None }
    }

    pub(super) fn holds(&self) -> bool {
        !self.text.held().is_empty()
    }

    pub(super) fn feed(&mut self, walk: &mut Walk<'_>, piece: &str, is_last: bool) -> Fed {
        let fed = if self.name.is_guess() {
            // A whole document starts afresh, whatever the event before it held.
            if !self.holds() && json::is_container(piece, walk.max_depth).unwrap_or(false) {
                self.text = Nesting::default();
            }
            self.text.feed(&mut Guessing(walk.visitor), &Place::default(), piece, is_last)
        } else {
            self.text.feed(walk.visitor, &Place::default(), piece, is_last)
        };
        self.template.take_if(|_| self.text.held().is_empty());
        fed
    }

    /// Takes `piece` only if it passes whole and unchanged.
    pub(super) fn pass(&mut self, walk: &mut Walk<'_>, piece: &str) -> Option<()> {
        let mut text = (!self.holds()).then(|| self.text.clone())?;
        (text.feed(walk.visitor, &Place::default(), piece, false).text == piece).then(|| self.text = text)
    }

    /// Forgets the held text if `piece` shows that it began no mask, and returns whether it did.
    pub(super) fn acquit(&mut self, walk: &mut Walk<'_>, piece: &str) -> bool {
        let (held, joined) = (self.text.held().len(), [self.text.held(), piece].concat());
        let first_edit = walk.visitor.text(&joined, &Place::default()).first().map(|edit| edit.range.start);
        let is_innocent = walk.visitor.undecided_from(&joined).min(first_edit.unwrap_or(usize::MAX)) >= held;
        if is_innocent {
            (self.text, self.template) = Default::default();
        }
        is_innocent
    }

    /// An event that carries the held text, if there is any, and whether the visitor edited that.
    pub(super) fn end(mut self, walk: &mut Walk<'_>) -> Option<(String, bool)> {
        let (frame, raw) = self.template.take()?;
        let fed = self.feed(walk, "", true);
        Some((Event::new(frame, &raw).carrying(&fed.text)?, fed.is_edited))
    }

    /// How edits have moved this text, if it is the one that a citation of this item and part points into.
    pub(super) fn shifts(&self, item: usize, part: usize) -> Option<&Shifts> {
        let number = |key| self.name.keys.get(key).map_or(Ok(0), str::parse);
        let is_cited = deltas::can_be_cited(self.name.field)
            && number(Key::Item) == Ok(item)
            && number(Key::Part) == Ok(part);
        Some(self.text.shifts()).filter(|shifts| is_cited && !shifts.is_empty())
    }
}

impl Visitor for Guessing<'_> {
    fn text(&mut self, text: &str, place: &Place<'_>) -> Vec<Edit> {
        self.0.text(text, place)
    }

    fn undecided_from(&self, text: &str) -> usize {
        let (before, tail) = text.split_at(self.0.undecided_from(text));
        // After a mask, this event cannot wait as it came, so a lone bracket is not reason enough.
        let opens_bracket = tail.starts_with('[') && (tail.len() >= 3 || !before.contains(']'));
        if opens_bracket || (tail.contains(['_', '[', '%']) && tail.len() > 3) {
            before.len()
        } else {
            text.len()
        }
    }
}
