//! What masks look like: making them, and spotting them in replies.

mod make;
pub(crate) mod percent;
mod spot;

pub(crate) use make::redaction;
pub use make::{MaskKey, TokenId};
pub use spot::{Spot, Spotter};
