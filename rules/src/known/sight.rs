//! Searches a view for runs of words whose letters and digits a filter knows.
//!
//! The words are first packed together without what stands between them. A value is then one slice,
//! however the text spaces it, and the cost per word does not depend on how many values are known.

use std::ops::Range;

use super::{
    Canonical, Filter,
    filter::{CASE_BIT, FIRST_PREFIX},
};
use crate::text::{Run, runs};

/// Words are copied in pieces of this many bytes, and the next word overwrites the excess.
const PIECE: usize = 16;
/// The most bytes between two words of one value.
const MAX_GAP: usize = 32;
/// The most words in one value.
const MAX_WORDS: usize = 96;

pub(crate) fn sight(text: &[u8], filters: &[&Filter]) -> Vec<Range<usize>> {
    let levels: Vec<&Filter> = filters.iter().flat_map(|filter| filter.levels()).collect();
    let mut sighted = Vec::new();
    if levels.is_empty() {
        return sighted;
    }
    let mut packed = Packed::default();
    runs(text, 0, MAX_WORDS, |run| {
        packed.fill(text, run);
        levels.iter().for_each(|level| Window { text, run, packed: &packed }.search(level, &mut sighted));
    });
    sighted
}

#[derive(Default)]
struct Packed {
    bytes: Vec<u8>,
    /// Where each word starts in `bytes`, and where the last one ends.
    offsets: Vec<u32>,
}

struct Window<'a> {
    text: &'a [u8],
    run: &'a Run<'a>,
    packed: &'a Packed,
}

impl Packed {
    fn fill(&mut self, text: &[u8], Run { starts, ends, .. }: &Run<'_>) {
        let spanned = ends.last().zip(starts.first()).map_or(0, |(end, start)| (end - start) as usize);
        let longest = Canonical::MAX_BYTES + 1;
        self.bytes.resize(spanned.min(ends.len() * longest) + PIECE, 0);
        let (bytes, mut length) = (&mut self.bytes[..], 0);
        self.offsets.clear();
        self.offsets.push(0);
        self.offsets.extend(starts.iter().zip(*ends).map(|(&start, &end)| {
            let (rest, size) = (&text[start as usize..], longest.min((end - start) as usize));
            match rest.first_chunk::<PIECE>() {
                Some(piece) if size <= PIECE => {
                    bytes[length..length + PIECE].copy_from_slice(&piece.map(|byte| byte | CASE_BIT));
                }
                _ => bytes[length..length + size]
                    .iter_mut()
                    .zip(rest)
                    .for_each(|(to, from)| *to = from | CASE_BIT),
            }
            length += size;
            length as u32
        }));
    }
}

impl Window<'_> {
    /// Searches from each of the run's own words.
    fn search(&self, filter: &Filter, sighted: &mut Vec<Range<usize>>) {
        let (Packed { bytes, offsets }, has_short) = (self.packed, filter.has_short());
        for (word, &offset) in offsets[..self.run.own.end].iter().enumerate() {
            let opening =
                bytes[offset as usize..].first_chunk().map_or(0, |&bytes| u32::from_le_bytes(bytes));
            if filter.has_opening(opening) || (has_short && filter.has_opening(opening & 0xffff)) {
                self.follow(word, filter, sighted);
            }
        }
    }

    /// Takes in word after word from `first`, for as long as some value starts that way.
    fn follow(&self, first: usize, filter: &Filter, sighted: &mut Vec<Range<usize>>) {
        let (Packed { bytes, offsets }, Run { starts, ends, .. }) = (self.packed, self.run);
        let from = offsets[first] as usize;
        let mut prefix = FIRST_PREFIX;
        for last in first..ends.len() {
            let key = &bytes[from..offsets[last + 1] as usize];
            if key.len() > Canonical::MAX_BYTES
                || last - first == MAX_WORDS
                || (last > first && !self.joins(last))
            {
                return;
            }
            while let Some(start) = key.get(..prefix) {
                if !filter.has_prefix(start) {
                    return;
                }
                prefix *= 2;
            }
            if filter.has_value(key) {
                sighted.push(starts[first] as usize..ends[last] as usize);
            }
        }
    }

    /// Whether `word` can belong to the same value as the word before it.
    fn joins(&self, word: usize) -> bool {
        let gap = &self.text[self.run.ends[word - 1] as usize..self.run.starts[word] as usize];
        gap.len() <= MAX_GAP && gap.iter().all(|&byte| byte != 0)
    }
}
