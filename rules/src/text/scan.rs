//! Tests 64 bytes at once, and gives the outcomes as the bits of a number.

use std::num::NonZero;

use multiversion::multiversion;
use smallvec::SmallVec;
use wide::{bytemuck::cast, i8x16, u8x16};

pub(crate) const BLOCK: usize = 64;

/// The offsets of a block's set bits.
pub(crate) struct Offsets {
    first: usize,
    bits: u64,
}

/// The positions of the `items` that pass `test`. No branch depends on a single outcome, which the processor
/// could not predict.
#[inline]
pub(crate) fn pick<T>(items: &[T], test: impl Fn(&T) -> bool + Copy) -> impl Iterator<Item = usize> {
    #[multiversion(targets("x86_64+avx2+bmi1+bmi2+lzcnt+popcnt"))]
    fn outcomes<T, F: Fn(&T) -> bool>(items: &[T], test: F) -> u64 {
        let mut bits = 0;
        for item in items.iter().rev() {
            bits = 2 * bits + u64::from(test(item));
        }
        bits
    }
    items
        .chunks(BLOCK)
        .enumerate()
        .flat_map(move |(index, chunk)| Offsets::new(index * BLOCK, outcomes(chunk, test)))
}

/// What `convert` makes of the bytes that it says to keep, again without a branch.
#[inline]
pub(crate) fn kept(text: &[u8], convert: impl Fn(u8) -> (u8, bool)) -> SmallVec<u8, 64> {
    let mut kept = if text.len() <= 64 { SmallVec::from([0; 64]) } else { vec![0; text.len()].into() };
    let (bytes, mut length) = (&mut kept[..], 0);
    for (byte, stays) in text.iter().copied().map(convert) {
        bytes[length] = byte;
        length += usize::from(stays);
    }
    kept.truncate(length);
    kept
}

/// The blocks of `text` with their offsets. The last is filled up with one zero or more.
#[inline(always)]
pub(crate) fn padded_blocks(text: &[u8]) -> impl DoubleEndedIterator<Item = (usize, [u8; BLOCK])> {
    (0..text.len() / BLOCK + 1).map(move |index| (index * BLOCK, window(text, index * BLOCK)))
}

/// The bytes from `at` on, and zeros for those past the end of `text`.
#[inline(always)]
pub(crate) fn window<const N: usize>(text: &[u8], at: usize) -> [u8; N] {
    #[cold]
    #[inline(never)]
    fn padded<const N: usize>(text: &[u8], at: usize) -> [u8; N] {
        let (rest, mut window) = (&text[at..], [0; N]);
        window[..rest.len()].copy_from_slice(rest);
        window
    }
    match text.get(at..at + N).and_then(<[u8]>::first_chunk) {
        Some(&whole) => whole,
        None => padded(text, at),
    }
}

/// The high bit of each byte that `test` returns.
#[inline(always)]
pub(crate) fn bits(bytes: &[u8; BLOCK], test: impl Fn(u8x16) -> u8x16) -> u64 {
    lanes(bytes)
        .enumerate()
        .fold(0, |bits, (index, lane)| bits | u64::from(test(lane).to_bitmask()) << (16 * index))
}

#[inline(always)]
pub(crate) fn lanes(bytes: &[u8; BLOCK]) -> impl Iterator<Item = u8x16> {
    bytes.as_chunks::<16>().0.iter().copied().map(u8x16::from)
}

#[inline]
pub(crate) fn within(bytes: u8x16, low: u8, high: u8) -> u8x16 {
    // Moving the range to the bottom of the signed numbers leaves one comparison.
    let moved: i8x16 = cast(bytes + u8x16::splat(0x80_u8.wrapping_sub(low)));
    cast(moved.simd_lt(i8x16::splat(i8::MIN + 1 + (high - low) as i8)))
}

#[inline]
pub(crate) fn is(bytes: u8x16, byte: u8) -> u8x16 {
    bytes.simd_eq(u8x16::splat(byte))
}

/// How many bytes of `text` pass `test` with the byte after them, which for the last is zero. No pair of zeros
/// may pass, and `text` must be shorter than 4 KiB.
#[inline]
pub(crate) fn count_pairs(text: &[u8], test: impl Fn(u8x16, u8x16) -> u8x16) -> u16 {
    let seconds = text.get(1..).unwrap_or_default().as_chunks().0;
    let whole = text.as_chunks().0.iter().zip(seconds).map(|(&first, &second)| [first, second]);
    let last: [u8; 17] = window(text, 16 * seconds.len());
    let last = [0, 1].map(|at| window(&last, at));
    // A byte that passes is all ones, so taking it away adds one.
    let count = |counts: u8x16, [first, second]: [[u8; 16]; 2]| counts - test(first.into(), second.into());
    count(whole.fold(u8x16::ZERO, count), last).to_array().into_iter().map(u16::from).sum()
}

impl Offsets {
    #[inline]
    pub(crate) fn new(first: usize, bits: u64) -> Self {
        Self { first, bits }
    }
}

impl Iterator for Offsets {
    type Item = usize;

    #[inline]
    fn next(&mut self) -> Option<usize> {
        let lowest = NonZero::new(self.bits)?.trailing_zeros();
        self.bits &= self.bits - 1;
        Some(self.first + lowest as usize)
    }
}

impl DoubleEndedIterator for Offsets {
    #[inline]
    fn next_back(&mut self) -> Option<usize> {
        let highest = self.bits.checked_ilog2()?;
        self.bits ^= 1 << highest;
        Some(self.first + highest as usize)
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn counts_and_picks_agree_with_a_plain_loop(text in "[a-d]{0,200}") {
            let text = text.as_bytes();
            let pairs = count_pairs(text, |first, second| is(first, b'a') & within(second, b'b', b'c'));
            prop_assert_eq!(usize::from(pairs), text.windows(2).filter(|&pair| matches!(pair, b"ab" | b"ac")).count());
            prop_assert!(pick(text, |&byte| byte == b'a').eq((0..text.len()).filter(|&at| text[at] == b'a')));
        }
    }
}
