//! One text that a stream sends in pieces, with the place that each piece has in its event.

use std::{collections::VecDeque, ops::Range};

use super::survey::Name;
use crate::{Edit, Mark, Place, Visitor, escaping::Escaping, formats::json::JsonString};

#[derive(Clone)]
pub(super) struct Lane {
    pub(super) name: Name,
    is_sealed: bool,
    /// Whether the text is a JSON document, such as a tool call's arguments.
    is_json: Option<bool>,
    /// The text that is not judged yet, and how much came before it.
    text: String,
    judged: usize,
    /// Those that are not wholly judged, each with its range in the whole text.
    pieces: VecDeque<(Address, Range<usize>)>,
}

/// The number of an event, and of a delta in it.
pub(super) type Address = (usize, usize);

impl Lane {
    pub(super) fn new(name: Name, is_sealed: bool) -> Self {
        Self { name, is_sealed, is_json: None, text: String::new(), judged: 0, pieces: VecDeque::new() }
    }

    pub(super) fn held(&self) -> &str {
        &self.text
    }

    pub(super) fn first_waiting(&self) -> Option<Address> {
        self.pieces.front().map(|(address, _)| *address)
    }

    pub(super) fn last_waiting(&self) -> Option<Address> {
        self.pieces.back().map(|(address, _)| *address)
    }

    pub(super) fn push(&mut self, address: Address, piece: &str) {
        let (start, opening) = (self.judged + self.text.len(), piece.trim_start());
        self.is_json = self.is_json.or((!opening.is_empty()).then(|| opening.starts_with('{')));
        self.text.push_str(piece);
        self.pieces.push_back((address, start..start + piece.len()));
    }

    /// Shows the visitor as much as it can judge. An edit goes into the piece where it starts, and takes the
    /// rest of its text out of the pieces after that.
    pub(super) fn judge(
        &mut self,
        visitor: &mut dyn Visitor,
        is_last: bool,
        mut edit: impl FnMut(Address, Edit),
    ) {
        let (cut, edits) = self.show(visitor, is_last);
        for Edit { range, mut with } in edits.into_iter().map(|edit| edit.shifted(self.judged)) {
            let first = self.pieces.partition_point(|(_, piece)| piece.end <= range.start);
            for (address, piece) in
                self.pieces.range(first..).take_while(|(_, piece)| piece.start < range.end)
            {
                let inside =
                    range.start.max(piece.start) - piece.start..range.end.min(piece.end) - piece.start;
                edit(*address, Edit::new(inside, std::mem::take(&mut with)));
            }
        }
        self.text.drain(..cut);
        self.judged += cut;
        self.pieces.drain(..self.pieces.partition_point(|(_, piece)| piece.end <= self.judged));
    }

    fn show(&self, visitor: &mut dyn Visitor, is_last: bool) -> (usize, Vec<Edit>) {
        let is_json = self.is_json == Some(true);
        let text = if is_json { JsonString.decode(&self.text) } else { self.text.as_str().into() };
        let cut = if is_last { text.len() } else { visitor.undecided_from(&text) };
        let mut place = Place::default();
        place.mark = self.is_sealed.then_some(Mark::Sealed);
        let edits = visitor.text(&text[..cut], &place);
        match is_json {
            true => (JsonString.locator(&self.text)(cut), JsonString.lift(&self.text, edits).collect()),
            false => (cut, edits),
        }
    }
}
