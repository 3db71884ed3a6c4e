//! All patterns as one automaton, run from each place where a value could start.

use std::{
    panic::{RefUnwindSafe, UnwindSafe},
    sync::Arc,
};

use foldhash::HashSet;
use regex_automata::{
    Anchored, MatchKind,
    hybrid::{
        LazyStateID,
        dfa::{Cache, DFA},
    },
    nfa::thompson,
    util::{
        pool::{Pool, PoolGuard},
        start,
    },
};

use super::{PackError, openings::Openings, pattern::syntax};
use crate::text::words::is_boundary;

/// A run longer than this leaves a trail at each multiple of it.
const TRAIL_STEP: usize = 128;

type MakeScratch = Box<dyn Fn() -> Scratch + Send + Sync + UnwindSafe + RefUnwindSafe>;

/// A place, the state there, and how often the states had been renumbered.
type Footprint = (usize, LazyStateID, usize);

pub(super) struct Automaton {
    dfa: Arc<DFA>,
    /// The rule of each pattern.
    rules: Vec<usize>,
    scratches: Pool<Scratch, MakeScratch>,
    pub(super) openings: Openings,
}

struct Scratch {
    cache: Cache,
    /// The patterns that matched at the last start.
    matched: Vec<usize>,
    /// For each pattern, where those matches end.
    ends: Vec<Vec<usize>>,
}

pub(super) struct Search<'a> {
    automaton: &'a Automaton,
    scratch: PoolGuard<'a, Scratch, MakeScratch>,
    text: &'a [u8],
    /// Where long runs have been, and in what state. A run that meets a trail would only repeat it, so it
    /// stops there. That keeps the time linear on text such as `eyJ-eyJ-eyJ-...`.
    trails: HashSet<Footprint>,
}

impl Automaton {
    pub(super) fn new<'a>(patterns: impl Iterator<Item = (usize, &'a str)>) -> Result<Self, PackError> {
        let (rules, patterns): (Vec<_>, Vec<_>) = patterns.unzip();
        let dfa = DFA::builder()
            .configure(DFA::config().match_kind(MatchKind::All).cache_capacity(16 << 20))
            .syntax(syntax())
            .thompson(thompson::Config::new().utf8(false))
            .build_many(&patterns)
            .map_err(PackError::pattern)?;
        let openings = Openings::new(&dfa).map_err(PackError::pattern)?;
        let dfa = Arc::new(dfa);
        let for_pool = dfa.clone();
        Ok(Self {
            dfa,
            rules,
            scratches: Pool::new(Box::new(move || Scratch {
                cache: for_pool.create_cache(),
                matched: Vec::new(),
                ends: vec![Vec::new(); for_pool.pattern_len()],
            })),
            openings,
        })
    }

    /// `text` ends in a zero byte, which no match crosses.
    pub(super) fn search<'a>(&'a self, text: &'a [u8]) -> Search<'a> {
        Search { automaton: self, scratch: self.scratches.get(), text, trails: HashSet::default() }
    }
}

impl Search<'_> {
    /// In order, each rule that matches from `start` to a word boundary, with the ends of its matches.
    pub(super) fn matches_at(&mut self, start: usize) -> impl Iterator<Item = (usize, &[usize])> {
        let Scratch { matched, ends, .. } = &mut *self.scratch;
        matched.drain(..).for_each(|pattern| ends[pattern].clear());
        self.run(start);
        let Scratch { matched, ends, .. } = &mut *self.scratch;
        matched.sort_unstable();
        matched.iter().map(|&pattern| (self.automaton.rules[pattern], &ends[pattern][..]))
    }

    #[expect(clippy::expect_used, reason = "a lazy DFA fails only if it is configured to give up or to quit")]
    #[inline(never)]
    fn run(&mut self, start: usize) {
        let (dfa, scratch, text) = (&*self.automaton.dfa, &mut *self.scratch, self.text);
        let mut state = dfa.start_state(&mut scratch.cache, &anchored()).expect("the DFA has no quit bytes");
        let mut trail = (start + TRAIL_STEP + 1).next_multiple_of(TRAIL_STEP);
        for (at, &byte) in (start..).zip(&text[start..]) {
            state = dfa.next_state(&mut scratch.cache, state, byte).expect("the DFA never gives up");
            if state.is_tagged() {
                if state.is_dead() {
                    return;
                }
                // A match shows one byte after its end.
                if state.is_match() && is_boundary(text, at) {
                    scratch.note_matches(dfa, state, at);
                }
            }
            if byte == 0 {
                return;
            }
            if at == trail {
                trail += TRAIL_STEP;
                if meets(&mut self.trails, (at, state, scratch.cache.clear_count())) {
                    return;
                }
            }
        }
    }
}

impl Scratch {
    #[inline(never)]
    fn note_matches(&mut self, dfa: &DFA, state: LazyStateID, end: usize) {
        for index in 0..dfa.match_len(&self.cache, state) {
            let pattern = dfa.match_pattern(&self.cache, state, index).as_usize();
            if self.ends[pattern].is_empty() {
                self.matched.push(pattern);
            }
            self.ends[pattern].push(end);
        }
    }
}

#[cold]
#[inline(never)]
fn meets(trails: &mut HashSet<Footprint>, footprint: Footprint) -> bool {
    !trails.insert(footprint)
}

pub(super) fn anchored() -> start::Config {
    start::Config::new().anchored(Anchored::Yes)
}
