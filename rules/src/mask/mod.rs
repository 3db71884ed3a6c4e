//! What masks look like: making them, and spotting them in replies.

pub(crate) mod alias;
pub(crate) mod generalize;
mod make;
pub(crate) mod percent;
mod spot;

pub use alias::{Alias, Face};
pub use make::{MaskKey, TokenId, redaction};
pub use spot::{Spot, Spotter};
