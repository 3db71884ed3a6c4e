//! Which values the store knows: those registered to subjects, and those that an agent had masked.

use std::sync::Arc;

use foldhash::HashSet;
use jiff::Timestamp;
use maskgate_rules::{Canonical, Known, KnownValues, Source};
use maskgate_schemas::AgentName;
use quick_cache::{Equivalent, sync::Cache};

use crate::{
    Entry, Error, Scope, Snapshot,
    database::{Connection, Row, bytes, parsed},
    keys::Keys,
    parties::{self, Party},
    scopes, vault,
};

/// A common value may be registered to thousands, or masked in as many scopes. A few rows tell its kinds.
const MAX_ROWS_PER_FORM: u32 = 16;
/// Each set is searched on its own, so with this many they are read again as one.
const MAX_NEAR_SETS: usize = 16;

pub(crate) type KnownCache = Cache<(AgentName, Canonical), Arc<[Known]>>;

/// Looks in that cache without a copy of its key.
#[derive(Hash)]
struct KnownKey<'a>(&'a AgentName, &'a Canonical);

impl Equivalent<(AgentName, Canonical)> for KnownKey<'_> {
    fn equivalent(&self, (agent, form): &(AgentName, Canonical)) -> bool {
        self.1 == form && self.0 == agent
    }
}

/// A scope's near values, in the sets that each exchange has added.
#[derive(Clone, Default)]
pub(crate) struct NearValues {
    sets: Vec<Arc<KnownValues>>,
    entries: HashSet<i64>,
    /// What [`crate::Filters::near_stamp`] said before they were read.
    stamp: u64,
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
        let stamp = self.filters().near_stamp(parties.0.into_iter().chain(parties.1));
        let mut near = match self.caches.near.get(&scope.id) {
            Some(near) if near.stamp == stamp => return Ok(near.sets.clone()),
            Some(near) if near.sets.len() < MAX_NEAR_SETS => NearValues { stamp, ..(*near).clone() },
            _ => NearValues { stamp, ..NearValues::default() },
        };
        let sql = entries_where(
            "reach = 1 AND (scopes.subject = ? OR scopes.conversation = ?) AND scopes.agent = ? AND used >= ?",
        );
        let params = (parties.0, parties.1, scope.agent.as_str(), vault::oldest_live_day(now));
        let read = self.read(|connection, keys| {
            connection.all(&sql, params, |row| {
                near.entries.insert(row.get(7)?).then(|| masked(row, keys)).transpose()
            })
        })?;
        if read.iter().any(Option::is_some) {
            near.sets.push(Arc::new(read.into_iter().flatten().collect()));
        }
        let sets = near.sets.clone();
        self.caches.near.insert(scope.id, Arc::new(near));
        Ok(sets)
    }
}

/// Selects entries for [`entry`]. From the eighth column on stand the entry's id, its scope's recipient, whether
/// the scope is the agent's, that agent, the entry's reach, and the scope's subject and conversation.
pub(crate) fn entries_where(condition: &str) -> String {
    let columns = crate::entry::COLUMNS;
    format!(
        "SELECT {columns}, scopes.digest, scopes.seal_key, entries.id, recipient, is_agents, scopes.agent, reach,
         scopes.subject, scopes.conversation
         FROM entries JOIN scopes ON scopes.id = entries.scope WHERE {condition}"
    )
}

pub(crate) fn entry(row: &Row<'_>, keys: &Keys) -> Result<Entry, Error> {
    Entry::from_row(row, &scopes::seal_key(row, 5, keys)?)
}

fn masked(row: &Row<'_>, keys: &Keys) -> Result<Known, Error> {
    entry(row, keys).map(|entry| Known::masked(entry.kind, entry.value))
}

pub(crate) fn registered_where(condition: &str) -> String {
    let columns = parties::COLUMNS;
    format!(
        "SELECT {columns}, kind, registered.sealed, registered.id FROM registered JOIN parties ON parties.digest = subject WHERE {condition}"
    )
}

pub(crate) fn registered(row: &Row<'_>, keys: &Keys) -> Result<Known, Error> {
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
    // SQLite would compile a statement anew each time if its limit were a parameter.
    let sql = registered_where(&format!("registered.digest = ? LIMIT {MAX_ROWS_PER_FORM}"));
    let mut known = connection.all(&sql, [digest], |row| registered(row, keys))?;
    let sql = entries_where(&format!(
        "entries.digest = ? AND entries.agent = ? AND reach = 2 AND used >= ? LIMIT {MAX_ROWS_PER_FORM}"
    ));
    let params = (digest, agent.as_str(), vault::oldest_live_day(now));
    known.extend(connection.all(&sql, params, |row| masked(row, keys))?);
    known.dedup_by(|later, first| {
        later.kind == first.kind && later.value == first.value && later.source == first.source
    });
    Ok(known.into())
}
