//! The console's sessions that were logged out. Their tokens are kept as used keys, which outlast any session.

use jiff::Timestamp;

use crate::{Error, Store, crypto::Digest, database::Claim};

impl Store {
    pub async fn end_session(&self, token: &str, now: Timestamp) -> Result<(), Error> {
        let digest = self.session_digest(token);
        let sql = "INSERT INTO idempotency VALUES (?, ?, ?) ON CONFLICT DO NOTHING";
        let row = (digest, digest, now.as_second());
        self.write_beside(Claim::on([digest]), move |tx| tx.run(sql, row)).await.map(drop)
    }

    pub async fn has_session_ended(&self, token: &str) -> Result<bool, Error> {
        let (digest, sql) = (self.session_digest(token), "SELECT 1 FROM idempotency WHERE digest = ?");
        Ok(self.browse(move |connection, _| connection.one(sql, [digest], |_| Ok(()))).await?.is_some())
    }

    fn session_digest(&self, token: &str) -> Digest {
        self.shared.keys.digest(&[b"session", token.as_bytes()])
    }
}
