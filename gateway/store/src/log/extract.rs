//! Takes records out of the log: to export them, to report on them, or to archive them.
//!
//! No read lasts long, since that would keep erased pages in the write-ahead log.

use std::{io::Write, ops::Range};

use jiff::Timestamp;
use maskgate_audit::Exporter;
use maskgate_schemas::{Attestation, AttestationFilter, Event, Record};
use rusqlite::{Connection, params_from_iter};

use super::{
    listing::{self, SELECT},
    tree::Tiles,
};
use crate::{
    Actor, Error, Store,
    database::{Queries, bytes},
};

/// How many records one read or one transaction covers.
const STEP: u64 = 1000;

/// Some of the records of a log of `leaves.end`.
pub struct Extract {
    store: Store,
    leaves: Range<u64>,
    /// What selects among them, and the positions that it selects.
    selection: Option<(String, Vec<u64>)>,
}

impl Store {
    /// The records that match `filter`, of those that are not archived.
    pub async fn extract(&self, filter: AttestationFilter) -> Result<Extract, Error> {
        let (size, store) = (self.synced_size(None).await?, self.clone());
        self.browse(move |connection, _| {
            let selection =
                (filter != AttestationFilter::default()).then(|| select(connection, &filter, size));
            Ok(Extract { store, leaves: archived(connection)?..size, selection: selection.transpose()? })
        })
        .await
    }

    /// The records that are not yet archived, up to the first from `time` on.
    pub async fn extract_before(&self, time: Timestamp) -> Result<Extract, Error> {
        let all = self.extract(AttestationFilter::default()).await?;
        self.browse(move |connection, _| {
            let Range { start, end } = all.leaves;
            let sql = "SELECT position FROM attestations WHERE position >= ? AND time >= ? ORDER BY position";
            let kept = connection.one(sql, (start, time.as_microsecond()), |row| Ok(row.get(0)?))?;
            Ok(Extract { leaves: start..end.min(kept.unwrap_or(end)), ..all })
        })
        .await
    }
}

impl Extract {
    pub fn count(&self) -> u64 {
        self.selection
            .as_ref()
            .map_or(self.leaves.end - self.leaves.start, |(_, positions)| positions.len() as u64)
    }

    /// How many records before these are archived.
    pub fn archived(&self) -> u64 {
        self.leaves.start
    }

    /// Blocks while it shows `each` the records in order, with their indexes.
    pub fn read(&self, mut each: impl FnMut(u64, Attestation) -> Result<(), Error>) -> Result<(), Error> {
        self.store.shared.database.read(|connection| {
            let sql = format!("{SELECT} WHERE position >= ? AND position < ? ORDER BY position");
            for Range { start, end } in self.runs() {
                let rows =
                    connection.all(&sql, (start, end), |row| Ok((row.get(3)?, listing::from_row(row)?)))?;
                rows.into_iter().try_for_each(|(index, attestation)| each(index, attestation))?;
            }
            (archived(connection)? == self.leaves.start).then_some(()).ok_or(Error::Archiving)
        })
    }

    /// Blocks while it writes an export. `earlier` are the sizes of checkpoints to prove that the log grew from.
    pub fn export(&self, out: impl Write, earlier: &[u64], progress: impl Fn()) -> Result<u64, Error> {
        let (shared, filter) =
            (&self.store.shared, self.selection.as_ref().map(|(filter, _)| filter.clone()));
        shared.database.read(|connection| {
            let mut exporter = Exporter::new(Tiles::new(connection), self.leaves.end, filter, out);
            self.read(|index, attestation| exporter.write(index, &attestation).inspect(|()| progress()))?;
            let ring = &shared.keys.current().ring;
            exporter.finish(&ring.signer()?, ring.handovers.clone(), earlier)
        })
    }

    /// Deletes the records, which must be safe in an export. Their hashes stay, and so does every later proof.
    pub async fn archive(self, actor: Actor) -> Result<(), Error> {
        let Self { store, leaves: Range { start, end }, .. } = self;
        store
            .write(move |tx| {
                let moved = tx.run("UPDATE archived SET count = ? WHERE count = ?", (end, start))?;
                (moved == 1).then_some(()).ok_or(Error::Archiving)?;
                tx.append(Record { archived: Some(end), ..actor.record(Event::LogArchive) })
            })
            .await?;
        // What a crash here leaves, the next archive deletes.
        while store.write(move |tx| delete_some(tx, end)).await? {}
        Ok(())
    }

    fn runs(&self) -> Box<dyn Iterator<Item = Range<u64>> + '_> {
        match &self.selection {
            Some((_, positions)) => Box::new(positions.iter().map(|&position| position..position + 1)),
            None => {
                let starts = self.leaves.clone().step_by(STEP as usize);
                Box::new(starts.map(|start| start..self.leaves.end.min(start + STEP)))
            }
        }
    }
}

fn select(
    connection: &Connection,
    filter: &AttestationFilter,
    size: u64,
) -> Result<(String, Vec<u64>), Error> {
    let (condition, values) = listing::condition(filter)?;
    let sql = format!("SELECT position FROM attestations WHERE {condition}");
    let mut positions = connection.all(&sql, params_from_iter(values), |row| Ok(row.get(0)?))?;
    positions.retain(|&position| position < size);
    positions.sort_unstable();
    let mut given: serde_json::Map<_, _> = serde_json::from_value(serde_json::to_value(filter)?)?;
    given.retain(|_, value| !value.is_null());
    Ok((serde_json::to_string(&given)?, positions))
}

fn archived(connection: &Connection) -> Result<u64, Error> {
    connection.one("SELECT count FROM archived", [], |row| Ok(row.get(0)?))?.ok_or(Error::Damaged)
}

/// Returns whether any record before `end` was left.
fn delete_some(connection: &Connection, end: u64) -> Result<bool, Error> {
    let sql = "DELETE FROM attestations WHERE position < min(?, (SELECT min(position) FROM attestations) + ?)
               RETURNING record";
    let records: Vec<Record> =
        connection.all(sql, (end, STEP), |row| Ok(serde_json::from_slice(bytes(row, 0)?)?))?;
    for record in &records {
        let id = record.id.as_bytes();
        for party in record.parties() {
            connection.run("DELETE FROM mentions WHERE pseudonym = ? AND id = ?", (party.as_str(), id))?;
        }
        for exchange in record.follows() {
            connection.run("DELETE FROM sequels WHERE exchange = ? AND id = ?", (exchange.as_bytes(), id))?;
        }
    }
    Ok(!records.is_empty())
}
