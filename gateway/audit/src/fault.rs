//! Every way in which an export fails to verify.

use std::{fmt, io};

use uuid::Uuid;

#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error("{0} is not what the log holds: it was changed or added")]
    Changed(Spot),
    #[error("{found} stands where record {expected} should: that one was removed or moved")]
    Missing { found: Spot, expected: u64 },
    #[error("{0} comes after a later record or after itself: it was moved or added")]
    Misplaced(Spot),
    #[error("{0} has no whole proof, as the first record must: those before it were removed or moved")]
    Headless(Spot),
    #[error(
        "line {0} is neither an attestation nor a checkpoint: it was changed or cut, or this is no export in plain UTF-8"
    )]
    Malformed(u64),
    #[error("line {0} follows the checkpoint: it was added or moved")]
    Trailing(u64),
    #[error("it ends after {0} records without a checkpoint: its tail was cut")]
    Unfinished(u64),
    #[error("the records from {0} up to the checkpoint were removed")]
    Short(u64),
    #[error("its checkpoint has {0} records, and none is here or archived: the log is missing")]
    Absent(u64),
    #[error("in log {0}, {1}")]
    InLog(u16, Box<Self>),
    #[error("its {0} records are not those that were signed for: some were removed or added")]
    Selection(u64),
    #[error(
        "its checkpoint is not signed by this key or by one that succeeded it: it was changed, is from another \
         log, or is older than the key"
    )]
    Signature,
    #[error(
        "it does not start at record {0}, where the file before it ends; give whole exports, oldest first"
    )]
    Gap(u64),
    #[error("the earlier checkpoint, of {0} records, is not signed by any key of this log")]
    ForeignCheckpoint(u64),
    #[error("an archive before it is not signed by any key of this log: it was changed")]
    ForeignArchive,
    #[error("the log was rewritten: its first {0} records are not those that the earlier checkpoint signs")]
    Rewritten(u64),
    #[error(
        "the log has shrunk, or this export is older than a checkpoint: that signs {earlier} records, and this has {size}"
    )]
    Shrunk { earlier: u64, size: u64 },
    #[error(
        "this export lacks records that lead to the earlier checkpoint, of {0} records; give the archives before \
         it, or export with `--checkpoint`"
    )]
    Unprovable(u64),
    #[error("its note {0} is no checkpoint; give what `maskgate audit checkpoint` printed")]
    NoCheckpoint(usize),
    #[error("this is no public key; give the line that `maskgate audit public-key` printed")]
    NoPublicKey,
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// Where a record stands in a file, and what it says that it is.
#[derive(Debug, Clone, Copy)]
pub struct Spot {
    pub line: u64,
    pub index: u64,
    pub id: Option<Uuid>,
}

impl fmt::Display for Spot {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "line {} (record {}", self.line, self.index)?;
        self.id.iter().try_for_each(|id| write!(formatter, ", id {id}"))?;
        formatter.write_str(")")
    }
}
