//! The kinds of personal data and the word lists that maskgate knows, as data with typed loaders.

mod dictionary;
mod kind;

pub use dictionary::is_dictionary_word;
pub use kind::{InvalidKind, Kind, Spelling};
