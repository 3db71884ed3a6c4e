//! Tags the names of people and places, word by word from left to right.
//!
//! Most words are dismissed by one look at the lexicon. A small network judges the rest by the word itself,
//! two words on each side and the verdict on the word before.

mod candidates;
mod features;
mod network;
mod reader;

use std::ops::Range;

use candidates::{Case, is_candidate, joins};
pub(super) use candidates::{is_particle, may_lack_capital};
pub use features::{FEATURES, Features, ROWS};
use foldhash::HashSet;
use maskgate_vocab::WordKey;
pub use network::{CLASSES, HIDDEN, SCALE};
use reader::Reader;
use serde::Deserialize;

use crate::{
    Texts,
    text::{Run, View, runs},
};

/// How many words on each side of a word bear on the verdict.
pub(super) const CONTEXT_WORDS: usize = 2;
/// A missed name is a leak and a false one only a nuisance, so less than even odds are enough.
const PERSON_ODDS: f32 = 0.3;
/// A word that is surely a name of some sort is masked if it may well be a person's.
const DOUBTFUL_PERSON_ODDS: f32 = 0.15;
const SURE: f32 = 0.9;
/// Enough for a word that the same text surely uses as a name elsewhere.
const ECHO_ODDS: f32 = 0.03;
/// Enough for a word beside a person's name.
const NEIGHBOUR_ODDS: f32 = 0.04;
const PLACE_ODDS: f32 = 0.7;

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
    /// Where the next word starts if it goes on with a name in lower case.
    continuation: usize,
}

struct Verdict {
    range: Range<usize>,
    key: WordKey,
    class: Class,
    person_odds: f32,
    /// Whether it could be one name with the word of the verdict before.
    is_joined: bool,
}

/// Shows `learn` each word that the tagger would judge in `text`, as a range of it. `learn` gives the verdict.
pub fn rehearse(text: &str, mut learn: impl FnMut(Range<usize>, &Features) -> Class) {
    let texts = Texts::of(text);
    let view = View::folded(texts.as_str());
    let bytes = view.read(texts.as_str()).as_bytes();
    let mut tagger = Tagger::new(bytes);
    runs(bytes, CONTEXT_WORDS, CONTEXT_WORDS, |run| {
        for (index, word) in run.words() {
            if let Some((verdict, features)) = tagger.describe(run, index) {
                let class = learn(view.locate(word, texts.as_str()), &features);
                tagger.record(Verdict { class, ..verdict });
            }
        }
    });
}

impl<'t> Tagger<'t> {
    pub(super) fn new(text: &'t [u8]) -> Self {
        Self { text, reader: Reader::new(text), verdicts: Vec::new(), continuation: usize::MAX }
    }

    #[inline]
    pub(super) fn may_continue(&self, start: usize) -> bool {
        start == self.continuation
    }

    pub(super) fn read(&mut self, run: &Run<'_>, index: usize) {
        let Some((verdict, features)) = self.describe(run, index) else { return };
        let [none, person, place, other] = network::odds(&features);
        let class = if person > PERSON_ODDS || (person > DOUBTFUL_PERSON_ODDS && none < 1.0 - SURE) {
            Class::Person
        } else if place > PLACE_ODDS {
            Class::Place
        } else if place + other > none {
            Class::Other
        } else {
            Class::None
        };
        self.record(Verdict { class, person_odds: person, ..verdict });
    }

    /// The names, each as one range however many words it has.
    pub(super) fn finish(mut self) -> Vec<(Class, Range<usize>)> {
        let text = self.text;
        let in_one_piece =
            |a: &Verdict, b: &Verdict| memchr::memchr(0, &text[a.range.end..b.range.start]).is_none();
        self.verdicts.chunk_by_mut(in_one_piece).for_each(echo);
        self.complete();
        let in_one_name = |a: &Verdict, b: &Verdict| a.class == b.class && b.is_joined;
        let names = self.verdicts.chunk_by(in_one_name).filter_map(|name| {
            let (first, last) = name.first().zip(name.last())?;
            let is_name = matches!(first.class, Class::Person | Class::Place) && !is_empty_name(name);
            is_name.then(|| (first.class, candidates::whole_name(text, first.range.start..last.range.end)))
        });
        names.collect()
    }

    /// Lets a person's name take in the doubtful word on either side of it, since half a name is a leak.
    fn complete(&mut self) {
        let pairs = 1..self.verdicts.len();
        for (sure, doubtful) in pairs.clone().rev().map(|at| (at, at - 1)).chain(pairs.map(|at| (at - 1, at)))
        {
            if self.verdicts[sure.max(doubtful)].is_joined
                && self.verdicts[sure].class == Class::Person
                && self.verdicts[doubtful].person_odds > NEIGHBOUR_ODDS
            {
                self.verdicts[doubtful].class = Class::Person;
            }
        }
    }

    /// An open verdict on the word at `index` and its features, unless it is dismissed at once.
    #[inline]
    fn describe(&mut self, run: &Run<'_>, index: usize) -> Option<(Verdict, Features)> {
        let word = self.reader.word(run, index);
        let (range, key) = (word.range.clone(), word.key);
        let near = self.verdicts.last().filter(|last| range.start - last.range.end <= " van der ".len() + 1);
        let joined = near.filter(|last| joins(self.text, &last.range, &range));
        let listed = near.filter(|last| range.start - last.range.end <= " and ".len());
        let [previous, listed] = [joined, listed].map(|last| last.map_or(Class::None, |last| last.class));
        // A writer who gives one part of a name a capital gives the next part one too.
        let drops_capital = word.case == Case::Lower
            && joined.is_some_and(|last| self.text[last.range.start].is_ascii_uppercase());
        is_candidate(self.text, word, previous == Class::Person && !drops_capital).then(|| {
            let verdict =
                Verdict { range, key, class: Class::None, person_odds: 0.0, is_joined: joined.is_some() };
            (verdict, features::of(self.text, &self.reader.context(run, index), previous, listed))
        })
    }

    fn record(&mut self, verdict: Verdict) {
        if verdict.class == Class::Person && !self.text[verdict.range.start].is_ascii_uppercase() {
            self.continuation = verdict.range.end + 1;
        }
        self.verdicts.push(verdict);
    }
}

/// Whether the words are one letter, or name software, as "Claude" and "Claude Code" do and "Claude Monet" does not.
fn is_empty_name(name: &[Verdict]) -> bool {
    let is_product_word = |word: &Verdict| word.key.is_namesake() || word.key.traits().is_english();
    matches!(name, [first, rest @ ..] if (first.range.len() == 1 && rest.is_empty()) || (first.key.is_namesake() && rest.iter().all(is_product_word)))
}

/// Lets the sure names of one text settle their doubtful repetitions.
fn echo(verdicts: &mut [Verdict]) {
    let is_doubtful = |verdict: &Verdict| verdict.class != Class::Person && verdict.person_odds > ECHO_ODDS;
    if verdicts.iter().any(is_doubtful) {
        let sure = verdicts.iter().filter(|verdict| verdict.person_odds > SURE && verdict.range.len() > 2);
        let sure: HashSet<_> = sure.map(|verdict| verdict.key).collect();
        let echoes =
            verdicts.iter_mut().filter(|verdict| is_doubtful(verdict) && sure.contains(&verdict.key));
        echoes.for_each(|verdict| verdict.class = Class::Person);
    }
}
