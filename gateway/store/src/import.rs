//! Imports subjects and grants, all or nothing.
//!
//! One transaction for a million rows would keep every exchange waiting. So the rows are staged in batches,
//! one small transaction marks them ready, and they are then applied in batches. A crash before the mark
//! leaves nothing but staged rows, which are dropped. After it, another process goes on.

use std::{fs::File, ops::AddAssign, os::unix::fs::OpenOptionsExt, path::PathBuf, time::Duration};

use jiff::Timestamp;
use maskgate_rules::Canonical;
use maskgate_schemas::{Grant, GrantId, GrantTerms, Personal};
use rusqlite::Row;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{
    Actor, Error, GrantOutcome, NewGrant, Selection, Store,
    database::{Queries, bytes},
    erasure::{erased_at, subject_grave, value_grave},
    grants,
    parties::{Party, Sort},
    subjects::{self, Values},
    withdrawals,
    writer::Transaction,
};

/// Lets another process's writer in between two batches.
const PAUSE: Duration = Duration::from_millis(2);
/// Starts the id of a grant that came with neither an id nor a date.
const UNDATED: &str = "undated-";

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

enum Outcome {
    Changed,
    Unchanged,
    Skipped,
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
            let sql = "DELETE FROM imports WHERE id = (SELECT id FROM imports WHERE ready AND import = coalesce(?, import) ORDER BY id)
                       RETURNING import, sealed";
            let open = |row: &Row<'_>| tx.shared.keys.master.open_json(bytes(row, 0)?, bytes(row, 1)?);
            let batch = tx.one(sql, [import.map(Uuid::into_bytes)], open)?;
            batch.map(|(actor, rows)| apply(tx, rows, &actor)).transpose()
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

fn apply(tx: &mut Transaction<'_>, rows: Vec<ImportRow>, actor: &Actor) -> Result<Imported, Error> {
    let mut imported = Imported::default();
    for row in rows {
        let outcome = match row {
            ImportRow::Subject(id, values) => add_values(tx, &id, values, actor)?,
            ImportRow::Grant { new, has_id, alike } => add_grant(tx, *new, has_id, &alike, actor)?,
        };
        match outcome {
            Outcome::Changed => imported.changed += 1,
            Outcome::Unchanged => imported.unchanged += 1,
            Outcome::Skipped => imported.skipped += 1,
        }
    }
    Ok(imported)
}

/// A value that was replaced or erased since the file was written stays so.
fn add_values(
    tx: &mut Transaction<'_>,
    id: &Personal,
    added: Values,
    actor: &Actor,
) -> Result<Outcome, Error> {
    let keys = &tx.shared.keys;
    if erased_at(tx, subject_grave(keys, id))?.is_some() {
        return Ok(Outcome::Skipped);
    }
    let is_registered = subjects::find(tx, keys, Sort::Subject.digest(keys, id))?.is_some();
    let (party, mut profile) = subjects::find_or_create(tx, id)?;
    let mut values = profile.values.clone();
    for (kind, value) in
        added.into_iter().flat_map(|(kind, values)| values.into_iter().map(move |value| (kind, value)))
    {
        let forms = Canonical::forms(kind, value.reveal());
        let mut former = profile.former_values.get(&kind).into_iter().flatten();
        let was_replaced = former.any(|old| forms.contains(&Canonical::of(old.reveal())));
        let was_erased = forms.iter().try_fold(false, |was, form| {
            erased_at(tx, value_grave(keys, form)).map(|time| was || time.is_some())
        })?;
        if !was_replaced && !was_erased && !values.get(&kind).is_some_and(|present| present.contains(&value))
        {
            values.entry(kind).or_default().push(value);
        }
    }
    if values == profile.values && is_registered {
        return Ok(Outcome::Unchanged);
    }
    profile.register(tx, &party, values, actor).map(|()| Outcome::Changed)
}

fn add_grant(
    tx: &mut Transaction<'_>,
    mut new: NewGrant,
    has_id: bool,
    alike: &[Selection],
    actor: &Actor,
) -> Result<Outcome, Error> {
    // A grant without a date may be from any time before.
    let since = if new.is_dated { new.terms.granted_at } else { Timestamp::MIN };
    let is_erased =
        erased_at(tx, subject_grave(&tx.shared.keys, &new.subject))?.is_some_and(|time| since <= time);
    if is_erased || grants::was_erased(tx, &new.terms.id)? {
        return Ok(Outcome::Skipped);
    }
    let (party, _) = subjects::find_or_create(tx, &new.subject)?;
    if !has_id {
        new.terms.id = derived_id(&party, &new, since)?;
    }
    let (withdrawn_at, earlier) = (new.withdrawn_at, grants::find(tx, &tx.shared.keys, &new.terms.id)?);
    let is_news =
        earlier.as_ref().is_none_or(|(_, earlier)| earlier.withdrawn_at.is_none() && withdrawn_at.is_some());
    if !is_news {
        return Ok(Outcome::Unchanged);
    }
    if withdrawn_at.is_none() && is_withdrawn(tx, &party, &new, alike, since)? {
        return Ok(Outcome::Skipped);
    }
    let mut grant = match grants::give(tx, new, actor) {
        Ok(GrantOutcome::Given(grant) | GrantOutcome::Repeated(grant)) => grant,
        // The id was taken after the row was staged.
        Err(Error::Conflict) => return Ok(Outcome::Skipped),
        Err(error) => return Err(error),
    };
    let Some(time) = withdrawn_at else { return Ok(Outcome::Changed) };
    grants::end(tx, &party, &mut grant, time, actor)?;
    // Without an id, the row says that this consent was withdrawn, whichever grant gave it.
    let is_older = |terms: &GrantTerms| terms.granted_at <= time || terms.id.as_str().starts_with(UNDATED);
    for selection in alike.iter().filter(|_| !has_id) {
        withdrawals::matching(tx, (&party, &grant.subject), selection, time, is_older, actor)?;
    }
    Ok(Outcome::Changed)
}

/// It is keyed by the subject's own key, so after their erasure it says nothing.
fn derived_id(party: &Party, new: &NewGrant, since: Timestamp) -> Result<GrantId, Error> {
    let GrantTerms { expires_at, granted_by, kinds, purpose, recipient, role, .. } = &new.terms;
    let digest = party.salt().sign(&serde_json::to_vec(&(
        since,
        expires_at,
        granted_by,
        kinds,
        purpose,
        recipient,
        role,
        &new.notice,
    ))?);
    [if new.is_dated { "" } else { UNDATED }, &hex::encode(&digest[..16])]
        .concat()
        .parse()
        .map_err(|_| Error::Damaged)
}

/// Whether the subject has withdrawn this consent since, under whichever id.
fn is_withdrawn(
    tx: &Transaction<'_>,
    party: &Party,
    new: &NewGrant,
    alike: &[Selection],
    since: Timestamp,
) -> Result<bool, Error> {
    let withdraws = |grant: &Grant| {
        grant.withdrawn_at.is_some_and(|time| since <= time)
            && alike.iter().any(|selection| selection.holds(&grant.terms))
    };
    Ok(grants::of_subject(tx, party, &new.subject)?.iter().any(withdraws)
        || withdrawals::since(tx, party, &new.terms, since)?.is_some())
}
