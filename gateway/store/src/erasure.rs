//! Erasing a subject, a conversation or a value: nothing is left that could restore it or link records to it.

use std::collections::BTreeSet;

use jiff::Timestamp;
use maskgate_rules::{Canonical, Face, KnownValues, Reach};
use maskgate_schemas::{Erased, Erasure, ErasureReceipt, Event, Personal, Pointer, Pseudonym, Record};
use maskgate_vocab::Kind;

use crate::{
    Actor, Error, Store,
    crypto::Digest,
    database::{Connection, Params, parsed},
    keys::Keys,
    known,
    parties::{Party, Sort},
    quarantine, subjects, vault,
    writer::Transaction,
};

/// Holds for an entry whose value is not registered to a subject other than the parameter `?1`.
const NOT_ANOTHERS: &str = "NOT EXISTS (SELECT 1 FROM registered
    WHERE registered.digest = entries.digest AND registered.subject <> ?1)";

/// Holds for an agent's mask that was made in the conversation `?1` and in no other.
pub(crate) const ONLY_CONVERSATIONS: &str = "id IN (SELECT entry FROM ties WHERE party = ?1) AND NOT EXISTS (
    SELECT 1 FROM ties JOIN parties ON parties.digest = party WHERE entry = id AND party <> ?1 AND pseudonym LIKE 'con%')";

/// Deletes entries, and notes their scopes.
pub(crate) struct Shredder<'a> {
    tx: &'a Transaction<'a>,
    scopes: BTreeSet<i64>,
}

impl Store {
    /// Returns `None` for a subject or conversation that was neither registered nor ever named.
    pub async fn erase(&self, erasure: Erasure, actor: Actor) -> Result<Option<ErasureReceipt>, Error> {
        let (receipt, purged) = self.write(move |tx| erase(tx, erasure, &actor)).await?;
        self.remove_files(purged).await.map(|()| receipt)
    }

    /// Whether `receipt` bears this state's signature.
    pub fn verifies_receipt(&self, receipt: &ErasureReceipt) -> bool {
        serde_json::to_vec(&receipt.erased)
            .is_ok_and(|text| self.has_signed(&text, &receipt.key_id, &receipt.hmac))
    }
}

/// Also returns the blobs whose files are to be removed.
pub(crate) fn erase(
    tx: &mut Transaction<'_>,
    erasure: Erasure,
    actor: &Actor,
) -> Result<(Option<ErasureReceipt>, Vec<Pointer>), Error> {
    let purged = match &erasure {
        Erasure::Subject(id) => quarantine::delete_tied(tx, Sort::Subject, id, actor)?,
        Erasure::Conversation(id) => quarantine::delete_tied(tx, Sort::Conversation, id, actor)?,
        Erasure::Value(_) => Vec::new(),
    };
    let (mut shredder, keys) = (Shredder::new(tx), &tx.shared.keys);
    let (id, record) = match erasure {
        Erasure::Subject(id) => {
            // An import may be about to register a subject who is unknown so far.
            bury(tx, subject_grave(keys, &id))?;
            let record = shredder
                .subject(Sort::Subject.digest(keys, &id))?
                .map(|subject| Record { subject: Some(subject), ..actor.record(Event::SubjectErase) });
            (id, record)
        }
        Erasure::Conversation(id) => {
            let record = shredder
                .conversation(Sort::Conversation.digest(keys, &id))?
                .map(|named| Record { conversation: Some(named), ..actor.record(Event::ConversationErase) });
            (id, record)
        }
        Erasure::Value(value) => {
            let erased = shredder.value(&value)?.iter().map(hex::encode).collect();
            (value, Some(Record { erased, ..actor.record(Event::ValueErase) }))
        }
    };
    let Some(record) = record else { return Ok((None, purged)) };
    shredder.rekey()?;
    tx.facts.erased = tx.advance();
    Ok((Some(receipt(tx, id, record)?), purged))
}

impl<'a> Shredder<'a> {
    pub(crate) fn new(tx: &'a Transaction<'a>) -> Self {
        Self { tx, scopes: BTreeSet::new() }
    }

    pub(crate) fn of_all_scopes(tx: &'a Transaction<'a>) -> Result<Self, Error> {
        Ok(Self { tx, scopes: tx.all("SELECT id FROM scopes", [], |row| row.get(0))?.into_iter().collect() })
    }

    pub(crate) fn subject(&mut self, digest: Digest) -> Result<Option<Pseudonym>, Error> {
        let (tx, keys) = (self.tx, &self.tx.shared.keys);
        let Some(party) = Party::find(tx, keys, digest)? else { return Ok(None) };
        if let Some((_, profile)) = subjects::find(tx, keys, party.digest)? {
            self.values(party.digest, &profile.all_values().collect::<Vec<_>>())?;
        }
        // What a source said under this subject, and the masks that it was translated to.
        let tied = "SELECT digest, agent FROM entries WHERE id IN (SELECT entry FROM ties WHERE party = ?1)";
        self.entries(
            &format!("origin > 0 AND (digest, agent) IN ({tied}) AND {NOT_ANOTHERS}"),
            [party.digest],
        )?;
        for conversation in Party::conversations_of(tx, party.digest)? {
            Party::unlink_conversation(tx, conversation)?;
        }
        for sql in [
            "DELETE FROM entries WHERE scope IN (SELECT id FROM scopes WHERE subject = ?)",
            "INSERT INTO erased_grants SELECT id FROM grants WHERE subject = ?",
            "DELETE FROM ties WHERE party = ?",
            "DELETE FROM parties WHERE digest = ?",
        ] {
            tx.run(sql, [party.digest])?;
        }
        for table in [
            "scopes",
            "registered",
            "former",
            "withdrawals",
            "grants",
            "holds",
            "household",
            "links",
            "notifications",
            "topics",
            "controls",
        ] {
            tx.run(&format!("DELETE FROM {table} WHERE subject = ?"), [party.digest])?;
        }
        Ok(Some(party.pseudonym))
    }

    pub(crate) fn conversation(&mut self, digest: Digest) -> Result<Option<Pseudonym>, Error> {
        let (tx, keys) = (self.tx, &self.tx.shared.keys);
        let Some(party) = Party::find(tx, keys, digest)? else {
            return Ok(None);
        };
        self.entries(ONLY_CONVERSATIONS, [party.digest])?;
        for sql in [
            "DELETE FROM entries WHERE scope IN (SELECT id FROM scopes WHERE conversation = ?)",
            "DELETE FROM scopes WHERE conversation = ?",
            "DELETE FROM topics WHERE conversation = ?",
            "DELETE FROM controls WHERE conversation = ?",
            "DELETE FROM ties WHERE party = ?",
            "DELETE FROM parties WHERE digest = ?",
        ] {
            tx.run(sql, [party.digest])?;
        }
        Ok(Some(party.pseudonym))
    }

    /// Returns the graves of its forms.
    pub(crate) fn value(&mut self, value: &Personal) -> Result<Vec<Digest>, Error> {
        let (tx, keys, form) = (self.tx, &self.tx.shared.keys, Canonical::of(value.reveal()));
        let digest = vault::digest(keys, &form);
        // Only a phone number has forms that differ in their letters and digits.
        let kind = if value.reveal().contains(char::is_alphabetic) { "account" } else { "phone" };
        let mut spellings = vec![(kind.parse().map_err(|_| Error::Damaged)?, value.clone())];
        let owners = "SELECT subject FROM registered WHERE digest = ?1
                      UNION SELECT subject FROM former WHERE digest = ?1";
        for owner in tx.all(owners, [digest], |row| row.get(0))? {
            let (party, mut profile) = subjects::find(tx, keys, owner)?.ok_or(Error::Damaged)?;
            for (&kind, values) in profile.values.iter_mut().chain(&mut profile.former_values) {
                let same = values.extract_if(.., |own| Canonical::forms(kind, own.reveal()).contains(&form));
                spellings.extend(same.map(|own| (kind, own)));
            }
            profile.save(tx, &party)?;
        }
        self.values(
            Digest::default(),
            &spellings.iter().map(|(kind, value)| (*kind, value)).collect::<Vec<_>>(),
        )?;
        let forms = spellings.iter().flat_map(|(kind, value)| Canonical::forms(*kind, value.reveal()));
        let graves: BTreeSet<_> = forms.map(|form| value_grave(keys, &form)).collect();
        graves.into_iter().map(|grave| bury(tx, grave).map(|()| grave)).collect()
    }

    /// Deletes the entries, in any scope, that are or hold one of `subject`'s `values`.
    fn values(&mut self, subject: Digest, values: &[(Kind, &Personal)]) -> Result<(), Error> {
        let keys = &self.tx.shared.keys;
        for (kind, value) in values {
            let written = Canonical::of(value.reveal());
            for form in Canonical::possible_forms(*kind, value.reveal()) {
                // In another of its forms, a phone number may be somebody else's, abroad.
                self.entries(
                    &format!("digest = ?2 AND (?3 OR {NOT_ANOTHERS})"),
                    (subject, vault::digest(keys, &form), form == written),
                )?;
            }
            // A family name or a postcode may be another subject's too, so the scopes that name one keep theirs.
            for part in KnownValues::parts_of(*kind, value.reveal()) {
                self.entries(
                    "digest = ? AND (SELECT subject FROM scopes WHERE id = scope) IS NULL",
                    [vault::digest(keys, &Canonical::of(part))],
                )?;
            }
        }
        self.holders(subject, values)
    }

    /// Deletes the entries that hold one of the values, or all the words of one of the names.
    fn holders(&mut self, subject: Digest, values: &[(Kind, &Personal)]) -> Result<(), Error> {
        let forms = values.iter().flat_map(|(kind, value)| Canonical::forms(*kind, value.reveal()));
        let forms: Vec<_> = forms.filter(|form| form.reach() == Reach::Everywhere).collect();
        let words = |name: &Personal| Face::words(name.reveal()).collect::<Vec<_>>();
        let names: Vec<_> = values
            .iter()
            .filter(|(kind, _)| *kind == "person")
            .map(|(_, name)| words(name))
            .filter(|name| name.len() > 1)
            .collect();
        let holders = self.tx.all(
            &known::entries_where(&format!("composite AND {NOT_ANOTHERS}")),
            [subject],
            |row| {
                let (value, id) = (known::entry(row, &self.tx.shared.keys)?.value, row.get::<i64>(7)?);
                let (whole, own) = (Canonical::of(value.reveal()), words(&value));
                let has_name = names.iter().any(|name| name.iter().all(|word| own.contains(word)));
                Ok((has_name || forms.iter().any(|form| whole.contains(form))).then_some(id))
            },
        )?;
        holders.into_iter().flatten().try_for_each(|id| self.entries("id = ?", [id]))
    }

    pub(crate) fn entries(&mut self, condition: &str, params: impl Params) -> Result<(), Error> {
        let sql = format!("DELETE FROM entries WHERE {condition} RETURNING scope");
        self.scopes.extend(self.tx.all(&sql, params, |row| row.get::<i64>(0))?);
        Ok(())
    }

    /// Under the old key, sending an erased value again would bring its old mask back to life.
    pub(crate) fn rekey(self) -> Result<(), Error> {
        let tx = self.tx;
        for scope in self.scopes {
            if let Some(digest) =
                tx.one("SELECT digest FROM scopes WHERE id = ?", [scope], |row| row.get::<Digest>(0))?
            {
                let key = tx.shared.keys.wrap_new(&digest)?;
                tx.run(
                    "UPDATE scopes SET mask_key = ?, generation = generation + 1 WHERE id = ?",
                    (key, scope),
                )?;
            }
        }
        Ok(())
    }
}

fn receipt(tx: &Transaction<'_>, id: Personal, record: Record) -> Result<ErasureReceipt, Error> {
    let (event, pseudonym, keys) = (record.event, record.parties().next().cloned(), tx.shared.keys.current());
    let erased = Erased {
        attestation: tx.append(record)?.id(),
        event,
        id,
        pseudonym,
        schema: Default::default(),
        time: Timestamp::now(),
    };
    let hmac = hex::encode(keys.hmac.sign(&serde_json::to_vec(&erased)?));
    Ok(ErasureReceipt { hmac, key_id: keys.hmac.id.clone(), erased })
}

/// When what has this `grave` was last erased.
pub(crate) fn erased_at(connection: &Connection, grave: Digest) -> Result<Option<Timestamp>, Error> {
    connection.one("SELECT time FROM erased WHERE digest = ?", [grave], |row| parsed(row, 0))
}

pub(crate) fn subject_grave(keys: &Keys, id: &Personal) -> Digest {
    keys.digest(&[b"erased subject", id.reveal().as_bytes()])
}

pub(crate) fn value_grave(keys: &Keys, form: &Canonical) -> Digest {
    keys.digest(&[b"erased value", form.as_bytes()])
}

/// The time is rounded up to a day, so that it does not lead to the erasure's record.
pub(crate) fn bury(tx: &Transaction<'_>, grave: Digest) -> Result<(), Error> {
    let midnight = Timestamp::from_second((vault::day(Timestamp::now()) + 1) * vault::DAY_SECONDS)
        .unwrap_or(Timestamp::MAX);
    tx.run(
        "INSERT INTO erased VALUES (?, ?) ON CONFLICT (digest) DO UPDATE SET time = excluded.time",
        (grave, midnight.to_string()),
    )
    .map(drop)
}
