//! Each document that maskgate sends or accepts, as a Rust type.
//!
//! The JSON Schema and OpenAPI files beside this crate are generated from these types.

#[macro_use]
extern crate maskgate_vocab;

mod attestation;
mod boundary;
mod console;
mod erasure;
mod forecast;
mod grant;
mod hold;
pub mod household;
mod listing;
mod names;
mod openapi;
mod personal;
mod policy;
mod privacy;
mod problem;
mod proof;
mod quarantine;
mod receipt;
mod review;
mod scan;
mod subject;
mod watch;

pub use attestation::{Action, Attestation, Event, KeyName, Outcome, Record, Tally, Verdict};
pub use boundary::{
    BoundaryKind, ContextClass, ExternalBoundary, Manifest, ManifestReview, ManifestRole, ModelContext,
    SecurityControl,
};
pub use console::{
    Activity, ActivityQuery, BoundaryState, Catalog, Check, Counted, Counts, Flow, Grantable, Period,
    Session, Span, Trial, TrialFinding, TrialRequest,
};
pub use erasure::{Erased, Erasure, ErasureReceipt};
pub use forecast::{Forecast, Foreseen};
pub use grant::{Grant, GrantFilter, GrantRequest, GrantTerms, Notice};
pub use hold::{Approval, Ask, Hold, HoldState, Link, LinkRequest, News, Notification};
pub use listing::{AttestationFilter, Listing, Page};
pub use names::{
    AgentName, Basis, Channel, GrantId, InvalidName, Language, OperatorName, Pseudonym, Purpose,
    RecipientName, RoleName,
};
pub use openapi::{generated_files, openapi};
pub use personal::Personal;
pub use policy::{AgentPolicy, PolicyDocument, RecipientPolicy, Reloaded, Role};
pub use privacy::{
    AuditAction, AuditResult, AuditVersion, Control, ControlRequest, Controls, DEFAULT_CONVERSATION,
    MemoryWrite, NoticeVersion, Retention, RetentionAudit, Sharing, TopicNotice, TopicPolicy, TopicRule,
};
pub use problem::{Problem, RefusalCode};
pub use proof::{ConsistencyProof, ConsistencyQuery, ExportEnd, ExportLine, Hash, InclusionProof, SizeQuery};
pub use quarantine::{
    Access, Blob, Capability, Class, Decision, Entity, Flaw, Intake, Metadata, Output, Pointer, Purge,
    Purged, Quarantined, Redaction, TransformCall, Transformed,
};
pub use receipt::{ConsentEvent, ConsentReceipt, ConsentState, Party, PartyType};
pub use review::{
    AnyHold, Denial, Item, ItemContent, Journal, Plan, PlannedRequest, Preview, Progress, Review, ReviewKind,
};
pub use scan::{ScanInput, ScanOutput, ScanSpan};
pub use subject::{Disclosure, Registration, SubjectExport, SubjectSummary, VaultEntry};
pub use watch::Watched;
