//! Links to the consent page. Each lets its holder make one choice for a subject.

use jiff::Timestamp;
use maskgate_schemas::{Event, Grant, GrantId, Hold, HoldState, News, Notice, Personal, Record, RoleName};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{
    Actor, Error, Ruling, Selection, Store,
    crypto::{Digest, random},
    database::Connection,
    grants, holds,
    keys::Keys,
    notifications,
    parties::Party,
    withdrawals,
    writer::Transaction,
};

/// What a link is minted for.
#[derive(Clone, Serialize, Deserialize)]
pub enum Concern {
    Hold(Uuid),
    Grant(GrantId),
}

/// What a link leads to now. A hold that was approved leads to its grant.
pub enum Matter {
    Hold(Hold),
    Grant(Grant),
}

pub enum Choice {
    /// With the notice that the page showed.
    Agree(Notice),
    Refuse,
    /// The grant, and all others that these select.
    Withdraw(Vec<Selection>),
}

#[derive(Serialize, Deserialize)]
struct Link {
    concern: Concern,
    granted_by: RoleName,
    /// The record of its minting.
    attestation: Uuid,
}

impl Store {
    /// Returns the link's secret, of which only a digest is kept, or `None` if there is no such hold or grant.
    pub async fn mint_link(
        &self,
        concern: Concern,
        granted_by: RoleName,
        expires: Timestamp,
        actor: Actor,
    ) -> Result<Option<Personal>, Error> {
        self.write(move |tx| {
            let Some((party, matter)) = matter(tx, &tx.shared.keys, &concern)? else { return Ok(None) };
            let mut record =
                Record { subject: Some(party.pseudonym.clone()), ..actor.record(Event::LinkMint) };
            match matter {
                Matter::Hold(hold) if hold.state != HoldState::Open => {
                    return Err(Error::Decided(hold.state));
                }
                Matter::Hold(hold) => record.hold = Some(hold.id),
                Matter::Grant(grant) => record.grant = Some(grant.terms.for_the_record()),
            }
            insert(tx, &party, &Link { concern, granted_by, attestation: tx.append(record)?.id() }, expires)
                .map(Some)
        })
        .await
    }

    /// Looking does not use a link up, since mail scanners look too.
    pub async fn follow_link(&self, secret: Personal) -> Result<Option<Matter>, Error> {
        self.browse(move |connection, keys| Ok(find(connection, keys, &secret)?.map(|(_, _, matter)| matter)))
            .await
    }

    /// Returns `None` if the link is unknown, used or expired, or does not offer `choice`. Agreeing gives the
    /// secret of a new link, which can only withdraw.
    pub async fn use_link(
        &self,
        secret: Personal,
        choice: Choice,
        actor: Actor,
    ) -> Result<Option<Option<Personal>>, Error> {
        self.write(move |tx| {
            let Some((party, link, matter)) = find(tx, &tx.shared.keys, &secret)? else { return Ok(None) };
            let actor = Actor { link: Some(link.attestation), ..actor };
            let next = match (matter, choice) {
                (Matter::Hold(hold), Choice::Agree(notice)) => {
                    Some(agree(tx, &party, link, hold.id, notice, &actor)?)
                }
                (Matter::Hold(hold), Choice::Refuse) => {
                    holds::decide(tx, hold.id, Ruling::Deny, &actor).map(|_| None)?
                }
                (Matter::Grant(grant), Choice::Withdraw(alike)) => {
                    withdraw(tx, &party, grant, &alike, &actor).map(|()| None)?
                }
                _ => return Ok(None),
            };
            tx.run("DELETE FROM links WHERE digest = ?", [digest(&tx.shared.keys, &secret)])?;
            Ok(Some(next))
        })
        .await
    }
}

fn agree(
    tx: &mut Transaction<'_>,
    party: &Party,
    link: Link,
    hold: Uuid,
    notice: Notice,
    actor: &Actor,
) -> Result<Personal, Error> {
    holds::decide(tx, hold, Ruling::Approve { granted_by: link.granted_by.clone(), notice }, actor)?;
    let Some((_, Matter::Grant(Grant { terms, .. }))) = matter(tx, &tx.shared.keys, &link.concern)? else {
        return Err(Error::Damaged);
    };
    insert(
        tx,
        party,
        &Link { concern: Concern::Grant(terms.id), ..link },
        terms.expires_at.unwrap_or(Timestamp::MAX),
    )
}

fn withdraw(
    tx: &mut Transaction<'_>,
    party: &Party,
    mut grant: Grant,
    alike: &[Selection],
    actor: &Actor,
) -> Result<(), Error> {
    let now = Timestamp::now();
    grants::end(tx, party, &mut grant, now, actor)?;
    for selection in alike {
        withdrawals::matching(tx, (party, &grant.subject), selection, now, |_| true, actor)?;
    }
    notifications::queue(tx, party, actor.notifies.then_some(News::GrantWithdrawn(grant)))
}

fn insert(tx: &Transaction<'_>, party: &Party, link: &Link, expires: Timestamp) -> Result<Personal, Error> {
    let secret = Personal::from(hex::encode(random::<24>()?).as_str());
    let digest = digest(&tx.shared.keys, &secret);
    let row = (digest, party.digest, expires.as_second(), party.seal_key()?.seal_json(&digest, link)?);
    tx.run("INSERT INTO links VALUES (?, ?, ?, ?)", row).map(|_| secret)
}

fn find(
    connection: &Connection,
    keys: &Keys,
    secret: &Personal,
) -> Result<Option<(Party, Link, Matter)>, Error> {
    let sql = format!("{} WHERE links.digest = ? AND expires > ?", Party::with_rows_of("links", "digest"));
    let found = connection.one(&sql, (digest(keys, secret), Timestamp::now().as_second()), |row| {
        Party::open_row::<Link>(row, keys)
    })?;
    let Some((_, link)) = found else { return Ok(None) };
    let is_live =
        |(_, matter): &(_, Matter)| !matches!(matter, Matter::Hold(hold) if hold.state != HoldState::Open);
    Ok(matter(connection, keys, &link.concern)?.filter(is_live).map(|(party, matter)| (party, link, matter)))
}

fn matter(connection: &Connection, keys: &Keys, concern: &Concern) -> Result<Option<(Party, Matter)>, Error> {
    match concern {
        Concern::Grant(id) => {
            Ok(grants::find(connection, keys, id)?.map(|(party, grant)| (party, Matter::Grant(grant))))
        }
        Concern::Hold(id) => match holds::find(connection, keys, *id)? {
            Some((_, Hold { grant: Some(grant), .. })) => matter(connection, keys, &Concern::Grant(grant)),
            found => Ok(found.map(|(party, hold)| (party, Matter::Hold(hold)))),
        },
    }
}

fn digest(keys: &Keys, secret: &Personal) -> Digest {
    keys.digest(&[b"link", secret.reveal().as_bytes()])
}
