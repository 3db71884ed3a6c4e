//! Says in one probe that a word in lower case is of no interest.

use foldhash::HashSet;
use maskgate_vocab::{Traits, WordKey};

use super::{names, openings::Openings};
use crate::text::{
    Run, plain,
    words::{self, MAX_SIMPLE},
};

const CELLS: usize = 1 << 13;

pub(super) struct Triggers {
    /// A Bloom filter of the words that open a pattern, end a term, or may be a name without a capital. A
    /// word clears its bits, which makes the test one instruction.
    cells: Box<[u32; CELLS]>,
    last_words: HashSet<WordKey>,
}

impl Triggers {
    pub(super) fn new<'a>(terms: impl Iterator<Item = &'a str>, openings: &Openings) -> Self {
        let last_word = |term| {
            let term = plain(term);
            words::before(term.as_bytes(), term.len()).map(|word| WordKey::of(&term[word]))
        };
        let last_words: HashSet<_> = terms.filter_map(last_word).collect();
        let names =
            Traits::all().filter(|&(_, traits)| names::may_lack_capital(traits)).map(|(digest, _)| digest);
        let mut cells = Box::new([u32::MAX; CELLS]);
        names
            .chain(last_words.iter().chain(openings.simple_words.iter().flatten()).map(|word| word.digest()))
            .map(probe)
            .for_each(|(cell, bits)| cells[cell] &= !bits);
        Self { cells, last_words }
    }

    /// The indexes of the own words of `run` that are not simple, or may be listed.
    #[inline]
    pub(super) fn pick(&self, text: &[u8], run: &Run<'_>) -> impl Iterator<Item = usize> {
        run.pick(move |word| {
            let Some(bytes) = text.get(word.start..word.start + MAX_SIMPLE).and_then(<[u8]>::first_chunk)
            else {
                return true;
            };
            let (key, is_simple) = words::simple_key(bytes, word.end - word.start);
            !is_simple | self.may_have(key)
        })
    }

    #[inline]
    pub(super) fn may_have(&self, word: WordKey) -> bool {
        let (cell, bits) = probe(word.digest());
        self.cells[cell] & bits == 0
    }

    #[inline]
    pub(super) fn ends_term(&self, word: WordKey) -> bool {
        self.last_words.contains(&word)
    }
}

/// A cell and three bits of it. Reads only the 24 bits of a digest that the lexicon keeps.
#[inline]
fn probe(digest: u64) -> (usize, u32) {
    static BITS: [u32; 256] = {
        let (mut table, mut index) = ([0; 256], 0);
        while index < table.len() {
            let (first, step) = (index as u32 % 32, index as u32 / 32 + 1);
            table[index] = (1_u32 | 1 << step | 1 << (2 * step + 9)).rotate_left(first);
            index += 1;
        }
        table
    };
    ((digest >> 8) as usize % CELLS, BITS[digest as usize % BITS.len()])
}
