//! The kinds of personal data and the word lists that maskgate knows, as data with typed loaders.

mod kind;
mod lexicon;
mod topic;

pub use kind::{InvalidKind, Kind, Spelling};
pub use lexicon::{Traits, WordKey};
pub use topic::{Cue, Topic, Topics};
