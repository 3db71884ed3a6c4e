//! Text as detectors read it.

mod escapes;
mod fold;
mod texts;
mod view;
pub(crate) mod words;

pub use texts::Texts;
pub(crate) use view::{View, plain};
