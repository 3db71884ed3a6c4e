//! Each document that maskgate sends or accepts, as a Rust type.
//!
//! The JSON Schema and OpenAPI files beside this crate are generated from these types.

#[macro_use]
mod keyword;

mod attestation;
mod grant;
mod listing;
mod names;
mod openapi;
mod personal;
mod problem;
mod scan;
mod subject;
mod watch;

pub use attestation::{Action, Attestation, Event, Record, Tally, Verdict};
pub use grant::{Grant, GrantFilter, GrantRequest, GrantTerms};
pub use listing::{AttestationFilter, Listing, Page};
pub use names::{
    AgentName, Basis, GrantId, InvalidName, OperatorName, Pseudonym, Purpose, RecipientName, RoleName,
};
pub use openapi::{generated_files, openapi};
pub use personal::Personal;
pub use problem::{Problem, RefusalCode};
pub use scan::{ScanInput, ScanOutput, ScanSpan};
pub use subject::{Registration, SubjectExport, SubjectSummary};
pub use watch::Watched;
