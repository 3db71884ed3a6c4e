//! The masks that an agent got in masked replies, and the values behind them.

use jiff::Timestamp;
use maskgate_rules::{Canonical, TokenId};
use maskgate_schemas::{AgentName, RecipientName};

use crate::{
    Entry, Error, Scope, Snapshot, aliases,
    crypto::Digest,
    database::{Connection, Param, parsed},
    keys::Keys,
    known, vault,
    writer::Transaction,
};

pub struct WithheldEntry {
    pub entry: Entry,
    pub source: RecipientName,
    scope: i64,
}

/// Some of the agent's masks, and the subject and conversation that it got them under.
#[derive(Default)]
pub(crate) struct Ties {
    pub(crate) parties: Vec<Digest>,
    pub(crate) entries: Vec<(i64, TokenId)>,
}

impl Snapshot<'_> {
    /// Whether any reply was ever masked for `agent`.
    pub async fn withholds_from(&self, agent: &AgentName) -> Result<bool, Error> {
        if let Some(agents) = self.caches.with_own_masks.get() {
            return Ok(agents.contains(agent));
        }
        let sql = "SELECT DISTINCT agent FROM scopes WHERE is_agents";
        let agents = self.read(|connection, _| connection.all(sql, [], |row| parsed(row, 0)))?;
        Ok(self.caches.with_own_masks.get_or_init(|| agents).contains(agent))
    }

    /// For each of `tokens` and then each of `aliases`, the entries of that mask of the scope's agent. Sending
    /// one is a use.
    pub async fn withheld_behind(
        &self,
        scope: &Scope,
        tokens: &[TokenId],
        aliases: &[Canonical],
        now: Timestamp,
    ) -> Result<Vec<Vec<WithheldEntry>>, Error> {
        let found: Vec<Vec<WithheldEntry>> = self.read(|connection, keys| {
            let by_token = tokens.iter().map(|token| select(connection, keys, scope, "token", &token.0, now));
            let by_alias = aliases.iter().map(|form| {
                select(connection, keys, scope, "alias", &aliases::agents_digest(keys, scope, form), now)
            });
            by_token.chain(by_alias).collect()
        })?;
        let unused_today = found
            .iter()
            .flatten()
            .filter(|one| one.entry.used < vault::day(now))
            .map(|one| (one.scope, one.entry.token))
            .collect();
        self.touch(unused_today, now).await?;
        Ok(found)
    }

    /// For each of `forms`, the values with that form that are withheld from the scope's agent.
    pub async fn withheld_values(
        &self,
        scope: &Scope,
        forms: &[Canonical],
        now: Timestamp,
    ) -> Result<Vec<Vec<WithheldEntry>>, Error> {
        self.read(|connection, keys| {
            let of = |form| match self.filters().withheld.may_hold(form) {
                true => select(connection, keys, scope, "entries.digest", &vault::digest(keys, form), now),
                false => Ok(Vec::new()),
            };
            forms.iter().map(of).collect()
        })
    }
}

impl crate::Minted {
    /// Lets the erasure of the subject or conversation that `exchange` names reach these masks in `own`.
    pub fn tie(&mut self, own: &Scope, exchange: &Scope) {
        let parties =
            exchange.subject.iter().chain(&exchange.conversation).map(|party| party.digest).collect();
        let mut entries: Vec<_> = self.entries.iter().flatten().map(|entry| (own.id, entry.token)).collect();
        entries.sort_unstable();
        entries.dedup();
        self.pending.ties = Ties { parties, entries };
    }
}

impl Ties {
    pub(crate) fn write(&self, tx: &Transaction<'_>) -> Result<(), Error> {
        let sql =
            "INSERT INTO ties SELECT ?, id FROM entries WHERE scope = ? AND token = ? ON CONFLICT DO NOTHING";
        self.parties.iter().try_for_each(|party| {
            self.entries.iter().try_for_each(|(scope, token)| tx.run(sql, (party, scope, token.0)).map(drop))
        })
    }
}

fn select(
    connection: &Connection,
    keys: &Keys,
    scope: &Scope,
    column: &str,
    key: &dyn Param,
    now: Timestamp,
) -> Result<Vec<WithheldEntry>, Error> {
    let sql = known::entries_where(&format!(
        "{column} = ? AND origin = 2 AND +entries.agent = ? AND used >= ? ORDER BY entries.id"
    ));
    connection.all(&sql, (key, scope.agent.as_str(), vault::oldest_live_day(now)), |row| {
        Ok(WithheldEntry { entry: known::entry(row, keys)?, source: parsed(row, 8)?, scope: row.get(0)? })
    })
}
