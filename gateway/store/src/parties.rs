//! Subjects and conversations as the store knows them: a digest, a random pseudonym and a random key.

use maskgate_schemas::{Personal, Pseudonym};
use serde::de::DeserializeOwned;

use crate::{
    Error,
    crypto::{Digest, MacKey, SealKey, Secret, random},
    database::{Connection, Row, bytes, parsed},
    keys::Keys,
    writer::Transaction,
};

/// The columns that [`Party::from_row`] reads first.
pub(crate) const COLUMNS: &str = "parties.digest, parties.pseudonym, parties.key";

#[derive(Clone, Copy)]
pub(crate) enum Sort {
    Subject,
    Conversation,
}

pub(crate) struct Party {
    pub(crate) digest: Digest,
    pub(crate) pseudonym: Pseudonym,
    key: MacKey,
}

impl Sort {
    pub(crate) fn digest(self, keys: &Keys, id: &Personal) -> Digest {
        keys.digest(&[self.prefix().as_bytes(), id.reveal().as_bytes()])
    }

    fn new_pseudonym(self) -> Result<String, Error> {
        Ok(format!("{}{}", self.prefix(), hex::encode(random::<12>()?)))
    }

    fn prefix(self) -> &'static str {
        match self {
            Self::Subject => "sub_",
            Self::Conversation => "con_",
        }
    }
}

impl Party {
    pub(crate) fn find(connection: &Connection, keys: &Keys, digest: Digest) -> Result<Option<Self>, Error> {
        let sql = format!("SELECT {COLUMNS} FROM parties WHERE digest = ?");
        connection.one(&sql, [digest], |row| Self::from_row(row, keys))
    }

    pub(crate) fn named(
        connection: &Connection,
        keys: &Keys,
        pseudonym: &Pseudonym,
    ) -> Result<Option<Self>, Error> {
        let sql = format!("SELECT {COLUMNS} FROM parties WHERE pseudonym = ?");
        connection.one(&sql, [pseudonym.as_str()], |row| Self::from_row(row, keys))
    }

    pub(crate) fn find_or_create(tx: &Transaction<'_>, sort: Sort, digest: Digest) -> Result<Self, Error> {
        let keys = &tx.shared.keys;
        let insert =
            "INSERT INTO parties (digest, pseudonym, key) VALUES (?, ?, ?) ON CONFLICT (digest) DO NOTHING";
        tx.run(insert, (digest, sort.new_pseudonym()?, keys.wrap_new(&digest)?))?;
        Self::find(tx, keys, digest)?.ok_or(Error::Damaged)
    }

    /// Those that `subject` has been named in.
    pub(crate) fn conversations_of(connection: &Connection, subject: Digest) -> Result<Vec<Digest>, Error> {
        let sql = "SELECT DISTINCT conversation FROM scopes WHERE subject = ? AND conversation IS NOT NULL";
        connection.all(sql, [subject], |row| row.get(0))
    }

    /// Gives it a new pseudonym, so that its id no longer leads to earlier records.
    pub(crate) fn unlink_conversation(tx: &Transaction<'_>, digest: Digest) -> Result<(), Error> {
        tx.run(
            "UPDATE parties SET pseudonym = ? WHERE digest = ?",
            (Sort::Conversation.new_pseudonym()?, digest),
        )
        .map(drop)
    }

    /// Stands in where a row is about no subject, and needs a key all the same.
    pub(crate) fn nobody(tx: &Transaction<'_>) -> Result<Self, Error> {
        Self::find_or_create(tx, Sort::Conversation, Digest::default())
    }

    pub(crate) fn from_row(row: &Row<'_>, keys: &Keys) -> Result<Self, Error> {
        let digest: Digest = row.get(0)?;
        Ok(Self {
            digest,
            pseudonym: parsed(row, 1)?,
            key: MacKey::new(&keys.unwrap(&digest, bytes(row, 2)?)?),
        })
    }

    pub(crate) fn seal_key(&self) -> Result<SealKey, Error> {
        SealKey::new(&Secret::new(self.key.sign(b"seal")))
    }

    /// Selects the `id` and `sealed` of a table's rows, after the columns of the subject that each is about.
    pub(crate) fn with_rows_of(table: &str, id: &str) -> String {
        format!(
            "SELECT {COLUMNS}, {table}.{id}, {table}.sealed FROM {table} JOIN parties ON parties.digest = {table}.subject"
        )
    }

    /// Opens a row that [`Self::with_rows_of`] selected.
    pub(crate) fn open_row<T: DeserializeOwned>(row: &Row<'_>, keys: &Keys) -> Result<(Self, T), Error> {
        let party = Self::from_row(row, keys)?;
        let document = party.seal_key()?.open_json(bytes(row, 3)?, bytes(row, 4)?)?;
        Ok((party, document))
    }

    /// Keys the digest of a body in which this subject's value left in clear.
    pub(crate) fn salt(&self) -> MacKey {
        MacKey::new(&Secret::new(self.key.sign(b"salt")))
    }
}
