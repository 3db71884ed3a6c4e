//! Finds the topics' terms among a view's words. Each is looked for only around its rarest word.

use std::{cmp::Reverse, ops::Range, sync::LazyLock};

use foldhash::HashMap;
use maskgate_vocab::{Cue, Topic, WordKey};

use crate::text::{Run, plain, runs, words};

/// No term has more.
pub(crate) const MAX_WORDS: usize = 8;
/// More bytes than this between the first word of a term and its last, and it is none.
const MAX_SPAN: usize = 96;

pub(crate) struct Term {
    pub(super) topic: Topic,
    pub(super) cue: Cue,
    words: Vec<WordKey>,
    /// The place of the rarest of them.
    anchor: usize,
}

pub(crate) struct Terms(HashMap<WordKey, Vec<Term>>);

impl Terms {
    pub(crate) fn all() -> &'static Self {
        static ALL: LazyLock<Terms> = LazyLock::new(|| {
            let mut by_anchor = HashMap::<_, Vec<_>>::default();
            for term in Topic::terms().filter_map(|(written, topic, cue)| Term::new(written, topic, cue)) {
                by_anchor.entry(term.words[term.anchor]).or_default().push(term);
            }
            Terms(by_anchor)
        });
        &ALL
    }

    pub(crate) fn anchors(&self) -> impl Iterator<Item = &WordKey> {
        self.0.keys()
    }

    /// The terms whose anchor is the word at `index`, which has `key`.
    pub(crate) fn around(
        &self,
        text: &[u8],
        run: &Run<'_>,
        index: usize,
        key: WordKey,
    ) -> impl Iterator<Item = (Range<usize>, &Term)> {
        self.0.get(&key).into_iter().flatten().filter_map(move |term| {
            let first = index.checked_sub(term.anchor)?;
            let span = run.word(first)?.start..run.word(first + term.words.len() - 1)?.end;
            let keys = run.words(first..first + term.words.len()).map(|word| words::key(text, &word));
            (keys.eq(term.words.iter().copied())
                && span.len() <= MAX_SPAN
                && !text[span.clone()].contains(&0))
            .then_some((span, term))
        })
    }
}

impl Term {
    fn new(written: &str, topic: Topic, cue: Cue) -> Option<Self> {
        let (text, mut ranges) = (plain(written), Vec::new());
        runs(text.as_bytes(), 0, 0, |run| ranges.extend(run.words(0..run.len())));
        let words: Vec<_> = ranges.iter().map(|word| words::key(text.as_bytes(), word)).collect();
        let anchor =
            (0..words.len()).min_by_key(|&at| (words[at].traits().frequency(), Reverse(ranges[at].len())))?;
        Some(Self { topic, cue, words, anchor })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{KnownValues, Rules, Texts};

    #[test]
    fn every_term_is_found_in_any_letter_case() {
        let rules = Rules::new(KnownValues::from_iter([]), &[], Vec::new()).unwrap();
        assert!(Terms::all().0.values().flatten().all(|term| term.words.len() <= MAX_WORDS));
        for (written, topic, _) in Topic::terms() {
            for text in [format!("so {written}."), format!("so {}.", written.to_ascii_uppercase())] {
                let mut terms = rules.inspect(Texts::of(&text)).terms.into_iter();
                assert!(
                    terms.any(|(span, term)| term.topic == topic && span == (3..text.len() - 1)),
                    "{text}"
                );
            }
        }
    }
}
