//! The policies that records name by their digests.

use maskgate_schemas::PolicyDocument;
use parking_lot::Mutex;
use sha2::{Digest, Sha256};

use crate::{Error, Store, database::Connection};

/// Policies, by digest, that go to disk with the next record.
#[derive(Default)]
pub(crate) struct Unsaved(Mutex<Vec<(String, String)>>);

impl Store {
    /// Returns the digest by which records may now name the policy that `describe` makes of the keyed digest of
    /// `source`.
    pub fn publish(
        &self,
        source: &[u8],
        describe: impl FnOnce(String) -> PolicyDocument,
    ) -> Result<String, Error> {
        let source = hex::encode(self.shared.keys.digest(&[b"configuration", source]));
        let document = maskgate_audit::canonical(&serde_json::to_string(&describe(source))?)?;
        let digest = hex::encode(Sha256::digest(&document));
        self.shared.policies.0.lock().push((digest.clone(), document));
        Ok(digest)
    }

    /// The document, in the form whose SHA-256 is `digest`.
    pub async fn policy(&self, digest: String) -> Result<Option<String>, Error> {
        let sql = "SELECT document FROM policies WHERE digest = lower(?)";
        self.browse(move |connection, _| connection.one(sql, [digest], |row| row.get(0))).await
    }
}

impl Unsaved {
    /// Returns how many to forget once the transaction has committed.
    pub(crate) fn write(&self, connection: &Connection) -> Result<usize, Error> {
        let unsaved = self.0.lock();
        for (digest, document) in unsaved.iter() {
            connection
                .run("INSERT INTO policies VALUES (?, ?) ON CONFLICT DO NOTHING", (digest, document))?;
        }
        Ok(unsaved.len())
    }

    pub(crate) fn forget(&self, count: usize) {
        self.0.lock().drain(..count);
    }
}
