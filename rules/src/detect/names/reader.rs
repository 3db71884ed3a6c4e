//! Gathers the words around a candidate, and looks each up only once.

use super::{
    CONTEXT_WORDS,
    candidates::Word,
    features::{self, Context},
};
use crate::text::Run;

const REMEMBERED: usize = 8;
/// The slot that always holds no word.
const ABSENT: usize = REMEMBERED;

pub(super) struct Reader<'t> {
    text: &'t [u8],
    /// Recent words, by their index in the run.
    words: [Word; REMEMBERED + 1],
}

impl<'t> Reader<'t> {
    pub(super) fn new(text: &'t [u8]) -> Self {
        Self { text, words: Default::default() }
    }

    #[inline(always)]
    pub(super) fn word(&mut self, run: &Run<'_>, index: usize) -> &Word {
        let (word, range) = (&mut self.words[index % REMEMBERED], run.word(index).unwrap_or_default());
        if word.range.end != range.end {
            word.replace(self.text, range);
        }
        word
    }

    /// The word at `index` must have been read.
    #[inline]
    pub(super) fn context(&mut self, run: &Run<'_>, index: usize) -> Context<'_> {
        let (mut slots, mut gaps) = ([ABSENT, ABSENT, index % REMEMBERED, ABSENT, ABSENT], [0; 4]);
        for step in 0..CONTEXT_WORDS {
            let Some(left) = self.neighbour(run, index - step, true, &mut gaps[1 - step]) else { break };
            slots[1 - step] = left;
        }
        for step in 0..CONTEXT_WORDS {
            let Some(right) = self.neighbour(run, index + step, false, &mut gaps[2 + step]) else { break };
            slots[3 + step] = right;
        }
        Context { words: slots.map(|slot| &self.words[slot]), gaps }
    }

    /// The slot of the word before or after that at `index`, if they are neighbours. `gap` gets the marks
    /// there.
    #[inline(always)]
    fn neighbour(&mut self, run: &Run<'_>, index: usize, is_left: bool, gap: &mut u32) -> Option<usize> {
        let other = if is_left { index.wrapping_sub(1) } else { index + 1 };
        let (own, neighbour) = (run.word(index)?, run.word(other));
        let between = match &neighbour {
            Some(left) if is_left => &self.text[left.end..own.start],
            Some(right) => &self.text[own.end..right.start],
            None if is_left => &self.text[..own.start],
            None => &self.text[own.end..],
        };
        let (marks, is_joined) = features::marks(between, is_left);
        *gap = marks | if is_left && neighbour.is_none() { features::EDGE } else { 0 };
        (is_joined && neighbour.is_some()).then(|| {
            self.word(run, other);
            other % REMEMBERED
        })
    }
}
