//! Where in a view a pattern could start or a label end, as noted while its words are read.

use std::cell::Cell;

use super::openings::Openings;
use crate::text::{
    scan::{BLOCK, Offsets},
    words::Block,
};

pub(super) struct Marks<'a> {
    text: &'a [u8],
    openings: &'a Openings,
    blocks: Vec<BlockMarks>,
}

/// One bit for each byte.
#[derive(Clone, Default)]
struct BlockMarks {
    openers: Cell<u64>,
    operators: Cell<u64>,
}

impl<'a> Marks<'a> {
    pub(super) fn new(text: &'a [u8], openings: &'a Openings) -> Self {
        Self { text, openings, blocks: vec![BlockMarks::default(); text.len() / BLOCK + 1] }
    }

    #[inline]
    pub(super) fn note_block(&self, block: &Block) {
        let marks = &self.blocks[block.offset / BLOCK];
        marks
            .openers
            .set(block.punctuation | if self.openings.simple_words.is_none() { block.starts } else { 0 });
        marks.operators.set(block.operators);
    }

    /// The block of `start` must have been noted.
    #[inline]
    pub(super) fn note_word(&self, start: usize) {
        let opens = u64::from(self.openings.admit(self.text, start)) << (start % BLOCK);
        self.blocks[start / BLOCK].openers.update(|openers| openers | opens);
    }

    /// For each block, the places where a pattern can start, and the operators.
    #[inline]
    pub(super) fn by_block(&self) -> impl Iterator<Item = (impl Iterator<Item = usize>, Offsets)> {
        self.blocks.iter().enumerate().map(|(index, BlockMarks { openers, operators })| {
            let [openers, operators] =
                [openers, operators].map(|bits| Offsets::new(index * BLOCK, bits.get()));
            (openers.filter(|&start| self.openings.admit(self.text, start)), operators)
        })
    }
}
