//! Detectors, personas, the consent decision and mask making. Nothing here does I/O or reads a clock.
//!
//! An exchange passes through this crate as a chain of values, each made only from the one before:
//! [`Texts`] → [`Inspection`] → [`Sightings`] → [`Findings`] → [`Decision`].

mod consent;
mod decision;
mod detect;
mod findings;
mod health;
pub mod household;
mod inspection;
mod known;
mod mask;
mod memo;
mod persona;
mod replacement;
mod sightings;
mod standing;
mod stretch;
mod text;
mod topics;
mod undecided;

pub use consent::{Consent, Denial, Permit, Subject};
pub use decision::{Blocked, Decision};
pub use detect::{Check, ExampleFailure, PackError, Rule};
pub use findings::{Finding, Findings};
pub use inspection::{Inspection, Rules};
pub use known::{Canonical, Filter, Known, KnownValues, Lookout, Reach, Source};
pub use mask::{Alias, Face, MaskKey, Spot, Spotter, TokenId, percent::as_spelt, redaction};
pub use persona::Persona;
pub use replacement::Replacement;
pub use sightings::Sightings;
pub use standing::Withheld;
pub use text::Texts;
pub use topics::Heed;
pub use undecided::{starts_anew, undecided_value};

/// What the trainer must share with the name tagger.
pub mod tagger {
    pub use crate::detect::names::{CLASSES, Class, FEATURES, Features, HIDDEN, ROWS, SCALE, rehearse};
}
