//! Remembers what was found in long texts, because an agent sends all of its history with every turn.
//!
//! It holds offsets under keyed digests: no text, and no decision.

use std::{ops::Range, sync::Arc};

use parking_lot::Mutex;
use polyval::{Polyval, universal_hash::UniversalHash};
use quick_cache::{Weighter, sync::Cache};

use crate::{
    detect::{Detector, Hit, Reading},
    known::{Round, Sighting},
    topics::Term,
};

const MAX_BYTES: u64 = 16 << 20;
const USUAL_NOTE_BYTES: u64 = 1024;
/// A note has room for this many sightings of each round, and for two more with each hit.
const MIN_SIGHTINGS: usize = 8;

pub(crate) type Fingerprint = [u8; 16];

pub(crate) struct Memo {
    /// Two texts of a gigabyte collide with odds of 2^-100, as long as no fingerprint leaves the process.
    hasher: Polyval,
    notes: Cache<Fingerprint, Arc<Note>, ByBytes>,
}

/// What is known of one text. Offsets count from its start.
pub(crate) struct Note {
    /// Each with the position of its rule.
    hits: Box<[(Range<u32>, u32)]>,
    terms: Box<[(Range<usize>, &'static Term)]>,
    searches: [Mutex<Search>; 2],
}

/// The latest search for known values in one round.
#[derive(Default)]
struct Search {
    /// The stamp of its filters.
    stamp: Option<u64>,
    sighted: Box<[Sighting]>,
}

#[derive(Clone)]
struct ByBytes;

impl Memo {
    /// Fails if the system has no randomness.
    pub(crate) fn new() -> Option<Self> {
        let mut key = [0; 16];
        getrandom::fill(&mut key).ok()?;
        let notes = Cache::with_weighter((MAX_BYTES / USUAL_NOTE_BYTES) as usize, MAX_BYTES, ByBytes);
        Some(Self { hasher: Polyval::new(&key.into()), notes })
    }

    /// The agent is a part of it, or the time of a reply would tell one what another has sent.
    pub(crate) fn fingerprint(&self, agent: &str, label: &str, text: &str) -> Fingerprint {
        let (mut hasher, parts) = (self.hasher.clone(), [agent, label, text]);
        hasher.update_padded(parts.map(|part| (part.len() as u32 + 1).to_le_bytes()).as_flattened());
        parts.iter().for_each(|part| hasher.update_padded(part.as_bytes()));
        hasher.finalize().into()
    }

    pub(crate) fn get(&self, fingerprint: &Fingerprint) -> Option<Arc<Note>> {
        self.notes.get(fingerprint)
    }

    /// `reading` is of the text that stands at `start`.
    pub(crate) fn add(
        &self,
        fingerprint: Fingerprint,
        detector: &Detector,
        reading: &Reading<'_>,
        start: usize,
    ) -> Arc<Note> {
        let own = |range: &Range<usize>| range.start - start..range.end - start;
        let hits = reading.hits.iter().filter_map(|hit| {
            let (range, rule) = (own(&hit.range), detector.rules.element_offset(hit.rule)?);
            Some((range.start as u32..range.end as u32, rule as u32))
        });
        let terms = reading.terms.iter().map(|(range, term)| (own(range), *term));
        let note =
            Arc::new(Note { hits: hits.collect(), terms: terms.collect(), searches: Default::default() });
        self.notes.insert(fingerprint, note.clone());
        note
    }
}

impl Note {
    /// Adds to `reading` what the detectors found, for a text that stands at `start`.
    pub(crate) fn recall<'d>(&self, detector: &'d Detector, start: usize, reading: &mut Reading<'d>) {
        reading.hits.extend(self.hits.iter().map(|(range, rule)| Hit {
            rule: &detector.rules[*rule as usize],
            range: start + range.start as usize..start + range.end as usize,
        }));
        reading
            .terms
            .extend(self.terms.iter().map(|(range, term)| (start + range.start..start + range.end, *term)));
    }

    /// Adds to `sighted` what a search with filters of this `stamp` found, if that was the latest.
    pub(crate) fn recall_search(&self, round: Round, stamp: u64, sighted: &mut Vec<Sighting>) -> bool {
        let search = self.searches[round as usize].lock();
        let is_current = search.stamp == Some(stamp);
        if is_current {
            sighted.extend_from_slice(&search.sighted);
        }
        is_current
    }

    pub(crate) fn keep_search(&self, round: Round, stamp: u64, sighted: &[Sighting]) {
        if sighted.len() <= self.room() {
            *self.searches[round as usize].lock() = Search { stamp: Some(stamp), sighted: sighted.into() };
        }
    }

    fn room(&self) -> usize {
        MIN_SIGHTINGS + 2 * self.hits.len()
    }
}

impl Weighter<Fingerprint, Arc<Note>> for ByBytes {
    fn weight(&self, _: &Fingerprint, note: &Arc<Note>) -> u64 {
        let sightings = note.searches.len() * note.room() * size_of::<Sighting>();
        (size_of::<Note>() + size_of_val(&*note.hits) + size_of_val(&*note.terms) + sightings) as u64
    }
}
