//! Finds the topics' terms among a view's words.
//!
//! Their first letters are too common for the filter of known values. So each word is tested whole, alone and with
//! the next, in a table that says whether some term starts so.

use std::{ops::Range, sync::LazyLock};

use foldhash::HashMap;
use maskgate_vocab::{Cue, Topic};

use crate::{
    Canonical,
    text::{Run, plain, runs, scan::window},
};

const TABLE_BITS: u32 = 17;
/// More bytes than this between the first word of a term and its last, and it is none.
const MAX_SPAN: usize = 96;

static TERMS: LazyLock<Terms> = LazyLock::new(Terms::new);

pub(crate) struct Term {
    pub(super) topic: Topic,
    pub(super) cue: Cue,
    form: Canonical,
}

struct Terms {
    /// A bit for the chain of each term's first two words, or of its only one.
    starts: Box<[u64; 1 << (TABLE_BITS - 6)]>,
    by_chain: HashMap<u64, Vec<Term>>,
    most_words: usize,
}

/// Keeps its buffer from one run to the next.
#[derive(Default)]
pub(crate) struct Search(Vec<u64>);

impl Search {
    /// Shows `found` each term that starts at one of the run's own words.
    #[inline(never)]
    pub(crate) fn run(
        &mut self,
        text: &[u8],
        run: &Run<'_>,
        mut found: impl FnMut(Range<usize>, &'static Term),
    ) {
        let (terms, keys) = (&*TERMS, &mut self.0);
        keys.clear();
        keys.extend(run.words(0..run.len()).map(|word| key(text, word)));
        keys.push(0);
        for (first, pair) in keys[..=run.own.end].windows(2).enumerate() {
            let one = chain(0, pair[0]);
            if terms.may_start(one) | terms.may_start(chain(one, pair[1])) {
                terms.follow(text, run, first, keys, &mut found);
            }
        }
    }
}

impl Terms {
    fn new() -> Self {
        let mut terms = Self { starts: Box::new([0; _]), by_chain: HashMap::default(), most_words: 0 };
        for (written, topic, cue) in Topic::terms() {
            let (text, mut keys) = (plain(written), Vec::new());
            runs(text.as_bytes(), 0, 0, |run| {
                keys.extend(run.words(0..run.len()).map(|word| key(text.as_bytes(), word)))
            });
            let (word, bit) = place(keys.iter().copied().take(2).fold(0, chain));
            terms.starts[word] |= 1 << bit;
            terms.most_words = terms.most_words.max(keys.len());
            let term = Term { topic, cue, form: Canonical::of(written) };
            terms.by_chain.entry(keys.into_iter().fold(0, chain)).or_default().push(term);
        }
        terms
    }

    #[inline]
    fn may_start(&self, chain: u64) -> bool {
        let (word, bit) = place(chain);
        self.starts[word] >> bit & 1 == 1
    }

    #[inline(never)]
    fn follow(
        &'static self,
        text: &[u8],
        run: &Run<'_>,
        first: usize,
        keys: &[u64],
        found: &mut dyn FnMut(Range<usize>, &'static Term),
    ) {
        let (mut so_far, mut start) = (0, None);
        for (word, &key) in run.words(first..run.len().min(first + self.most_words)).zip(&keys[first..]) {
            let span = *start.get_or_insert(word.start)..word.end;
            so_far = chain(so_far, key);
            for term in self.by_chain.get(&so_far).into_iter().flatten() {
                let words = str::from_utf8(&text[span.clone()])
                    .ok()
                    .filter(|words| words.len() <= MAX_SPAN && !words.contains('\0'));
                if words.is_some_and(|words| Canonical::of_plain(words) == term.form) {
                    found(span.clone(), term);
                }
            }
        }
    }
}

/// Its length and its first eight bytes, in lower case.
#[inline]
fn key(text: &[u8], word: Range<usize>) -> u64 {
    let (bytes, length) =
        (u64::from_le_bytes(window(text, word.start)) | 0x2020_2020_2020_2020, word.end - word.start);
    bytes.wrapping_shl(64 - 8 * length.min(8) as u32) ^ length as u64
}

#[inline]
fn chain(before: u64, key: u64) -> u64 {
    (before ^ key).rotate_left(29).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

#[inline]
fn place(chain: u64) -> (usize, u32) {
    let spread = (chain >> (u64::BITS - TABLE_BITS)) as u32;
    ((spread / 64) as usize, spread % 64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_term_is_found_in_any_letter_case() {
        for (written, topic, _) in Topic::terms() {
            let (text, mut is_found) =
                (plain(&format!("so {}.", written.to_ascii_uppercase())).to_string(), false);
            let mut found = |span: Range<usize>, term: &Term| {
                is_found |= term.topic == topic && span == (3..text.len() - 1)
            };
            runs(text.as_bytes(), 0, 0, |run| Search::default().run(text.as_bytes(), run, &mut found));
            assert!(is_found, "{written}");
        }
    }
}
