//! Text as detectors read it.

mod escapes;
mod fold;
mod runs;
pub(crate) mod scan;
mod texts;
mod view;
pub(crate) mod words;

pub(crate) use runs::{Run, runs, runs_and_blocks};
pub use texts::Texts;
pub(crate) use view::{View, is_plain, plain};
