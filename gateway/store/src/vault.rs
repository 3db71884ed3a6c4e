//! The vault: which value each token of a scope stands for.

use std::{collections::hash_map, sync::Arc};

use foldhash::HashMap;
use jiff::Timestamp;
use maskgate_rules::{Canonical, Reach, TokenId};
use maskgate_schemas::Personal;
use maskgate_vocab::Kind;
use quick_cache::{Weighter, sync::Cache};
use rusqlite::Row;

use crate::{
    Error, Scope, Snapshot, Store,
    crypto::{Digest, Keys, SealKey},
    database::{Queries, bytes, parsed},
    writer::Transaction,
};

/// How many days an entry lives after its last use.
const LIFETIME_DAYS: i64 = 30;
const MAX_CACHED_BYTES: u64 = 32 << 20;
/// What a cached entry takes beside its value.
const ENTRY_OVERHEAD: u64 = 200;
/// How many ids one sweeping transaction covers, so that exchanges get turns in between.
const SWEEP_STEP: i64 = 10_000;
const MAX_ROWS_AT_ONCE: usize = 4096;

/// The columns that [`Entry::from_row`] reads first.
pub(crate) const COLUMNS: &str = "entries.scope, entries.token, entries.kind, entries.sealed, entries.used";

pub(crate) type EntryCache = Cache<(i64, TokenId), Arc<Entry>, ByBytes>;

pub struct Entry {
    pub token: TokenId,
    pub kind: Kind,
    pub value: Personal,
    /// The day of the last use that is on disk.
    used: i64,
}

/// A value that is about to be masked.
pub struct ToMask<'a> {
    pub kind: Kind,
    pub value: &'a str,
    /// If not, the value is kept only so that it is found again.
    pub is_reversible: bool,
    pub is_composite: bool,
}

/// Entries that must be on disk before their masks leave. [`Snapshot::attest`] takes them.
#[derive(Default)]
pub struct Pending {
    scope: Option<Arc<Scope>>,
    rows: Vec<NewRow>,
}

struct NewRow {
    /// The token under the scope's present key, which the entry is cached by.
    minted: TokenId,
    entry: Arc<Entry>,
    form: Canonical,
    is_composite: bool,
}

#[derive(Clone)]
pub(crate) struct ByBytes;

impl Snapshot<'_> {
    /// The token for each of `values`. A value that was stored today costs no read and no write.
    pub async fn tokens(
        &self,
        scope: &Arc<Scope>,
        values: impl ExactSizeIterator<Item = ToMask<'_>>,
        now: Timestamp,
    ) -> Result<(Vec<TokenId>, Pending), Error> {
        let (mut tokens, mut rows) = (Vec::with_capacity(values.len()), Vec::new());
        let mut new_entries = HashMap::<TokenId, Arc<Entry>>::default();
        for value in values {
            let minted = scope.mask_key.token_id(value.kind, value.value);
            let minted = if value.is_reversible { minted } else { TokenId(!minted.0) };
            let entry =
                match self.caches.entries.get(&(scope.id, minted)).filter(|entry| entry.used >= day(now)) {
                    Some(entry) => entry,
                    None => match new_entries.entry(minted) {
                        hash_map::Entry::Occupied(known) => known.get().clone(),
                        hash_map::Entry::Vacant(slot) => {
                            let row = self.new_row(scope, minted, &value, now)?;
                            let entry = slot.insert(row.entry.clone()).clone();
                            rows.extend(
                                (value.is_reversible || row.form.reach() != Reach::Nowhere).then_some(row),
                            );
                            entry
                        }
                    },
                };
            tokens.push(entry.holds(value.kind, value.value).then_some(entry.token).ok_or(Error::Collision)?);
        }
        // In this order, the rows of one transaction lie on few pages of the index.
        rows.sort_unstable_by_key(|row| row.entry.token);
        Ok((tokens, Pending { scope: Some(scope.clone()), rows }))
    }

    /// The live entries that `tokens` stand for in `scope`. Restoring counts as a use.
    pub async fn entries(
        &self,
        scope: &Scope,
        tokens: impl Iterator<Item = TokenId>,
        now: Timestamp,
    ) -> Result<HashMap<TokenId, Arc<Entry>>, Error> {
        let (id, today) = (scope.id, day(now));
        let (mut found, mut unused_today) = (HashMap::default(), Vec::new());
        for token in tokens {
            let cached = self
                .caches
                .entries
                .get(&(id, token))
                .filter(|entry| entry.token == token && entry.used >= today);
            let entry = match cached {
                Some(entry) => entry,
                None => {
                    let Some(entry) = self.stored(scope, token, now)?.map(Arc::new) else { continue };
                    unused_today.extend((entry.used < today).then_some(token));
                    self.caches.entries.insert((id, token), entry.clone());
                    entry
                }
            };
            found.insert(token, entry);
        }
        if !unused_today.is_empty() {
            self.store
                .write(move |tx| unused_today.into_iter().try_for_each(|token| touch(tx, id, token, today)))
                .await?;
        }
        Ok(found)
    }

    pub(crate) fn remember(&self, pending: Pending) {
        let Some(scope) = pending.scope else { return };
        for row in pending.rows {
            self.caches.known.remove(&(scope.agent.clone(), row.form));
            self.caches.entries.insert((scope.id, row.minted), row.entry);
        }
    }

    fn stored(&self, scope: &Scope, token: TokenId, now: Timestamp) -> Result<Option<Entry>, Error> {
        let sql = format!("SELECT {COLUMNS} FROM entries WHERE scope = ? AND token = ? AND used >= ?");
        self.read(|connection, _| {
            connection.one(&sql, (scope.id, token.0, oldest_live_day(now)), |row| {
                Entry::from_row(row, &scope.seal_key)
            })
        })
    }

    fn new_row(
        &self,
        scope: &Scope,
        minted: TokenId,
        value: &ToMask<'_>,
        now: Timestamp,
    ) -> Result<NewRow, Error> {
        let form = Canonical::of(value.value);
        let earlier = if scope.was_rekeyed { self.earlier_token(scope, &form, value)? } else { None };
        let entry = Entry {
            token: earlier.unwrap_or(minted),
            kind: value.kind,
            value: value.value.into(),
            used: day(now),
        };
        Ok(NewRow { minted, entry: Arc::new(entry), form, is_composite: value.is_composite })
    }

    /// Erasure replaces a scope's key, and the values that it left keep the tokens that they had.
    fn earlier_token(
        &self,
        scope: &Scope,
        form: &Canonical,
        value: &ToMask<'_>,
    ) -> Result<Option<TokenId>, Error> {
        let sql = format!(
            "SELECT {COLUMNS} FROM entries INDEXED BY entries_by_digest WHERE digest = ? AND agent = ? AND scope = ?"
        );
        let alike = self.read(|connection, keys| {
            connection.all(&sql, (digest(keys, form), scope.agent.as_str(), scope.id), |row| {
                Entry::from_row(row, &scope.seal_key)
            })
        })?;
        let is_same = |entry: &&Entry| {
            entry.holds(value.kind, value.value) && (entry.token.0 >= 0) == value.is_reversible
        };
        Ok(alike.iter().find(is_same).map(|entry| entry.token))
    }
}

impl Store {
    /// Deletes the entries that have outlived their last use, and returns how many.
    pub async fn sweep(&self, now: Timestamp) -> Result<usize, Error> {
        let (mut swept, mut from) = (0, 0);
        let next = |from: i64| {
            let sql = "SELECT id FROM entries WHERE id >= ? AND used < ? ORDER BY id";
            self.browse(move |connection, _| {
                connection.one(sql, (from, oldest_live_day(now)), |row| Ok(row.get::<_, i64>(0)?))
            })
        };
        while let Some(first) = next(from).await? {
            from = first + SWEEP_STEP;
            let sql = "DELETE FROM entries WHERE id >= ? AND id < ? AND used < ?";
            swept += self.write(move |tx| tx.run(sql, (first, from, oldest_live_day(now)))).await?;
        }
        self.write(move |tx| tx.run("DELETE FROM issued WHERE used < ?", [oldest_live_day(now)])).await?;
        Ok(swept)
    }
}

pub(crate) fn write(tx: &Transaction<'_>, pending: &Pending) -> Result<(), Error> {
    let Some(scope) = &pending.scope else { return Ok(()) };
    for NewRow { entry, form, is_composite, .. } in &pending.rows {
        let sealed = scope.seal_key.seal(&place(scope.id, entry.token), entry.value.reveal().as_bytes())?;
        let (agent, digest, kind) =
            (scope.agent.as_str(), digest(&tx.shared.keys, form), entry.kind.as_str());
        let inserted = tx.run(
            "INSERT INTO entries (scope, token, agent, digest, kind, sealed, reach, composite, supplied, used)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, TRUE, ?) ON CONFLICT (scope, token) DO NOTHING",
            (scope.id, entry.token.0, agent, digest, kind, sealed, form.reach() as u8, is_composite, entry.used),
        )?;
        if inserted == 0 {
            let sql = format!("SELECT {COLUMNS} FROM entries WHERE scope = ? AND token = ?");
            let stored =
                tx.one(&sql, (scope.id, entry.token.0), |row| Entry::from_row(row, &scope.seal_key))?;
            stored.filter(|stored| stored.holds(entry.kind, entry.value.reveal())).ok_or(Error::Collision)?;
            touch(tx, scope.id, entry.token, entry.used)?;
        }
    }
    Ok(())
}

fn touch(tx: &Transaction<'_>, scope: i64, token: TokenId, day: i64) -> Result<(), Error> {
    tx.run(
        "UPDATE entries SET used = ?3 WHERE scope = ?1 AND token = ?2 AND used < ?3",
        (scope, token.0, day),
    )
    .map(drop)
}

impl Pending {
    /// Takes as many rows as one transaction should write, if there are more than that.
    pub(crate) fn split_off_slice(&mut self) -> Option<Self> {
        let kept = self.rows.len().checked_sub(MAX_ROWS_AT_ONCE).filter(|&kept| kept > 0)?;
        Some(Self { scope: self.scope.clone(), rows: self.rows.split_off(kept) })
    }
}

impl Entry {
    pub(crate) fn from_row(row: &Row<'_>, key: &SealKey) -> Result<Self, Error> {
        let token = TokenId(row.get(1)?);
        let value = key.open_value(&place(row.get(0)?, token), bytes(row, 3)?)?;
        Ok(Self { token, kind: parsed(row, 2)?, value, used: row.get(4)? })
    }

    fn holds(&self, kind: Kind, value: &str) -> bool {
        self.kind == kind && self.value.reveal() == value
    }
}

impl Weighter<(i64, TokenId), Arc<Entry>> for ByBytes {
    fn weight(&self, _: &(i64, TokenId), entry: &Arc<Entry>) -> u64 {
        ENTRY_OVERHEAD + entry.value.reveal().len() as u64
    }
}

pub(crate) fn entry_cache() -> EntryCache {
    Cache::with_weighter((MAX_CACHED_BYTES / ENTRY_OVERHEAD) as usize, MAX_CACHED_BYTES, ByBytes)
}

/// Files every spelling of a value together, in the vault and among registered values.
pub(crate) fn digest(keys: &Keys, form: &Canonical) -> Digest {
    keys.digest(&[b"value", form.as_bytes()])
}

pub(crate) fn oldest_live_day(now: Timestamp) -> i64 {
    day(now) - LIFETIME_DAYS
}

pub(crate) fn day(time: Timestamp) -> i64 {
    time.as_second().div_euclid(24 * 60 * 60)
}

fn place(scope: i64, token: TokenId) -> [u8; 16] {
    (i128::from(scope) << 64 | i128::from(token.0.cast_unsigned())).to_be_bytes()
}
