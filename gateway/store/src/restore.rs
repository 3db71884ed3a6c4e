//! Restores a backup. A scratch copy takes the records that came later and does again what they made final, and only
//! then becomes the state.

use std::{collections::BTreeSet, fs, path::Path};

use maskgate_audit::Position;
use maskgate_rules::Canonical;
use maskgate_schemas::{Event, ExportLine, Personal, Pseudonym, Record, Sharing};
use tempfile::TempDir;

use crate::{
    Actor, Error, Postgres, Store, Use,
    conversations::control_again,
    crypto::Digest,
    database::Connection,
    erasure::{Shredder, bury, subject_grave, value_grave},
    folder::{self, DATABASE, MASTER_KEY},
    grants,
    home::Master,
    keys::Keys,
    known,
    log::{Growth, Log, Signed},
    parties::Party,
    quarantine::Shelf,
    subjects,
    writer::Transaction,
};

const BATCH_RECORDS: usize = 10_000;
const FINAL: [Event; 7] = [
    Event::GrantWithdraw,
    Event::SubjectErase,
    Event::ConversationErase,
    Event::ValueErase,
    Event::HouseholdErase,
    Event::QuarantinePurge,
    Event::PrivacyControl,
];

pub struct Restoring {
    /// The scratch copy.
    pub store: Store,
    /// Each log's size, with the records taken so far.
    sizes: Vec<u64>,
    unwritten: Vec<(u16, Signed)>,
    acts: Vec<Record>,
    replayed: Replayed,
    _scratch: TempDir,
}

#[derive(Default)]
pub struct Replayed {
    pub records: u64,
    pub acts: u64,
    /// The erased subjects whom the backup does not know by their pseudonyms.
    pub unknown_subjects: u64,
}

impl Restoring {
    /// `state` is the folder that is to hold the state, or a node's own beside `postgres`.
    pub async fn start(backup: &Path, state: &Path, postgres: Option<&Postgres>) -> Result<Self, Error> {
        let scratch = folder::lock(state).and_then(|_| TempDir::new_in(state)).map_err(Error::file(state))?;
        let bring = |name: &str| {
            fs::copy(backup.join(name), scratch.path().join(name)).map_err(Error::file(backup.join(name)))
        };
        bring(DATABASE)?;
        let master = match postgres {
            Some(postgres) if !backup.join(MASTER_KEY).exists() => postgres.master(),
            _ => bring(MASTER_KEY).map(|_| Master::InFolder(scratch.path().into()))?,
        };
        let database = folder::database(scratch.path())?;
        let ((_, ring), logs) =
            (database.read(|connection| master.open_ring(connection))?, database.read(Log::all)?);
        let store = Store::start(database, master, ring, Use::Commands).await?;
        let (blobs, saved) = ("SELECT pointer FROM blobs", Shelf::Folder(backup.join("quarantine")));
        for pointer in
            store.browse(|connection, _| connection.all(blobs, [], |row| row.get::<String>(0))).await?
        {
            saved.copy(&pointer, &store.shared.shelf)?.then_some(()).ok_or(Error::Missing(pointer.into()))?;
        }
        let (sizes, replayed) = (logs.iter().map(|log| log.size).collect(), Replayed::default());
        Ok(Self { store, sizes, unwritten: Vec::new(), acts: Vec::new(), replayed, _scratch: scratch })
    }

    /// How many records the logs have so far.
    pub fn size(&self) -> u64 {
        self.sizes.iter().sum()
    }

    /// Takes the lines of a verified export, in order, and keeps the records that the backup lacks.
    pub async fn take(&mut self, line: &ExportLine<'_>) -> Result<(), Error> {
        let log = usize::from(line.log);
        self.sizes.resize(self.sizes.len().max(log + 1), 0);
        match self.sizes[log] {
            size if line.index < size => return Ok(()),
            size if line.index > size => return Err(Error::Gap(Position { log: line.log, index: size })),
            _ => self.sizes[log] += 1,
        }
        let (text, mut hmac) = (maskgate_audit::canonical(line.record.get())?, [0; 32]);
        hex::decode_to_slice(line.hmac, &mut hmac).or(Err(Error::Damaged))?;
        let record: Record = serde_json::from_str(&text)?;
        self.acts.extend(FINAL.contains(&record.event).then(|| record.clone()));
        self.unwritten.push((line.log, Signed { record, text, key_id: line.key_id.into(), hmac }));
        if self.unwritten.len() == BATCH_RECORDS { self.write().await } else { Ok(()) }
    }

    /// Puts the state into `postgres` or else into `state`, which must hold none.
    pub async fn finish(
        mut self,
        state: &Path,
        postgres: Option<&Postgres>,
        sharing: Sharing,
        actor: Actor,
    ) -> Result<Replayed, Error> {
        self.write().await?;
        let Self { store, mut acts, mut replayed, _scratch, .. } = self;
        acts.sort_by_key(|act| act.time);
        replayed.acts = acts.len() as u64;
        let unknown = store.write(move |tx| {
            let mut unknown = 0;
            for act in &acts {
                unknown += u64::from(!replay(tx, act, sharing, &actor)? && act.event == Event::SubjectErase);
            }
            erase_values(
                tx,
                acts.iter().filter(|act| act.event == Event::ValueErase).flat_map(digests).collect(),
            )?;
            // Any of these may have been used since.
            tx.run("UPDATE reviews SET state = 'expired' WHERE state IN ('open', 'approved')", [])?;
            tx.run("UPDATE blobs SET identity = NULL WHERE pointer IN (SELECT pointer FROM reviews)", [])?;
            tx.run("DELETE FROM links", [])?;
            tx.facts.erased = tx.advance();
            tx.append(actor.record(Event::StoreRestore)).map(|_| unknown)
        });
        replayed.unknown_subjects = unknown.await?;
        match postgres {
            Some(postgres) => store.move_to(postgres),
            None => store.copy_to_folder(state).map(drop),
        }
        .map(|()| replayed)
    }

    async fn write(&mut self) -> Result<(), Error> {
        let mut records = std::mem::take(&mut self.unwritten).into_iter().peekable();
        self.replayed.records += records.len() as u64;
        let written = self.store.write(move |tx| {
            while let Some(&(log, _)) = records.peek() {
                let growth = Growth::of(log, &Log::all(tx)?);
                while let Some((_, signed)) = records.next_if(|(next, _)| *next == log) {
                    tx.facts.sequence =
                        tx.facts.sequence.max(signed.record.sequence.unwrap_or(0).cast_signed());
                    growth.push(signed);
                }
                growth.write(tx)?;
            }
            Ok(())
        });
        written.await
    }
}

/// Returns whether the backup knows the subject that `act` names.
fn replay(tx: &mut Transaction<'_>, act: &Record, sharing: Sharing, actor: &Actor) -> Result<bool, Error> {
    let keys = &tx.shared.keys;
    let digest = |name: &Option<Pseudonym>| {
        let party = name.as_ref().map(|name| Party::named(tx, keys, name)).transpose()?;
        Ok::<_, Error>(party.flatten().map(|party| party.digest))
    };
    let (conversation, subject, mut shredder) =
        (digest(&act.conversation)?, digest(&act.subject)?, Shredder::new(tx));
    match (act.event, conversation, subject) {
        (Event::SubjectErase, _, Some(subject)) => {
            subjects::find(tx, keys, subject)?
                .map(|(_, profile)| bury(tx, subject_grave(keys, &profile.id)))
                .transpose()?;
            shredder.subject(subject).and_then(|_| shredder.rekey())?;
        }
        (Event::ConversationErase, Some(conversation), _) => {
            shredder.conversation(conversation).and_then(|_| shredder.rekey())?
        }
        (Event::HouseholdErase, ..) => {
            tx.run_each(
                "DELETE FROM household WHERE digest = ?",
                &digests(act).map(|row| [row]).collect::<Vec<_>>(),
            )?;
        }
        (Event::QuarantinePurge, ..) => {
            let pointers: Vec<_> = act.pointers.iter().map(|pointer| [pointer.as_str()]).collect();
            tx.run_each("DELETE FROM blobs WHERE pointer = ?", &pointers)?;
        }
        (Event::GrantWithdraw, ..) => {
            let id = &act.grant.as_ref().ok_or(Error::Damaged)?.id;
            match grants::find(tx, keys, id)? {
                Some((party, mut grant)) => grants::end(tx, &party, &mut grant, act.time, actor)?,
                // Whoever sends this grant again must not bring it back.
                None => tx
                    .run("INSERT INTO erased_grants VALUES (?) ON CONFLICT DO NOTHING", [id.as_str()])
                    .map(drop)?,
            }
        }
        (Event::PrivacyControl, Some(_), _) => control_again(tx, act, [conversation, subject], sharing)?,
        (Event::PrivacyControl, None, _)
            if act.conversation.is_none() && subject.is_some() == act.subject.is_some() =>
        {
            control_again(tx, act, [None, subject], sharing)?
        }
        _ => {}
    }
    Ok(subject.is_some())
}

/// A record has only a value's graves, so every stored value is tried against them.
fn erase_values(tx: &Transaction<'_>, graves: BTreeSet<Digest>) -> Result<(), Error> {
    let mut shredder = Shredder::new(tx);
    if !graves.is_empty() {
        buried(tx, &tx.shared.keys, &graves)?.iter().try_for_each(|value| shredder.value(value).map(drop))?;
    }
    graves.into_iter().try_for_each(|grave| bury(tx, grave)).and_then(|()| shredder.rekey())
}

fn buried(
    connection: &Connection,
    keys: &Keys,
    graves: &BTreeSet<Digest>,
) -> Result<BTreeSet<Personal>, Error> {
    let mut found = BTreeSet::new();
    let mut test = |value: &Personal| {
        found.extend(
            graves.contains(&value_grave(keys, &Canonical::of(value.reveal()))).then(|| value.clone()),
        )
    };
    connection.all(&known::entries_where("TRUE"), [], |row| {
        known::entry(row, keys).map(|entry| test(&entry.value))
    })?;
    connection.all("SELECT digest FROM parties WHERE sealed IS NOT NULL", [], |row| {
        let (_, profile) = subjects::find(connection, keys, row.get(0)?)?.ok_or(Error::Damaged)?;
        profile.all_values().for_each(|(_, value)| test(value));
        Ok(())
    })?;
    Ok(found)
}

fn digests(act: &Record) -> impl Iterator<Item = Digest> {
    act.erased.iter().filter_map(|digest| hex::decode(digest).ok()?.try_into().ok())
}
