//! The journal of an apply or a rollback, and the turn that lets only one run.
//!
//! Whoever has the turn holds the review's lock. So a review that says `applying` while that is
//! free was interrupted.

use std::time::Duration;

use maskgate_schemas::{Event, HoldState, Journal, Review, ReviewKind};

use super::{HeldReview, find, release_identity, set_state};
use crate::{
    Actor, Attested, Error, Store,
    database::{Guard, Lock},
    quarantine,
    writer::Transaction,
};

/// How long after its apply a plan can be rolled back.
const ROLLBACK_TIME: Duration = Duration::from_secs(7 * 24 * 60 * 60);
/// A reader holds the lock for a moment too.
const LOCK_TRIES: usize = 20;
const LOCK_PAUSE: Duration = Duration::from_millis(5);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Apply,
    Rollback,
}

/// The right to send a review's requests. Only [`Store::take_turn`] makes one.
pub struct Turn {
    store: Store,
    /// As it was when the turn began.
    pub held: HeldReview,
    pub attested: Attested,
    _lock: Guard,
}

impl Store {
    pub async fn take_turn(
        &self,
        held: &HeldReview,
        direction: Direction,
        actor: Actor,
    ) -> Result<Turn, Error> {
        let (id, _lock) = (held.review.id, self.lock(held).await?);
        let (held, attested) = self
            .write(move |tx| {
                let held = find(tx, tx.shared, "id", id.as_bytes())?.filter(|held| held.stored.is_some());
                let held = held.ok_or(Error::Decided(HoldState::Expired))?;
                let event = match (direction, held.review.state) {
                    (Direction::Apply, HoldState::Approved) => Event::HoldApply,
                    (Direction::Rollback, HoldState::Applied | HoldState::Failed | HoldState::Applying) => Event::HoldRollback,
                    (_, HoldState::Applying) => return Err(Error::Decided(HoldState::Interrupted)),
                    (_, state) => return Err(Error::Decided(state)),
                };
                set_state(tx, held.number, HoldState::Applying)?;
                release_identity(tx, held.number)?;
                if direction == Direction::Apply && held.review.review == ReviewKind::Plan {
                    let row = (quarantine::after(ROLLBACK_TIME).as_second(), held.number);
                    tx.run("UPDATE blobs SET expires = ?1 WHERE pointer = (SELECT pointer FROM reviews WHERE number = ?2)", row)?;
                    tx.run("UPDATE reviews SET expires = ? WHERE number = ?", row)?;
                }
                let attested = tx.append(held.record(tx, actor.record(event))?)?;
                tx.run("UPDATE reviews SET turn = ? WHERE number = ?", (attested.id().as_bytes(), held.number))?;
                Ok((held, attested))
            })
            .await?;
        Ok(Turn { store: self.clone(), held, attested, _lock })
    }

    pub(super) fn unless_interrupted(&self, held: HeldReview) -> Result<HeldReview, Error> {
        if held.review.state != HoldState::Applying {
            return Ok(held);
        }
        let free = held.lock().map(|lock| self.shared.database.try_shared(lock)).transpose()?;
        if matches!(free, Some(None)) {
            return Ok(held);
        }
        // It may have ended just before the lock was free.
        let mut held = self.find_review("number", &held.number)?.unwrap_or(held);
        if held.review.state == HoldState::Applying {
            held.review.state = HoldState::Interrupted;
        }
        Ok(held)
    }

    async fn lock(&self, held: &HeldReview) -> Result<Guard, Error> {
        let lock = held.lock().ok_or(Error::Decided(HoldState::Expired))?;
        for _ in 0..LOCK_TRIES {
            if let Some(guard) = self.shared.database.try_alone(lock)? {
                return Ok(guard);
            }
            tokio::time::sleep(LOCK_PAUSE).await;
        }
        Err(Error::Decided(HoldState::Applying))
    }
}

impl HeldReview {
    fn lock(&self) -> Option<Lock<'_>> {
        self.stored.as_ref().map(|stored| Lock::Review(self.number, stored.content.name()))
    }
}

impl Turn {
    /// Returns once the entry is on disk.
    pub async fn note(&self, place: u32, journal: &Journal) -> Result<(), Error> {
        let (row, attested) = ((serde_json::to_string(journal)?, self.held.number, place), self.attested);
        self.store
            .write(move |tx| {
                check_turn(tx, row.1, attested)?;
                tx.run("UPDATE items SET journal = ? WHERE review = ? AND place = ?", row).map(drop)
            })
            .await
    }

    /// Whether the review's content has been purged or erased meanwhile.
    pub fn is_purged(&self) -> Result<bool, Error> {
        let stored = self.held.stored.as_ref().map(|stored| self.store.blob(&stored.blob.pointer_id));
        Ok(stored.transpose()?.flatten().is_none())
    }

    pub async fn end(self, state: HoldState) -> Result<Review, Error> {
        let (number, attested) = (self.held.number, self.attested);
        self.store
            .write(move |tx| {
                check_turn(tx, number, attested)?;
                set_state(tx, number, state)?;
                Ok(find(tx, tx.shared, "number", &number)?.ok_or(Error::Damaged)?.review)
            })
            .await
    }
}

/// A restart of PostgreSQL frees a lock whose holder goes on, and a rollback may then have begun.
fn check_turn(tx: &Transaction<'_>, number: i64, turn: Attested) -> Result<(), Error> {
    let held = tx.one(
        "SELECT 1 FROM reviews WHERE number = ? AND turn = ?",
        (number, turn.id().as_bytes()),
        |_| Ok(()),
    )?;
    held.ok_or(Error::Decided(HoldState::Interrupted))
}
