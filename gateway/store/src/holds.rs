//! Holds: opening one for an exchange that needs a subject's consent, and deciding it.

use jiff::{SignedDuration, Timestamp};
use maskgate_schemas::{
    Ask, Event, Grant, GrantTerms, Hold, HoldState, Listing, News, Notice, Page, Record, RefusalCode,
    RoleName, Verdict,
};
use uuid::Uuid;

use crate::{
    Actor, Attempt, Attested, Error, NewGrant, Selection, Snapshot, Store,
    database::{Claim, Connection, Row},
    erasure::{erased_at, subject_grave},
    grants,
    keys::Keys,
    notifications,
    parties::{Party, Sort},
    subjects, withdrawals,
    writer::Transaction,
};

const LIFETIME: SignedDuration = SignedDuration::from_hours(7 * 24);

pub enum Ruling {
    Approve { granted_by: RoleName, notice: Notice },
    Deny,
}

/// Where things stand with a subject who has not granted what an exchange needs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Answer {
    Awaited(Uuid),
    Refused(Uuid),
    /// Nobody asks somebody who wanted to be forgotten.
    Erased,
}

impl Snapshot<'_> {
    /// Syncs the record of a refused exchange with the hold that it waits on, which is opened unless there is
    /// an answer already.
    pub async fn attest_hold(
        &self,
        mut record: Record,
        ask: Ask,
        notifies: bool,
        attempt: Attempt,
    ) -> Result<(Attested, Answer), Error> {
        let subject = Sort::Subject.digest(self.keys(), &ask.subject);
        let check = self.check(Some(subject));
        self.store
            .write_beside(Claim::on([subject]), move |tx| {
                check(tx, attempt)?;
                let (party, answer) = answer(tx, &tx.shared.keys, &ask)?;
                let answer = answer.map_or_else(
                    || open(tx, &party, ask, notifies).map(|hold| Answer::Awaited(hold.id)),
                    Ok,
                )?;
                record.hold = answer.hold();
                if !matches!(answer, Answer::Awaited(_)) {
                    (record.verdict, record.refusal) =
                        (Some(Verdict::Refused), Some(RefusalCode::ConsentRequired));
                }
                Ok((tx.append(record)?, answer))
            })
            .await
    }

    /// Absent if the subject has yet to be asked.
    pub async fn answer(&self, ask: &Ask) -> Result<Option<Answer>, Error> {
        self.read(|connection, keys| Ok(answer(connection, keys, ask)?.1))
    }
}

impl Answer {
    pub fn hold(self) -> Option<Uuid> {
        if let Self::Awaited(id) | Self::Refused(id) = self { Some(id) } else { None }
    }
}

impl Store {
    pub async fn hold(&self, id: Uuid) -> Result<Option<Hold>, Error> {
        self.browse(move |connection, keys| Ok(find(connection, keys, id)?.map(|(_, hold)| hold))).await
    }

    /// The open holds, oldest first.
    pub async fn holds(&self, Page { after, limit }: Page) -> Result<Listing<Hold>, Error> {
        let after =
            after.as_deref().map(Uuid::parse_str).transpose().map_err(|_| Error::Cursor)?.unwrap_or_default();
        self.browse(move |connection, keys| {
            let sql = select("state = 'open' AND id > ? AND expires > ? ORDER BY id");
            let params = (after.as_bytes(), Timestamp::now().as_second());
            connection.page(&sql, params, limit, |row| Ok(from_row(row, keys)?.1), |hold| hold.id.to_string())
        })
        .await
    }

    /// Returns `None` if there is no such hold.
    pub async fn decide(&self, id: Uuid, ruling: Ruling, actor: Actor) -> Result<Option<Hold>, Error> {
        self.write(move |tx| decide(tx, id, ruling, &actor)).await
    }
}

pub(crate) fn decide(
    tx: &mut Transaction<'_>,
    id: Uuid,
    ruling: Ruling,
    actor: &Actor,
) -> Result<Option<Hold>, Error> {
    let Some((party, hold)) = find(tx, &tx.shared.keys, id)? else { return Ok(None) };
    match (hold.state, ruling) {
        (HoldState::Open, Ruling::Approve { granted_by, notice }) => {
            let (Ask { subject, recipient, purpose, kinds, days, .. }, granted_at) =
                (hold.ask, Timestamp::now());
            let terms = GrantTerms {
                expires_at: Some(granted_at + SignedDuration::from_hours(24 * i64::from(days))),
                facets: Vec::new(),
                granted_at,
                granted_by,
                id: Uuid::now_v7().to_string().parse().map_err(|_| Error::Damaged)?,
                kinds,
                purpose,
                recipient: Some(recipient),
                role: None,
            };
            grants::give(
                tx,
                NewGrant { subject, terms, notice, is_dated: false, withdrawn_at: None },
                actor,
            )?;
        }
        (HoldState::Open, Ruling::Deny) => deny(tx, &party, hold, actor)?,
        (HoldState::Approved, Ruling::Approve { .. }) | (HoldState::Denied, Ruling::Deny) => {}
        (state, _) => return Err(Error::Decided(state)),
    }
    Ok(find(tx, &tx.shared.keys, id)?.map(|(_, hold)| hold))
}

/// Approves the open holds that `new` completes the subject's grants for, however those were given.
pub(crate) fn approve_covered(
    tx: &Transaction<'_>,
    party: &Party,
    new: &Grant,
    actor: &Actor,
) -> Result<(), Error> {
    for hold in
        of_subject(tx, &tx.shared.keys, party)?.into_iter().filter(|hold| hold.state == HoldState::Open)
    {
        let (Ask { recipient, role, purpose, kinds, .. }, now) = (&hold.ask, Timestamp::now());
        let applies = |Grant { terms, withdrawn_at, .. }: &Grant| {
            withdrawn_at.is_none()
                && terms.is_live(now)
                && terms.reaches(recipient, role.as_ref())
                && terms.purpose == *purpose
        };
        let all = grants::of_subject(tx, party, &new.subject)?;
        if applies(new)
            && kinds
                .iter()
                .all(|kind| all.iter().any(|grant| applies(grant) && grant.terms.kinds.contains(kind)))
        {
            close(
                tx,
                party,
                Hold { state: HoldState::Approved, grant: Some(new.terms.id.clone()), ..hold },
                actor,
            )?;
        }
    }
    Ok(())
}

pub(crate) fn of_subject(connection: &Connection, keys: &Keys, party: &Party) -> Result<Vec<Hold>, Error> {
    connection.all(&select("subject = ? ORDER BY id"), [party.digest], |row| Ok(from_row(row, keys)?.1))
}

pub(crate) fn find(connection: &Connection, keys: &Keys, id: Uuid) -> Result<Option<(Party, Hold)>, Error> {
    connection.one(&select("id = ?"), [id.as_bytes()], |row| from_row(row, keys))
}

fn answer(connection: &Connection, keys: &Keys, ask: &Ask) -> Result<(Party, Option<Answer>), Error> {
    let party =
        Party::find(connection, keys, Sort::Subject.digest(keys, &ask.subject))?.ok_or(Error::Stale)?;
    if erased_at(connection, subject_grave(keys, &ask.subject))?.is_some()
        && subjects::find(connection, keys, party.digest)?.is_none()
    {
        return Ok((party, Some(Answer::Erased)));
    }
    let mut same = of_subject(connection, keys, &party)?.into_iter().filter(|hold| includes(&hold.ask, ask));
    let answer = same.find_map(|hold| match hold.state {
        HoldState::Open => Some(Answer::Awaited(hold.id)),
        HoldState::Denied => Some(Answer::Refused(hold.id)),
        _ => None,
    });
    Ok((party, answer))
}

/// A refusal also withdraws any consent to what was refused.
fn deny(tx: &mut Transaction<'_>, party: &Party, hold: Hold, actor: &Actor) -> Result<(), Error> {
    let Ask { subject, recipient, role, purpose, kinds, .. } = hold.ask.clone();
    let selection = Selection { recipient: Some((recipient, role)), purpose: Some(purpose), kinds };
    withdrawals::matching(tx, (party, &subject), &selection, Timestamp::now(), |_| true, actor)?;
    close(tx, party, Hold { state: HoldState::Denied, ..hold }, actor)
}

fn includes(asked: &Ask, new: &Ask) -> bool {
    asked.recipient == new.recipient
        && asked.purpose == new.purpose
        && new.kinds.iter().all(|kind| asked.kinds.contains(kind))
}

fn open(tx: &Transaction<'_>, party: &Party, ask: Ask, notifies: bool) -> Result<Hold, Error> {
    let opened_at = Timestamp::now();
    let hold = Hold {
        id: Uuid::now_v7(),
        state: HoldState::Open,
        ask,
        opened_at,
        expires_at: opened_at + LIFETIME,
        grant: None,
    };
    save(tx, party, &hold)?;
    notifications::queue(tx, party, notifies.then(|| News::HoldOpened(hold.clone())))?;
    Ok(hold)
}

fn close(tx: &Transaction<'_>, party: &Party, mut hold: Hold, actor: &Actor) -> Result<(), Error> {
    let (event, news): (_, fn(Hold) -> News) = match hold.state {
        HoldState::Approved => (Event::HoldApprove, News::HoldApproved),
        _ => (Event::HoldDeny, News::HoldDenied),
    };
    hold.expires_at = Timestamp::now() + LIFETIME;
    save(tx, party, &hold)?;
    tx.append(Record {
        subject: Some(party.pseudonym.clone()),
        hold: Some(hold.id),
        recipient: Some(hold.ask.recipient.clone()),
        purpose: Some(hold.ask.purpose.clone()),
        ..actor.record(event)
    })?;
    notifications::queue(tx, party, actor.notifies.then(|| news(hold)))
}

fn save(tx: &Transaction<'_>, party: &Party, hold: &Hold) -> Result<(), Error> {
    let (id, sealed) = (hold.id.as_bytes(), party.seal_key()?.seal_json(hold.id.as_bytes(), hold)?);
    let row = (id, party.digest, hold.state.as_str(), hold.expires_at.as_second(), sealed);
    let sql = "INSERT INTO holds VALUES (?, ?, ?, ?, ?) ON CONFLICT (id)
               DO UPDATE SET state = excluded.state, expires = excluded.expires, sealed = excluded.sealed";
    tx.run(sql, row).map(drop)
}

fn select(condition: &str) -> String {
    format!("{} WHERE {condition}", Party::with_rows_of("holds", "id"))
}

/// A denial stands only until it expires, and then the subject may be asked again.
fn from_row(row: &Row<'_>, keys: &Keys) -> Result<(Party, Hold), Error> {
    let (party, hold): (_, Hold) = Party::open_row(row, keys)?;
    let has_expired = hold.state != HoldState::Approved && hold.expires_at <= Timestamp::now();
    Ok((party, Hold { state: if has_expired { HoldState::Expired } else { hold.state }, ..hold }))
}
