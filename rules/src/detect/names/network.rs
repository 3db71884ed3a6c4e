//! A network with one hidden layer, read in place from the weights that `rules/train` writes.
//!
//! `tagger.bin` holds `ROWS` rows of `HIDDEN` little-endian `i16` in units of `1 / SCALE`, and then one row
//! of `CLASSES` `f32` for each hidden unit.

use std::array;

use wide::{f32x4, i16x16};

use super::{Features, ROWS};

pub const HIDDEN: usize = 16;
pub const CLASSES: usize = 4;
pub const SCALE: f32 = 256.0;

const FIRST_LAYER_BYTES: usize = ROWS * HIDDEN * 2;
static FILE: &CacheAligned<[u8]> = &CacheAligned(*include_bytes!("../../../tagger.bin"));
static WEIGHTS: (&[u8], &[u8]) = FILE.0.split_at(FIRST_LAYER_BYTES);
static FIRST_LAYER: &[[u8; HIDDEN * 2]] = WEIGHTS.0.as_chunks().0;
static SECOND_LAYER: &[[u8; CLASSES * 4]] = WEIGHTS.1.as_chunks().0;

/// Keeps each row within one cache line.
#[repr(align(64))]
struct CacheAligned<T: ?Sized>(T);

/// How likely the word is to be of each [`super::Class`].
#[inline]
pub(super) fn odds(features: &Features) -> [f32; CLASSES] {
    let sums = features.iter().fold(i16x16::ZERO, |sums, &feature| sums.saturating_add(first_row(feature)));
    let hidden = sums.max(i16x16::ZERO).to_array().map(f32::from);
    let share = |unit: usize| f32x4::splat(hidden[unit]) * second_row(unit);
    // Summed in pairs, the additions do not wait for each other.
    let four = |unit: usize| (share(unit) + share(unit + 1)) + (share(unit + 2) + share(unit + 3));
    softmax((0..HIDDEN).step_by(4).map(four).sum::<f32x4>() * f32x4::splat(1.0 / SCALE))
}

#[inline]
fn first_row(feature: u16) -> i16x16 {
    let weights = FIRST_LAYER[usize::from(feature) % ROWS].as_chunks().0;
    i16x16::from_array(array::from_fn(|unit| i16::from_le_bytes(weights[unit])))
}

#[inline]
fn second_row(unit: usize) -> f32x4 {
    let weights = SECOND_LAYER[unit].as_chunks().0;
    f32x4::from_array(array::from_fn(|class| f32::from_le_bytes(weights[class])))
}

#[inline]
fn softmax(scores: f32x4) -> [f32; CLASSES] {
    let [a, b, c, d] = scores.to_array();
    let larger = |a: f32, b: f32| if a > b { a } else { b };
    let odds = (scores - f32x4::splat(larger(larger(a, b), larger(c, d)))).exp();
    (odds / f32x4::splat(odds.reduce_add())).to_array()
}
