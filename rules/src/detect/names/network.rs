//! A network with one hidden layer, read in place from the weights that `rules/train` writes.
//!
//! `tagger.bin` holds `ROWS` rows of `HIDDEN` little-endian `i16` in units of `1 / SCALE`, and then one row
//! of `CLASSES` `f32` for each hidden unit.

use wide::f32x4;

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
pub(super) fn odds(features: &Features) -> [f32; CLASSES] {
    let mut hidden = [0i16; HIDDEN];
    for &row in features {
        for (sum, &weight) in hidden.iter_mut().zip(FIRST_LAYER[usize::from(row) % ROWS].as_chunks().0) {
            *sum = sum.saturating_add(i16::from_le_bytes(weight));
        }
    }
    let scores = hidden.into_iter().zip(SECOND_LAYER).fold(f32x4::ZERO, |scores, (sum, row)| {
        let weights: [f32; CLASSES] =
            std::array::from_fn(|class| f32::from_le_bytes(row.as_chunks().0[class]));
        scores + f32x4::splat(f32::from(sum.max(0))) * f32x4::from(weights)
    });
    let highest = scores.to_array().into_iter().fold(f32::MIN, f32::max);
    let odds = ((scores - f32x4::splat(highest)) / f32x4::splat(SCALE)).exp().to_array();
    let total: f32 = odds.iter().sum();
    odds.map(|odds| odds / total)
}
