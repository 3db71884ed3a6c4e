//! Searches a view for runs of words whose letters and digits a filter knows.
//!
//! Each word costs one test of its first four letters and digits, however many values are known. Only
//! where that passes, and one of its first eight, are the words joined, without what stands between them, and
//! looked up.

use std::ops::Range;

use multiversion::multiversion;

use super::{
    Canonical, Filter,
    filter::{CASE_BIT, Digest, FIRST_PREFIX},
};
use crate::text::{Run, runs, scan};

/// The most bytes between two words of one value.
const MAX_GAP: usize = 32;
/// The most words in one value.
const MAX_WORDS: usize = 96;
/// Words are copied this many bytes at a time, whatever their length.
const STRIDE: usize = 16;

/// Which values a search is for.
#[derive(Clone, Copy)]
pub(crate) enum Round {
    Known,
    FoundHere,
}

/// Words that a filter may hold.
#[derive(Clone)]
pub(crate) struct Sighting {
    /// Which of its stretch's views has them, and where.
    pub(crate) view: u8,
    pub(crate) in_view: Range<u32>,
    /// From the start of the stretch.
    pub(crate) in_text: Range<u32>,
    pub(crate) digest: Digest,
    pub(crate) is_marked: bool,
}

/// The words from some word on, joined and with the case bit set.
#[derive(Default)]
struct Key {
    /// Ends in scratch.
    bytes: Vec<u8>,
    length: usize,
}

/// Consecutive words that start as some value does.
struct Lead {
    indexes: Range<usize>,
    digest: Digest,
}

/// Keeps its buffers from one text to the next.
pub(crate) struct Searcher<'f> {
    levels: Vec<&'f Filter>,
    openings: Vec<u64>,
    key: Key,
    leads: Vec<Lead>,
}

impl<'f> Searcher<'f> {
    pub(crate) fn new(filters: &[&'f Filter]) -> Self {
        let levels = filters.iter().flat_map(|filter| filter.levels()).collect();
        Self { levels, openings: Vec::new(), key: Key::default(), leads: Vec::new() }
    }

    /// Whether its filters hold no value.
    pub(crate) fn is_idle(&self) -> bool {
        self.levels.is_empty()
    }

    /// Shows `sighted` each range, the digest of its words, and whether their value may be marked.
    pub(crate) fn search(&mut self, text: &[u8], mut sighted: impl FnMut(Range<usize>, Digest, bool)) {
        let Self { levels, openings, key, leads } = self;
        if text.is_empty() {
            return;
        }
        runs(text, 0, MAX_WORDS, |run| {
            openings.resize(run.len(), 0);
            find_openings(text, run, openings);
            for level in &*levels {
                leads.clear();
                level
                    .opened_by(&openings[..run.own.end], |first| follow(text, run, first, level, key, leads));
                // Tested together, the leads wait for memory at the same time.
                for index in scan::pick(leads, |lead| level.has_value(lead.digest)) {
                    let Lead { indexes, digest } = &leads[index];
                    if let Some(span) = span(text, run, indexes.clone()) {
                        sighted(span, *digest, level.has_mark(*digest));
                    }
                }
            }
        });
    }
}

/// For each word, the first eight letters and digits from its start on. A short word borrows the rest from
/// the word after it, so this goes backwards.
#[multiversion(targets("x86_64+avx2+bmi1+bmi2+lzcnt+popcnt"))]
fn find_openings(text: &[u8], run: &Run<'_>, openings: &mut [u64]) {
    /// For each length of a word, the factor that moves other bytes past it.
    const SHIFTS: [u64; 9] = [1, 1 << 8, 1 << 16, 1 << 24, 1 << 32, 1 << 40, 1 << 48, 1 << 56, 0];
    let mut following = 0_u64;
    for (opening, word) in openings.iter_mut().zip(run.words(0..run.len())).rev() {
        let shift = SHIFTS[(word.end - word.start).min(8)];
        let bytes = u64::from_le_bytes(scan::window(text, word.start)) | u64::from_ne_bytes([CASE_BIT; 8]);
        following = bytes & shift.wrapping_sub(1) | following.wrapping_mul(shift);
        *opening = following;
    }
}

/// Takes in word after word from `first`, for as long as some value starts that way.
#[inline(never)]
fn follow(text: &[u8], run: &Run<'_>, first: usize, filter: &Filter, key: &mut Key, leads: &mut Vec<Lead>) {
    let mut prefix = FIRST_PREFIX;
    key.length = 0;
    for (last, word) in (first..).zip(run.words(first..run.len().min(first + MAX_WORDS))) {
        let Some(key) = key.push(text, word) else { return };
        while let Some(so_far) = key.get(..prefix) {
            if !filter.has_prefix(so_far) {
                return;
            }
            prefix *= 2;
        }
        leads.push(Lead { indexes: first..last + 1, digest: Digest::of(key) });
    }
}

impl Key {
    /// The key with `word` added, unless no value is that long.
    #[inline]
    fn push(&mut self, text: &[u8], word: Range<usize>) -> Option<&[u8]> {
        let length = Some(self.length + word.len()).filter(|&length| length <= Canonical::MAX_BYTES)?;
        if self.bytes.len() < length + STRIDE {
            self.bytes.resize(2 * (length + STRIDE), 0);
        }
        let mut done = 0;
        while done < word.len() {
            let bytes = scan::window::<STRIDE>(text, word.start + done).map(|byte| byte | CASE_BIT);
            self.bytes[self.length + done..][..STRIDE].copy_from_slice(&bytes);
            done += STRIDE;
        }
        self.length = length;
        Some(&self.bytes[..length])
    }
}

/// The bytes from the first of some words to the last, if they are near enough to be one value.
fn span(text: &[u8], run: &Run<'_>, indexes: Range<usize>) -> Option<Range<usize>> {
    let mut words = run.words(indexes);
    let first = words.next()?;
    words.try_fold(first, |span, word| {
        let gap = &text[span.end..word.start];
        (gap.len() <= MAX_GAP && gap.iter().all(|&byte| byte != 0)).then_some(span.start..word.end)
    })
}
