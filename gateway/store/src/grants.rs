//! Giving, listing and withdrawing grants.

use jiff::Timestamp;
use maskgate_schemas::{
    Event, Grant, GrantId, GrantTerms, Listing, Page, Personal, Purpose, RecipientName, Record, RoleName,
};
use rusqlite::{Connection, Row};
use serde::{Deserialize, Serialize};

use crate::{
    Actor, Error, Store,
    crypto::{Digest, Keys},
    database::{Queries, bytes, parsed},
    page,
    parties::{Party, Sort},
    subjects,
    writer::Transaction,
};

const SELECT: &str = "SELECT subject, terms, withdrawn_at FROM grants";

pub enum GrantOutcome {
    Given(Grant),
    /// The same grant was given before. If it was withdrawn since, it stays so.
    Repeated(Grant),
}

pub enum Withdrawal {
    One(GrantId),
    Matching(Personal, Selection),
}

/// Selects the grants that match every field given.
#[derive(Default, Serialize, Deserialize)]
pub struct Selection {
    /// A recipient, and its role: a grant to that role reaches it too.
    pub recipient: Option<(RecipientName, Option<RoleName>)>,
    pub purpose: Option<Purpose>,
}

impl Selection {
    fn holds(&self, terms: &GrantTerms) -> bool {
        self.recipient.as_ref().is_none_or(|(name, role)| terms.reaches(name, role.as_ref()))
            && self.purpose.as_ref().is_none_or(|purpose| *purpose == terms.purpose)
    }
}

impl Store {
    /// Unless `is_dated`, the time of granting is only when the call was made, and may differ in a repeat.
    pub async fn give(
        &self,
        subject: Personal,
        terms: GrantTerms,
        is_dated: bool,
        actor: Actor,
    ) -> Result<GrantOutcome, Error> {
        self.write(move |tx| {
            if let Some((_, earlier)) = find(tx, &tx.shared.keys, &terms.id)? {
                let granted_at = if is_dated { terms.granted_at } else { earlier.terms.granted_at };
                let is_same =
                    earlier.subject == subject && earlier.terms == GrantTerms { granted_at, ..terms };
                return if is_same { Ok(GrantOutcome::Repeated(earlier)) } else { Err(Error::Conflict) };
            }
            if tx.one("SELECT 1 FROM erased_grants WHERE id = ?", [terms.id.as_str()], |_| Ok(()))?.is_some()
            {
                return Err(Error::Conflict);
            }
            let (party, _) = subjects::find_or_create(tx, &subject)?;
            let row = (terms.id.as_str(), party.digest, serde_json::to_string(&terms)?);
            tx.run("INSERT INTO grants (id, subject, terms) VALUES (?, ?, ?)", row)?;
            attest(tx, &party, &terms, actor.record(Event::GrantGive))?;
            let mut grant = Grant { subject, terms, withdrawn_at: None };
            if let Some(time) = withdrawn_since(tx, &party, &grant.terms)?.filter(|_| is_dated) {
                end(tx, &party, &mut grant, time, &actor)?;
            }
            Ok(GrantOutcome::Given(grant))
        })
        .await
    }

    /// Returns the grants that `withdrawal` selects, those that were withdrawn already too, or `None` if
    /// there is no such grant or subject.
    pub async fn withdraw(&self, withdrawal: Withdrawal, actor: Actor) -> Result<Option<Vec<Grant>>, Error> {
        self.write(move |tx| {
            let now = Timestamp::now();
            let Some((party, mut grants)) = select(tx, &withdrawal)? else { return Ok(None) };
            if let Withdrawal::Matching(_, selection) = withdrawal {
                tx.run(
                    "INSERT INTO withdrawals VALUES (?, ?, ?)",
                    (party.digest, serde_json::to_string(&selection)?, now.to_string()),
                )?;
            }
            grants
                .iter_mut()
                .filter(|grant| grant.withdrawn_at.is_none())
                .try_for_each(|grant| end(tx, &party, grant, now, &actor))?;
            Ok(Some(grants))
        })
        .await
    }

    /// Withdraws every grant that names `recipient`, and returns how many there were.
    pub async fn withdraw_all_to(&self, recipient: RecipientName, actor: Actor) -> Result<usize, Error> {
        self.write(move |tx| {
            let sql = format!("{SELECT} WHERE withdrawn_at IS NULL AND terms ->> 'recipient' = ?");
            let mut grants =
                tx.all(&sql, [recipient.as_str()], |row| with_subject(tx, &tx.shared.keys, row))?;
            grants
                .iter_mut()
                .try_for_each(|(party, grant)| end(tx, party, grant, Timestamp::now(), &actor))?;
            Ok(grants.len())
        })
        .await
    }

    pub async fn grant(&self, id: GrantId) -> Result<Option<Grant>, Error> {
        self.browse(move |connection, keys| Ok(find(connection, keys, &id)?.map(|(_, grant)| grant))).await
    }

    /// The grants, of one subject or of all, that `selection` holds, in order of id.
    pub async fn grants(
        &self,
        subject: Option<Personal>,
        selection: Selection,
        Page { after, limit }: Page,
    ) -> Result<Listing<Grant>, Error> {
        self.browse(move |connection, keys| {
            let subject = subject.map(|id| Sort::Subject.digest(keys, &id));
            let whose = if subject.is_some() { "subject = ?" } else { "? IS NULL" };
            let mut statement =
                connection.prepare(&format!("{SELECT} WHERE {whose} AND id > ? ORDER BY id"))?;
            let grants = statement.query_and_then((subject, after.unwrap_or_default()), |row| {
                Ok(with_subject(connection, keys, row)?.1)
            })?;
            let passing = grants.filter(|grant: &Result<Grant, Error>| {
                grant.as_ref().map_or(true, |grant| selection.holds(&grant.terms))
            });
            page(passing, limit, |grant| grant.terms.id.to_string())
        })
        .await
    }
}

pub(crate) fn of_subject(
    connection: &Connection,
    digest: Digest,
    id: &Personal,
) -> Result<Vec<Grant>, Error> {
    connection
        .all(&format!("{SELECT} WHERE subject = ? ORDER BY id"), [digest], |row| from_row(row, id.clone()))
}

fn select(tx: &Transaction<'_>, withdrawal: &Withdrawal) -> Result<Option<(Party, Vec<Grant>)>, Error> {
    let keys = &tx.shared.keys;
    match withdrawal {
        Withdrawal::One(id) => Ok(find(tx, keys, id)?.map(|(party, grant)| (party, vec![grant]))),
        Withdrawal::Matching(subject, selection) => {
            let digest = Sort::Subject.digest(keys, subject);
            let mut grants = of_subject(tx, digest, subject)?;
            grants.retain(|grant| selection.holds(&grant.terms));
            Ok(Party::find(tx, keys, digest)?.map(|party| (party, grants)))
        }
    }
}

/// When a withdrawal that selects `terms` was first made after they were granted.
fn withdrawn_since(
    tx: &Transaction<'_>,
    party: &Party,
    terms: &GrantTerms,
) -> Result<Option<Timestamp>, Error> {
    let withdrawals =
        tx.all("SELECT selection, time FROM withdrawals WHERE subject = ?", [party.digest], |row| {
            Ok((serde_json::from_slice::<Selection>(bytes(row, 0)?)?, parsed::<Timestamp>(row, 1)?))
        })?;
    Ok(withdrawals
        .into_iter()
        .filter(|(selection, time)| terms.granted_at <= *time && selection.holds(terms))
        .map(|(_, time)| time)
        .min())
}

fn end(
    tx: &mut Transaction<'_>,
    party: &Party,
    grant: &mut Grant,
    time: Timestamp,
    actor: &Actor,
) -> Result<(), Error> {
    grant.withdrawn_at = Some(time);
    tx.run("UPDATE grants SET withdrawn_at = ? WHERE id = ?", (time.to_string(), grant.terms.id.as_str()))?;
    attest(tx, party, &grant.terms, actor.record(Event::GrantWithdraw))
}

fn attest(tx: &mut Transaction<'_>, party: &Party, terms: &GrantTerms, record: Record) -> Result<(), Error> {
    tx.revise(party)?;
    let (purpose, recipient) = (Some(terms.purpose.clone()), terms.recipient.clone());
    tx.append(Record {
        subject: Some(party.pseudonym.clone()),
        grant: Some(terms.for_the_record()),
        purpose,
        recipient,
        ..record
    })
    .map(drop)
}

fn find(connection: &Connection, keys: &Keys, id: &GrantId) -> Result<Option<(Party, Grant)>, Error> {
    connection
        .one(&format!("{SELECT} WHERE id = ?"), [id.as_str()], |row| with_subject(connection, keys, row))
}

fn with_subject(connection: &Connection, keys: &Keys, row: &Row<'_>) -> Result<(Party, Grant), Error> {
    let (party, profile) = subjects::find(connection, keys, row.get(0)?)?.ok_or(Error::Damaged)?;
    Ok((party, from_row(row, profile.id)?))
}

fn from_row(row: &Row<'_>, subject: Personal) -> Result<Grant, Error> {
    let withdrawn_at =
        row.get::<_, Option<String>>(2)?.map(|time| time.parse()).transpose().map_err(|_| Error::Damaged)?;
    Ok(Grant { subject, terms: serde_json::from_slice(bytes(row, 1)?)?, withdrawn_at })
}
