//! The vault: writing new entries, and reading which value each token of a scope stands for.

use std::sync::Arc;

use foldhash::HashMap;
use jiff::Timestamp;
use maskgate_rules::{Canonical, Reach, Texts, TokenId};

use crate::{
    Entry, Error, Scope, Snapshot, aliases,
    crypto::Digest,
    database::{Claim, Connection, Params},
    entry::COLUMNS,
    entry_cache::CacheKey,
    keys::Keys,
    withheld::Ties,
    writer::Transaction,
};

/// How many days an entry lives after its last use.
pub(crate) const LIFETIME_DAYS: i64 = 30;
/// The last use of an entry that lives until erasure.
pub(crate) const FOR_EVER: i64 = i32::MAX as i64;
pub(crate) const DAY_SECONDS: i64 = 24 * 60 * 60;
const MAX_ROWS_AT_ONCE: usize = 4096;

/// Entries that must be on disk before their masks leave. [`Snapshot::attest`] takes them.
#[derive(Default)]
pub struct Pending {
    rows: Vec<NewRow>,
    pub(crate) ties: Ties,
    pub(crate) texts: Option<Texts>,
}

pub(crate) struct NewRow {
    pub(crate) scope: Arc<Scope>,
    pub(crate) entry: Arc<Entry>,
    pub(crate) form: Canonical,
    pub(crate) is_composite: bool,
    pub(crate) reach: Reach,
}

impl Snapshot<'_> {
    /// The live entries that `tokens` stand for in `scope`. Restoring counts as a use.
    pub async fn entries(
        &self,
        scope: &Scope,
        tokens: impl Iterator<Item = TokenId>,
        now: Timestamp,
    ) -> Result<HashMap<TokenId, Arc<Entry>>, Error> {
        let mut found = HashMap::<_, Arc<Entry>>::default();
        for token in tokens {
            let cached = self.caches.entries.get(&CacheKey::Token(scope.id, token));
            let entry = match cached.filter(|entry| entry.used >= day(now)) {
                Some(entry) => entry,
                None => {
                    let stored = self.read(|connection, _| stored(connection, scope, token))?;
                    let Some(entry) = stored.filter(|entry| entry.used >= oldest_live_day(now)).map(Arc::new)
                    else {
                        continue;
                    };
                    self.caches.entries.insert([(CacheKey::Token(scope.id, token), entry.clone())]);
                    entry
                }
            };
            found.insert(token, entry);
        }
        let unused_today = found
            .values()
            .filter(|entry| entry.used < day(now))
            .map(|entry| (scope.id, entry.token))
            .collect();
        self.touch(unused_today, now).await?;
        Ok(found)
    }

    /// Notes today's first use of these tokens, each of which comes with its scope.
    pub(crate) async fn touch(&self, tokens: Vec<(i64, TokenId)>, now: Timestamp) -> Result<(), Error> {
        if tokens.is_empty() {
            return Ok(());
        }
        self.store
            .write_beside(Claim::on(tokens.iter().map(|(scope, _)| scope.to_le_bytes())), move |tx| {
                tokens.into_iter().try_for_each(|(scope, token)| touch(tx, scope, token, day(now)))
            })
            .await
    }

    pub(crate) fn remember(&self, pending: Pending) {
        for row in pending.rows {
            self.caches.known.remove(&(row.scope.agent.clone(), row.form));
            let NewRow { scope, entry, .. } = row;
            let by_value = CacheKey::of_value(&scope, entry.class(), entry.kind, entry.value.reveal());
            self.caches
                .entries
                .insert([(CacheKey::Token(scope.id, entry.token), entry.clone()), (by_value, entry)]);
        }
    }
}

impl Pending {
    pub(crate) fn new(mut rows: Vec<NewRow>) -> Self {
        // In this order, the rows of one transaction lie on few pages of the index.
        rows.sort_unstable_by_key(|row| row.entry.token);
        Self { rows, ..Self::default() }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// Takes as many rows as one transaction should write, if there are more than that.
    pub(crate) fn split_off_slice(&mut self) -> Option<Self> {
        let kept = self.rows.len().checked_sub(MAX_ROWS_AT_ONCE).filter(|&kept| kept > 0)?;
        Some(Self { rows: self.rows.split_off(kept), ..Self::default() })
    }

    /// Its scopes, and each of its aliases, alone and together with the value.
    pub(crate) fn claim(&self, keys: &Keys) -> Claim {
        let scopes =
            self.rows.iter().map(|row| row.scope.id).chain(self.ties.entries.iter().map(|(scope, _)| *scope));
        let pairings = self.rows.iter().flat_map(|row| [row.alias(keys), row.pairing(keys)]).flatten();
        Claim::joined([&Claim::on(scopes.map(i64::to_le_bytes)), &Claim::on(pairings)])
    }

    pub(crate) fn write(&self, tx: &Transaction<'_>) -> Result<(), Error> {
        // Whether an alias is free depends on the rows before it, so each starts a run.
        for rows in self.rows.chunk_by(|_, next| next.entry.alias.is_none()) {
            rows.first().map(|first| first.check_alias(tx)).transpose()?;
            let values = rows.iter().map(|row| row.values(tx)).collect::<Result<Vec<_>, _>>()?;
            let sql = "INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
                       ON CONFLICT (scope, token) DO NOTHING";
            let counts = tx.run_each(sql, &values)?;
            rows.iter().for_each(|row| tx.lessons.take(&tx.shared.filters, row));
            rows.iter()
                .zip(counts)
                .filter(|(_, inserted)| *inserted == 0)
                .try_for_each(|(row, _)| row.update(tx))?;
        }
        self.ties.write(tx)
    }
}

impl NewRow {
    fn alias(&self, keys: &Keys) -> Option<Digest> {
        self.entry.alias.as_ref().map(|alias| aliases::digest(keys, &self.scope, &alias.form))
    }

    fn pairing(&self, keys: &Keys) -> Option<Digest> {
        self.entry.alias.as_ref().map(|alias| aliases::pairing(keys, alias, &self.form))
    }

    /// Another exchange may have taken the alias since it was chosen.
    fn check_alias(&self, tx: &Transaction<'_>) -> Result<(), Error> {
        let (Self { scope, entry, form, .. }, Some(alias)) = (self, &self.entry.alias) else { return Ok(()) };
        let is_usable = stored(tx, scope, entry.token)?.is_some()
            || aliases::is_free(tx, &tx.shared.keys, scope, alias, form)?;
        is_usable.then_some(()).ok_or(Error::Stale)
    }

    /// In the order of the table's columns.
    fn values(&self, tx: &Transaction<'_>) -> Result<impl Params, Error> {
        let (Self { scope, entry, form, is_composite, reach }, keys) = (self, &tx.shared.keys);
        Ok((
            tx.growth.next_entry(),
            scope.id,
            entry.token.0,
            scope.agent.as_str(),
            digest(keys, form),
            self.alias(keys),
            self.pairing(keys),
            entry.kind.as_str(),
            entry.seal(scope.id, &scope.seal_key)?,
            *reach as u8,
            is_composite,
            if scope.is_agents { 2 } else { u8::from(entry.stand_in.is_some()) },
            entry.used,
        ))
    }

    fn update(&self, tx: &Transaction<'_>) -> Result<(), Error> {
        let Self { scope, entry, .. } = self;
        let stored =
            stored(tx, scope, entry.token)?.filter(|stored| stored.holds(entry.kind, entry.value.reveal()));
        let stored = stored.ok_or(Error::Collision)?;
        if stored.alias != entry.alias {
            return Err(Error::Stale);
        }
        if stored.stand_in.is_some() && stored.stand_in != entry.stand_in {
            let sql = "UPDATE entries SET sealed = ?, origin = ? WHERE scope = ? AND token = ?";
            tx.run(
                sql,
                (entry.seal(scope.id, &scope.seal_key)?, entry.stand_in.is_some(), scope.id, entry.token.0),
            )?;
        }
        touch(tx, scope.id, entry.token, entry.used)
    }
}

fn stored(connection: &Connection, scope: &Scope, token: TokenId) -> Result<Option<Entry>, Error> {
    let sql = format!("SELECT {COLUMNS} FROM entries WHERE scope = ? AND token = ?");
    connection.one(&sql, (scope.id, token.0), |row| Entry::from_row(row, &scope.seal_key))
}

fn touch(tx: &Transaction<'_>, scope: i64, token: TokenId, day: i64) -> Result<(), Error> {
    tx.run(
        "UPDATE entries SET used = ?3 WHERE scope = ?1 AND token = ?2 AND used < ?3",
        (scope, token.0, day),
    )
    .map(drop)
}

/// Files every spelling of a value together, in the vault and among registered values.
pub(crate) fn digest(keys: &Keys, form: &Canonical) -> Digest {
    keys.digest(&[b"value", form.as_bytes()])
}

pub(crate) fn oldest_live_day(now: Timestamp) -> i64 {
    day(now) - LIFETIME_DAYS
}

pub(crate) fn day(time: Timestamp) -> i64 {
    time.as_second().div_euclid(DAY_SECONDS)
}
