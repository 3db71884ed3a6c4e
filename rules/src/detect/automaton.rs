//! All patterns as one automaton, run from each place where a value could start.

use std::{
    cmp::Reverse,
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

use super::{PackError, pattern::syntax};
use crate::text::words::is_boundary;

/// A run longer than this leaves a trail at each multiple of it.
const TRAIL_STEP: usize = 128;

type MakeCache = Box<dyn Fn() -> Cache + Send + Sync + UnwindSafe + RefUnwindSafe>;

pub(super) struct Automaton {
    dfa: Arc<DFA>,
    /// The rule of each pattern.
    rules: Vec<usize>,
    caches: Pool<Cache, MakeCache>,
    /// The one prefilter: a bit for each three bytes that some pattern can start with. It is derived from
    /// the patterns, so a rule cannot disagree with it.
    openings: Vec<u64>,
    /// What a byte adds to an index into `openings`, for each of the three positions.
    weights: Box<[[u32; 256]; 3]>,
}

pub(super) struct Match {
    pub(super) rule: usize,
    pub(super) end: usize,
}

pub(super) struct Search<'a> {
    automaton: &'a Automaton,
    cache: PoolGuard<'a, Cache, MakeCache>,
    text: &'a [u8],
    matches: Vec<Match>,
    /// Where long runs have been, and in what state. A run that meets a trail would only repeat it, so it
    /// stops there. That keeps the time linear on text such as `eyJ-eyJ-eyJ-...`.
    trails: HashSet<(usize, LazyStateID, usize)>,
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
        let classes = dfa.byte_classes();
        let count = classes.alphabet_len() as u32;
        let weights = Box::new(
            [count * count, count, 1]
                .map(|weight| std::array::from_fn(|byte| u32::from(classes.get(byte as u8)) * weight)),
        );
        let mut openings = vec![0; count.pow(3).div_ceil(64) as usize];
        for index in live_openings(&dfa, &weights).map_err(PackError::pattern)? {
            openings[index / 64] |= 1 << (index % 64);
        }
        let dfa = Arc::new(dfa);
        let for_pool = dfa.clone();
        Ok(Self {
            dfa,
            rules,
            caches: Pool::new(Box::new(move || for_pool.create_cache())),
            openings,
            weights,
        })
    }

    #[inline]
    pub(super) fn may_start(&self, text: &[u8], at: usize) -> bool {
        let Some(&[a, b, c]) = text[at..].first_chunk() else { return false };
        let [first, second, third] = &*self.weights;
        let index = (first[usize::from(a)] + second[usize::from(b)] + third[usize::from(c)]) as usize;
        self.openings[index / 64] >> (index % 64) & 1 == 1
    }

    /// `text` ends in a zero byte, which no match crosses.
    pub(super) fn search<'a>(&'a self, text: &'a [u8]) -> Search<'a> {
        Search {
            automaton: self,
            cache: self.caches.get(),
            text,
            matches: Vec::new(),
            trails: HashSet::default(),
        }
    }
}

impl Search<'_> {
    /// The matches that start at `start` and end at a word boundary, by rule and longest first.
    #[expect(clippy::expect_used, reason = "a lazy DFA fails only if it is configured to give up or to quit")]
    pub(super) fn matches_at(&mut self, start: usize) -> &[Match] {
        let (dfa, cache) = (&*self.automaton.dfa, &mut *self.cache);
        self.matches.clear();
        let mut state = dfa.start_state(cache, &anchored()).expect("the DFA has no quit bytes");
        for (at, &byte) in (start..).zip(&self.text[start..]) {
            state = dfa.next_state(cache, state, byte).expect("the DFA never gives up");
            if state.is_dead() {
                break;
            }
            // A match shows one byte after its end.
            if state.is_match() && is_boundary(self.text, at) {
                for index in 0..dfa.match_len(cache, state) {
                    let rule = self.automaton.rules[dfa.match_pattern(cache, state, index)];
                    self.matches.push(Match { rule, end: at });
                }
            }
            let on_trail = at % TRAIL_STEP == 0 && at - start > TRAIL_STEP;
            if byte == 0 || (on_trail && !self.trails.insert((at, state, cache.clear_count()))) {
                break;
            }
        }
        self.matches.sort_unstable_by_key(|found| (found.rule, Reverse(found.end)));
        &self.matches
    }
}

fn live_openings(dfa: &DFA, weights: &[[u32; 256]; 3]) -> Result<Vec<usize>, Box<dyn std::error::Error>> {
    let bytes: Vec<u8> = dfa.byte_classes().representatives(..).filter_map(|unit| unit.as_u8()).collect();
    let mut cache = dfa.create_cache();
    let mut live = vec![(0, dfa.start_state(&mut cache, &anchored())?)];
    for weight in weights {
        for (index, state) in std::mem::take(&mut live) {
            for &byte in &bytes {
                let next = dfa.next_state(&mut cache, state, byte)?;
                live.extend((!next.is_dead()).then_some((index + weight[usize::from(byte)] as usize, next)));
            }
        }
    }
    match cache.clear_count() {
        0 => Ok(live.into_iter().map(|(index, _)| index).collect()),
        _ => Err("the patterns start in too many ways".into()),
    }
}

fn anchored() -> start::Config {
    start::Config::new().anchored(Anchored::Yes)
}
