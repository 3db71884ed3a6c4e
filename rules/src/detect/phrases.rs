//! Phrases that match in any case style: `first name` is `first_name`, `firstName` and `FIRST-NAME`.

use std::ops::Range;

use smallvec::SmallVec;

use crate::text::{
    plain,
    scan::{Offsets, bits, padded_blocks, within},
    words::{is_boundary, is_word_byte},
};

/// A phrase this long also counts as the end of a longer word, as in `dbpassword`. `bypass` is not `pass`.
const MIN_SUFFIX: usize = 8;
const MAX_SEPARATORS: usize = 2;
const VACANT: Node = Node { parent: u32::MAX, base: 0, values: 0..0 };

/// A trie of the phrases' letters and digits, last first, because a label says most at its end.
pub(super) struct Phrases<T> {
    /// The root is first. A node's child for a byte is that far from the node's `base`, so the children of
    /// different nodes interleave.
    nodes: Vec<Node>,
    values: Vec<T>,
}

#[derive(Clone)]
struct Node {
    parent: u32,
    base: u32,
    /// Those of the phrases that start here.
    values: Range<u32>,
}

impl<'a, T> FromIterator<(&'a str, T)> for Phrases<T> {
    fn from_iter<I: IntoIterator<Item = (&'a str, T)>>(phrases: I) -> Self {
        let key = |phrase| plain(phrase).bytes().rev().filter(|&byte| is_word_byte(byte)).map(step).collect();
        let mut phrases: Vec<(Vec<usize>, T)> =
            phrases.into_iter().map(|(phrase, value)| (key(phrase), value)).collect();
        phrases.sort_by(|(a, _), (b, _)| a.cmp(b));
        let (keys, values): (Vec<_>, Vec<_>) = phrases.into_iter().unzip();
        let mut builder = Builder { nodes: vec![VACANT], first_vacant: usize::from(u8::MAX) };
        builder.add(0, &keys, 0, 0);
        Self { nodes: builder.nodes, values }
    }
}

impl<T> Phrases<T> {
    /// Each phrase that `text` ends in, with where it starts, shortest first.
    pub(super) fn ending<'a>(&'a self, text: &[u8]) -> impl Iterator<Item = (usize, &'a T)> {
        self.suffixes(text).filter(|&(start, _)| opens_part(text, start) || text.len() - start >= MIN_SUFFIX)
    }

    /// Visits each phrase anywhere in `text`.
    pub(super) fn within(&self, text: &[u8], mut visit: impl FnMut(&T)) {
        let mut lower_before = 0;
        for (first, block) in padded_blocks(text) {
            let lower = bits(&block, |b| within(b, b'a', b'z'));
            // No phrase ends inside a row of small letters, or after a space.
            let spaces = bits(&block, |b| within(b, 0, b' '));
            let barren = lower & (lower << 1 | lower_before) | spaces << 1;
            for end in Offsets::new(first, !barren).filter(|&end| (1..=text.len()).contains(&end)) {
                if is_word_byte(text[end - 1]) && opens_part(text, end) {
                    self.ending(&text[..end]).for_each(|(_, value)| visit(value));
                }
            }
            lower_before = lower >> 63;
        }
    }

    /// As [`Self::ending`], but a phrase may start in the middle of a word.
    pub(super) fn suffixes<'a>(&'a self, text: &[u8]) -> impl Iterator<Item = (usize, &'a T)> {
        let (mut node, mut at) = (0, text.len());
        let steps = std::iter::from_fn(move || {
            loop {
                (node, at) = self.child(node, text, at)?;
                let values = &self.nodes[node].values;
                if !values.is_empty() {
                    return Some((at, &self.values[values.start as usize..values.end as usize]));
                }
            }
        });
        steps.flat_map(|(start, values)| values.iter().map(move |value| (start, value)))
    }

    /// The child of `node` for the last letter or digit before `end`, and where that stands.
    #[inline]
    fn child(&self, node: usize, text: &[u8], end: usize) -> Option<(usize, usize)> {
        let is_separator = |byte| matches!(byte, b' ' | b'_' | b'-' | b'.' | b'\'' | b'[' | b']');
        let mut at = end.checked_sub(1)?;
        while is_separator(text[at]) && node != 0 && end - at <= MAX_SEPARATORS {
            at = at.checked_sub(1)?;
        }
        let child = self.nodes[node].base as usize + step(text[at]);
        (self.nodes.get(child)?.parent as usize == node).then_some((child, at))
    }
}

struct Builder {
    nodes: Vec<Node>,
    first_vacant: usize,
}

impl Builder {
    /// Fills in `node`, which `keys` reach after `depth` steps. They are sorted, and the first of them has the
    /// value at `first`.
    fn add(&mut self, node: usize, keys: &[Vec<usize>], first: usize, depth: usize) {
        let (ending, longer) = keys.split_at(keys.partition_point(|key| key.len() == depth));
        let groups = || longer.chunk_by(|a, b| a[depth] == b[depth]);
        let steps: SmallVec<usize, 8> = groups().map(|group| group[0][depth]).collect();
        let (base, mut next) = (self.claim(node, &steps), first + ending.len());
        (self.nodes[node].base, self.nodes[node].values) = (base as u32, first as u32..next as u32);
        for (group, step) in groups().zip(steps) {
            self.add(base + step, group, next, depth + 1);
            next += group.len();
        }
    }

    /// Finds a base at which `parent` has room for a child at each of the ascending `steps`.
    fn claim(&mut self, parent: usize, steps: &[usize]) -> usize {
        let Some((least, most)) = steps.first().zip(steps.last()) else { return 0 };
        let is_vacant = |at: usize| self.nodes.get(at).is_none_or(|node| node.parent == VACANT.parent);
        while !is_vacant(self.first_vacant) {
            self.first_vacant += 1;
        }
        let mut base = self.first_vacant - least;
        while !steps.iter().all(|step| is_vacant(base + step)) {
            base += 1;
        }
        self.nodes.resize(self.nodes.len().max(base + most + 1), VACANT);
        steps.iter().for_each(|step| self.nodes[base + step].parent = parent as u32);
        base
    }
}

#[inline]
fn step(byte: u8) -> usize {
    usize::from(byte.to_ascii_lowercase())
}

/// Whether `at` lies between two words, or between two parts of a name such as `userIDNumber2`.
fn opens_part(text: &[u8], at: usize) -> bool {
    is_boundary(text, at)
        || matches!(
            text[at - 1..],
            [b'a'..=b'z' | b'0'..=b'9', b'A'..=b'Z', ..]
                | [b'A'..=b'Z', b'A'..=b'Z', b'a'..=b'z', ..]
                | [b'A'..=b'z', b'0'..=b'9', ..]
        )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_phrase_matches_in_every_case_style_but_not_inside_a_word() {
        let phrases: Phrases<()> = [("first name", ()), ("pass", ())].into_iter().collect();
        let ends = |text: &str| phrases.ending(text.as_bytes()).next().is_some();
        assert!(
            ["first_name", "userFirstName", "FIRST-NAME", "my First Name", "DBPass"].into_iter().all(ends)
        );
        assert!(!["bypass", "name", "first_names", ""].into_iter().any(ends));
    }

    #[test]
    fn phrases_are_found_wherever_they_stand() {
        let phrases: Phrases<u8> = [("tel", 1), ("hotel", 2), ("tax id", 3), ("id", 4)].into_iter().collect();
        for padding in 0..140 {
            let (text, mut found) = (" ".repeat(padding) + "hotels, taxIdNo and hotel", Vec::new());
            phrases.within(text.as_bytes(), |&value| found.push(value));
            assert_eq!(found, [4, 3, 2]);
        }
    }
}
