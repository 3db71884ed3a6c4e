//! Says in one probe that a word in lower case is of no interest.

use foldhash::HashSet;
use maskgate_vocab::{Traits, WordKey};

use super::names;
use crate::text::{plain, words};

const CELLS: usize = 1 << 12;

pub(super) struct Triggers {
    /// A Bloom filter of the words that end a term, or that may be a name though they have no capital.
    cells: Box<[u64; CELLS]>,
    last_words: HashSet<WordKey>,
}

impl Triggers {
    pub(super) fn new<'a>(terms: impl Iterator<Item = &'a str>) -> Self {
        let last_word = |term| {
            let term = plain(term);
            words::before(term.as_bytes(), term.len()).map(|word| WordKey::of(&term[word]))
        };
        let last_words: HashSet<_> = terms.filter_map(last_word).collect();
        let names =
            Traits::all().filter(|&(_, traits)| names::may_lack_capital(traits)).map(|(digest, _)| digest);
        let mut cells = Box::new([0; CELLS]);
        names
            .chain(last_words.iter().map(|word| word.digest()))
            .map(probe)
            .for_each(|(cell, bits)| cells[cell] |= bits);
        Self { cells, last_words }
    }

    #[inline]
    pub(super) fn may_have(&self, word: WordKey) -> bool {
        let (cell, bits) = probe(word.digest());
        self.cells[cell] & bits == bits
    }

    #[inline]
    pub(super) fn ends_term(&self, word: WordKey) -> bool {
        self.last_words.contains(&word)
    }
}

/// Reads only the 24 bits of a digest that the lexicon keeps.
#[inline]
fn probe(digest: u64) -> (usize, u64) {
    ((digest >> 12) as usize % CELLS, 1 << (digest % 64) | 1 << (digest >> 6 & 63))
}
