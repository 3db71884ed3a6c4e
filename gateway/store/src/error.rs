//! What can go wrong in the store. No error holds a personal value.

use std::{io, path::PathBuf, sync::Arc};

use maskgate_rules::household::Fault;
use maskgate_schemas::HoldState;

use crate::database::LOCK_PATIENCE;

#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    /// Not a failure: the exchange is decided again.
    #[error("subjects or grants kept changing while the exchange was decided")]
    Stale,
    #[error("a grant with this id has other terms, or was erased")]
    Conflict,
    #[error("this hold is {0}, so this cannot be done to it")]
    Decided(HoldState),
    #[error("this hold has no item {0}; they count from 0")]
    NoItem(u32),
    #[error("item {0} was denied, and that is final")]
    ItemDenied(u32),
    #[error(
        "this agent has {0} holds that wait for review, which is the limit; try again once some are decided"
    )]
    TooManyHolds(u32),
    #[error("a subject has at most {0} values")]
    TooManyValues(usize),
    #[error(transparent)]
    Household(#[from] Fault),
    #[error("the household may hold at most {0}; erase some first")]
    Full(String),
    #[error("there is no such {0}")]
    Absent(&'static str),
    #[error("this `Idempotency-Key` was used for another request; choose a new one")]
    KeyReused,
    #[error("`after` is not the `next` of an earlier page")]
    Cursor,
    #[error("this names a tree of {asked} records, and the log has {size}")]
    Beyond { asked: u64, size: u64 },
    #[error("another command archived records meanwhile; try again")]
    Archiving,
    #[error("cannot write: {0}")]
    Output(Arc<io::Error>),
    #[error("two values have the same token, so the second cannot be masked in this scope")]
    Collision,
    #[error("the database failed: {0}")]
    Database(Arc<str>),
    #[error("an earlier size names no one state of several logs; leave out `size`")]
    ManyLogs,
    #[error(
        "{0} holds a state, and the database holds none; run `maskgate store move`, or name another state folder"
    )]
    Unmoved(PathBuf),
    #[error("first give every node a new key as MASKGATE_NEXT_MASTER_KEY, and this command too")]
    NoNextKey,
    #[error("it has moved to PostgreSQL; name that under `[store]` in the configuration")]
    Moved,
    #[error("{0} holds a state already, which is never overwritten")]
    Occupied(String),
    #[error("a gateway is running on this state; stop it first")]
    InUse,
    #[error("another process has kept {0} locked for {seconds} seconds; try again once it has ended", seconds = LOCK_PATIENCE.as_secs())]
    Locked(String),
    #[error("the export lacks record {} of log {}, which follows the backup; give the archives too", .0.index, .0.log)]
    Gap(maskgate_audit::Position),
    #[error("{path}: {cause}")]
    File { path: PathBuf, cause: Arc<io::Error> },
    #[error("{0} is missing, though the rest of the state is there; restore it from a backup")]
    Missing(PathBuf),
    #[error("{0} was removed or replaced while in use; restore it and start again")]
    Replaced(PathBuf),
    #[error("the state has format {0}, which needs a newer maskgate")]
    Newer(u32),
    #[error("stored data does not decrypt: the master key is not this state's, or the state is damaged")]
    Damaged,
    #[error("the system gave no random bytes")]
    Random,
    #[error("the store's writer has stopped")]
    Stopped,
}

impl Error {
    pub(crate) fn file(path: impl Into<PathBuf>) -> impl FnOnce(io::Error) -> Self {
        |cause| Self::File { path: path.into(), cause: Arc::new(cause) }
    }

    /// Whether a job that ends in this leaves its transaction fit to commit.
    pub(crate) fn spares_others(&self) -> bool {
        matches!(
            self,
            Self::Stale
                | Self::Conflict
                | Self::Decided(_)
                | Self::Collision
                | Self::Archiving
                | Self::NoItem(_)
                | Self::ItemDenied(_)
                | Self::TooManyHolds(_)
                | Self::TooManyValues(_)
                | Self::Household(_)
                | Self::Full(_)
                | Self::Absent(_)
                | Self::KeyReused
        )
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        Self::Database(error.to_string().into())
    }
}

impl From<tokio_postgres::Error> for Error {
    /// The server's details may quote a row.
    fn from(error: tokio_postgres::Error) -> Self {
        let text = match (error.as_db_error(), std::error::Error::source(&error)) {
            (Some(refusal), _) => refusal.message().to_owned(),
            (None, Some(cause)) => format!("{error}: {cause}"),
            (None, None) => error.to_string(),
        };
        Self::Database(text.into())
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::Output(Arc::new(error))
    }
}

impl From<serde_json::Error> for Error {
    fn from(_: serde_json::Error) -> Self {
        Self::Damaged
    }
}
