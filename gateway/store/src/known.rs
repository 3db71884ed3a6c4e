//! Which values the store knows: those registered to subjects, and those that an agent had masked.

use std::sync::Arc;

use jiff::Timestamp;
use maskgate_rules::{Canonical, Filter, Known, KnownValues, Reach, Source};
use maskgate_schemas::AgentName;
use quick_cache::{Equivalent, sync::Cache};
use rusqlite::{Connection, Row};

use crate::{
    Entry, Error, Scope, Shared, Snapshot, Use,
    database::{Queries, bytes, parsed},
    keys::Keys,
    parties::{self, Party},
    scopes, vault,
};

/// A common value may be registered to thousands, or masked in as many scopes. A few rows tell its kinds.
const MAX_ROWS_PER_FORM: u32 = 16;
/// Each set is searched on its own, so with this many they are read again as one.
const MAX_NEAR_SETS: usize = 16;
const MIN_FILTER_ROOM: usize = 1 << 16;

pub(crate) type KnownCache = Cache<(AgentName, Canonical), Arc<[Known]>>;

/// Looks in that cache without a copy of its key.
#[derive(Hash)]
struct KnownKey<'a>(&'a AgentName, &'a Canonical);

impl Equivalent<(AgentName, Canonical)> for KnownKey<'_> {
    fn equivalent(&self, (agent, form): &(AgentName, Canonical)) -> bool {
        self.1 == form && self.0 == agent
    }
}

/// A scope's near values, in the sets that each exchange has added, up to this entry.
#[derive(Clone, Default)]
pub(crate) struct NearValues {
    sets: Vec<Arc<KnownValues>>,
    last_entry: i64,
}

/// What a text is searched with before anything is looked up. Only the writer adds to them.
pub struct Filters {
    /// Every value that is looked for everywhere.
    pub known: Filter,
    pub aliases: Filter,
    /// Those of `known` that are withheld from some agent.
    pub withheld: Filter,
}

/// Keeps the filters up with the database, whoever writes to it.
#[derive(Clone, Copy, Default)]
pub(crate) struct Learner {
    last_entry: i64,
    last_registered: i64,
}

impl Snapshot<'_> {
    /// What is known of each of `forms`, to this scope's agent.
    pub async fn known(
        &self,
        scope: &Scope,
        forms: &[Canonical],
        now: Timestamp,
    ) -> Result<Vec<Arc<[Known]>>, Error> {
        let recall = |form: &Canonical| {
            if let Some(known) = self.caches.known.get(&KnownKey(&scope.agent, form)) {
                return Ok(known);
            }
            if !self.filters().known.may_hold(form) {
                return Ok(Arc::default());
            }
            let known =
                self.read(|connection, keys| read_known(connection, keys, &scope.agent, form, now))?;
            // Masking a value changes no facts, so "unknown" would not stay true.
            if !known.is_empty() {
                self.caches.known.insert((scope.agent.clone(), form.clone()), known.clone());
            }
            Ok(known)
        };
        forms.iter().map(recall).collect()
    }

    /// The short values and common words that this agent had masked under the scope's subject or conversation.
    pub async fn near_values(&self, scope: &Scope, now: Timestamp) -> Result<Vec<Arc<KnownValues>>, Error> {
        let parties = (scope.subject_digest(), scope.conversation.as_ref().map(|party| party.digest));
        if parties == (None, None) {
            return Ok(Vec::new());
        }
        let mut near = self
            .caches
            .near
            .get(&scope.id)
            .filter(|near| near.sets.len() < MAX_NEAR_SETS)
            .unwrap_or_default();
        let sql = entries_where(
            "reach = 1 AND (scopes.subject = ? OR scopes.conversation = ?) AND scopes.agent = ? AND used >= ? AND entries.id > ?",
        );
        let params =
            (parties.0, parties.1, scope.agent.as_str(), vault::oldest_live_day(now), near.last_entry);
        let new = self.read(|connection, keys| {
            connection.all(&sql, params, |row| Ok((row.get::<_, i64>(7)?, masked(row, keys)?)))
        })?;
        if let Some(last_entry) = new.iter().map(|(id, _)| *id).max() {
            near.last_entry = last_entry;
            near.sets.push(Arc::new(new.into_iter().map(|(_, known)| known).collect()));
            self.caches.near.insert(scope.id, near.clone());
        }
        Ok(near.sets)
    }
}

impl Learner {
    /// Adds the values written since the last call, and returns how many there were.
    pub(crate) fn learn(&mut self, connection: &Connection, shared: &Shared) -> Result<u64, Error> {
        let Shared { keys, filters, .. } = shared;
        let learn = |filter: &Filter, form: &Canonical| {
            if !filter.may_hold(form) {
                filter.insert(form);
            }
        };
        let is_far = |form: &&Canonical| form.reach() == Reach::Everywhere;
        let mut last_key = None;
        let new_entries = connection.all(
            &entries_where("entries.id > ? AND (reach = 2 OR +alias IS NOT NULL)"),
            [self.last_entry],
            |row| {
                let scope: i64 = row.get(0)?;
                let key = last_key
                    .take()
                    .filter(|&(last, _)| last == scope)
                    .map_or_else(|| scopes::seal_key(row, 5, keys), |(_, key)| Ok(key))?;
                let (entry, is_withheld) = (Entry::from_row(row, &key)?, row.get(9)?);
                if let Some(form) = Some(&Canonical::of(entry.value.reveal())).filter(is_far) {
                    learn(&filters.known, form);
                    if is_withheld {
                        learn(&filters.withheld, form);
                    }
                }
                entry.alias.iter().for_each(|alias| learn(&filters.aliases, &alias.form));
                last_key = Some((scope, key));
                Ok(())
            },
        )?;
        let new_registered =
            connection.all(&registered_where("registered.id > ?"), [self.last_registered], |row| {
                let known = registered(row, keys)?;
                Canonical::forms(known.kind, known.value.reveal())
                    .iter()
                    .filter(is_far)
                    .for_each(|form| learn(&filters.known, form));
                Ok(())
            })?;
        let last = "SELECT (SELECT coalesce(max(id), ?) FROM entries), (SELECT coalesce(max(id), ?) FROM registered)";
        let newest = connection
            .one(last, (self.last_entry, self.last_registered), |row| Ok((row.get(0)?, row.get(1)?)))?;
        (self.last_entry, self.last_registered) = newest.ok_or(Error::Damaged)?;
        Ok((new_entries.len() + new_registered.len()) as u64)
    }
}

impl Filters {
    pub(crate) fn for_use(connection: &Connection, purpose: Use) -> Result<Self, Error> {
        let with_room = |count: &str| {
            let count = (purpose == Use::Exchanges)
                .then(|| connection.query_row(count, [], |row| row.get::<_, u32>(0)));
            let room = count.transpose()?.map_or(0, |count| (count as usize / 2 * 3).max(MIN_FILTER_ROOM));
            Ok::<_, Error>(Filter::with_capacity(room))
        };
        Ok(Self {
            known: with_room("SELECT (SELECT count(*) FROM entries) + (SELECT count(*) FROM registered)")?,
            aliases: with_room("SELECT count(*) FROM entries WHERE alias IS NOT NULL")?,
            withheld: with_room("SELECT count(*) FROM entries WHERE origin = 2")?,
        })
    }
}

/// Selects entries for [`entry`]. From the eighth column on stand the entry's id, its scope's recipient, whether
/// the scope is the agent's, and that agent.
pub(crate) fn entries_where(condition: &str) -> String {
    let columns = crate::entry::COLUMNS;
    format!(
        "SELECT {columns}, scopes.digest, scopes.seal_key, entries.id, recipient, is_agents, scopes.agent
         FROM entries JOIN scopes ON scopes.id = entries.scope WHERE {condition}"
    )
}

pub(crate) fn entry(row: &Row<'_>, keys: &Keys) -> Result<Entry, Error> {
    Entry::from_row(row, &scopes::seal_key(row, 5, keys)?)
}

fn masked(row: &Row<'_>, keys: &Keys) -> Result<Known, Error> {
    entry(row, keys).map(|entry| Known::masked(entry.kind, entry.value))
}

fn registered_where(condition: &str) -> String {
    let columns = parties::COLUMNS;
    format!(
        "SELECT {columns}, kind, registered.sealed FROM registered JOIN parties ON parties.digest = subject WHERE {condition}"
    )
}

fn registered(row: &Row<'_>, keys: &Keys) -> Result<Known, Error> {
    let owner = Party::from_row(row, keys)?;
    let value = owner.seal_key()?.open_value(bytes(row, 3)?, bytes(row, 4)?)?;
    Ok(Known { kind: parsed(row, 3)?, value, source: Source::Registered(owner.pseudonym) })
}

fn read_known(
    connection: &Connection,
    keys: &Keys,
    agent: &AgentName,
    form: &Canonical,
    now: Timestamp,
) -> Result<Arc<[Known]>, Error> {
    let digest = vault::digest(keys, form);
    let sql = registered_where("registered.digest = ? LIMIT ?");
    let mut known = connection.all(&sql, (digest, MAX_ROWS_PER_FORM), |row| registered(row, keys))?;
    let sql = entries_where("entries.digest = ? AND entries.agent = ? AND reach = 2 AND used >= ? LIMIT ?");
    let params = (digest, agent.as_str(), vault::oldest_live_day(now), MAX_ROWS_PER_FORM);
    known.extend(connection.all(&sql, params, |row| masked(row, keys))?);
    known.dedup_by(|later, first| {
        later.kind == first.kind && later.value == first.value && later.source == first.source
    });
    Ok(known.into())
}
