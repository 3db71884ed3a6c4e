//! The encrypted vault, subjects and grants, and the attestation log, in SQLite or PostgreSQL.
//!
//! Exchanges read through a [`Snapshot`], and everything is written by one writer that puts many jobs into
//! one sync. Several processes may share a state: the writer learns what the others changed.

mod aliases;
mod conversations;
mod crypto;
mod database;
mod entry;
mod entry_cache;
mod erasure;
mod error;
mod export;
mod folder;
mod grants;
mod holds;
mod home;
mod household;
mod idempotency;
mod import;
mod issued;
mod keys;
mod known;
mod learning;
mod links;
mod log;
mod minting;
mod notifications;
mod parties;
mod policies;
mod quarantine;
mod restore;
mod retention;
mod reviews;
mod rotation;
mod scopes;
mod sessions;
mod snapshot;
mod subjects;
mod sweep;
mod transfer;
mod vault;
mod withdrawals;
mod withheld;
mod writer;

use std::{path::Path, sync::Arc};

use arc_swap::ArcSwap;
use zeroize::Zeroizing;

pub use crate::{
    conversations::{Context, Conversation, Raising},
    entry::Entry,
    error::Error,
    folder::{lock_folder, write_private},
    grants::{GrantOutcome, NewGrant},
    holds::{Answer, Ruling},
    home::Postgres,
    idempotency::Call,
    import::{Import, ImportRow, Imported},
    issued::Issue,
    keys::HmacKey,
    learning::Filters,
    links::{Choice, Concern, Matter},
    log::{Actor, Attested, Extract},
    minting::{Minted, Minting},
    notifications::Delivery,
    quarantine::{Content, Deposit, Draft, Stored, Upload},
    restore::{Replayed, Restoring},
    reviews::{Direction, HeldReview, Items, NewReview, REVIEW_LIFETIME, Turn},
    scopes::{Scope, ScopeName},
    snapshot::{Attempt, Snapshot},
    vault::Pending,
    withdrawals::Selection,
    withheld::WithheldEntry,
};
use crate::{
    database::{Claim, Connection, Database, Guard, Lock, sqlite},
    home::Master,
    keys::{Keys, Ring},
    learning::News,
    policies::Unsaved,
    quarantine::Shelf,
    snapshot::{Caches, Facts},
    writer::{Transaction, Writer},
};

/// The most items on one page of a listing, and the number when none is asked for.
const MAX_PAGE: u32 = 1000;
const DEFAULT_PAGE: u32 = 100;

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

impl Use {
    /// How long a write waits for another process's. Then exchanges are refused, but a withdrawal is worth waiting for.
    const fn patience_ms(self) -> i32 {
        match self {
            Self::Exchanges => 3000,
            Self::Commands => 20_000,
        }
    }
}

struct Shared {
    _serving: Option<Guard>,
    database: Arc<Database>,
    shelf: Shelf,
    master: Master,
    news: News,
    keys: Keys,
    filters: Filters,
    policies: Unsaved,
    caches: ArcSwap<Caches>,
}

impl Store {
    /// Opens the state in `postgres` or else in `folder`, and makes it if there is none.
    pub async fn open(folder: &Path, postgres: Option<Postgres>, purpose: Use) -> Result<Self, Error> {
        let (database, master, ring) = home::open(folder, postgres, purpose)?;
        Self::start(database, master, ring, purpose).await
    }

    async fn start(database: Database, master: Master, ring: Ring, purpose: Use) -> Result<Self, Error> {
        let (database, keys) = (Arc::new(database), Keys::new(ring)?);
        let _serving = match purpose {
            Use::Exchanges if !database.is_remote() => Some(database.share(Lock::Gateway).await?),
            _ => None,
        };
        // After that wait, which may have been for a move.
        database.read(transfer::check_unmoved)?;
        let mut connection = database.connect()?;
        if let Connection::Sqlite(connection) = &mut connection {
            sqlite::prepare_writer(connection, purpose)?;
        }
        let filters = Filters::for_use(&connection, purpose)?;
        let caches = ArcSwap::from_pointee(Caches::new(Facts::read(&connection)?));
        let shared = Arc::new(Shared {
            _serving,
            shelf: Shelf::of(&database),
            database,
            master,
            news: News::default(),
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
        Snapshot { store: self, caches: self.shared.caches.load_full(), news: self.shared.news.count() }
    }

    /// The facts with every change whose call has returned, in any process.
    pub async fn fresh_snapshot(&self) -> Result<Snapshot<'_>, Error> {
        let Shared { database, caches, .. } = &*self.shared;
        // Through the writer, many callers share one question to a remote database.
        if database.is_remote() || database.read(Facts::read)?.sequence != caches.load().facts.sequence {
            self.check_writable().await?;
        }
        Ok(self.snapshot())
    }

    pub fn filters(&self) -> &Filters {
        &self.shared.filters
    }

    pub async fn check_writable(&self) -> Result<(), Error> {
        self.write_beside(Claim::NOTHING, |_| Ok(())).await
    }

    /// Makes a write that changes nothing. An empty transaction commits even on a full disk.
    pub async fn probe(&self) -> Result<(), Error> {
        self.write_beside(Claim::NOTHING, |tx| {
            tx.run("INSERT INTO secrets VALUES ('probe', ?)", [Vec::<u8>::new()])?;
            tx.run("DELETE FROM secrets WHERE name = 'probe'", []).map(drop)
        })
        .await
    }

    /// Absent for SQLite, which always does.
    pub async fn syncs_commits(&self) -> Result<Option<bool>, Error> {
        if !self.shared.database.is_remote() {
            return Ok(None);
        }
        self.browse(|connection, _| {
            connection.one("SELECT current_setting('fsync') = 'on'", [], |row| row.get(0))
        })
        .await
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
            match tx.one(select, [name], |row| row.get::<Vec<u8>>(0))? {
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
        self.writer.submit(Claim::All, job).await
    }

    /// For a write that changes no facts, and that other nodes need wait for only if they share its `claim`.
    async fn write_beside<T: Send + 'static>(
        &self,
        claim: Claim,
        job: impl FnOnce(&Transaction<'_>) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        self.writer.submit(claim, |tx| job(tx)).await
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
