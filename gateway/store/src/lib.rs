//! The encrypted vault, subjects and grants, and the attestation log, in one SQLite file.
//!
//! Exchanges read through a [`Snapshot`], and everything is written by one writer that puts many jobs into
//! one sync. Several processes may share a state folder: the writer learns what the others changed.

mod aliases;
mod conversations;
mod crypto;
mod database;
mod entry;
mod erasure;
mod error;
mod export;
mod folder;
mod grants;
mod holds;
mod household;
mod idempotency;
mod import;
mod issued;
mod keys;
mod known;
mod links;
mod log;
mod minting;
mod notifications;
mod parties;
mod policies;
mod quarantine;
mod retention;
mod reviews;
mod rotation;
mod scopes;
mod snapshot;
mod subjects;
mod sweep;
mod vault;
mod withdrawals;
mod withheld;
mod writer;

use std::{
    fs::File,
    path::{Path, PathBuf},
    sync::Arc,
};

use arc_swap::ArcSwap;
use rusqlite::{Connection, OptionalExtension};
use zeroize::Zeroizing;

pub use crate::{
    conversations::{Context, Conversation, Raising},
    entry::Entry,
    error::Error,
    folder::write_private,
    grants::{GrantOutcome, NewGrant},
    holds::{Answer, Ruling},
    idempotency::Call,
    import::{Import, ImportRow, Imported},
    issued::Issue,
    keys::HmacKey,
    known::Filters,
    links::{Choice, Concern, Matter},
    log::{Actor, Attested, Extract},
    minting::{Minted, Minting},
    notifications::Delivery,
    quarantine::{Content, Deposit, Draft, Stored, Upload},
    reviews::{Direction, HeldReview, Items, NewReview, REVIEW_LIFETIME, Turn},
    scopes::{Scope, ScopeName},
    snapshot::{Attempt, Snapshot},
    vault::Pending,
    withdrawals::Selection,
    withheld::WithheldEntry,
};
use crate::{
    database::{Database, Queries},
    folder::Lock,
    keys::Keys,
    policies::Unsaved,
    snapshot::{Caches, Facts},
    writer::{Transaction, Writer},
};

/// The most items on one page of a listing, and the number when none is asked for.
const MAX_PAGE: u32 = 1000;
const DEFAULT_PAGE: u32 = 100;
/// A withdrawal is worth waiting for, however busy a gateway keeps the database.
const COMMAND_PATIENCE_MS: i32 = 20_000;
/// How long a write waits for another process's before its exchanges are refused.
const EXCHANGE_PATIENCE_MS: i32 = 3000;

#[derive(Clone)]
pub struct Store {
    shared: Arc<Shared>,
    writer: Writer,
}

/// What a process opens the store for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Use {
    /// Deciding exchanges, which needs every known value read once.
    Exchanges,
    Commands,
}

struct Shared {
    folder: PathBuf,
    _serving: Option<File>,
    database: Database,
    keys: Keys,
    filters: Filters,
    policies: Unsaved,
    caches: ArcSwap<Caches>,
}

impl Store {
    /// Opens the state in `folder`, or makes it if the folder holds none.
    pub async fn open(folder: &Path, purpose: Use) -> Result<Self, Error> {
        let (database, keys) = folder::open(folder)?;
        let _serving = match purpose {
            Use::Exchanges => Some(Lock::Gateway.shared(folder).await?),
            Use::Commands => None,
        };
        let mut connection = database.connect()?;
        connection.busy_handler(Some(match purpose {
            Use::Exchanges => database::wait::<EXCHANGE_PATIENCE_MS>,
            Use::Commands => database::wait::<COMMAND_PATIENCE_MS>,
        }))?;
        if purpose == Use::Commands {
            // An import touches pages all over the indexes. With these it reads and copies each less often.
            connection.execute_batch("PRAGMA cache_size = -524288; PRAGMA wal_autocheckpoint = 65536;")?;
        }
        let filters = Filters::for_use(&connection, purpose)?;
        let caches = ArcSwap::from_pointee(Caches::new(Facts::read(&connection)?));
        let shared = Arc::new(Shared {
            folder: folder.to_owned(),
            _serving,
            database,
            keys,
            filters,
            policies: Unsaved::default(),
            caches,
        });
        let store = Self { writer: Writer::start(connection, shared.clone(), purpose), shared };
        store.finish_imports().await?;
        if purpose == Use::Exchanges {
            store.check_writable().await?;
        }
        Ok(store)
    }

    /// The facts as this process last saw them. They may be stale, which [`Snapshot::attest`] finds out.
    pub fn snapshot(&self) -> Snapshot<'_> {
        Snapshot { store: self, caches: self.shared.caches.load_full() }
    }

    /// The facts with every change whose call has returned, in any process.
    pub async fn fresh_snapshot(&self) -> Result<Snapshot<'_>, Error> {
        let facts = self.shared.database.read(Facts::read)?;
        if facts.sequence != self.shared.caches.load().facts.sequence {
            self.check_writable().await?;
        }
        Ok(self.snapshot())
    }

    pub fn filters(&self) -> &Filters {
        &self.shared.filters
    }

    pub async fn check_writable(&self) -> Result<(), Error> {
        self.write(|_| Ok(())).await
    }

    /// The secret stored under `name`. Of several processes that offer one at once, the first wins.
    pub async fn secret(
        &self,
        name: &'static str,
        offer: Zeroizing<Vec<u8>>,
    ) -> Result<Zeroizing<Vec<u8>>, Error> {
        self.write(move |tx| {
            let keys = &tx.shared.keys;
            let select = "SELECT sealed FROM secrets WHERE name = ?";
            match tx.query_row(select, [name], |row| row.get::<_, Vec<u8>>(0)).optional()? {
                Some(sealed) => keys.open(name.as_bytes(), &sealed),
                None => {
                    tx.run("INSERT INTO secrets VALUES (?, ?)", (name, keys.seal(name.as_bytes(), &offer)?))?;
                    Ok(offer)
                }
            }
        })
        .await
    }

    /// Seals a note that only a process with this state can open, and only for the same `purpose`.
    pub fn seal(&self, purpose: &str, note: &[u8]) -> Result<Vec<u8>, Error> {
        self.shared.keys.seal(&[b"note:", purpose.as_bytes()].concat(), note)
    }

    pub fn unseal(&self, purpose: &str, sealed: &[u8]) -> Option<Zeroizing<Vec<u8>>> {
        self.shared.keys.open(&[b"note:", purpose.as_bytes()].concat(), sealed).ok()
    }

    /// Whether a note was sealed since the master key was last rotated.
    pub fn is_recent(&self, sealed: &[u8]) -> bool {
        self.shared.keys.is_newest(sealed)
    }

    async fn write<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Transaction<'_>) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        self.writer.submit(job).await
    }

    /// For reads that may take long. They run off the threads that serve exchanges.
    async fn browse<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Connection, &Keys) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let shared = self.shared.clone();
        let task = tokio::task::spawn_blocking(move || {
            shared.database.read(|connection| read(connection, &shared.keys))
        });
        task.await.map_err(|_| Error::Stopped)?
    }
}

pub fn page_size(asked: Option<u32>) -> u32 {
    asked.unwrap_or(DEFAULT_PAGE).clamp(1, MAX_PAGE)
}

/// Takes one page from `items`. `cursor` gives the place after an item.
fn page<T>(
    items: impl Iterator<Item = Result<T, Error>>,
    limit: Option<u32>,
    cursor: impl Fn(&T) -> String,
) -> Result<maskgate_schemas::Listing<T>, Error> {
    let limit = page_size(limit) as usize;
    let mut items = items.take(limit + 1).collect::<Result<Vec<_>, _>>()?;
    let has_more = items.len() > limit;
    items.truncate(limit);
    Ok(maskgate_schemas::Listing { next: items.last().filter(|_| has_more).map(cursor), items })
}
