//! The Merkle tree, checkpoints and exports of the log, and what an auditor asks of an export.
//!
//! Nothing here needs a state folder or a secret, except to sign.

mod checkpoint;
mod consent;
mod ending;
mod export;
mod fault;
pub mod merkle;
mod note;
mod reading;
mod report;
mod verify;

pub use checkpoint::{Checkpoint, Head};
pub use consent::{Authority, ConsentAudit, ConsentFindings, InClear, Unread};
pub use export::{Exporter, Position, canonical, leaf};
pub use fault::{Fault, Spot};
pub use note::{PublicKey, Signer};
pub use report::{Flow, Received, Report};
pub use verify::{Verified, Verifier};
