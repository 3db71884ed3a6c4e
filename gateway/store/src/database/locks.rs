//! What a transaction keeps others from, and locks that last as long as their process.

use std::{
    any::Any,
    fs::File,
    os::unix::fs::OpenOptionsExt,
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use super::{Database, Engine, sqlite};
use crate::Error;

/// Each key takes a place in PostgreSQL's table of locks.
const MAX_KEYS: usize = 256;
/// How long to wait for another process's lock.
pub(crate) const LOCK_PATIENCE: Duration = Duration::from_secs(30);
/// Short enough to meet the pause between two batches of an import.
pub(crate) const LOCK_RETRY: Duration = Duration::from_millis(1);

/// On SQLite every transaction runs alone. On PostgreSQL, those of different nodes run side by side unless their
/// claims overlap.
#[derive(Clone)]
pub(crate) enum Claim {
    /// For a change to the facts, and for whatever is rare.
    All,
    /// Of the scopes, parties and the like whose rows it may write. Two things may share a key.
    Keys(Vec<i32>),
}

/// Shows other processes what this one is doing.
#[derive(Clone, Copy)]
pub(crate) enum Lock<'a> {
    /// Serving from a SQLite file.
    Gateway,
    Import,
    Audit,
    /// Applying the review with this number, whose blob has a file of this name.
    Review(i64, &'a str),
}

/// Holds a [`Lock`] until it is dropped, or its process ends.
pub(crate) struct Guard {
    _holder: Box<dyn Any + Send + Sync>,
}

impl Claim {
    /// For appending to the node's own log.
    pub(crate) const NOTHING: Self = Self::Keys(Vec::new());

    /// Each of `names` is a digest, or an id in little-endian order.
    pub(crate) fn on(names: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Self {
        let key = |name: &[u8]| name.first_chunk().copied().map_or(0, i32::from_le_bytes);
        Self::Keys(names.into_iter().map(|name| key(name.as_ref())).collect())
    }

    /// Its keys are in order, so that no two transactions wait for each other.
    pub(crate) fn joined<'a>(claims: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut all = Vec::new();
        for claim in claims {
            let Self::Keys(keys) = claim else { return Self::All };
            all.extend(keys);
        }
        all.sort_unstable();
        all.dedup();
        if all.len() > MAX_KEYS { Self::All } else { Self::Keys(all) }
    }
}

impl Database {
    /// Keeps every other process from this work, if none is at it now.
    pub(crate) fn try_alone(&self, lock: Lock<'_>) -> Result<Option<Guard>, Error> {
        self.try_lock(lock, false)
    }

    /// Fails only while some process has it alone.
    pub(crate) fn try_shared(&self, lock: Lock<'_>) -> Result<Option<Guard>, Error> {
        self.try_lock(lock, true)
    }

    pub(crate) async fn share(&self, lock: Lock<'_>) -> Result<Guard, Error> {
        let start = Instant::now();
        loop {
            match self.try_shared(lock)? {
                Some(guard) => return Ok(guard),
                None if start.elapsed() > LOCK_PATIENCE => return Err(Error::Locked("the state".into())),
                None => tokio::time::sleep(LOCK_RETRY).await,
            }
        }
    }

    fn try_lock(&self, lock: Lock<'_>, is_shared: bool) -> Result<Option<Guard>, Error> {
        match &self.engine {
            Engine::Sqlite(files) => {
                let file = lock.file(files)?;
                let locked = if is_shared { file.try_lock_shared() } else { file.try_lock() };
                Ok(locked.is_ok().then(|| Guard { _holder: Box::new(file) }))
            }
            Engine::Postgres(server) => {
                let session = server.session()?;
                Ok(session
                    .try_lock(lock.key(), is_shared)?
                    .then(|| Guard { _holder: Box::new(Mutex::new(session)) }))
            }
        }
    }
}

impl Lock<'_> {
    fn key(self) -> (&'static str, i32) {
        match self {
            Self::Gateway => ("exchanges", 0),
            Self::Import => ("import", 0),
            Self::Audit => ("audit", 0),
            Self::Review(number, _) => ("review", number as i32),
        }
    }

    fn file(self, files: &sqlite::Files) -> Result<File, Error> {
        let (path, is_own) = match self {
            Self::Review(_, blob) => (files.blobs().join(blob), false),
            _ => (files.beside(&format!("{}.lock", self.key().0)), true),
        };
        File::options().create(is_own).append(true).mode(0o600).open(&path).map_err(Error::file(path))
    }
}
