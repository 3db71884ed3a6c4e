//! The kinds of personal data and the word lists that maskgate knows, as data with typed loaders.

#[macro_use]
mod keyword;

mod household;
mod kind;
mod lexicon;
mod topic;

pub use household::{
    ConstraintType, FacetType, IncidentCategory, Label, Privacy, RecipientRole, SafetyUse, SourceKind, Travel,
};
pub use kind::{InvalidKind, Kind, Spelling};
pub use lexicon::{Traits, WordKey};
pub use topic::{Cue, Topic, Topics};
