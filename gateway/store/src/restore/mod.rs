//! Restores a backup. A scratch copy takes the records that came later and does again what they made final, and only
//! then becomes the state.

mod replay;

use std::{collections::BTreeSet, fs, path::Path};

use maskgate_audit::Position;
use maskgate_schemas::{Event, ExportLine, KeyName, RecipientName, Record, Sharing};
use tempfile::TempDir;

use self::replay::Later;
use crate::{
    Actor, Error, Postgres, Store, Use,
    folder::{self, DATABASE, MASTER_KEY},
    home::Master,
    log::{Growth, Log, Signed},
    quarantine::Shelf,
};

const BATCH_RECORDS: usize = 10_000;

pub struct Restoring {
    /// The scratch copy.
    pub store: Store,
    /// Each log's size, with the records taken so far.
    sizes: Vec<u64>,
    unwritten: Vec<(u16, Signed)>,
    later: Later,
    replayed: Replayed,
    _scratch: TempDir,
}

#[derive(Default)]
pub struct Replayed {
    pub records: u64,
    pub acts: u64,
    /// The erased subjects who had values that the backup does not know as theirs.
    pub unknown_subjects: u64,
    /// Those that were rotated after the backup, and so had to be rotated anew.
    pub keys: BTreeSet<KeyName>,
}

impl Restoring {
    /// `state` is the folder that is to hold the state, or a node's own beside `postgres`.
    pub async fn start(backup: &Path, state: &Path, postgres: Option<&Postgres>) -> Result<Self, Error> {
        let scratch = folder::lock(state).and_then(|_| TempDir::new_in(state).map_err(Error::file(state)))?;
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
        Ok(Self { store, sizes, unwritten: Vec::new(), later: Later::default(), replayed, _scratch: scratch })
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
        self.later.take(&record);
        self.unwritten.push((line.log, Signed { record, text, key_id: line.key_id.into(), hmac }));
        if self.unwritten.len() == BATCH_RECORDS { self.write().await } else { Ok(()) }
    }

    /// Puts the state into `postgres` or else into `state`, which must hold none. The recipients that are `signed` for keep
    /// their keys, unless those were rotated.
    pub async fn finish(
        mut self,
        state: &Path,
        postgres: Option<&Postgres>,
        sharing: Sharing,
        signed: Vec<RecipientName>,
        actor: Actor,
    ) -> Result<Replayed, Error> {
        self.write().await?;
        let Self { store, later, mut replayed, _scratch, .. } = self;
        for Record { keys, recipient, .. } in later.acts(Event::KeyRotate) {
            store.rotate(keys.clone(), recipient.clone(), signed.clone(), actor.clone()).await?;
            replayed.keys.extend(keys);
        }
        replayed.acts = later.count();
        replayed.unknown_subjects = store.write(move |tx| later.replay(tx, sharing, &actor)).await?;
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
