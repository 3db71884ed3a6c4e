//! All that is held on a subject, and every exchange about them.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp, tz::TimeZone};
use maskgate_rules::Canonical;
use maskgate_schemas::{Disclosure, Personal, Record, SubjectExport, SubjectSummary, VaultEntry};

use crate::{
    Entry, Error, Store,
    crypto::Digest,
    database::{Connection, Row, bytes, parsed},
    grants, holds,
    keys::Keys,
    known,
    log::MENTIONS,
    parties::{Party, Sort},
    quarantine,
    subjects::{self, Profile},
    vault::{self, DAY_SECONDS, FOR_EVER, LIFETIME_DAYS},
};

impl Store {
    /// Returns `None` if the subject was neither registered nor ever named.
    pub async fn export(&self, id: Personal) -> Result<Option<SubjectExport>, Error> {
        let shared = self.shared.clone();
        self.browse(move |connection, keys| {
            let Some(party) = Party::find(connection, keys, Sort::Subject.digest(keys, &id))? else {
                return Ok(None);
            };
            let profile = subjects::find(connection, keys, party.digest)?
                .map_or_else(|| Profile::new(&id), |(_, profile)| profile);
            Ok(Some(SubjectExport {
                grants: grants::of_subject(connection, &party, &id)?,
                holds: holds::of_subject(connection, keys, &party)?,
                quarantined: quarantine::of_party(connection, &shared, &party)?,
                vault: entries(connection, keys, &party, &profile)?,
                exchanges: exchanges(connection, &party)?,
                summary: SubjectSummary { id, pseudonym: party.pseudonym },
                values: profile.values,
                former_values: profile.former_values,
            }))
        })
        .await
    }
}

fn entries(
    connection: &Connection,
    keys: &Keys,
    party: &Party,
    profile: &Profile,
) -> Result<Vec<VaultEntry>, Error> {
    let own: Vec<Digest> =
        profile.all_values().flat_map(|(kind, value)| subjects::digests(keys, kind, value)).collect();
    let named = ["scopes.subject = ?", "entries.id IN (SELECT entry FROM ties WHERE party = ?)"]
        .map(|condition| (condition, party.digest));
    let mut by_id = BTreeMap::<i64, VaultEntry>::new();
    for (condition, digest) in
        named.into_iter().chain(own.iter().map(|&digest| ("entries.digest = ?", digest)))
    {
        by_id.extend(connection.all(&known::entries_where(condition), [digest], |row| {
            let entry = known::entry(row, keys)?;
            let digest = vault::digest(keys, &Canonical::of(entry.value.reveal()));
            let is_anothers = !own.contains(&digest)
                && connection
                    .one("SELECT 1 FROM registered WHERE digest = ?", [digest], |_| Ok(()))?
                    .is_some();
            Ok((row.get::<i64>(7)?, describe(row, entry, is_anothers)?))
        })?);
    }
    Ok(by_id.into_values().collect())
}

fn describe(row: &Row<'_>, entry: Entry, is_anothers: bool) -> Result<VaultEntry, Error> {
    let last_day =
        || Timestamp::UNIX_EPOCH + SignedDuration::from_secs((entry.used + LIFETIME_DAYS) * DAY_SECONDS);
    Ok(VaultEntry {
        agent: parsed(row, 10)?,
        recipient: parsed(row, 8)?,
        is_withheld: row.get(9)?,
        kept_until: (entry.used != FOR_EVER).then(|| TimeZone::UTC.to_datetime(last_day()).date()),
        kind: entry.kind,
        value: (!is_anothers).then_some(entry.value),
    })
}

fn exchanges(connection: &Connection, party: &Party) -> Result<Vec<Disclosure>, Error> {
    let sql = format!("SELECT record FROM attestations WHERE {MENTIONS} ORDER BY id");
    let disclosures = connection.all(&sql, [party.pseudonym.as_str()], |row| {
        Ok(Disclosure::of(serde_json::from_slice::<Record>(bytes(row, 0)?)?, &party.pseudonym))
    })?;
    Ok(disclosures.into_iter().flatten().collect())
}
