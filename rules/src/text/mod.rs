//! Text as detectors read it.

mod escapes;
mod fold;
mod runs;
mod texts;
mod view;
pub(crate) mod words;

pub(crate) use runs::{Run, runs};
pub use texts::Texts;
pub(crate) use view::{View, plain};
