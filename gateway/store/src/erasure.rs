//! Erasing a subject: nothing is left that could restore their masks or link records to them.

use std::collections::BTreeSet;

use maskgate_rules::{Canonical, KnownValues, Reach};
use maskgate_schemas::{Event, Personal, Record, SubjectSummary};

use crate::{
    Actor, Error, Store,
    crypto::Digest,
    database::Queries,
    known,
    parties::{Party, Sort},
    subjects::{self, Profile},
    vault,
    writer::Transaction,
};

impl Store {
    /// Returns `None` if the subject was neither registered nor ever named.
    pub async fn erase(&self, id: Personal, actor: Actor) -> Result<Option<SubjectSummary>, Error> {
        self.write(move |tx| {
            let keys = &tx.shared.keys;
            let Some(party) = Party::find(tx, keys, Sort::Subject.digest(keys, &id))? else {
                return Ok(None);
            };
            if let Some((_, profile)) = subjects::find(tx, keys, party.digest)? {
                delete_values(tx, party.digest, &profile)?
                    .into_iter()
                    .try_for_each(|scope| rekey(tx, scope))?;
            }
            for sql in [
                "DELETE FROM entries WHERE scope IN (SELECT id FROM scopes WHERE subject = ?)",
                "DELETE FROM parties WHERE digest IN (SELECT conversation FROM scopes WHERE subject = ?)",
                "DELETE FROM scopes WHERE subject = ?",
                "DELETE FROM registered WHERE subject = ?",
                "INSERT INTO erased_grants SELECT id FROM grants WHERE subject = ?",
                "DELETE FROM withdrawals WHERE subject = ?",
                "DELETE FROM grants WHERE subject = ?",
                "DELETE FROM parties WHERE digest = ?",
            ] {
                tx.run(sql, [party.digest])?;
            }
            tx.facts.erased = tx.advance();
            tx.append(Record {
                subject: Some(party.pseudonym.clone()),
                ..actor.record(Event::SubjectErase)
            })?;
            Ok(Some(SubjectSummary { id, pseudonym: party.pseudonym }))
        })
        .await
    }
}

/// Deletes the entries, in any scope, that are or hold one of the subject's values. Returns their scopes.
fn delete_values(tx: &Transaction<'_>, subject: Digest, profile: &Profile) -> Result<BTreeSet<i64>, Error> {
    let keys = &tx.shared.keys;
    let mut scopes = BTreeSet::new();
    for (kind, value) in profile.all_values() {
        let written = Canonical::of(value.reveal());
        for form in Canonical::possible_forms(kind, value.reveal()) {
            // In another of its forms, a phone number may be somebody else's, abroad.
            let sql = "DELETE FROM entries WHERE digest = ?1 AND (?2 OR NOT EXISTS (SELECT 1 FROM registered WHERE digest = ?1 AND subject <> ?3)) RETURNING scope";
            let is_surely_own = form == written;
            scopes.extend(tx.all(sql, (vault::digest(keys, &form), is_surely_own, subject), |row| {
                Ok(row.get::<_, i64>(0)?)
            })?);
        }
    }
    // A family name or a postcode may be another subject's too, so the scopes that name one keep theirs.
    for part in profile.all_values().flat_map(|(kind, value)| KnownValues::parts_of(kind, value.reveal())) {
        let sql = "DELETE FROM entries WHERE digest = ? AND (SELECT subject FROM scopes WHERE id = scope) IS NULL RETURNING scope";
        scopes.extend(
            tx.all(sql, [vault::digest(keys, &Canonical::of(part))], |row| Ok(row.get::<_, i64>(0)?))?,
        );
    }
    let forms = profile.all_values().flat_map(|(kind, value)| Canonical::forms(kind, value.reveal()));
    let forms: Vec<_> = forms.filter(|form| form.reach() == Reach::Everywhere).collect();
    let not_anothers = "composite AND NOT EXISTS (SELECT 1 FROM registered WHERE registered.digest = entries.digest AND registered.subject <> ?)";
    let holders = tx.all(&known::entries_where(not_anothers), [subject], |row| {
        let whole = Canonical::of(known::masked(row, keys)?.value.reveal());
        let ids: (i64, i64) = (row.get(0)?, row.get(7)?);
        Ok(forms.iter().any(|form| whole.contains(form)).then_some(ids))
    })?;
    for (scope, entry) in holders.into_iter().flatten() {
        tx.run("DELETE FROM entries WHERE id = ?", [entry])?;
        scopes.insert(scope);
    }
    Ok(scopes)
}

/// Under the old key, sending an erased value again would bring its old mask back to life.
fn rekey(tx: &Transaction<'_>, scope: i64) -> Result<(), Error> {
    let digest: Digest = tx.query_row("SELECT digest FROM scopes WHERE id = ?", [scope], |row| row.get(0))?;
    let key = tx.shared.keys.master.wrap_new(&digest)?;
    tx.run("UPDATE scopes SET mask_key = ?, generation = generation + 1 WHERE id = ?", (key, scope)).map(drop)
}
