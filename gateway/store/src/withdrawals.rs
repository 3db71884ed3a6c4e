//! Withdrawing grants, one by one or all that match.

use jiff::Timestamp;
use maskgate_schemas::{
    Event, Grant, GrantId, GrantTerms, Personal, Purpose, RecipientName, Record, RoleName,
};
use maskgate_vocab::Kind;
use serde::{Deserialize, Serialize};

use crate::{
    Actor, Error, Store,
    crypto::Digest,
    database::{bytes, parsed},
    grants,
    parties::{Party, Sort},
    writer::Transaction,
};

/// Selects the grants that match every field given.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Selection {
    /// A recipient, and its role: a grant to that role reaches it too.
    pub recipient: Option<(RecipientName, Option<RoleName>)>,
    pub purpose: Option<Purpose>,
    /// Any one of these matches.
    pub kinds: Vec<Kind>,
}

impl Selection {
    pub(crate) fn holds(&self, terms: &GrantTerms) -> bool {
        self.recipient.as_ref().is_none_or(|(name, role)| terms.reaches(name, role.as_ref()))
            && self.purpose.as_ref().is_none_or(|purpose| *purpose == terms.purpose)
            && (self.kinds.is_empty() || self.kinds.iter().any(|kind| terms.kinds.contains(kind)))
    }
}

impl Store {
    /// Returns `None` if there is no such grant.
    pub async fn withdraw(&self, id: GrantId, actor: Actor) -> Result<Option<Grant>, Error> {
        self.write(move |tx| {
            let Some((party, mut grant)) = grants::find(tx, &tx.shared.keys, &id)? else { return Ok(None) };
            grants::end(tx, &party, &mut grant, Timestamp::now(), &actor).map(|()| Some(grant))
        })
        .await
    }

    /// Returns the grants that match, those that were withdrawn already too, or `None` if there is no such subject.
    pub async fn withdraw_matching(
        &self,
        subject: Personal,
        selection: Selection,
        actor: Actor,
    ) -> Result<Option<Vec<Grant>>, Error> {
        self.write(move |tx| {
            let keys = &tx.shared.keys;
            let Some(party) = Party::find(tx, keys, Sort::Subject.digest(keys, &subject))? else {
                return Ok(None);
            };
            let matched = matching(tx, (&party, &subject), &selection, Timestamp::now(), |_| true, &actor)?;
            let ((recipient, role), purpose) = (selection.recipient.unzip(), selection.purpose);
            let record = Record { subject: Some(party.pseudonym), ..actor.record(Event::ConsentWithdraw) };
            tx.append(Record { recipient, role: role.flatten(), purpose, ..record }).map(|_| Some(matched))
        })
        .await
    }

    /// Withdraws every grant that names `recipient`, and returns how many there were.
    pub async fn withdraw_all_to(&self, recipient: RecipientName, actor: Actor) -> Result<usize, Error> {
        self.write(move |tx| {
            let sql = format!("{} WHERE withdrawn_at IS NULL AND terms LIKE ?", grants::SELECT);
            let pattern = format!(r#"%"recipient":"{recipient}"%"#);
            let mut live = tx.all(&sql, [pattern], |row| grants::with_subject(tx, &tx.shared.keys, row))?;
            live.retain(|(_, grant)| grant.terms.recipient.as_ref() == Some(&recipient));
            live.iter_mut()
                .try_for_each(|(party, grant)| grants::end(tx, party, grant, Timestamp::now(), &actor))?;
            Ok(live.len())
        })
        .await
    }
}

/// Ends the subject's grants that match and that `is_older`, and any that arrives later with an earlier date.
pub(crate) fn matching(
    tx: &mut Transaction<'_>,
    (party, subject): (&Party, &Personal),
    selection: &Selection,
    time: Timestamp,
    is_older: impl Fn(&GrantTerms) -> bool,
    actor: &Actor,
) -> Result<Vec<Grant>, Error> {
    note(tx, party.digest, selection, time)?;
    let mut matched = grants::of_subject(tx, party, subject)?;
    matched.retain(|grant| selection.holds(&grant.terms) && is_older(&grant.terms));
    matched.iter_mut().try_for_each(|grant| grants::end(tx, party, grant, time, actor)).map(|()| matched)
}

pub(crate) fn note(
    tx: &Transaction<'_>,
    subject: Digest,
    selection: &Selection,
    time: Timestamp,
) -> Result<(), Error> {
    tx.run(
        "INSERT INTO withdrawals VALUES (?, ?, ?)",
        (subject, serde_json::to_string(selection)?, time.to_string()),
    )
    .map(drop)
}

/// When a withdrawal that selects `terms` was first made at or after `start`.
pub(crate) fn since(
    tx: &Transaction<'_>,
    party: &Party,
    terms: &GrantTerms,
    start: Timestamp,
) -> Result<Option<Timestamp>, Error> {
    let withdrawals =
        tx.all("SELECT selection, time FROM withdrawals WHERE subject = ?", [party.digest], |row| {
            Ok((serde_json::from_slice::<Selection>(bytes(row, 0)?)?, parsed::<Timestamp>(row, 1)?))
        })?;
    Ok(withdrawals
        .into_iter()
        .filter(|(selection, time)| start <= *time && selection.holds(terms))
        .map(|(_, time)| time)
        .min())
}
