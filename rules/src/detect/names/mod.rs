//! Tags the names of people and places, word by word from left to right.
//!
//! Most words are dismissed by one look at the lexicon. A small network judges the rest by the word itself,
//! two words on each side and the verdict on the word before.

mod candidates;
mod features;
mod network;
mod reader;
mod verdicts;

use std::ops::Range;

use candidates::{Case, is_candidate, is_plain, joins};
pub(super) use candidates::{is_amid_code, is_judged_in_lower_case, is_particle};
pub use features::{FEATURES, Features, ROWS};
use maskgate_vocab::WordKey;
pub use network::{CLASSES, HIDDEN, SCALE};
use reader::Reader;
use serde::Deserialize;
use verdicts::Verdict;

use crate::{
    Texts,
    text::{Run, View, runs},
};

/// How many words on each side of a word bear on the verdict.
pub(super) const CONTEXT_WORDS: usize = 2;
/// The most bytes between two words of one name, as in " van der ".
const MAX_LINK: usize = 10;

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Class {
    #[default]
    None,
    Person,
    Place,
    /// An organisation, a product or a work.
    Other,
}

pub(super) struct Tagger<'t> {
    text: &'t [u8],
    reader: Reader<'t>,
    verdicts: Vec<Verdict>,
}

/// Shows `learn` each word that the tagger would judge in `text`, as a range of it. `learn` gives the
/// verdict.
pub fn rehearse(text: &str, mut learn: impl FnMut(Range<usize>, &Features) -> Class) {
    let texts = Texts::of(text);
    let view = View::folded(texts.as_str(), texts.span());
    let bytes = view.read(texts.as_str()).as_bytes();
    let mut tagger = Tagger::new(bytes);
    runs(bytes, CONTEXT_WORDS, CONTEXT_WORDS, |run| {
        for (index, word) in run.own.clone().zip(run.words(run.own.clone())) {
            if let Some((mut verdict, features)) = tagger.describe(run, index) {
                verdict.class = learn(view.locate(word, texts.as_str()), &features);
                tagger.verdicts.push(verdict);
            }
        }
    });
}

impl<'t> Tagger<'t> {
    pub(super) fn new(text: &'t [u8]) -> Self {
        Self { text, reader: Reader::new(text), verdicts: Vec::new() }
    }

    /// Judges `word`, which is at `index` and has `key`, unless the lexicon dismisses it.
    #[inline]
    pub(super) fn read(&mut self, run: &Run<'_>, index: usize, key: WordKey, word: &Range<usize>) {
        let is_apart = self.verdicts.last().is_none_or(|last| last.range.end + MAX_LINK < word.start);
        if !(is_apart & is_plain(key.traits(), word.len())) {
            self.read_name(run, index);
        }
    }

    /// Judges the word at `index`, and the words that go on with it if it is a person's name.
    #[inline(never)]
    fn read_name(&mut self, run: &Run<'_>, index: usize) {
        for (index, Range { start, .. }) in (index..).zip(run.words(index..run.own.end)) {
            let is_new = self.verdicts.last().is_none_or(|last| last.range.start < start);
            let Some((verdict, features)) = is_new.then(|| self.describe(run, index)).flatten() else {
                return;
            };
            let verdict = verdict.settled_by(network::odds(&features));
            let goes_on = verdict.class == Class::Person;
            self.verdicts.push(verdict);
            if !goes_on {
                return;
            }
        }
    }

    /// The names, each as one range however many words it has.
    pub(super) fn finish(self) -> Vec<(Class, Range<usize>)> {
        verdicts::names(self.text, self.verdicts)
    }

    /// An open verdict on the word at `index` and its features, unless it is dismissed at once.
    #[inline]
    fn describe(&mut self, run: &Run<'_>, index: usize) -> Option<(Verdict, Features)> {
        let word = self.reader.word(run, index);
        let range = word.range.clone();
        let near = self.verdicts.last().filter(|last| range.start - last.range.end <= MAX_LINK);
        let joined = near.filter(|last| joins(self.text, &last.range, &range));
        let listed = near.filter(|last| range.start - last.range.end <= " and ".len());
        let [previous, listed] = [joined, listed].map(|last| last.map_or(Class::None, |last| last.class));
        // A writer who gives one part of a name a capital gives the next part one too, unless it is a rare
        // word.
        let drops_capital = word.case == Case::Lower
            && (word.traits.dictionaries() != 0 || word.traits.person() < 8)
            && joined.is_some_and(|last| self.text[last.range.start].is_ascii_uppercase());
        if !is_candidate(self.text, word, previous == Class::Person && !drops_capital) {
            return None;
        }
        let context = self.reader.context(run, index);
        let word = context.words[CONTEXT_WORDS];
        // The lexicon knows too few foreign words to tell them from names in lower case.
        if word.case == Case::Lower && context.foreign_words() > 0 {
            return None;
        }
        let verdict = Verdict::open(word, joined.is_some());
        Some((verdict, features::of(self.text, &context, previous, listed)))
    }
}
