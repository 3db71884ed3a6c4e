//! Says in one probe that a word in lower case is of no interest.

use std::array;

use foldhash::HashSet;
use maskgate_vocab::{Traits, WordKey};

use super::{names, openings::Openings};
use crate::{
    text::{Run, plain, words},
    topics::Terms,
};

/// Together these take 23 bits of a digest, of which the lexicon keeps 24.
const CELLS: usize = 1 << 13;
const PATTERNS: usize = 1 << 10;
/// A filter errs on one word in a hundred, which must not be "the". So the best of several is kept.
const ATTEMPTS: u64 = 16;
const COMMON: u16 = 6;

pub(super) struct Triggers {
    /// The words that open a pattern, end a term, anchor a topic's, or may be a name without a capital.
    listed: Box<Bloom>,
    last_words: HashSet<WordKey>,
}

struct Bloom {
    /// A word clears the bits of its pattern in its cell, which makes the test one instruction.
    cells: [u32; CELLS],
    patterns: [u32; PATTERNS],
}

impl Triggers {
    pub(super) fn new<'a>(terms: impl Iterator<Item = &'a str>, topics: &Terms, openings: &Openings) -> Self {
        let last_word = |term| {
            let term = plain(term);
            words::before(term.as_bytes(), term.len()).map(|word| WordKey::of(&term[word]))
        };
        let last_words: HashSet<_> = terms.filter_map(last_word).collect();
        let words = last_words.iter().chain(topics.anchors()).chain(openings.simple_words.iter().flatten());
        let (mut listed, mut common): (Vec<_>, _) = (words.map(|word| word.digest()).collect(), Vec::new());
        for (digest, traits) in Traits::all() {
            if names::is_judged_in_lower_case(traits) {
                listed.push(digest);
            } else if traits.frequency() >= COMMON {
                common.push((digest, traits));
            }
        }
        Self { listed: Bloom::best(&listed, &common), last_words }
    }

    /// The indexes of the own words of `run` that are not simple, or may be listed.
    #[inline]
    pub(super) fn pick(&self, text: &[u8], run: &Run<'_>) -> impl Iterator<Item = usize> {
        run.pick(move |word| {
            let length = word.end - word.start;
            text.get(word.start..word.start + 16).and_then(<[u8]>::first_chunk).is_none_or(|bytes| {
                !words::is_simple(bytes, length) | self.may_have(WordKey::of_simple(bytes, length))
            })
        })
    }

    #[inline]
    pub(super) fn may_have(&self, word: WordKey) -> bool {
        self.listed.has(word.digest())
    }

    #[inline]
    pub(super) fn ends_term(&self, word: WordKey) -> bool {
        self.last_words.contains(&word)
    }
}

impl Bloom {
    /// The filter of `digests` that lets fewest of the `common` words through.
    fn best(digests: &[u64], common: &[(u64, Traits)]) -> Box<Self> {
        let cost = |bloom: &Self| -> u64 {
            common
                .iter()
                .filter(|(digest, _)| bloom.has(*digest))
                .map(|(_, traits)| 1 << (4 * traits.frequency()))
                .sum()
        };
        let better = |a: Box<Self>, b: Box<Self>| std::cmp::min_by_key(a, b, |bloom| cost(bloom));
        (1..ATTEMPTS).map(|seed| Self::new(digests, seed)).fold(Self::new(digests, 0), better)
    }

    fn new(digests: &[u64], seed: u64) -> Box<Self> {
        let mut random = 2 * seed + 1;
        let mut bit = || {
            random = random.wrapping_mul(0x9e37_79b9_7f4a_7c15);
            1 << (random >> 59)
        };
        let patterns = array::from_fn(|_| bit() | bit() | bit() | bit());
        let mut bloom = Box::new(Self { cells: [u32::MAX; CELLS], patterns });
        for (cell, pattern) in digests.iter().copied().map(place) {
            bloom.cells[cell] &= !bloom.patterns[pattern];
        }
        bloom
    }

    #[inline]
    fn has(&self, digest: u64) -> bool {
        let (cell, pattern) = place(digest);
        self.cells[cell] & self.patterns[pattern] == 0
    }
}

#[inline]
fn place(digest: u64) -> (usize, usize) {
    (digest as usize / PATTERNS % CELLS, digest as usize % PATTERNS)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::detect::Detector;

    #[test]
    fn the_commonest_words_are_dismissed() {
        let Detector { triggers, automaton, .. } = Detector::new(Vec::new()).unwrap();
        assert!(automaton.openings.simple_words.is_some(), "a built-in pattern starts at nearly any word");
        assert!(!["the", "of", "to", "and"].into_iter().any(|word| triggers.may_have(WordKey::of(word))));
    }
}
