//! Checkpoints, and proofs of what they sign.

use maskgate_audit::merkle::Tree;
use maskgate_schemas::{ConsistencyProof, InclusionProof};
use uuid::Uuid;

use super::tree::{self, Tiles};
use crate::{Error, Store, database::Queries, keys::Keys};

impl Store {
    /// Signs the log as it is now, or as it was at `size`. Returns the size too.
    pub async fn checkpoint(&self, size: Option<u64>) -> Result<(u64, String), Error> {
        let size = self.synced_size(size).await?;
        self.browse(move |connection, keys| Ok((size, sign(&mut Tiles::new(connection), keys, size)?))).await
    }

    /// Returns `None` unless the attestation is among the first `size`, which by default are all.
    pub async fn prove_inclusion(
        &self,
        id: Uuid,
        size: Option<u64>,
    ) -> Result<Option<InclusionProof>, Error> {
        let size = self.synced_size(size).await?;
        self.browse(move |connection, keys| {
            let sql = "SELECT position FROM attestations WHERE id = ? AND position < ?";
            connection.one(sql, (id.as_bytes(), size), |row| {
                let (index, mut tiles) = (row.get(0)?, Tiles::new(connection));
                let (hashes, checkpoint) = (tiles.inclusion(index, 0..size)?, sign(&mut tiles, keys, size)?);
                Ok(InclusionProof { index, size, hashes, checkpoint })
            })
        })
        .await
    }

    pub async fn prove_consistency(&self, from: u64, size: Option<u64>) -> Result<ConsistencyProof, Error> {
        let size = self.synced_size(size).await?;
        (from <= size).then_some(()).ok_or(Error::Beyond { asked: from, size })?;
        self.browse(move |connection, keys| {
            let mut tiles = Tiles::new(connection);
            let (hashes, checkpoint) = (tiles.consistency(from, size)?, sign(&mut tiles, keys, size)?);
            Ok(ConsistencyProof { from, size, hashes, checkpoint })
        })
        .await
    }

    /// `asked`, or else the size of the log. That many records are on disk, and so may be signed for.
    pub(super) async fn synced_size(&self, asked: Option<u64>) -> Result<u64, Error> {
        let shared = self.shared.clone();
        self.browse(move |connection, _| {
            let size = tree::size(connection)?;
            shared.database.sync_recovered()?;
            asked.map_or(Ok(size), |asked| {
                (asked <= size).then_some(asked).ok_or(Error::Beyond { asked, size })
            })
        })
        .await
    }
}

fn sign(tiles: &mut Tiles<'_>, keys: &Keys, size: u64) -> Result<String, Error> {
    Ok(keys.current().ring.signer()?.checkpoint(size, tiles.root(0..size)?))
}
