//! Erasing what a household asks to, and what has expired.

use jiff::Timestamp;
use maskgate_rules::household::{Erasing, Household, Item, Kept};
use maskgate_schemas::{
    Erasure, Event, Pointer, Record,
    household::{ErasureEntry, Retention, SUBJECT},
};

use super::rows;
use crate::{Actor, Call, Error, Store, erasure, subjects, writer::Transaction};

impl Store {
    /// Returns the line that it adds to the home's log.
    pub async fn erase_in_household(&self, erasing: Erasing, call: Call) -> Result<ErasureEntry, Error> {
        let erased = self.write(move |tx| {
            let (turn, household) = (call.turn(tx, "erase", &erasing)?, tx.household()?);
            let entry = erasing.clone().entry(turn.time);
            if turn.is_repeat {
                return Ok((entry, Vec::new()));
            }
            let (purged, erased) = match erasing {
                Erasing::All => (everything(tx, &household, &call.actor)?, Vec::new()),
                _ => (Vec::new(), some(tx, &household, &erasing)?),
            };
            log(tx, call.now, entry.clone())?;
            rows::trim_log(tx)?;
            conclude(tx, &household, Record { erased, ..call.actor.record(Event::HouseholdErase) })?;
            turn.finish(tx).map(|()| (entry, purged))
        });
        let (entry, purged) = erased.await?;
        self.remove_files(purged).await.map(|()| entry)
    }

    /// Returns how many facets and incidents were deleted. None was read or used since it expired.
    pub async fn expire_household(
        &self,
        retention: Retention,
        now: Timestamp,
        actor: Actor,
    ) -> Result<usize, Error> {
        let is_due = move |kept: &&Kept| kept.has_expired(retention, now);
        if !self.fresh_snapshot().await?.household().await?.kept.iter().any(|kept| is_due(&kept)) {
            return Ok(0);
        }
        self.write(move |tx| {
            let household = tx.household()?;
            let due = || household.kept.iter().filter(is_due);
            due().try_for_each(|kept| rows::delete(tx, &kept.item).map(drop))?;
            conclude(tx, &household, actor.record(Event::HouseholdExpire)).map(|()| due().count())
        })
        .await
    }
}

/// Returns the digests of their rows, in hex.
fn some(tx: &Transaction<'_>, household: &Household, erasing: &Erasing) -> Result<Vec<String>, Error> {
    let mut taken =
        household.kept.iter().map(|kept| &kept.item).filter(|item| erasing.takes(item)).peekable();
    match erasing.needs().filter(|_| taken.peek().is_none()) {
        Some(what) => Err(Error::Absent(what)),
        None => taken.map(|item| rows::delete(tx, item).map(hex::encode)).collect(),
    }
}

/// Erases the subject, with its key and its grants. The log goes on under a new key, without its targets.
fn everything(tx: &mut Transaction<'_>, household: &Household, actor: &Actor) -> Result<Vec<Pointer>, Error> {
    let (_, purged) = erasure::erase(tx, Erasure::Subject(SUBJECT.into()), actor)?;
    for kept in &household.kept {
        if let Item::Erasure(entry) = &kept.item {
            log(tx, kept.written, ErasureEntry { target: None, ..entry.clone() })?;
        }
    }
    Ok(purged)
}

fn log(tx: &Transaction<'_>, written: Timestamp, entry: ErasureEntry) -> Result<(), Error> {
    let (party, _) = subjects::find_or_create(tx, &SUBJECT.into())?;
    rows::put(tx, &party, &Kept { written, item: Item::Erasure(entry) })
}

/// Empties every process's caches and the write-ahead log.
fn conclude(tx: &mut Transaction<'_>, household: &Household, record: Record) -> Result<(), Error> {
    tx.facts.erased = tx.advance();
    tx.append(Record { subject: household.owner.clone(), ..record }).map(drop)
}
