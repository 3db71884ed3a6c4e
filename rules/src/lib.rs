//! Detectors, personas, the consent decision and mask making. Nothing here does I/O or reads a clock.
//!
//! An exchange passes through this crate as a chain of values, each made only from the one before:
//! [`Texts`] → [`Inspection`] → [`Sightings`] → [`Findings`] → [`Decision`].

mod consent;
mod decision;
mod detect;
mod findings;
mod health;
mod inspection;
mod known;
mod mask;
mod persona;
mod text;

pub use consent::{Consent, Denial, Permit, Subject};
pub use decision::{Blocked, Decision, Replacement};
pub use detect::{Check, ExampleFailure, PackError, Rule};
pub use findings::{Finding, Findings, Sightings};
pub use inspection::{Inspection, Rules};
pub use known::{Canonical, Filter, Known, KnownValues, Reach, Source};
pub use mask::{MaskKey, Spot, Spotter, TokenId};
pub use persona::Persona;
pub use text::Texts;

/// What the trainer must share with the name tagger.
pub mod tagger {
    pub use crate::detect::names::{CLASSES, Class, FEATURES, Features, HIDDEN, ROWS, SCALE, rehearse};
}
