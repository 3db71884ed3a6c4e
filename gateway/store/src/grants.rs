//! Giving and listing grants.

use jiff::Timestamp;
use maskgate_schemas::{Event, Grant, GrantId, GrantTerms, Listing, Notice, Page, Personal, Record};
use serde::{Deserialize, Serialize};

use crate::{
    Actor, Error, Selection, Store,
    database::{Connection, Row, bytes},
    holds,
    keys::Keys,
    page_size,
    parties::{Party, Sort},
    subjects, withdrawals,
    writer::Transaction,
};

pub(crate) const SELECT: &str = "SELECT subject, terms, withdrawn_at, sealed_notice FROM grants";

#[derive(Clone, Serialize, Deserialize)]
pub struct NewGrant {
    pub subject: Personal,
    pub terms: GrantTerms,
    pub notice: Notice,
    /// If not, the time of granting is only when the call was made, and may differ in a repeat.
    pub is_dated: bool,
    /// For one that is imported, and has ended already.
    pub withdrawn_at: Option<Timestamp>,
}

pub enum GrantOutcome {
    Given(Grant),
    /// The same grant was given before. If it was withdrawn since, it stays so.
    Repeated(Grant),
}

impl Store {
    pub async fn give(&self, new: NewGrant, actor: Actor) -> Result<GrantOutcome, Error> {
        self.write(move |tx| give(tx, new, &actor)).await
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
            let whose = if subject.is_some() { "subject = ?" } else { "coalesce(?, subject) = +subject" };
            let (sql, wanted) =
                (format!("{SELECT} WHERE {whose} AND id > ? ORDER BY id"), page_size(limit) as usize);
            let (mut items, mut next) = (Vec::new(), Some(after.unwrap_or_default()));
            while let Some(after) = next.take_if(|_| items.len() <= wanted) {
                let read = |row: &Row<'_>| Ok(with_subject(connection, keys, row)?.1);
                let page = connection
                    .page(&sql, (subject, after), None, read, |grant| grant.terms.id.to_string())?;
                items.extend(page.items.into_iter().filter(|grant| selection.holds(&grant.terms)));
                next = page.next;
            }
            let has_more = items.len() > wanted;
            items.truncate(wanted);
            Ok(Listing {
                next: items.last().filter(|_| has_more).map(|grant| grant.terms.id.to_string()),
                items,
            })
        })
        .await
    }
}

impl NewGrant {
    pub(crate) fn repeats(&self, earlier: &Grant) -> bool {
        let granted_at = if self.is_dated { self.terms.granted_at } else { earlier.terms.granted_at };
        let terms = GrantTerms { granted_at, ..self.terms.clone() };
        earlier.subject == self.subject && earlier.notice == self.notice && earlier.terms == terms
    }
}

pub(crate) fn give(tx: &mut Transaction<'_>, new: NewGrant, actor: &Actor) -> Result<GrantOutcome, Error> {
    if let Some((_, earlier)) = find(tx, &tx.shared.keys, &new.terms.id)? {
        return if new.repeats(&earlier) {
            Ok(GrantOutcome::Repeated(earlier))
        } else {
            Err(Error::Conflict)
        };
    }
    if was_erased(tx, &new.terms.id)? {
        return Err(Error::Conflict);
    }
    let NewGrant { subject, terms, notice, is_dated, withdrawn_at } = new;
    let (party, _) = subjects::find_or_create(tx, &subject)?;
    let id = terms.id.as_str();
    let sealed = (notice != Notice::default())
        .then(|| party.seal_key()?.seal_json(id.as_bytes(), &notice))
        .transpose()?;
    tx.run(
        "INSERT INTO grants VALUES (?, ?, ?, NULL, ?)",
        (id, party.digest, serde_json::to_string(&terms)?, sealed),
    )?;
    attest(tx, &party, &terms, actor.record(Event::GrantGive))?;
    let mut grant = Grant { subject, terms, notice, withdrawn_at: None };
    match withdrawals::since(tx, &party, &grant.terms, grant.terms.granted_at)?
        .filter(|_| is_dated)
        .or(withdrawn_at)
    {
        Some(time) => end(tx, &party, &mut grant, time, actor)?,
        None => holds::approve_covered(tx, &party, &grant, actor)?,
    }
    Ok(GrantOutcome::Given(grant))
}

pub(crate) fn was_erased(connection: &Connection, id: &GrantId) -> Result<bool, Error> {
    Ok(connection.one("SELECT 1 FROM erased_grants WHERE id = ?", [id.as_str()], |_| Ok(()))?.is_some())
}

pub(crate) fn of_subject(connection: &Connection, party: &Party, id: &Personal) -> Result<Vec<Grant>, Error> {
    connection.all(&format!("{SELECT} WHERE subject = ? ORDER BY id"), [party.digest], |row| {
        from_row(row, party, id.clone())
    })
}

pub(crate) fn end(
    tx: &mut Transaction<'_>,
    party: &Party,
    grant: &mut Grant,
    time: Timestamp,
    actor: &Actor,
) -> Result<(), Error> {
    if grant.withdrawn_at.is_some() {
        return Ok(());
    }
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

pub(crate) fn find(
    connection: &Connection,
    keys: &Keys,
    id: &GrantId,
) -> Result<Option<(Party, Grant)>, Error> {
    connection
        .one(&format!("{SELECT} WHERE id = ?"), [id.as_str()], |row| with_subject(connection, keys, row))
}

pub(crate) fn with_subject(
    connection: &Connection,
    keys: &Keys,
    row: &Row<'_>,
) -> Result<(Party, Grant), Error> {
    let (party, profile) = subjects::find(connection, keys, row.get(0)?)?.ok_or(Error::Damaged)?;
    from_row(row, &party, profile.id).map(|grant| (party, grant))
}

fn from_row(row: &Row<'_>, party: &Party, subject: Personal) -> Result<Grant, Error> {
    let withdrawn_at =
        row.get::<Option<String>>(2)?.map(|time| time.parse()).transpose().map_err(|_| Error::Damaged)?;
    let terms: GrantTerms = serde_json::from_slice(bytes(row, 1)?)?;
    let open = |sealed: Vec<u8>| party.seal_key()?.open_json(terms.id.as_str().as_bytes(), &sealed);
    let notice = row.get::<Option<_>>(3)?.map(open).transpose()?.unwrap_or_default();
    Ok(Grant { subject, terms, notice, withdrawn_at })
}
