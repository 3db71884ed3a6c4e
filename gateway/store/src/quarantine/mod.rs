//! Blobs: putting them in, and finding them by their pointers.

mod files;
mod purge;
mod shelf;

use std::{collections::BTreeSet, time::Duration};

use jiff::Timestamp;
use maskgate_schemas::{Blob, Class, Listing, Metadata, Page, Personal, Pointer, Pseudonym, Record};

pub use self::files::{Content, Draft};
pub(crate) use self::{
    purge::{delete_agents, delete_tied},
    shelf::Shelf,
};
use crate::{
    Attested, Error, Shared, Store,
    crypto::{Digest, SealKey, Secret, new_secret, random},
    database::{Connection, Param, Row, bytes, parsed},
    parties::{Party, Sort},
    writer::Transaction,
};

const SELECT: &str = "SELECT pointer, key, sealed, expires, id FROM blobs";

/// A blob that has not expired.
#[derive(Clone)]
pub struct Stored {
    pub blob: Blob,
    pub content: Content,
    pub(crate) id: i64,
}

/// What is known of a blob that is about to be stored.
pub struct Deposit {
    pub class: Class,
    pub metadata: Metadata,
    pub lifetime: Duration,
    /// The subjects whose values it is known to hold.
    pub owners: Vec<Pseudonym>,
    /// A digest of the content, if the same from the same agent, subject and session should share a pointer.
    pub same_as: Option<[u8; 32]>,
}

/// A blob whose bytes are being written.
pub struct Upload {
    pub draft: Draft,
    pointer: Pointer,
    key: Secret,
}

/// One whose bytes are on disk, and that has no row yet.
pub(crate) struct Uploaded {
    pub(crate) pointer: Pointer,
    key: Secret,
}

impl Store {
    pub fn upload(&self) -> Result<Upload, Error> {
        let (pointer, key) = (Pointer::new(random()?), new_secret()?);
        Ok(Upload { draft: Content::new(&self.shared.shelf, &pointer, &key)?.draft()?, pointer, key })
    }

    /// Stores the blob with `record`, which gets its pointer and the pseudonyms of its parties. A reply is
    /// `Stale` if one of those has been erased since its request left.
    pub async fn quarantine(
        &self,
        upload: Upload,
        deposit: Deposit,
        record: Record,
    ) -> Result<(Blob, Attested), Error> {
        let uploaded = upload.finish().await?;
        let pointer = uploaded.pointer.clone();
        let stored = self
            .write(move |tx| {
                if deposit.metadata.source.is_some() && lacks_party(tx, &deposit.metadata)? {
                    return Err(Error::Stale);
                }
                let blob = insert(tx, &uploaded, &deposit)?.blob;
                let record = Record {
                    pointers: vec![blob.pointer_id.clone()],
                    ..name_parties(tx, &blob.metadata, record)?
                };
                Ok((blob, tx.append(record)?))
            })
            .await;
        if matches!(stored, Err(Error::Stale)) {
            self.remove_files(vec![pointer]).await?;
        }
        stored
    }

    /// Notes that the blob has values of these subjects in it.
    pub async fn tie_blob(&self, stored: &Stored, owners: BTreeSet<Pseudonym>) -> Result<(), Error> {
        if owners.is_empty() {
            return Ok(());
        }
        let sql = "INSERT INTO blob_ties SELECT digest, FALSE, id FROM parties, blobs WHERE pseudonym = ? AND id = ? ON CONFLICT DO NOTHING";
        let id = stored.id;
        self.write(move |tx| owners.iter().try_for_each(|owner| tx.run(sql, (owner.as_str(), id)).map(drop)))
            .await
    }

    /// The blob that has the same content as `deposit` would. It now lives at least half as long as a new one.
    pub async fn renew(&self, deposit: &Deposit) -> Result<Option<Blob>, Error> {
        let Some(Stored { mut blob, id, .. }) = self.same(deposit)? else { return Ok(None) };
        if blob.expires_at < after(deposit.lifetime / 2) {
            blob.expires_at = after(deposit.lifetime);
            let row = (blob.expires_at.as_second(), id);
            self.write(move |tx| tx.run("UPDATE blobs SET expires = ? WHERE id = ?", row)).await?;
        }
        Ok(Some(blob))
    }

    pub fn blob(&self, pointer: &Pointer) -> Result<Option<Stored>, Error> {
        self.shared.database.read(|connection| find(connection, &self.shared, "pointer", &pointer.as_str()))
    }

    /// Oldest first.
    pub async fn blobs(&self, Page { after, limit }: Page) -> Result<Listing<Blob>, Error> {
        let (after, shared) =
            (after.map_or(Ok(0), |id| id.parse::<i64>()).or(Err(Error::Cursor))?, self.shared.clone());
        self.browse(move |connection, _| {
            let sql = format!("{SELECT} WHERE id > ? AND +expires > ? ORDER BY id");
            let (params, read) =
                ((after, Timestamp::now().as_second()), |row: &Row<'_>| from_row(row, &shared));
            let Listing { items, next } =
                connection.page(&sql, params, limit, read, |last| last.id.to_string())?;
            Ok(Listing { items: items.into_iter().map(|stored| stored.blob).collect(), next })
        })
        .await
    }

    /// What records call a subject or sender, if they have been named.
    pub fn pseudonym(&self, id: &Personal) -> Result<Option<Pseudonym>, Error> {
        let Shared { database, keys, .. } = &*self.shared;
        let party =
            database.read(|connection| Party::find(connection, keys, Sort::Subject.digest(keys, id)))?;
        Ok(party.map(|party| party.pseudonym))
    }

    pub(crate) fn same(&self, deposit: &Deposit) -> Result<Option<Stored>, Error> {
        let shared = &self.shared;
        shared.database.read(|connection| find(connection, shared, "identity", &deposit.identity(shared)))
    }
}

impl Upload {
    pub(crate) async fn finish(self) -> Result<Uploaded, Error> {
        self.draft.finish().await.map(|_| Uploaded { pointer: self.pointer, key: self.key })
    }
}

impl Deposit {
    fn identity(&self, shared: &Shared) -> Option<Digest> {
        let Metadata { agent, channel, subject, session_id, .. } = &self.metadata;
        let whose = serde_json::to_vec(&(agent, channel, subject, session_id)).ok()?;
        self.same_as.map(|content| shared.keys.digest(&[b"blob", &whose, &content]))
    }
}

/// Returns the new blob or, if one with the same content got in first, that one.
pub(crate) fn insert(
    tx: &Transaction<'_>,
    Uploaded { pointer, key }: &Uploaded,
    deposit: &Deposit,
) -> Result<Stored, Error> {
    let (identity, place) = (deposit.identity(tx.shared), pointer.as_str().as_bytes());
    if let Some(earlier) = find(tx, tx.shared, "identity", &identity)? {
        return Ok(earlier);
    }
    tx.run("UPDATE blobs SET identity = NULL WHERE identity = ?", [identity])?;
    let sealed = SealKey::new(key)?.seal_json(place, &(deposit.class, &deposit.metadata))?;
    let row = (
        pointer.as_str(),
        identity,
        after(deposit.lifetime).as_second(),
        tx.shared.keys.seal(place, &key[..])?,
        sealed,
    );
    tx.run("INSERT INTO blobs (pointer, identity, expires, key, sealed) VALUES (?, ?, ?, ?, ?)", row)?;
    let stored =
        tx.one(&format!("{SELECT} WHERE pointer = ?"), [pointer.as_str()], |row| from_row(row, tx.shared))?;
    let stored = stored.ok_or(Error::Damaged)?;
    let [subject, session, sender] = parties(tx, &deposit.metadata)?;
    let owners = deposit.owners.iter().map(|owner| Party::named(tx, &tx.shared.keys, owner));
    let others = [subject, session].into_iter().chain(owners.collect::<Result<Vec<_>, _>>()?).flatten();
    for (party, is_sender) in others.map(|party| (party, false)).chain(sender.map(|party| (party, true))) {
        tx.run(
            "INSERT INTO blob_ties VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
            (party.digest, is_sender, stored.id),
        )?;
    }
    Ok(stored)
}

pub(crate) fn name_parties(
    tx: &Transaction<'_>,
    metadata: &Metadata,
    record: Record,
) -> Result<Record, Error> {
    let [subject, conversation, sender] =
        parties(tx, metadata)?.map(|party| party.map(|party| party.pseudonym));
    Ok(Record { subject, conversation, sender, ..record })
}

pub(crate) fn find(
    connection: &Connection,
    shared: &Shared,
    column: &str,
    key: &dyn Param,
) -> Result<Option<Stored>, Error> {
    let sql = format!("{SELECT} WHERE {column} = ? AND expires > ?");
    connection.one(&sql, (key, Timestamp::now().as_second()), |row| from_row(row, shared))
}

/// For a subject's export, which must not name the others that a blob is about or from.
pub(crate) fn of_party(connection: &Connection, shared: &Shared, party: &Party) -> Result<Vec<Blob>, Error> {
    let sql = format!("{SELECT} WHERE id IN (SELECT blob FROM blob_ties WHERE party = ?) ORDER BY id");
    let is_theirs = |id: &Personal| Sort::Subject.digest(&shared.keys, id) == party.digest;
    connection.all(&sql, [party.digest], |row| {
        let mut blob = from_row(row, shared)?.blob;
        let Metadata { subject, session_id, sender_id, thread_id, .. } = &mut blob.metadata;
        (*subject, *sender_id) = (subject.take().filter(is_theirs), sender_id.take().filter(is_theirs));
        if subject.is_none() && sender_id.is_none() {
            (*session_id, *thread_id) = (None, None);
        }
        Ok(blob)
    })
}

pub(crate) fn after(lifetime: Duration) -> Timestamp {
    Timestamp::now().saturating_add(lifetime).unwrap_or(Timestamp::MAX)
}

/// The subject, the session, which is a conversation, and the sender, who is a subject.
fn parties(tx: &Transaction<'_>, metadata: &Metadata) -> Result<[Option<Party>; 3], Error> {
    let party = |sort: Sort, id: &Option<Personal>| {
        id.as_ref().map(|id| Party::find_or_create(tx, sort, sort.digest(&tx.shared.keys, id))).transpose()
    };
    let Metadata { subject, session_id, sender_id, .. } = metadata;
    Ok([
        party(Sort::Subject, subject)?,
        party(Sort::Conversation, session_id)?,
        party(Sort::Subject, sender_id)?,
    ])
}

fn lacks_party(tx: &Transaction<'_>, Metadata { subject, session_id, .. }: &Metadata) -> Result<bool, Error> {
    let keys = &tx.shared.keys;
    let lacks = |sort: Sort, id: &Option<Personal>| {
        id.as_ref()
            .map_or(Ok(false), |id| Party::find(tx, keys, sort.digest(keys, id)).map(|party| party.is_none()))
    };
    Ok(lacks(Sort::Subject, subject)? || lacks(Sort::Conversation, session_id)?)
}

fn from_row(row: &Row<'_>, shared: &Shared) -> Result<Stored, Error> {
    let (pointer_id, place) = (parsed(row, 0)?, bytes(row, 0)?);
    let key = shared.keys.unwrap(place, bytes(row, 1)?)?;
    let (class, metadata) = SealKey::new(&key)?.open_json(place, bytes(row, 2)?)?;
    let expires_at = Timestamp::from_second(row.get(3)?).or(Err(Error::Damaged))?;
    Ok(Stored {
        content: Content::new(&shared.shelf, &pointer_id, &key)?,
        blob: Blob { pointer_id, class, expires_at, metadata_class: Class::Metadata, metadata },
        id: row.get(4)?,
    })
}
