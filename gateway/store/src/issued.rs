//! The signed and encrypted blocks that each recipient has issued to each agent.

use jiff::Timestamp;
use maskgate_schemas::Pseudonym;
use maskgate_vocab::Kind;

use crate::{
    Error, Scope, Snapshot, Store,
    crypto::Digest,
    database::{Claim, bytes},
    keys::Keys,
    vault,
};

/// What the recipient had been sent when it issued a block.
#[derive(Clone, Default)]
pub struct Issue {
    /// A fingerprint of the masks in the request.
    pub prefix: i64,
    /// What left in clear, and so may be inside the block.
    pub uncovered: Vec<(Kind, Option<Pseudonym>)>,
}

impl Store {
    /// Notes that the texts with these SHA-256 `hashes` came from the scope's recipient.
    pub async fn issue(
        &self,
        scope: &Scope,
        hashes: &[[u8; 32]],
        issue: &Issue,
        now: Timestamp,
    ) -> Result<(), Error> {
        let digests: Vec<_> = hashes.iter().map(|hash| digest(&self.shared.keys, scope, hash)).collect();
        let (prefix, uncovered) = (issue.prefix, serde_json::to_string(&issue.uncovered)?);
        let sql = "INSERT INTO issued VALUES (?, ?, ?, ?)
                   ON CONFLICT (digest, prefix) DO UPDATE SET uncovered = excluded.uncovered, used = excluded.used";
        self.write_beside(Claim::on(&digests), move |tx| {
            digests
                .iter()
                .try_for_each(|digest| tx.run(sql, (digest, prefix, &uncovered, vault::day(now))).map(drop))
        })
        .await
    }
}

impl Snapshot<'_> {
    /// For each of `hashes`, each time that the scope's recipient issued that text. Sending it back is a use.
    pub async fn issues(
        &self,
        scope: &Scope,
        hashes: &[[u8; 32]],
        now: Timestamp,
    ) -> Result<Vec<Vec<Issue>>, Error> {
        let (today, mut unused_today) = (vault::day(now), Vec::new());
        let issues = self.read(|connection, keys| {
            let sql = "SELECT prefix, uncovered, used FROM issued WHERE digest = ?";
            let of = |digest: Digest| {
                connection.all(sql, [digest], |row| {
                    unused_today.extend((row.get::<i64>(2)? < today).then_some(digest));
                    Ok(Issue { prefix: row.get(0)?, uncovered: serde_json::from_slice(bytes(row, 1)?)? })
                })
            };
            hashes.iter().map(|hash| digest(keys, scope, hash)).map(of).collect()
        })?;
        if !unused_today.is_empty() {
            let sql = "UPDATE issued SET used = ? WHERE digest = ?";
            self.store
                .write_beside(Claim::on(&unused_today), move |tx| {
                    unused_today.iter().try_for_each(|digest| tx.run(sql, (today, digest)).map(drop))
                })
                .await?;
        }
        Ok(issues)
    }
}

fn digest(keys: &Keys, scope: &Scope, hash: &[u8; 32]) -> Digest {
    keys.digest(&[b"issued", scope.agent.as_str().as_bytes(), scope.recipient.as_str().as_bytes(), hash])
}
