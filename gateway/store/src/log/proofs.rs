//! Checkpoints, and proofs of what they sign.

use maskgate_audit::{Position, merkle::Tree};
use maskgate_schemas::{ConsistencyProof, ConsistencyQuery, InclusionProof};
use uuid::Uuid;

use super::{Log, tree::Tiles};
use crate::{
    Error, Store,
    database::{Connection, Engine},
    keys::Keys,
};

impl Store {
    /// Signs the logs as they are now, or the only one as it was at `size`. Returns their total size too.
    pub async fn checkpoint(&self, size: Option<u64>) -> Result<(u64, String), Error> {
        let logs = self.synced(size).await?;
        self.browse(move |connection, keys| {
            Ok((logs.iter().map(|log| log.size).sum(), sign(connection, keys, &logs)?))
        })
        .await
    }

    /// Returns `None` unless the attestation is among the first `size`, which by default are all.
    pub async fn prove_inclusion(
        &self,
        id: Uuid,
        size: Option<u64>,
    ) -> Result<Option<InclusionProof>, Error> {
        let logs = self.synced(size).await?;
        self.browse(move |connection, keys| {
            let found =
                connection.one("SELECT position FROM attestations WHERE id = ?", [id.as_bytes()], |row| {
                    row.get(0)
                })?;
            let prove = |Position { log, index }| {
                let size = size_of(&logs, log);
                let hashes = Tiles::new(connection, log).inclusion(index, 0..size)?;
                Ok(InclusionProof { log, index, size, hashes, checkpoint: sign(connection, keys, &logs)? })
            };
            found
                .map(Position::numbered)
                .filter(|at| at.index < size_of(&logs, at.log))
                .map(prove)
                .transpose()
        })
        .await
    }

    pub async fn prove_consistency(
        &self,
        ConsistencyQuery { log, from, size }: ConsistencyQuery,
    ) -> Result<ConsistencyProof, Error> {
        let logs = self.synced(size).await?;
        let size = size_of(&logs, log);
        (from <= size).then_some(()).ok_or(Error::Beyond { asked: from, size })?;
        self.browse(move |connection, keys| {
            let hashes = Tiles::new(connection, log).consistency(from, size)?;
            Ok(ConsistencyProof { log, from, size, hashes, checkpoint: sign(connection, keys, &logs)? })
        })
        .await
    }

    /// The logs, or the only one cut to the size `asked`. That many records are on disk, and so may be signed for.
    pub(super) async fn synced(&self, asked: Option<u64>) -> Result<Vec<Log>, Error> {
        let database = self.shared.database.clone();
        self.browse(move |connection, _| {
            let mut logs = Log::all(connection)?;
            if let Engine::Sqlite(files) = &database.engine {
                files.sync_recovered()?;
            }
            match (asked, &mut logs[..]) {
                (None, _) => {}
                (Some(asked), [Log { size, .. }]) if asked <= *size => *size = asked,
                (Some(asked), [Log { size, .. }]) => return Err(Error::Beyond { asked, size: *size }),
                (Some(_), _) => return Err(Error::ManyLogs),
            }
            Ok(logs)
        })
        .await
    }
}

fn size_of(logs: &[Log], log: u16) -> u64 {
    logs.get(usize::from(log)).map_or(0, |log| log.size)
}

fn sign(connection: &Connection, keys: &Keys, logs: &[Log]) -> Result<String, Error> {
    let head = |(number, log): (u16, &Log)| Ok((log.size, Tiles::new(connection, number).root(0..log.size)?));
    let heads = (0..).zip(logs).map(head).collect::<Result<Vec<_>, Error>>()?;
    Ok(keys.current().ring.signer()?.checkpoint(&heads))
}
