//! Imports subjects and grants, all or nothing.
//!
//! One transaction for a million rows would keep every exchange waiting. So the rows are staged in batches,
//! one small transaction marks them ready, and they are then applied in batches. A crash before the mark
//! leaves nothing but staged rows, which are dropped. After it, another process goes on.

mod rows;

use std::{ops::AddAssign, time::Duration};

use maskgate_schemas::Personal;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use uuid::Uuid;
use zeroize::Zeroizing;

use crate::{
    Actor, Error, NewGrant, Selection, Shared, Store,
    crypto::Digest,
    database::{Guard, Lock, Row, bytes},
    grants,
    parties::Sort,
    subjects::Values,
};

const BATCH_ROWS: usize = 1000;
/// There each row takes several round trips, while every node waits.
const REMOTE_BATCH_ROWS: usize = 25;
/// With no exchange waiting, this many share a transaction, and so the pages that it writes.
const BATCHES_WITHOUT_GATEWAY: usize = 32;
/// Lets another process's writer in between two batches.
const PAUSE: Duration = Duration::from_millis(2);

#[derive(Serialize, Deserialize)]
pub enum ImportRow {
    /// Values to add to a subject's.
    Subject(Personal, Values),
    Grant {
        new: Box<NewGrant>,
        /// If not, it gets an id that follows from its terms.
        has_id: bool,
        /// Selects the grants that would let the same leave.
        alike: Vec<Selection>,
    },
}

pub struct Import {
    store: Store,
    id: Uuid,
    actor: Actor,
    /// Each with the digest of its subject.
    rows: Vec<(Digest, Box<RawValue>)>,
    lock: Option<Guard>,
}

/// How many rows had each outcome.
#[derive(Default, Serialize)]
pub struct Imported {
    pub changed: u64,
    pub unchanged: u64,
    /// They would have revived what was withdrawn or erased.
    pub skipped: u64,
}

impl AddAssign for Imported {
    fn add_assign(&mut self, more: Self) {
        self.changed += more.changed;
        self.unchanged += more.unchanged;
        self.skipped += more.skipped;
    }
}

impl Store {
    pub fn import(&self, actor: Actor) -> Import {
        Import { store: self.clone(), id: Uuid::now_v7(), actor, rows: Vec::new(), lock: None }
    }

    /// Drops or finishes the imports of processes that have ended, unless another import is running.
    pub async fn finish_imports(&self) -> Result<(), Error> {
        if self
            .browse(|connection, _| connection.one("SELECT 1 FROM imports", [], |_| Ok(())))
            .await?
            .is_none()
        {
            return Ok(());
        }
        if let Some(_alone) = self.shared.database.try_alone(Lock::Import)? {
            self.write(|tx| tx.run("DELETE FROM imports WHERE NOT ready", [])).await?;
            while self.apply_batches(None).await?.is_some() {}
        }
        Ok(())
    }

    /// Applies the first batches that are ready, of one import or of any.
    async fn apply_batches(&self, import: Option<Uuid>) -> Result<Option<Imported>, Error> {
        tokio::time::sleep(PAUSE).await;
        let database = &self.shared.database;
        let no_gateway = if database.is_remote() { None } else { database.try_alone(Lock::Gateway)? };
        let count = if no_gateway.is_some() { BATCHES_WITHOUT_GATEWAY } else { 1 };
        self.write(move |tx| {
            let sql = "DELETE FROM imports WHERE id =
                       (SELECT id FROM imports WHERE ready AND import = coalesce(?, import) ORDER BY id LIMIT 1)
                       RETURNING import, sealed";
            let mut total = None;
            for _ in 0..count {
                let open = |row: &Row<'_>| {
                    Ok(serde_json::from_slice(&tx.shared.keys.open(bytes(row, 0)?, bytes(row, 1)?)?)?)
                };
                let Some((actor, batch)) = tx.one(sql, [import.map(Uuid::into_bytes)], open)? else { break };
                *total.get_or_insert_with(Imported::default) += rows::apply(tx, batch, &actor)?;
            }
            Ok(total)
        })
        .await
    }
}

impl Import {
    /// Fails with [`Error::Conflict`] if the row's grant has an id that another grant has.
    pub fn add(&mut self, row: &ImportRow) -> Result<(), Error> {
        let Shared { database, keys, .. } = &*self.store.shared;
        let subject = match row {
            ImportRow::Subject(id, _) => id,
            ImportRow::Grant { new, has_id, .. } => {
                let earlier =
                    has_id.then(|| database.read(|connection| grants::find(connection, keys, &new.terms.id)));
                let is_taken =
                    earlier.transpose()?.flatten().is_some_and(|(_, earlier)| !new.repeats(&earlier));
                (!is_taken).then_some(&new.subject).ok_or(Error::Conflict)?
            }
        };
        self.rows.push((Sort::Subject.digest(keys, subject), to_raw_value(row)?));
        Ok(())
    }

    /// Returns how many rows there are. From then on the import happens, whatever becomes of this process.
    pub async fn commit(&mut self) -> Result<usize, Error> {
        let (id, mut rows) = (self.id, std::mem::take(&mut self.rows));
        let database = &self.store.shared.database;
        self.lock = Some(database.share(Lock::Import).await?);
        // In this order a batch touches few pages of the tables by subject. Each subject's rows keep theirs.
        rows.sort_by_key(|(subject, _)| *subject);
        for batch in rows.chunks(if database.is_remote() { REMOTE_BATCH_ROWS } else { BATCH_ROWS }) {
            let batch: Vec<_> = batch.iter().map(|(_, row)| row).collect();
            let sealed = self
                .store
                .shared
                .keys
                .seal(id.as_bytes(), &Zeroizing::new(serde_json::to_vec(&(&self.actor, batch))?))?;
            let sql = "INSERT INTO imports (import, sealed) VALUES (?, ?)";
            self.store.write(move |tx| tx.run(sql, (id.as_bytes(), sealed))).await?;
        }
        let sql = "UPDATE imports SET ready = TRUE WHERE import = ?";
        self.store.write(move |tx| tx.run(sql, [id.as_bytes()])).await.map(|_| rows.len())
    }

    /// Applies more rows, if any are left.
    pub async fn apply(&self) -> Result<Option<Imported>, Error> {
        self.store.apply_batches(Some(self.id)).await
    }
}
