//! Says quickly, and in little memory, that most words start no known value.

use std::{
    hash::{BuildHasher, Hasher},
    iter,
    sync::{
        LazyLock, OnceLock,
        atomic::{
            AtomicBool, AtomicU64, AtomicUsize,
            Ordering::{Acquire, Relaxed, Release},
            fence,
        },
    },
};

use foldhash::quality::RandomState;
use smallvec::SmallVec;

use super::Canonical;
use crate::text::scan::pick;

/// Filters hold bytes with this bit set, which puts letters in lower case without a test.
pub(super) const CASE_BIT: u8 = 0x20;
/// The shortest prefix that is held beside a value. Each longer one is twice the one before.
pub(super) const FIRST_PREFIX: usize = 8;
/// A full filter hands new values to one this many times its size.
const GROWTH: usize = 8;

static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::default);

/// A Bloom filter of canonical values that is read without a lock. It never misses a value that was
/// inserted, and what it reports is then looked up exactly.
pub struct Filter {
    /// The first four bytes of each value, or the first two of a shorter one.
    openings: Openings,
    /// The same, of only those values that are too short to have a prefix.
    unprefixed: Openings,
    prefixes: Bits,
    values: Bits,
    has_short: AtomicBool,
    count: AtomicUsize,
    /// Sums of a hash of each insertion that has begun, and of each that is complete.
    begun: AtomicU64,
    stamp: AtomicU64,
    capacity: usize,
    overflow: OnceLock<Box<Filter>>,
}

/// The hash of a value's bytes with the case bit set.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Digest(u64);

/// One bit for each opening. Their number is a power of two.
struct Openings(Bits);

struct Bits(Box<[AtomicU64]>);

impl Filter {
    /// Takes about six bytes for each value of `capacity`, and grows when it has more.
    pub fn with_capacity(capacity: usize) -> Self {
        let capacity = capacity.max(64);
        Self {
            openings: Openings::new(capacity * 128),
            unprefixed: Openings::new(capacity * 16),
            prefixes: Bits::new(capacity * 16),
            values: Bits::new(capacity * 32),
            has_short: AtomicBool::new(false),
            count: AtomicUsize::new(0),
            begun: AtomicU64::new(0),
            stamp: AtomicU64::new(0),
            capacity,
            overflow: OnceLock::new(),
        }
    }

    pub fn insert(&self, value: &Canonical) {
        self.add(value, false);
    }

    /// A marked value counts even where a detector has found it anyway, as one with an owner does.
    pub fn insert_marked(&self, value: &Canonical) {
        let key = key(value);
        if !self.levels().any(|level| level.has_mark(Digest::of(&key)) && level.holds(&key)) {
            self.add(value, true);
        }
    }

    fn add(&self, value: &Canonical, is_marked: bool) {
        if self.count.load(Relaxed) >= self.capacity {
            return self
                .overflow
                .get_or_init(|| Box::new(Self::with_capacity(self.capacity * GROWTH)))
                .add(value, is_marked);
        }
        let key = key(value);
        let opening = match key[..] {
            [a, b, c, d, ..] => [a, b, c, d],
            [a, b, ..] => {
                self.has_short.store(true, Relaxed);
                [a, b, 0, 0]
            }
            _ => return,
        };
        self.openings.set(u32::from_le_bytes(opening));
        if key.len() < FIRST_PREFIX {
            self.unprefixed.set(u32::from_le_bytes(opening));
        }
        prefixes(&key).for_each(|prefix| self.prefixes.set(self.prefixes.probe(Digest::of(prefix).0)));
        let digest = Digest::of(&key);
        let hash = HASHER.hash_one((digest, is_marked, self.capacity));
        self.count.fetch_add(1, Relaxed);
        self.begun.fetch_add(hash, Relaxed);
        fence(Release);
        let mark = is_marked.then(|| self.mark_probe(digest));
        self.value_probes(digest).into_iter().chain(mark).for_each(|probe| self.values.set(probe));
        self.stamp.fetch_add(hash, Release);
    }

    /// Changes with the values in `filters`. A search that starts afterwards finds all that it stands for.
    pub(crate) fn stamp(filters: &[&Self]) -> u64 {
        let levels = filters.iter().flat_map(|filter| filter.levels());
        levels.map(|level| level.stamp.load(Acquire)).fold(0, u64::wrapping_add)
    }

    /// Whether every search since `stamp` was taken has seen just those values.
    pub(crate) fn are_still(filters: &[&Self], stamp: u64) -> bool {
        fence(Acquire);
        let levels = filters.iter().flat_map(|filter| filter.levels());
        levels.map(|level| level.begun.load(Relaxed)).fold(0, u64::wrapping_add) == stamp
    }

    /// Whether a search of a text that holds `value` is sure to report it.
    pub fn may_hold(&self, value: &Canonical) -> bool {
        let key = key(value);
        self.levels().any(|level| level.holds(&key))
    }

    /// Whether more text could make `start` into one of the values.
    pub(crate) fn may_begin(&self, start: &Canonical) -> bool {
        let key = key(start);
        self.levels().any(|level| key.len() < size_of::<u32>() || level.has_way_to(&key))
    }

    /// This filter and those that it overflowed into, unless they are empty.
    pub(super) fn levels(&self) -> impl Iterator<Item = &Self> {
        iter::successors(Some(self), |level| level.overflow.get().map(Box::as_ref))
            .filter(|level| level.count.load(Relaxed) > 0)
    }

    /// Visits the indexes of those `starts` that some value may have. Each is as long as the first prefix.
    pub(super) fn opened_by(&self, starts: &[u64], visit: impl FnMut(usize)) {
        let (has, has_unprefixed) = (self.openings.test(), self.unprefixed.test());
        // Among millions of values, most words have the opening of one. Few have its prefix too.
        let goes_on = |&index: &usize| {
            has_unprefixed(starts[index] as u32) | self.has_prefix(&starts[index].to_le_bytes())
        };
        if self.has_short.load(Relaxed) {
            pick(starts, move |&start| has(start as u32) | has(start as u32 & 0xffff))
                .filter(|index| goes_on(index) | has_unprefixed(starts[*index] as u32 & 0xffff))
                .for_each(visit);
        } else {
            pick(starts, move |&start| has(start as u32)).filter(goes_on).for_each(visit);
        }
    }

    #[inline]
    pub(super) fn has_prefix(&self, key: &[u8]) -> bool {
        self.prefixes.has(self.prefixes.probe(Digest::of(key).0))
    }

    /// Reads two words of one cache line.
    #[inline]
    pub(super) fn has_value(&self, digest: Digest) -> bool {
        let [first, second] = self.value_probes(digest);
        self.values.has(first) & self.values.has(second)
    }

    /// Reads the same cache line.
    pub(super) fn has_mark(&self, digest: Digest) -> bool {
        self.values.has(self.mark_probe(digest))
    }

    fn holds(&self, key: &[u8]) -> bool {
        self.has_value(Digest::of(key))
            && self.has_way_to(key)
            && (key.len() >= FIRST_PREFIX || self.unprefixed.has_start_of(key))
    }

    /// Whether a search of a text would get as far as `key`.
    fn has_way_to(&self, key: &[u8]) -> bool {
        self.openings.has_start_of(key) && prefixes(key).all(|prefix| self.has_prefix(prefix))
    }

    fn mark_probe(&self, Digest(hash): Digest) -> (usize, u64) {
        (self.values.word(hash), self.values.probe(hash.wrapping_mul(0xd6e8_feb8_6659_fd93) >> 40).1)
    }

    fn value_probes(&self, Digest(hash): Digest) -> [(usize, u64); 2] {
        let (word, bits) = self.values.probe(hash);
        [(word, bits), (word ^ 1, self.values.probe(hash.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40).1)]
    }
}

impl Digest {
    #[inline]
    pub(super) fn of(key: &[u8]) -> Self {
        let mut hasher = HASHER.build_hasher();
        hasher.write(key);
        Self(hasher.finish())
    }
}

impl Openings {
    const MAX_BITS: usize = 1 << 19;

    fn new(bits: usize) -> Self {
        Self(Bits::new(bits.next_power_of_two().min(Self::MAX_BITS)))
    }

    fn set(&self, opening: u32) {
        let (word, bit) = Self::place(opening, self.0.0.len() - 1);
        self.0.set((word, 1 << bit));
    }

    fn has_start_of(&self, key: &[u8]) -> bool {
        key.first_chunk().is_some_and(|&opening| self.test()(u32::from_le_bytes(opening)))
    }

    /// Says whether an opening was set. It holds all that it needs in registers.
    #[inline]
    fn test(&self) -> impl Fn(u32) -> bool + Copy {
        let last = self.0.0.len() - 1;
        let words = &self.0.0[..=last];
        move |opening| {
            let (word, bit) = Self::place(opening, last);
            words[word].load(Relaxed) >> bit & 1 == 1
        }
    }

    #[inline]
    fn place(opening: u32, last_word: usize) -> (usize, u32) {
        let spread = opening.wrapping_mul(0x9e37_79b1) >> (u32::BITS - Self::MAX_BITS.ilog2());
        ((spread / 64) as usize & last_word, spread % 64)
    }
}

impl Bits {
    fn new(bits: usize) -> Self {
        Self(iter::repeat_with(AtomicU64::default).take(2 * bits.div_ceil(128)).collect())
    }

    #[inline]
    fn word(&self, hash: u64) -> usize {
        (((hash >> 32) * self.0.len() as u64) >> 32) as usize
    }

    /// A word and four bits of it, so that a test reads one cache line.
    fn probe(&self, hash: u64) -> (usize, u64) {
        (self.word(hash), (0..4).fold(0, |bits, index| bits | 1 << (hash >> (6 * index) & 63)))
    }

    fn set(&self, (word, bits): (usize, u64)) {
        self.0[word].fetch_or(bits, Relaxed);
    }

    #[inline]
    fn has(&self, (word, bits): (usize, u64)) -> bool {
        self.0[word].load(Relaxed) & bits == bits
    }
}

fn key(value: &Canonical) -> SmallVec<u8, 64> {
    let mut key = SmallVec::from(value.as_bytes());
    key.iter_mut().for_each(|byte| *byte |= CASE_BIT);
    key
}

fn prefixes(key: &[u8]) -> impl Iterator<Item = &[u8]> {
    iter::successors(Some(FIRST_PREFIX), |length| Some(length * 2)).map_while(|length| key.get(..length))
}
