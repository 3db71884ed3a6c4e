//! Says in one probe that a word in lower case is of no interest.

use maskgate_vocab::{Traits, WordKey};

use super::names;
use crate::text::{plain, words};

const BITS: usize = 1 << 19;

/// A bit for each word that ends a term, or that may be a name though it has no capital.
pub(super) struct Triggers(Box<[u64; BITS / 64]>);

impl Triggers {
    pub(super) fn new<'a>(terms: impl Iterator<Item = &'a str>) -> Self {
        let names =
            Traits::all().filter(|&(_, traits)| names::may_lack_capital(traits)).map(|(digest, _)| digest);
        let last_words = terms.filter_map(|term| {
            let term = plain(term);
            words::before(term.as_bytes(), term.len()).map(|word| WordKey::of(&term[word]).digest())
        });
        let mut bits = Box::new([0; BITS / 64]);
        names.chain(last_words).for_each(|digest| bits[digest as usize % BITS / 64] |= 1 << (digest % 64));
        Self(bits)
    }

    #[inline]
    pub(super) fn has(&self, word: WordKey) -> bool {
        let digest = word.digest();
        self.0[digest as usize % BITS / 64] >> (digest % 64) & 1 == 1
    }
}
