//! Holds that wait for an approver: opening one, and deciding its items.

mod journal;

use std::time::Duration;

use jiff::Timestamp;
use maskgate_schemas::{Decision, Event, HoldState, Item, Listing, News, Record, Review};
use uuid::Uuid;

pub use self::journal::{Direction, Turn};
use crate::{
    Actor, Attempt, Attested, Deposit, Error, Shared, Snapshot, Store, Stored,
    crypto::random,
    database::{Connection, Param, Row, bytes, parsed},
    notifications,
    parties::Party,
    quarantine,
    writer::Transaction,
};

pub const REVIEW_LIFETIME: Duration = Duration::from_secs(4 * 60 * 60);
const MAX_OPEN_PER_AGENT: u32 = 1000;
const SELECT: &str = "SELECT document, state, expires, pointer, number FROM reviews";

#[derive(Clone)]
pub struct HeldReview {
    pub review: Review,
    /// What it would send. Absent once that has expired, or been purged or erased.
    pub stored: Option<Stored>,
    number: i64,
}

pub struct NewReview {
    /// Its id, state and times are filled in.
    pub review: Review,
    pub content: Vec<u8>,
    pub deposit: Deposit,
    /// An earlier plan and, for each new item, the place of the same item there.
    pub replaces: Option<(Uuid, Vec<Option<u32>>)>,
    pub record: Record,
    pub notifies: bool,
}

/// Which items a decision is on.
pub enum Items {
    All,
    Undecided,
    Listed(Vec<u32>),
}

impl Snapshot<'_> {
    /// Opens the review, unless one for the same content waits already. Returns whichever it is, with the record of
    /// a new one.
    pub async fn open_review(&self, new: NewReview) -> Result<(Review, Option<Attested>), Error> {
        let (store, check) = (self.store, self.check(None));
        let earlier = store
            .same(&new.deposit)?
            .map(|same| store.find_review("pointer", &same.blob.pointer_id.as_str()));
        if let Some(earlier) = earlier.transpose()?.flatten() {
            if let Some((replaced, _)) = new.replaces.filter(|(id, _)| *id != earlier.review.id) {
                store.write(move |tx| end_if_waiting(tx, replaced)).await?;
            }
            return Ok((earlier.review, None));
        }
        let mut upload = store.upload()?;
        upload.draft.write(&new.content).await?;
        let uploaded = upload.finish().await?;
        let pointer = uploaded.pointer.clone();
        let opened =
            store.write(move |tx| check(tx, Attempt::Again).and_then(|()| open(tx, &uploaded, new))).await;
        if matches!(&opened, Ok((_, None))) || opened.as_ref().is_err_and(Error::spares_others) {
            store.remove_files(vec![pointer]).await?;
        }
        opened
    }
}

impl Store {
    pub async fn review(&self, id: Uuid) -> Result<Option<HeldReview>, Error> {
        let held = self.find_review("id", id.as_bytes())?;
        held.map(|held| self.unless_interrupted(held)).transpose()
    }

    /// The reviews that wait for a decision or an apply, oldest first, without their items.
    pub async fn reviews(&self, after: i64, limit: Option<u32>) -> Result<Listing<Review>, Error> {
        let shared = self.shared.clone();
        self.browse(move |connection, _| {
            let sql = format!(
                "{SELECT} WHERE number > ? AND state IN ('open', 'approved') AND expires > ?
                 AND pointer IN (SELECT pointer FROM blobs) ORDER BY number"
            );
            let (params, read) =
                ((after, Timestamp::now().as_second()), |row: &Row<'_>| from_row(row, connection, &shared));
            let Listing { items, next } =
                connection.page(&sql, params, limit, read, |last| last.number.to_string())?;
            Ok(Listing { items: items.into_iter().map(|held| held.review).collect(), next })
        })
        .await
    }

    /// An approval can be taken back until the apply starts. A denial is final.
    pub async fn decide_review(
        &self,
        id: Uuid,
        decision: Decision,
        items: Items,
        actor: Actor,
    ) -> Result<(), Error> {
        self.write(move |tx| {
            let held = find(tx, tx.shared, "id", id.as_bytes())?.ok_or(Error::Decided(HoldState::Expired))?;
            let changed = held.changed_by(decision, items)?;
            for place in &changed {
                let sql = "UPDATE items SET decision = ? WHERE review = ? AND place = ?";
                tx.run(sql, (decision.as_str(), held.number, place))?;
            }
            if !changed.is_empty() {
                settle(tx, held.number)?;
                let record = held.record(tx, actor.record(Event::ApprovalDecision))?;
                tx.append(Record { decision: Some(decision), items: changed, ..record })?;
            }
            Ok(())
        })
        .await
    }

    /// Appends a record that names the review, its agent and its parties.
    pub async fn attest_review(&self, held: HeldReview, record: Record) -> Result<Attested, Error> {
        self.write(move |tx| tx.append(held.record(tx, record)?)).await
    }

    fn find_review(&self, column: &str, key: &dyn Param) -> Result<Option<HeldReview>, Error> {
        self.shared.database.read(|connection| find(connection, &self.shared, column, key))
    }
}

impl HeldReview {
    fn changed_by(&self, decision: Decision, items: Items) -> Result<Vec<u32>, Error> {
        let Review { state, items: all, .. } = &self.review;
        let is_repeat = *state == HoldState::Denied && decision == Decision::Deny;
        if !(matches!(state, HoldState::Open | HoldState::Approved) || is_repeat) {
            return Err(Error::Decided(*state));
        }
        let chosen: Vec<&Item> = match items {
            Items::All => all.iter().collect(),
            Items::Undecided => all.iter().filter(|item| item.decision.is_none()).collect(),
            Items::Listed(places) => places
                .iter()
                .map(|&place| all.get(place as usize).ok_or(Error::NoItem(place)))
                .collect::<Result<_, _>>()?,
        };
        let changed = chosen.into_iter().filter(|item| item.decision != Some(decision));
        changed
            .map(|item| {
                if item.decision == Some(Decision::Deny) {
                    Err(Error::ItemDenied(item.index))
                } else {
                    Ok(item.index)
                }
            })
            .collect()
    }

    fn record(&self, tx: &Transaction<'_>, record: Record) -> Result<Record, Error> {
        let record = Record { agent: Some(self.review.agent.clone()), hold: Some(self.review.id), ..record };
        // An erasure may have come between, and naming its parties would make them anew.
        let current = self.stored.as_ref().map(|stored| quarantine::find(tx, tx.shared, "id", &stored.id));
        match current.transpose()?.flatten() {
            Some(stored) => quarantine::name_parties(tx, &stored.blob.metadata, record),
            None => Ok(record),
        }
    }
}

fn open(
    tx: &Transaction<'_>,
    uploaded: &quarantine::Uploaded,
    new: NewReview,
) -> Result<(Review, Option<Attested>), Error> {
    let NewReview { review, mut deposit, replaces, record, notifies, .. } = new;
    let (now, agent) = (Timestamp::now(), review.agent.clone());
    let waiting = "SELECT count(*) >= ? FROM reviews WHERE agent = ? AND expires > ? AND state = 'open'";
    if tx.one(waiting, (MAX_OPEN_PER_AGENT, agent.as_str(), now.as_second()), |row| row.get(0))? == Some(true)
    {
        return Err(Error::TooManyHolds(MAX_OPEN_PER_AGENT));
    }
    let decisions =
        replaces.map_or(Ok(Vec::new()), |(id, places)| take_over(tx, id, &places, &mut deposit))?;
    let stored = quarantine::insert(tx, uploaded, &deposit)?;
    let pointer = stored.blob.pointer_id.as_str();
    if let Some(earlier) = find(tx, tx.shared, "pointer", &pointer)? {
        return Ok((earlier.review, None));
    }
    let id = uuid::Builder::from_random_bytes(random()?).into_uuid();
    let document = serde_json::to_string(&Review { id, opened_at: now, ..review })?;
    let sql =
        "INSERT INTO reviews (id, agent, pointer, state, expires, document) VALUES (?, ?, ?, 'open', ?, ?)
               RETURNING number";
    let row = (id.as_bytes(), agent.as_str(), pointer, stored.blob.expires_at.as_second(), document);
    let number: i64 = tx.one(sql, row, |row| row.get(0))?.ok_or(Error::Damaged)?;
    for place in 0..review.count {
        let decision = decisions.get(place as usize).copied().flatten().map(Decision::as_str);
        tx.run("INSERT INTO items (review, place, decision) VALUES (?, ?, ?)", (number, place, decision))?;
    }
    settle(tx, number)?;
    let held = find(tx, tx.shared, "number", &number)?.ok_or(Error::Damaged)?;
    let record = Record { event: Event::ApprovalRequest, pointers: vec![stored.blob.pointer_id], ..record };
    let attested = tx.append(held.record(tx, record)?)?;
    if notifies {
        let news = News::ReviewOpened(Review { items: Vec::new(), ..held.review.clone() });
        notifications::queue(tx, &Party::nobody(tx)?, Some(news))?;
    }
    Ok((held.review, Some(attested)))
}

/// Ends the plan `id`, and returns the decisions on its items at `places`. No approval outlives its four hours.
fn take_over(
    tx: &Transaction<'_>,
    id: Uuid,
    places: &[Option<u32>],
    deposit: &mut Deposit,
) -> Result<Vec<Option<Decision>>, Error> {
    let review = end_if_waiting(tx, id)?;
    if !is_waiting(review.state) {
        return Err(Error::Decided(review.state));
    }
    let mut latest = 0;
    // "Delete, then copy" is not what the approver of "copy, then delete" saw.
    let carried = |place: &Option<u32>| {
        let item = review.items.get((*place)? as usize)?;
        latest = latest.max(if item.is_approved() { item.index } else { 0 });
        item.decision.filter(|_| !item.is_approved() || item.index == latest)
    };
    let decisions: Vec<_> = places.iter().map(carried).collect();
    if decisions.contains(&Some(Decision::Allow)) {
        deposit.lifetime = review.expires_at.duration_since(Timestamp::now()).unsigned_abs();
    }
    Ok(decisions)
}

/// Returns the review as it was.
fn end_if_waiting(tx: &Transaction<'_>, id: Uuid) -> Result<Review, Error> {
    let HeldReview { review, number, .. } =
        find(tx, tx.shared, "id", id.as_bytes())?.ok_or(Error::Decided(HoldState::Expired))?;
    if is_waiting(review.state) {
        set_state(tx, number, HoldState::Expired)?;
        release_identity(tx, number)?;
    }
    Ok(review)
}

fn is_waiting(state: HoldState) -> bool {
    matches!(state, HoldState::Open | HoldState::Approved | HoldState::Denied)
}

fn settle(tx: &Transaction<'_>, number: i64) -> Result<(), Error> {
    let sql = "UPDATE reviews SET state = (
                   SELECT CASE WHEN count(decision) < count(*) THEN 'open' WHEN min(decision) = 'allow' THEN 'approved' ELSE 'denied' END
                   FROM items WHERE review = ?1
               ) WHERE number = ?1";
    tx.run(sql, [number]).map(drop)
}

fn set_state(tx: &Transaction<'_>, number: i64, state: HoldState) -> Result<(), Error> {
    tx.run("UPDATE reviews SET state = ? WHERE number = ?", (state.as_str(), number)).map(drop)
}

/// The same content opens a new review from now on.
fn release_identity(tx: &Transaction<'_>, number: i64) -> Result<(), Error> {
    tx.run(
        "UPDATE blobs SET identity = NULL WHERE pointer = (SELECT pointer FROM reviews WHERE number = ?)",
        [number],
    )
    .map(drop)
}

fn find(
    connection: &Connection,
    shared: &Shared,
    column: &str,
    key: &dyn Param,
) -> Result<Option<HeldReview>, Error> {
    connection.one(&format!("{SELECT} WHERE {column} = ?"), [key], |row| {
        let mut held = from_row(row, connection, shared)?;
        let sql = "SELECT place, decision, journal FROM items WHERE review = ? ORDER BY place";
        held.review.items = connection.all(sql, [held.number], |row| {
            let journal = serde_json::from_slice(bytes(row, 2)?)?;
            Ok(Item { index: row.get(0)?, decision: parsed(row, 1).ok(), journal, content: None })
        })?;
        Ok(held)
    })
}

fn from_row(row: &Row<'_>, connection: &Connection, shared: &Shared) -> Result<HeldReview, Error> {
    let (document, state): (Review, _) = (serde_json::from_slice(bytes(row, 0)?)?, parsed(row, 1)?);
    let expires_at = Timestamp::from_second(row.get(2)?).or(Err(Error::Damaged))?;
    let stored = quarantine::find(connection, shared, "pointer", &row.get::<String>(3)?)?;
    let state = match state {
        HoldState::Open | HoldState::Approved if stored.is_none() => HoldState::Expired,
        state => state,
    };
    Ok(HeldReview { review: Review { state, expires_at, ..document }, stored, number: row.get(4)? })
}
