//! A network with one hidden layer, read in place from the weights that `rules/train` writes.
//!
//! `tagger.bin` holds `ROWS` rows of `HIDDEN` little-endian `i16` in units of `1 / SCALE`, and then one row
//! of `CLASSES` `f32` for each hidden unit.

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
    let row = |feature: u16| {
        i16x16::from_array(std::array::from_fn(|unit| {
            i16::from_le_bytes(FIRST_LAYER[usize::from(feature) % ROWS].as_chunks().0[unit])
        }))
    };
    let add_four = |sums: i16x16, four: &[u16; 4]| {
        four.iter().fold(sums, |sums, &feature| sums.saturating_add(row(feature)))
    };
    let (fours, rest) = features.as_chunks();
    let sums = rest
        .iter()
        .fold(fours.iter().fold(i16x16::ZERO, add_four), |sums, &feature| sums.saturating_add(row(feature)));
    let hidden = sums.max(i16x16::ZERO).to_array().map(f32::from);
    let share = |unit: usize| {
        let weights =
            std::array::from_fn(|class| f32::from_le_bytes(SECOND_LAYER[unit].as_chunks().0[class]));
        f32x4::splat(hidden[unit]) * f32x4::from_array(weights)
    };
    let scores: f32x4 = (0..HIDDEN)
        .step_by(4)
        .map(|unit| (share(unit) + share(unit + 1)) + (share(unit + 2) + share(unit + 3)))
        .sum();
    let highest = scores.to_array().into_iter().fold(f32::MIN, f32::max);
    let odds = ((scores - f32x4::splat(highest)) / f32x4::splat(SCALE)).exp().to_array();
    let total: f32 = odds.iter().sum();
    odds.map(|odds| odds / total)
}
