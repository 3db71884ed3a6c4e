//! How a match of any pattern can start. It is derived from the patterns, so no rule can disagree with it.

use std::{error::Error, iter};

use foldhash::HashMap;
use maskgate_vocab::WordKey;
use regex_automata::hybrid::{
    LazyStateID,
    dfa::{Cache, DFA},
};

use super::automaton::anchored;
use crate::text::words::MAX_SIMPLE;

/// If patterns start at more simple words than this, or it takes more states than this to list them, they are
/// tried at every word.
const MAX_WORDS: usize = 2048;
const MAX_STATES: usize = 4096;

type Explored<T> = Result<T, Box<dyn Error>>;

pub(super) struct Openings {
    /// A bit for each three bytes that some pattern can start with.
    triples: Vec<u64>,
    /// What a byte adds to an index into `triples`, for each of the three positions.
    weights: Box<[[u32; 256]; 3]>,
    /// All [simple](crate::text::words::simple_key) words at which a pattern can start, unless they are too many.
    pub(super) simple_words: Option<Vec<WordKey>>,
}

struct Explorer<'a> {
    dfa: &'a DFA,
    cache: Cache,
    /// What [`Self::endings`] returned.
    known: HashMap<(LazyStateID, usize), Vec<Vec<u8>>>,
    /// A byte of each class that can follow a word.
    followers: Vec<u8>,
}

impl Openings {
    pub(super) fn new(dfa: &DFA) -> Explored<Self> {
        let classes = dfa.byte_classes();
        let count = classes.alphabet_len() as u32;
        let weights = Box::new(
            [count * count, count, 1]
                .map(|weight| std::array::from_fn(|byte| u32::from(classes.get(byte as u8)) * weight)),
        );
        let mut explorer = Explorer::new(dfa);
        let start = dfa.start_state(&mut explorer.cache, &anchored())?;
        let mut triples = vec![0; count.pow(3).div_ceil(64) as usize];
        for index in explorer.triples(start, &weights)? {
            triples[index / 64] |= 1 << (index % 64);
        }
        let words = explorer.endings(start, MAX_SIMPLE)?;
        Ok(Self {
            triples,
            weights,
            simple_words: words.map(|words| words.iter().map(WordKey::of).collect()),
        })
    }

    #[inline]
    pub(super) fn admit(&self, text: &[u8], at: usize) -> bool {
        let Some(&[a, b, c]) = text.get(at..at + 3) else { return false };
        let [first, second, third] = &*self.weights;
        let index = (first[usize::from(a)] + second[usize::from(b)] + third[usize::from(c)]) as usize;
        self.triples[index / 64] >> (index % 64) & 1 == 1
    }
}

impl<'a> Explorer<'a> {
    fn new(dfa: &'a DFA) -> Self {
        let followers = one_of_each_class(dfa, |byte| !byte.is_ascii_alphanumeric());
        Self { dfa, cache: dfa.create_cache(), known: HashMap::default(), followers }
    }

    fn triples(&mut self, start: LazyStateID, weights: &[[u32; 256]; 3]) -> Explored<Vec<usize>> {
        let (bytes, mut live) = (one_of_each_class(self.dfa, |_| true), vec![(0, start)]);
        for weight in weights {
            for (index, state) in std::mem::take(&mut live) {
                for &byte in &bytes {
                    let index = index + weight[usize::from(byte)] as usize;
                    live.extend(self.step(state, byte)?.map(|next| (index, next)));
                }
            }
        }
        Ok(live.into_iter().map(|(index, _)| index).collect())
    }

    /// The rows of up to `room` small letters with which a word can end from `state` on, and leave a pattern
    /// alive.
    fn endings(&mut self, state: LazyStateID, room: usize) -> Explored<Option<Vec<Vec<u8>>>> {
        if let Some(known) = self.known.get(&(state, room)) {
            return Ok(Some(known.clone()));
        }
        let mut endings = Vec::from_iter(self.outlives_word(state)?.then(Vec::new));
        for letter in (b'a'..=b'z').filter(|_| room > 0) {
            let Some(next) = self.step(state, letter)? else { continue };
            match self.endings(next, room - 1)? {
                Some(rests) if endings.len() + rests.len() <= MAX_WORDS && self.known.len() <= MAX_STATES => {
                    endings.extend(rests.into_iter().map(|rest| iter::once(letter).chain(rest).collect()));
                }
                _ => return Ok(None),
            }
        }
        self.known.insert((state, room), endings.clone());
        Ok(Some(endings))
    }

    fn outlives_word(&mut self, state: LazyStateID) -> Explored<bool> {
        for index in 0..self.followers.len() {
            if self.step(state, self.followers[index])?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The next state, unless it is dead.
    fn step(&mut self, state: LazyStateID, byte: u8) -> Explored<Option<LazyStateID>> {
        let next = self.dfa.next_state(&mut self.cache, state, byte)?;
        // Clearing the cache voids the states that were handed out.
        if self.cache.clear_count() > 0 {
            return Err("the patterns start in too many ways".into());
        }
        Ok((!next.is_dead()).then_some(next))
    }
}

fn one_of_each_class(dfa: &DFA, test: fn(&u8) -> bool) -> Vec<u8> {
    let mut bytes: Vec<u8> = (0..=u8::MAX).filter(test).collect();
    bytes.dedup_by_key(|byte| dfa.byte_classes().get(*byte));
    bytes
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Check, KnownValues, Rule, Rules, Texts, detect::automaton::Automaton};

    fn simple_words(pattern: &str) -> Option<Vec<WordKey>> {
        Automaton::new([(0, pattern)].into_iter()).unwrap().openings.simple_words
    }

    #[test]
    fn only_the_words_that_a_pattern_outlives_are_listed() {
        let listed = simple_words(r"s[kl]-\d+|pat[a-z0-9]{14}\.\d|key\d|[Mm]y name|zed");
        assert!(listed.unwrap() == ["my", "sk", "sl", "zed"].map(WordKey::of));
    }

    #[test]
    fn a_pattern_that_opens_with_any_word_is_tried_at_each() {
        let pattern = r"[a-z]+#\d+";
        assert!(simple_words(pattern).is_none() && simple_words(r"[a-z]*a[a-z]{14}\d").is_none());
        let rule = Rule::of_pattern("own", "account".parse().unwrap(), pattern, Check::None, vec![], vec![]);
        let rules = Rules::new(KnownValues::from_iter([]), &[], vec![rule.unwrap()]).unwrap();
        let found = rules.inspect(Texts::of("see the ticket#42 for the rest of the story")).findings;
        assert!(found.iter().map(|finding| &finding.range).eq([&(8..17)]));
    }
}
