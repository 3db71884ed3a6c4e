//! Deleting blobs. A blob's key goes with its row, so its files are unreadable from then on.

use jiff::Timestamp;
use maskgate_schemas::{AgentName, Event, Personal, Pointer, Record};

use super::{SELECT, files, from_row};
use crate::{
    Actor, Error, Store,
    crypto::Digest,
    database::{Params, parsed},
    parties::{Party, Sort},
    writer::Transaction,
};

const MAX_IN_RECORD: usize = 1000;

impl Store {
    /// Returns how many blobs there were.
    pub async fn purge_session(&self, id: Personal, actor: Actor) -> Result<usize, Error> {
        self.purge(Sort::Conversation, id, actor).await
    }

    pub async fn purge_sender(&self, id: Personal, actor: Actor) -> Result<usize, Error> {
        self.purge(Sort::Subject, id, actor).await
    }

    pub async fn purge_expired(&self, now: Timestamp, actor: Actor) -> Result<(), Error> {
        let (due, now) = ("SELECT id FROM blobs WHERE expires <= ? LIMIT ?", now.as_second());
        while self.browse(move |connection, _| connection.one(due, (now, 1), |_| Ok(()))).await?.is_some() {
            let record = actor.record(Event::QuarantinePurge);
            let pointers = self.write(move |tx| delete(tx, due, (now, MAX_IN_RECORD), record)).await?;
            self.remove_files(pointers).await?;
        }
        Ok(())
    }

    pub(crate) async fn remove_files(&self, pointers: Vec<Pointer>) -> Result<(), Error> {
        let shelf = self.shared.shelf.clone();
        tokio::task::spawn_blocking(move || files::remove(&shelf, &pointers)).await.or(Err(Error::Stopped))
    }

    async fn purge(&self, sort: Sort, id: Personal, actor: Actor) -> Result<usize, Error> {
        let purged = self.write(move |tx| {
            let Some(party) = Party::find(tx, &tx.shared.keys, sort.digest(&tx.shared.keys, &id))? else {
                return Ok(Vec::new());
            };
            let (mut record, is_sender) =
                (actor.record(Event::QuarantinePurge), matches!(sort, Sort::Subject));
            *(if is_sender { &mut record.sender } else { &mut record.conversation }) = Some(party.pseudonym);
            // This stops a transform that is under way, and takes the keys out of the write-ahead log.
            tx.facts.erased = tx.advance();
            delete(
                tx,
                "SELECT blob FROM blob_ties WHERE party = ? AND is_sender = ?",
                (party.digest, is_sender),
                record,
            )
        });
        let pointers = purged.await?;
        let count = pointers.len();
        self.remove_files(pointers).await.map(|()| count)
    }
}

/// Deletes the blobs that have anything to do with the party `id`, and returns their pointers.
pub(crate) fn delete_tied(
    tx: &Transaction<'_>,
    sort: Sort,
    id: &Personal,
    actor: &Actor,
) -> Result<Vec<Pointer>, Error> {
    let party = sort.digest(&tx.shared.keys, id);
    delete(tx, "SELECT blob FROM blob_ties WHERE party = ?", [party], actor.record(Event::QuarantinePurge))
}

/// Deletes the blobs of `agent` in a conversation, up to the id `last`.
pub(crate) fn delete_agents(
    tx: &Transaction<'_>,
    conversation: Digest,
    agent: &AgentName,
    last: i64,
    actor: &Actor,
) -> Result<Vec<Pointer>, Error> {
    let sql = format!("{SELECT} WHERE id IN (SELECT blob FROM blob_ties WHERE party = ?) AND id <= ?");
    let tied = tx.all(&sql, (conversation, last), |row| from_row(row, tx.shared))?;
    let own = tied.into_iter().filter(|one| one.blob.metadata.agent == *agent);
    let (ids, pointers): (Vec<_>, _) = own.map(|one| ([one.id], one.blob.pointer_id)).unzip();
    tx.run_each("DELETE FROM blobs WHERE id = ?", &ids)?;
    attest(tx, pointers, &actor.record(Event::QuarantinePurge))
}

fn delete(
    tx: &Transaction<'_>,
    ids: &str,
    params: impl Params,
    record: Record,
) -> Result<Vec<Pointer>, Error> {
    let sql = format!("DELETE FROM blobs WHERE id IN ({ids}) RETURNING pointer");
    attest(tx, tx.all(&sql, params, |row| parsed(row, 0))?, &record)
}

fn attest(tx: &Transaction<'_>, pointers: Vec<Pointer>, record: &Record) -> Result<Vec<Pointer>, Error> {
    for some in pointers.chunks(MAX_IN_RECORD) {
        tx.append(Record { pointers: some.to_vec(), ..record.clone() })?;
    }
    Ok(pointers)
}
