//! One text that a stream sends in pieces, with the place that each piece has in its event.

use std::{collections::VecDeque, ops::Range};

use compact_str::CompactString;

use super::{Strictness, nesting::Nesting, survey::Name};
use crate::{Edit, Error, Mark, Walk, formats::json, marks::Part};

#[derive(Clone)]
pub(super) struct Lane {
    pub(super) name: Name,
    /// The `id` of the event with the last piece.
    pub(super) id: Option<CompactString>,
    is_sealed: bool,
    nesting: Nesting,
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
        Self {
            name,
            id: None,
            is_sealed,
            nesting: Nesting::default(),
            text: String::new(),
            judged: 0,
            pieces: VecDeque::new(),
        }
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
        let start = self.judged + self.text.len();
        self.text.push_str(piece);
        self.pieces.push_back((address, start..start + piece.len()));
    }

    /// Shows the visitor as much as it can judge. An edit goes into the piece where it starts, and takes the
    /// rest of its text out of the pieces after that.
    pub(super) fn judge(
        &mut self,
        walk: &mut Walk<'_>,
        strictness: Strictness,
        is_last: bool,
    ) -> Result<Vec<(Address, Edit)>, Error> {
        let ((edits, cut), mut placed) = (self.show(walk, strictness, is_last)?, Vec::new());
        for Edit { range, mut with } in edits.into_iter().map(|edit| edit.shifted(self.judged)) {
            let first = self.pieces.partition_point(|(_, piece)| piece.end <= range.start);
            for (address, piece) in
                self.pieces.range(first..).take_while(|(_, piece)| piece.start < range.end)
            {
                let inside =
                    range.start.max(piece.start) - piece.start..range.end.min(piece.end) - piece.start;
                placed.push((*address, Edit::new(inside, std::mem::take(&mut with))));
            }
        }
        self.text.drain(..cut);
        self.judged += cut;
        self.pieces.drain(..self.pieces.partition_point(|(_, piece)| piece.end <= self.judged));
        Ok(placed)
    }

    fn show(
        &mut self,
        walk: &mut Walk<'_>,
        strictness: Strictness,
        is_last: bool,
    ) -> Result<(Vec<Edit>, usize), Error> {
        let mut place = walk.root(Part::Body);
        place.mark = self.is_sealed.then_some(Mark::Sealed);
        if strictness == Strictness::Lenient {
            return Ok(self.nesting.read(walk.visitor, &place, &self.text, is_last));
        }
        // A document, such as a tool call's arguments, is judged whole, with its labels and field rules.
        let cut = match is_last {
            true => self.text.len(),
            false if self.judged == 0 && json::opens_container(&self.text) => 0,
            false => walk.visitor.undecided_from(&self.text),
        };
        Ok((walk.value(&self.text[..cut], &place)?, cut))
    }
}
