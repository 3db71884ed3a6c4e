//! Finds where the words of a view start and end, 64 bytes at a time.
//!
//! A word is a run of letters and digits. A three-byte character is a word by itself, because Chinese,
//! Japanese, Korean and Thai put no spaces around names.

use std::ops::Range;

use maskgate_vocab::WordKey;
use wide::u8x16;

use super::scan::{BLOCK, lanes, window};
pub(crate) use super::scan::{bits, within};

/// The length of the longest [simple](is_simple) word.
pub(crate) const MAX_SIMPLE: usize = 15;
/// How far from a word its neighbour may be, and how much of that neighbour is read.
const MAX_GAP: usize = 24;
const MAX_NEIGHBOUR: usize = 40;

/// One bit for each of 64 bytes.
pub(crate) struct Block {
    pub(crate) offset: usize,
    pub(crate) starts: u64,
    /// The byte after a word.
    pub(crate) ends: u64,
    pub(crate) punctuation: u64,
    /// `:`, `=` and `>`, which may stand between a name and its value.
    pub(crate) operators: u64,
}

/// The blocks of a text. The last is filled up with one zero or more.
pub(crate) struct Blocks<'t> {
    text: &'t [u8],
    offset: usize,
    /// What the block before carries over.
    word_before: u64,
    lone_before: u64,
}

pub(crate) fn blocks(text: &[u8]) -> Blocks<'_> {
    Blocks { text, offset: 0, word_before: 0, lone_before: 0 }
}

impl Iterator for Blocks<'_> {
    type Item = Block;

    #[inline(always)]
    fn next(&mut self) -> Option<Block> {
        let Self { text, offset, word_before, lone_before } = *self;
        if offset > text.len() {
            return None;
        }
        let bytes = window(text, offset);
        let word = bits(&bytes, |b| within(b | u8x16::splat(0x20), b'a', b'z') | within(b, b'0', b'9') | b);
        let is_ascii = lanes(&bytes).fold(u8x16::ZERO, |all, lane| all | lane).to_bitmask() == 0;
        let lone = if is_ascii { 0 } else { bits(&bytes, |b| within(b, 0xe0, 0xef)) };
        let joined = word & (word << 1 | word_before) & !(lone | lone << 3 | lone_before);
        let ends = (word << 1 | word_before) & !joined;
        *self = Self { text, offset: offset + BLOCK, word_before: word >> 63, lone_before: lone >> 61 };
        let punctuation = bits(&bytes, |b| within(b, b'!', b'~')) & !word;
        let operators = bits(&bytes, |b| within(b, b':', b':') | within(b, b'=', b'>'));
        Some(Block { offset, starts: word & !joined, ends, punctuation, operators })
    }
}

/// The nearest word that ends at or before `at` in the same piece, if it is near.
pub(crate) fn before(text: &[u8], at: usize) -> Option<Range<usize>> {
    let gap = text[..at].iter().rev().take(MAX_GAP).position(|&byte| byte == 0 || is_word_byte(byte))?;
    let end = at - gap;
    let length = text[..end].iter().rev().take(MAX_NEIGHBOUR).take_while(|&&byte| is_word_byte(byte)).count();
    (length > 0).then_some(end - length..end)
}

/// The nearest word that starts at or after `at` in the same piece, if it is near.
pub(crate) fn after(text: &[u8], at: usize) -> Option<Range<usize>> {
    let start = at + text[at..].iter().take(MAX_GAP).position(|&byte| byte == 0 || is_word_byte(byte))?;
    let length = text[start..].iter().take(MAX_NEIGHBOUR).take_while(|&&byte| is_word_byte(byte)).count();
    (length > 0).then_some(start..start + length)
}

#[inline]
pub(crate) fn key(text: &[u8], word: &Range<usize>) -> WordKey {
    WordKey::opening(window(text, word.start), word.end - word.start)
}

/// Whether the word in the first `length` of `bytes` is short and all `a` to `z`, as most are.
#[inline]
pub(crate) fn is_simple(bytes: &[u8; 16], length: usize) -> bool {
    let letters = within(u8x16::from(*bytes), b'a', b'z').to_bitmask() % (1 << MAX_SIMPLE);
    letters.trailing_ones() as usize == length
}

#[inline]
pub(crate) const fn is_word_byte(byte: u8) -> bool {
    const TABLE: [bool; 256] = {
        let (mut table, mut byte) = ([true; 256], 0u8);
        while byte.is_ascii() {
            table[byte as usize] = byte.is_ascii_alphanumeric();
            byte += 1;
        }
        table
    };
    TABLE[byte as usize]
}

/// Whether `at` is anywhere but inside a word.
#[inline]
pub(crate) fn is_boundary(text: &[u8], at: usize) -> bool {
    let is =
        |test: fn(u8) -> bool, back: usize| text.get(at.wrapping_sub(back)).is_some_and(|&byte| test(byte));
    let is_lone = |byte| matches!(byte, 0xe0..=0xef);
    !is(is_word_byte, 0) || !is(is_word_byte, 1) || is(is_lone, 0) || is(is_lone, 3)
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;
    use crate::text::scan::Offsets;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn blocks_agree_with_the_byte_by_byte_definition(text in "[a-zA-Z0-9 _@`{é田中😀]{0,200}") {
            let text = text.as_bytes();
            let is_word = |at: usize| text.get(at).copied().is_some_and(is_word_byte);
            let boundaries = || (0..=text.len()).filter(|&at| is_boundary(text, at));
            let found = |pick: fn(&Block) -> u64| -> Vec<usize> {
                blocks(text).flat_map(|block| Offsets::new(block.offset, pick(&block))).collect()
            };
            prop_assert_eq!(found(|b| b.starts), boundaries().filter(|&at| is_word(at)).collect::<Vec<_>>());
            prop_assert_eq!(found(|b| b.ends), boundaries().filter(|&at| is_word(at.wrapping_sub(1))).collect::<Vec<_>>());
        }
    }
}
