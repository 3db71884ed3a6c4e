//! What an exchange is decided on, and the check that it was still true when the record was written.

use std::sync::{Arc, OnceLock};

use maskgate_rules::{Subject, Texts, household::Household};
use maskgate_schemas::{AgentName, Record};
use quick_cache::sync::Cache;

use crate::{
    Attested, Context, Error, Filters, Pending, Scope, ScopeName, Store,
    aliases::Claims,
    crypto::Digest,
    database::{Claim, Connection},
    entry_cache::{CacheKey, EntryCache},
    household,
    keys::Keys,
    known::{KnownCache, NearValues},
    writer::Transaction,
};

const MAX_CACHED_SCOPES: usize = 8192;
const MAX_CACHED_SUBJECTS: usize = 4096;
const MAX_CACHED_KNOWN: usize = 32768;
const MAX_KEPT_TEXT: usize = 4 << 20;

/// The store as of one set of facts, behind bounded caches. Its reads go by key and are quick.
pub struct Snapshot<'a> {
    pub(crate) store: &'a Store,
    pub(crate) caches: Arc<Caches>,
    /// How often this process had learnt of values from others.
    pub(crate) news: u64,
}

/// Whether a snapshot is known to be newer than its exchange.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Attempt {
    /// It may be from any time before, so any change since makes it stale.
    First,
    /// It is, so a later change is one that the exchange raced with. Only a change that must be final makes
    /// it stale, and a stream of other changes cannot starve it.
    Again,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Facts {
    pub(crate) sequence: i64,
    pub(crate) erased: i64,
    pub(crate) policy: i64,
    pub(crate) keys: i64,
    pub(crate) household: i64,
}

/// A change of facts replaces caches and never edits them, so a slow reader cannot put back what is gone.
pub(crate) struct Caches {
    pub(crate) facts: Facts,
    pub(crate) subjects: Cache<Digest, Arc<Subject>>,
    pub(crate) known: KnownCache,
    /// The agents that have had a reply masked.
    pub(crate) with_own_masks: OnceLock<Vec<AgentName>>,
    /// By scope.
    pub(crate) contexts: Cache<i64, Arc<Context>>,
    pub(crate) household: Arc<OnceLock<Arc<Household>>>,
    /// These change only by erasure.
    pub(crate) scopes: Arc<Cache<ScopeName, Arc<Scope>>>,
    pub(crate) entries: Arc<EntryCache>,
    /// The values for which no alias was free. None ever becomes free again.
    pub(crate) without_alias: Arc<Cache<CacheKey, ()>>,
    pub(crate) claims: Arc<Claims>,
    /// By scope.
    pub(crate) near: Arc<Cache<i64, Arc<NearValues>>>,
}

impl Snapshot<'_> {
    /// Changes when a command has edited the configuration.
    pub fn policy_revision(&self) -> i64 {
        self.caches.facts.policy
    }

    /// Changes when somebody who was unknown may have become known: by an edit, or by a pass under a new key.
    pub fn callers_revision(&self) -> i64 {
        self.caches.facts.policy.max(self.caches.facts.keys)
    }

    /// Changes when something is erased.
    pub fn erasure_revision(&self) -> i64 {
        self.caches.facts.erased
    }

    pub fn filters(&self) -> &Filters {
        &self.store.shared.filters
    }

    /// Gives `pending` its exchange's text, so that only a new value that stands there makes the exchange stale.
    /// Beside SQLite others rarely store one, and deciding again costs less than holding every text.
    pub fn entrust(&self, pending: &mut Pending, texts: Texts) {
        pending.texts = Some(texts)
            .filter(|texts| self.store.shared.database.is_remote() && texts.end() <= MAX_KEPT_TEXT);
    }

    /// Syncs `record` and the new vault entries together, unless the exchange was decided on stale facts.
    pub async fn attest(
        &self,
        record: Box<Record>,
        scope: Option<&Scope>,
        pending: Pending,
        attempt: Attempt,
    ) -> Result<Attested, Error> {
        let check = self.check(scope.and_then(Scope::subject_digest));
        self.write_entries(pending, Claim::NOTHING, check, attempt, |tx| tx.append(*record)).await
    }

    /// Syncs the entries of an exchange that is held, so that it gets the same masks when it is sent.
    pub async fn keep(&self, pending: Pending) -> Result<(), Error> {
        match pending.is_empty() {
            true => Ok(()),
            false => {
                self.write_entries(pending, Claim::NOTHING, self.check(None), Attempt::Again, |_| Ok(()))
                    .await
            }
        }
    }

    pub(crate) async fn write_entries<T: Send + 'static>(
        &self,
        mut pending: Pending,
        claim: Claim,
        check: impl Fn(&Transaction<'_>, Attempt) -> Result<(), Error> + Copy + Send + 'static,
        attempt: Attempt,
        with_last: impl FnOnce(&Transaction<'_>) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        // A great many entries go in several transactions, so that other exchanges get turns in between.
        while let Some(slice) = pending.split_off_slice() {
            let claim = slice.claim(self.keys());
            self.store
                .write_beside(claim, move |tx| check(tx, Attempt::Again).and_then(|()| slice.write(tx)))
                .await?;
        }
        let (news, claim) = (self.news, Claim::joined([&claim, &pending.claim(self.keys())]));
        let (result, pending) = self
            .store
            .write_beside(claim, move |tx| {
                check(tx, attempt)?;
                if attempt == Attempt::First && tx.shared.news.concerns(news, pending.texts.as_ref()) {
                    return Err(Error::Stale);
                }
                pending.write(tx)?;
                Ok((with_last(tx)?, pending))
            })
            .await?;
        self.remember(pending);
        Ok(result)
    }

    /// A test, for the writer to run, that these facts are not stale.
    pub(crate) fn check(
        &self,
        subject: Option<Digest>,
    ) -> impl Fn(&Transaction<'_>, Attempt) -> Result<(), Error> + Copy + use<> {
        let seen = self.caches.facts;
        move |tx, attempt| match tx.facts != seen
            && (attempt == Attempt::First || has_final_change(tx, seen, subject)?)
        {
            true => Err(Error::Stale),
            false => Ok(()),
        }
    }

    pub(crate) fn read<T>(
        &self,
        read: impl FnOnce(&Connection, &Keys) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.store.shared.database.read(|connection| read(connection, self.keys()))
    }

    pub(crate) fn keys(&self) -> &Keys {
        &self.store.shared.keys
    }
}

fn has_final_change(tx: &Transaction<'_>, seen: Facts, subject: Option<Digest>) -> Result<bool, Error> {
    // Any exchange may carry what a household's grant disclosed.
    let sql = "SELECT coalesce(max(revision), 0) FROM parties WHERE digest IN (?, ?)";
    let revision = tx.one(sql, (subject, household::subject(&tx.shared.keys)), |row| row.get(0))?;
    Ok(tx.facts.erased.max(tx.facts.policy).max(revision.unwrap_or(0)) > seen.sequence)
}

impl Facts {
    /// Unlike any that a database has, so that all that was cached or decided before is dropped.
    pub(crate) const LOST: Self = Self { sequence: -1, erased: -1, policy: -1, keys: -1, household: -1 };

    pub(crate) fn read(connection: &Connection) -> Result<Self, Error> {
        let facts =
            connection.one("SELECT sequence, erased, policy, keys, household FROM facts", [], |row| {
                Ok(Self {
                    sequence: row.get(0)?,
                    erased: row.get(1)?,
                    policy: row.get(2)?,
                    keys: row.get(3)?,
                    household: row.get(4)?,
                })
            });
        facts?.ok_or(Error::Damaged)
    }

    pub(crate) fn write(self, connection: &Connection) -> Result<usize, Error> {
        connection.run(
            "UPDATE facts SET sequence = ?, erased = ?, policy = ?, keys = ?, household = ?",
            (self.sequence, self.erased, self.policy, self.keys, self.household),
        )
    }
}

impl Caches {
    pub(crate) fn new(facts: Facts) -> Self {
        Self {
            facts,
            subjects: Cache::new(MAX_CACHED_SUBJECTS),
            known: Cache::new(MAX_CACHED_KNOWN),
            with_own_masks: OnceLock::new(),
            contexts: Cache::new(MAX_CACHED_SCOPES),
            household: Arc::default(),
            scopes: Arc::new(Cache::new(MAX_CACHED_SCOPES)),
            entries: Arc::new(EntryCache::new()),
            without_alias: Arc::new(Cache::new(MAX_CACHED_KNOWN)),
            claims: Arc::new(Cache::new(MAX_CACHED_SUBJECTS)),
            near: Arc::new(Cache::new(MAX_CACHED_SUBJECTS)),
        }
    }

    pub(crate) fn after(&self, facts: Facts) -> Self {
        if facts.erased != self.facts.erased {
            return Self::new(facts);
        }
        Self {
            household: if facts.household == self.facts.household {
                self.household.clone()
            } else {
                Arc::default()
            },
            scopes: self.scopes.clone(),
            entries: self.entries.clone(),
            without_alias: self.without_alias.clone(),
            claims: self.claims.clone(),
            near: self.near.clone(),
            ..Self::new(facts)
        }
    }
}
