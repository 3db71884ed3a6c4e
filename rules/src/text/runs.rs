//! A view's words as an array, a thousand at a time, for the detectors that go word by word.

use std::ops::Range;

use multiversion::multiversion;

use super::{
    scan::{BLOCK, Offsets, pick},
    words::{self, Block, Blocks},
};

const RUN_WORDS: usize = 1024;
/// More than the starts and ends in one block, and the scratch that is written after them.
const BLOCK_ROOM: usize = BLOCK + 8;

/// For each byte, the positions of its set bits.
static POSITIONS: [[u32; 8]; 256] = {
    let (mut table, mut byte) = ([[0; 8]; 256], 0);
    while byte < 256 {
        let (mut positions, mut bits, mut count) = ([0; 8], byte as u8, 0);
        while bits != 0 {
            positions[count] = bits.trailing_zeros();
            (bits, count) = (bits & (bits - 1), count + 1);
        }
        table[byte] = positions;
        byte += 1;
    }
    table
};

/// Consecutive words. Those before and after `own` belong to other runs, and are here as context.
pub(crate) struct Run<'a> {
    /// The start and end of each word.
    bounds: &'a [[u32; 2]],
    pub(crate) own: Range<usize>,
}

/// Visits runs that own each word of `text` once, with `behind` and `ahead` words of context where it has
/// them.
#[inline]
pub(crate) fn runs(text: &[u8], behind: usize, ahead: usize, visit: impl FnMut(&Run<'_>)) {
    runs_and_blocks(text, behind, ahead, |_| (), visit);
}

/// As [`runs`], and shows `note` each block on the way.
#[inline]
pub(crate) fn runs_and_blocks(
    text: &[u8],
    behind: usize,
    ahead: usize,
    mut note: impl FnMut(&Block),
    mut visit: impl FnMut(&Run<'_>),
) {
    // Words that touch are never shorter than two bytes on average, so there is at most one edge for each offset.
    let mut edges = vec![0; (text.len() + 1).min(2 * RUN_WORDS) + BLOCK_ROOM];
    let (mut blocks, mut count, mut first) = (words::blocks(text), 0, 0);
    loop {
        count = fill(&mut edges, count, &mut blocks, &mut note);
        let is_full = count >= 2 * RUN_WORDS;
        let bounds = edges[..count].as_chunks().0;
        let done = bounds.len() - if is_full { ahead } else { 0 };
        visit(&Run { bounds, own: first..done });
        if !is_full {
            return;
        }
        edges.copy_within(2 * (done - behind)..count, 0);
        (count, first) = (count - 2 * (done - behind), behind);
    }
}

/// Adds to the first `count` of `edges` until a run is full or the blocks end, and returns the new count.
#[multiversion(targets("x86_64+avx2+bmi1+bmi2+lzcnt+popcnt"))]
fn fill<N: FnMut(&Block)>(
    edges: &mut [u32],
    mut count: usize,
    blocks: &mut Blocks<'_>,
    note: &mut N,
) -> usize {
    while count < 2 * RUN_WORDS
        && let Some(block) = blocks.next()
    {
        note(&block);
        count += write_edges(&block, &mut edges[count..][..BLOCK_ROOM]);
    }
    count
}

/// Writes the offsets at which words start and end in `block`, eight at a time, and returns their number.
#[inline(always)]
fn write_edges(block: &Block, edges: &mut [u32]) -> usize {
    if block.starts & block.ends != 0 {
        return write_touching_edges(block.offset, block.starts, block.ends, edges);
    }
    let (mut offset, mut count) = (block.offset as u32, 0);
    for byte in (block.starts | block.ends).to_le_bytes() {
        let offsets = POSITIONS[usize::from(byte)].map(|position| offset + position);
        edges[count % BLOCK..][..8].copy_from_slice(&offsets);
        (offset, count) = (offset + 8, count + byte.count_ones() as usize);
    }
    count
}

/// The same where a word starts at the end of another, as in Chinese.
#[inline(never)]
fn write_touching_edges(first: usize, starts: u64, ends: u64, edges: &mut [u32]) -> usize {
    Offsets::new(0, starts | ends).fold(0, |count, at| {
        edges[count..][..2].fill((first + at) as u32);
        count + 1 + ((starts & ends) >> at & 1) as usize
    })
}

impl Run<'_> {
    /// How many words it has, with those of the context.
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.bounds.len()
    }

    #[inline]
    pub(crate) fn word(&self, index: usize) -> Option<Range<usize>> {
        self.bounds.get(index).map(range)
    }

    /// The indexes of its own words that pass `test`.
    #[inline]
    pub(crate) fn pick(&self, test: impl Fn(Range<usize>) -> bool + Copy) -> impl Iterator<Item = usize> {
        pick(&self.bounds[self.own.clone()], move |bounds| test(range(bounds)))
            .map(|position| self.own.start + position)
    }

    #[inline]
    pub(crate) fn words(
        &self,
        indexes: Range<usize>,
    ) -> impl ExactSizeIterator<Item = Range<usize>> + DoubleEndedIterator {
        self.bounds[indexes].iter().map(range)
    }
}

#[inline]
fn range(&[start, end]: &[u32; 2]) -> Range<usize> {
    start as usize..end as usize
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_word_is_owned_once_and_has_its_context() {
        let (text, mut owned) = ("ab cde ".repeat(5000), Vec::new());
        runs(text.as_bytes(), 2, 3, |run| {
            assert!(run.own.start == 2 || owned.is_empty());
            owned.extend(run.words(run.own.clone()));
            assert!(run.own.end + 3 == run.len() || owned.len() == 10_000);
        });
        assert!(owned.into_iter().eq((0..5000).flat_map(|at| [7 * at..7 * at + 2, 7 * at + 3..7 * at + 6])));
    }

    #[test]
    fn words_may_touch() {
        let (text, mut words) = ("a田".repeat(3000), Vec::new());
        runs(text.as_bytes(), 2, 3, |run| words.extend(run.words(run.own.clone())));
        assert!(words.into_iter().eq((0..3000).flat_map(|at| [4 * at..4 * at + 1, 4 * at + 1..4 * at + 4])));
    }
}
