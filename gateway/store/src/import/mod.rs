//! Imports subjects and grants, all or nothing.
//!
//! One transaction for a million rows would keep every exchange waiting. So the rows are staged in batches,
//! one small transaction marks them ready, and they are then applied in batches. A crash before the mark
//! leaves nothing but staged rows, which are dropped. After it, another process goes on.

mod rows;

use std::{fs::File, ops::AddAssign, os::unix::fs::OpenOptionsExt, path::PathBuf, time::Duration};

use maskgate_schemas::Personal;
use rusqlite::Row;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{
    Actor, Error, NewGrant, Selection, Store,
    database::{Queries, bytes},
    grants,
    subjects::Values,
};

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
    /// Shows other processes that this one is still at work.
    _lock: File,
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
    pub async fn import(&self, actor: Actor) -> Result<Import, Error> {
        let (lock, path) = self.import_lock()?;
        let lock = tokio::task::spawn_blocking(move || lock.lock_shared().map(|()| lock));
        let _lock = lock.await.map_err(|_| Error::Stopped)?.map_err(Error::file(path))?;
        Ok(Import { store: self.clone(), id: Uuid::now_v7(), actor, _lock })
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
        let (lock, _) = self.import_lock()?;
        if lock.try_lock().is_ok() {
            self.write(|tx| tx.run("DELETE FROM imports WHERE NOT ready", [])).await?;
            while self.apply_batch(None).await?.is_some() {}
        }
        Ok(())
    }

    fn import_lock(&self) -> Result<(File, PathBuf), Error> {
        let path = self.shared.folder.join("import.lock");
        let file = File::options().create(true).append(true).mode(0o600).open(&path);
        file.map_err(Error::file(&path)).map(|file| (file, path))
    }

    /// Applies the first batch that is ready, of one import or of any.
    async fn apply_batch(&self, import: Option<Uuid>) -> Result<Option<Imported>, Error> {
        tokio::time::sleep(PAUSE).await;
        self.write(move |tx| {
            let sql = "DELETE FROM imports WHERE id =
                       (SELECT id FROM imports WHERE ready AND import = coalesce(?, import) ORDER BY id)
                       RETURNING import, sealed";
            let open = |row: &Row<'_>| tx.shared.keys.master.open_json(bytes(row, 0)?, bytes(row, 1)?);
            let batch = tx.one(sql, [import.map(Uuid::into_bytes)], open)?;
            batch.map(|(actor, batch)| rows::apply(tx, batch, &actor)).transpose()
        })
        .await
    }
}

impl Import {
    /// The most rows to stage at once.
    pub const BATCH: usize = 1000;

    /// Fails with the index of a row whose grant's id is taken by another grant.
    pub async fn stage(&self, rows: Vec<ImportRow>) -> Result<Result<(), usize>, Error> {
        let (id, actor) = (self.id, self.actor.clone());
        self.store
            .write(move |tx| {
                for (index, row) in rows.iter().enumerate() {
                    if let ImportRow::Grant { new, has_id: true, .. } = row
                        && grants::find(tx, &tx.shared.keys, &new.terms.id)?
                            .is_some_and(|(_, earlier)| !new.repeats(&earlier))
                    {
                        return Ok(Err(index));
                    }
                }
                let sealed = tx.shared.keys.master.seal_json(id.as_bytes(), &(actor, rows))?;
                tx.run("INSERT INTO imports (import, sealed) VALUES (?, ?)", (id.as_bytes(), sealed))
                    .map(|_| Ok(()))
            })
            .await
    }

    /// From here on the import happens, whatever becomes of this process.
    pub async fn commit(&self) -> Result<(), Error> {
        self.finish("UPDATE imports SET ready = TRUE WHERE import = ?").await
    }

    /// Applies the next batch, if one is left.
    pub async fn apply(&self) -> Result<Option<Imported>, Error> {
        self.store.apply_batch(Some(self.id)).await
    }

    pub async fn abandon(self) -> Result<(), Error> {
        self.finish("DELETE FROM imports WHERE import = ?").await
    }

    async fn finish(&self, sql: &'static str) -> Result<(), Error> {
        let id = self.id;
        self.store.write(move |tx| tx.run(sql, [id.as_bytes()]).map(drop)).await
    }
}
