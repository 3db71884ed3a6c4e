//! Takes records out of the log: to export them, to report on them, or to archive them.
//!
//! No read lasts long, since that would keep erased pages in the write-ahead log.

use std::{io::Write, ops::Range};

use jiff::Timestamp;
use maskgate_audit::{Checkpoint, Exporter, Position};
use maskgate_schemas::{Attestation, AttestationFilter, Event, Record};

use super::{
    Log,
    listing::{self, SELECT},
    tree::Tiles,
};
use crate::{
    Actor, Error, Store,
    database::{Connection, bytes},
};

/// How many records one read or one transaction covers.
const STEP: u64 = 1000;

/// Some of the records of the logs.
pub struct Extract {
    store: Store,
    /// For each log, from its first record that is not archived to the size that is signed for.
    spans: Vec<Range<u64>>,
    /// What selects among them, and the positions that it selects.
    selection: Option<(String, Vec<u64>)>,
}

impl Store {
    /// The records that match `filter`, of those that are not archived.
    pub async fn extract(&self, filter: AttestationFilter) -> Result<Extract, Error> {
        let spans: Vec<_> = self.synced(None).await?.iter().map(|log| log.archived..log.size).collect();
        let store = self.clone();
        self.browse(move |connection, _| {
            let selection =
                (filter != AttestationFilter::default()).then(|| select(connection, &filter, &spans));
            Ok(Extract { store, selection: selection.transpose()?, spans })
        })
        .await
    }

    /// The records that are not yet archived, up to the first in each log from `time` on.
    pub async fn extract_before(&self, time: Timestamp) -> Result<Extract, Error> {
        let all = self.extract(AttestationFilter::default()).await?;
        self.browse(move |connection, _| {
            let sql = "SELECT position FROM attestations WHERE position >= ? AND position < ? AND time >= ? ORDER BY position";
            let cut = |Range { start, end }| {
                let kept = connection.one(sql, (start, end, time.as_microsecond()), |row| row.get(0))?;
                Ok(Position::numbered(start).index..Position::numbered(kept.unwrap_or(end)).index)
            };
            Ok(Extract { spans: all.positions().map(cut).collect::<Result<_, Error>>()?, ..all })
        })
        .await
    }
}

impl Extract {
    pub fn count(&self) -> u64 {
        let all = || self.spans.iter().map(|span| span.end - span.start).sum();
        self.selection.as_ref().map_or_else(all, |(_, positions)| positions.len() as u64)
    }

    /// How many records before these are archived.
    pub fn archived(&self) -> u64 {
        self.spans.iter().map(|span| span.start).sum()
    }

    /// Whether `position` is one of those.
    pub fn follows(&self, Position { log, index }: Position) -> bool {
        self.spans.get(usize::from(log)).is_some_and(|span| index < span.start)
    }

    /// Blocks while it shows `each` the records in order.
    pub fn read(
        &self,
        mut each: impl FnMut(Position, Attestation) -> Result<(), Error>,
    ) -> Result<(), Error> {
        self.store.shared.database.read(|connection| {
            let sql = format!("{SELECT} WHERE position >= ? AND position < ? ORDER BY position");
            for Range { start, end } in self.runs() {
                let rows =
                    connection.all(&sql, (start, end), |row| Ok((row.get(3)?, listing::from_row(row)?)))?;
                rows.into_iter()
                    .try_for_each(|(number, attestation)| each(Position::numbered(number), attestation))?;
            }
            check_unmoved(connection, &self.spans)
        })
    }

    /// Blocks while it writes an export. It proves that the logs grew from the `earlier` checkpoints.
    pub fn export(&self, out: impl Write, earlier: &[Checkpoint], progress: impl Fn()) -> Result<u64, Error> {
        let (shared, filter) =
            (&self.store.shared, self.selection.as_ref().map(|(filter, _)| filter.clone()));
        shared.database.read(|connection| {
            let trees = (0..).zip(&self.spans).map(|(log, span)| (Tiles::new(connection, log), span.end));
            let mut exporter = Exporter::new(trees.collect(), filter, out);
            self.read(|position, attestation| {
                exporter.write(position, &attestation).inspect(|()| progress())
            })?;
            let ring = &shared.keys.current().ring;
            exporter.finish(&ring.signer()?, ring.handovers.clone(), earlier)
        })
    }

    /// Deletes the records, which must be safe in an export. Their hashes stay, and so does every later proof.
    pub async fn archive(self, actor: Actor) -> Result<(), Error> {
        let (positions, Self { store, spans, .. }) = (self.positions().collect::<Vec<_>>(), self);
        store
            .write(move |tx| {
                check_unmoved(tx, &spans)?;
                let ends: Vec<_> = spans.iter().map(|span| span.end).collect();
                tx.run_each(
                    "UPDATE logs SET archived = ? WHERE number = ?",
                    &ends.iter().zip(0_u16..).collect::<Vec<_>>(),
                )?;
                let (archived, archived_by_log) =
                    (Some(ends.iter().sum()), if ends.len() > 1 { ends } else { Vec::new() });
                tx.append(Record { archived, archived_by_log, ..actor.record(Event::LogArchive) })
            })
            .await?;
        // What a crash here leaves, the next archive deletes.
        for Range { end, .. } in positions {
            while store.write(move |tx| delete_some(tx, end)).await? {}
        }
        Ok(())
    }

    /// The spans, as the numbers of positions.
    fn positions(&self) -> impl Iterator<Item = Range<u64>> {
        let number = |log, index| Position { log, index }.number();
        (0..).zip(&self.spans).map(move |(log, span)| number(log, span.start)..number(log, span.end))
    }

    fn runs(&self) -> Box<dyn Iterator<Item = Range<u64>> + '_> {
        match &self.selection {
            Some((_, positions)) => Box::new(positions.iter().map(|&position| position..position + 1)),
            None => Box::new(self.positions().flat_map(|Range { start, end }| {
                (start..end).step_by(STEP as usize).map(move |start| start..end.min(start + STEP))
            })),
        }
    }
}

fn select(
    connection: &Connection,
    filter: &AttestationFilter,
    spans: &[Range<u64>],
) -> Result<(String, Vec<u64>), Error> {
    let (condition, values) = listing::condition(filter)?;
    let sql = format!("SELECT position FROM attestations WHERE {condition}");
    let mut positions = connection.all(&sql, values, |row| row.get(0))?;
    let is_signed_for =
        |Position { log, index }| spans.get(usize::from(log)).is_some_and(|span| index < span.end);
    positions.retain(|&number| is_signed_for(Position::numbered(number)));
    positions.sort_unstable();
    let mut given: serde_json::Map<_, _> = serde_json::from_value(serde_json::to_value(filter)?)?;
    given.retain(|_, value| !value.is_null());
    Ok((serde_json::to_string(&given)?, positions))
}

fn check_unmoved(connection: &Connection, spans: &[Range<u64>]) -> Result<(), Error> {
    let is_unmoved = Log::all(connection)?.iter().zip(spans).all(|(log, span)| log.archived == span.start);
    is_unmoved.then_some(()).ok_or(Error::Archiving)
}

/// Returns whether any record was left before the position `end`, in its log.
fn delete_some(connection: &Connection, end: u64) -> Result<bool, Error> {
    let sql = "DELETE FROM attestations WHERE position IN (
                   SELECT position FROM attestations WHERE position >= ? AND position < ? ORDER BY position LIMIT ?
               ) RETURNING record";
    let start = Position { index: 0, ..Position::numbered(end) }.number();
    let records: Vec<Record> =
        connection.all(sql, (start, end, STEP), |row| Ok(serde_json::from_slice(bytes(row, 0)?)?))?;
    let (mut mentions, mut sequels) = (Vec::new(), Vec::new());
    for record in &records {
        mentions.extend(record.parties().map(|party| (party.as_str(), record.id.as_bytes())));
        sequels.extend(record.follows().map(|exchange| (exchange.into_bytes(), record.id.as_bytes())));
    }
    connection.run_each("DELETE FROM mentions WHERE pseudonym = ? AND id = ?", &mentions)?;
    connection.run_each("DELETE FROM sequels WHERE exchange = ? AND id = ?", &sequels)?;
    Ok(!records.is_empty())
}
