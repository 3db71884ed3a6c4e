//! Searches a view for runs of words whose letters and digits a filter knows.
//!
//! The words are first packed together without what stands between them. A value is then one slice,
//! however the text spaces it, and the cost per word does not depend on how many values are known.

use std::ops::Range;

use super::{
    Canonical, Filter,
    filter::{CASE_BIT, FIRST_PREFIX},
};
use crate::text::words;

/// How many words are packed at a time.
const WINDOW: usize = 4096;
/// Words are copied in pieces of this many bytes, and the next word overwrites the excess.
const PIECE: usize = 16;
/// The most bytes between two words of one value, and the most of those that are not spaces.
const MAX_GAP: usize = 32;
const MAX_GAP_PUNCTUATION: usize = 3;

pub(crate) fn sight(text: &[u8], filters: &[&Filter]) -> Vec<Range<usize>> {
    let levels: Vec<&Filter> = filters.iter().flat_map(|filter| filter.levels()).collect();
    let mut sighted = Vec::new();
    if levels.is_empty() {
        return sighted;
    }
    let mut window = Window::new(text);
    for block in words::blocks(text) {
        window.starts.extend(block.offsets(block.starts).map(|at| at as u32));
        window.ends.extend(block.offsets(block.ends).map(|at| at as u32));
        if window.ends.len() >= WINDOW {
            // A value has at most one word per byte. Those that may go on are left for the next window.
            window.search(window.ends.len() - Canonical::MAX_BYTES, &levels, &mut sighted);
        }
    }
    window.search(window.ends.len(), &levels, &mut sighted);
    sighted
}

struct Window<'a> {
    text: &'a [u8],
    starts: Vec<u32>,
    ends: Vec<u32>,
    packed: Vec<u8>,
    /// Where each word starts in `packed`, and where the last one ends.
    offsets: Vec<u32>,
}

impl<'a> Window<'a> {
    fn new(text: &'a [u8]) -> Self {
        let words = || Vec::with_capacity((text.len() / 4).min(WINDOW) + 64);
        Self { text, starts: words(), ends: words(), packed: Vec::new(), offsets: words() }
    }

    /// Searches from each of the first `count` words, and drops them.
    fn search(&mut self, count: usize, levels: &[&Filter], sighted: &mut Vec<Range<usize>>) {
        self.pack();
        for level in levels {
            let has_short = level.has_short();
            for (word, &offset) in self.offsets[..count].iter().enumerate() {
                let opening = self.packed[offset as usize..]
                    .first_chunk()
                    .map_or(0, |&bytes| u32::from_le_bytes(bytes));
                if level.has_opening(opening) || (has_short && level.has_opening(opening & 0xffff)) {
                    self.follow(word, level, sighted);
                }
            }
        }
        self.starts.drain(..count);
        self.ends.drain(..count);
    }

    fn pack(&mut self) {
        let spanned =
            self.ends.last().zip(self.starts.first()).map_or(0, |(end, start)| (end - start) as usize);
        let longest = Canonical::MAX_BYTES + 1;
        self.packed.resize(spanned.min(self.ends.len() * longest) + PIECE, 0);
        let mut length = 0;
        self.offsets.clear();
        self.offsets.push(0);
        self.offsets.extend(self.starts.iter().zip(&self.ends).map(|(&start, &end)| {
            let (rest, size) = (&self.text[start as usize..], longest.min((end - start) as usize));
            match rest.first_chunk::<PIECE>() {
                Some(piece) if size <= PIECE => {
                    self.packed[length..length + PIECE].copy_from_slice(&piece.map(|byte| byte | CASE_BIT));
                }
                _ => self.packed[length..length + size]
                    .iter_mut()
                    .zip(rest)
                    .for_each(|(to, from)| *to = from | CASE_BIT),
            }
            length += size;
            length as u32
        }));
    }

    /// Takes in word after word from `first`, for as long as some value starts that way.
    fn follow(&self, first: usize, filter: &Filter, sighted: &mut Vec<Range<usize>>) {
        let from = self.offsets[first] as usize;
        let mut prefix = FIRST_PREFIX;
        for last in first..self.ends.len() {
            let key = &self.packed[from..self.offsets[last + 1] as usize];
            if key.len() > Canonical::MAX_BYTES || (last > first && !self.joins(last)) {
                return;
            }
            while let Some(start) = key.get(..prefix) {
                if !filter.has_prefix(start) {
                    return;
                }
                prefix *= 2;
            }
            if filter.has_value(key) {
                sighted.push(self.starts[first] as usize..self.ends[last] as usize);
            }
        }
    }

    /// Whether `word` can belong to the same value as the word before it.
    fn joins(&self, word: usize) -> bool {
        let gap = &self.text[self.ends[word - 1] as usize..self.starts[word] as usize];
        gap.len() <= MAX_GAP
            && gap.iter().all(|&byte| byte != 0)
            && gap.iter().filter(|byte| !byte.is_ascii_whitespace()).count() <= MAX_GAP_PUNCTUATION
    }
}
