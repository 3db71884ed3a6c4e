//! Searches a view for runs of words whose letters and digits a filter knows.
//!
//! Each word costs one test of its first four letters and digits, however many values are known. Only
//! where that passes are the words joined, without what stands between them, and looked up.

use std::ops::Range;

use super::{
    Canonical, Filter,
    filter::{CASE_BIT, FIRST_PREFIX},
};
use crate::text::{Run, runs};

/// The most bytes between two words of one value.
const MAX_GAP: usize = 32;
/// The most words in one value.
const MAX_WORDS: usize = 96;

pub(crate) fn sight(text: &[u8], filters: &[&Filter]) -> Vec<Range<usize>> {
    let levels: Vec<&Filter> = filters.iter().flat_map(|filter| filter.levels()).collect();
    let (mut sighted, mut openings, mut key) = (Vec::new(), Vec::new(), Vec::new());
    if levels.is_empty() {
        return sighted;
    }
    runs(text, 0, MAX_WORDS, |run| {
        find_openings(text, run, &mut openings);
        for level in &levels {
            for first in level.opened_by(&openings[..run.own.end]) {
                follow(text, run, first, level, &mut key, &mut sighted);
            }
        }
    });
    sighted
}

/// For each word, the first four letters and digits from its start on. A short word borrows the rest from
/// the word after it, so this goes backwards.
fn find_openings(text: &[u8], run: &Run<'_>, openings: &mut Vec<u32>) {
    openings.resize(run.ends.len(), 0);
    let mut following = 0_u64;
    for (opening, (&start, &end)) in openings.iter_mut().zip(run.starts.iter().zip(run.ends)).rev() {
        let rest = &text[start as usize..];
        let padded = || std::array::from_fn(|index| rest.get(index).copied().unwrap_or(0));
        let bytes = u32::from_le_bytes(rest.first_chunk().copied().unwrap_or_else(padded))
            | u32::from_ne_bytes([CASE_BIT; 4]);
        let own_bits = 8 * (end - start).min(4);
        following = u64::from(bytes) & ((1 << own_bits) - 1) | following << own_bits;
        *opening = following as u32;
    }
}

/// Takes in word after word from `first`, for as long as some value starts that way.
fn follow(
    text: &[u8],
    run: &Run<'_>,
    first: usize,
    filter: &Filter,
    key: &mut Vec<u8>,
    sighted: &mut Vec<Range<usize>>,
) {
    let start = run.starts[first] as usize;
    let (mut prefix, mut reached) = (FIRST_PREFIX, start);
    key.clear();
    for (&from, &to) in run.starts[first..].iter().zip(&run.ends[first..]).take(MAX_WORDS) {
        let (gap, word) = (&text[reached..from as usize], &text[from as usize..to as usize]);
        if gap.len() > MAX_GAP || gap.contains(&0) || key.len() + word.len() > Canonical::MAX_BYTES {
            return;
        }
        key.extend(word.iter().map(|byte| byte | CASE_BIT));
        reached = to as usize;
        while let Some(so_far) = key.get(..prefix) {
            if !filter.has_prefix(so_far) {
                return;
            }
            prefix *= 2;
        }
        if filter.has_value(key) {
            sighted.push(start..reached);
        }
    }
}
