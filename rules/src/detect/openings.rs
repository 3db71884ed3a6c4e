//! How a match of any pattern can start. It is derived from the patterns, so no rule can disagree with it.

use std::{collections::hash_map::Entry, error::Error, iter};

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

type ByteSet = [u64; 4];
type Explored<T> = Result<T, Box<dyn Error>>;

pub(super) struct Openings {
    /// For each two bytes, an index into `thirds`.
    pairs: Box<[u16; 1 << 16]>,
    /// The bytes with which some pattern goes on after two others. The first set is empty.
    thirds: Vec<ByteSet>,
    /// All [simple](crate::text::words::is_simple) words at which a pattern can start, unless they are too many.
    pub(super) simple_words: Option<Vec<WordKey>>,
}

struct Explorer<'a> {
    dfa: &'a DFA,
    cache: Cache,
    /// What [`Self::endings`] returned.
    known: HashMap<(LazyStateID, usize), Vec<Vec<u8>>>,
}

impl Openings {
    pub(super) fn new(dfa: &DFA) -> Explored<Self> {
        let mut explorer = Explorer::new(dfa);
        let start = dfa.start_state(&mut explorer.cache, &anchored())?;
        let (mut pairs, mut thirds) = (Box::new([0; 1 << 16]), vec![ByteSet::default()]);
        let mut indexes = HashMap::default();
        for (first, state) in explorer.steps(start)? {
            for (second, state) in explorer.steps(state)? {
                pairs[usize::from(u16::from_le_bytes([first, second]))] = match indexes.entry(state) {
                    Entry::Occupied(known) => *known.get(),
                    Entry::Vacant(new) => *new.insert(index_in(&mut thirds, explorer.next_bytes(state)?)?),
                };
            }
        }
        let words = explorer.endings(start, MAX_SIMPLE)?;
        Ok(Self { pairs, thirds, simple_words: words.map(|words| words.iter().map(WordKey::of).collect()) })
    }

    /// Whether some pattern can start with the three bytes at `at`.
    #[inline]
    pub(super) fn admit(&self, text: &[u8], at: usize) -> bool {
        let Some(&[first, second, third]) = text.get(at..at + 3) else { return false };
        let thirds = &self.thirds[usize::from(self.pairs[usize::from(u16::from_le_bytes([first, second]))])];
        thirds[usize::from(third / 64)] >> (third % 64) & 1 == 1
    }
}

impl<'a> Explorer<'a> {
    fn new(dfa: &'a DFA) -> Self {
        Self { dfa, cache: dfa.create_cache(), known: HashMap::default() }
    }

    /// Each byte that leaves a pattern alive, with the next state.
    fn steps(&mut self, state: LazyStateID) -> Explored<Vec<(u8, LazyStateID)>> {
        let step = |byte| self.step(state, byte).transpose().map(|next| Ok((byte, next?)));
        (0..=u8::MAX).filter_map(step).collect()
    }

    fn next_bytes(&mut self, state: LazyStateID) -> Explored<ByteSet> {
        let mut set = ByteSet::default();
        self.steps(state)?.into_iter().for_each(|(byte, _)| set[usize::from(byte / 64)] |= 1 << (byte % 64));
        Ok(set)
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
        for byte in (0..=u8::MAX).filter(|byte| !byte.is_ascii_alphanumeric()) {
            if self.step(state, byte)?.is_some() {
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

/// Adds `set` if it is new.
fn index_in(sets: &mut Vec<ByteSet>, set: ByteSet) -> Explored<u16> {
    let index = sets.iter().position(|known| *known == set).unwrap_or_else(|| {
        sets.push(set);
        sets.len() - 1
    });
    Ok(index.try_into()?)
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
