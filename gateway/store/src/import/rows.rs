//! Applies imported rows, without reviving what was withdrawn, replaced or erased since they were written.

use jiff::Timestamp;
use maskgate_rules::Canonical;
use maskgate_schemas::{Grant, GrantId, GrantTerms, Personal};

use super::{ImportRow, Imported};
use crate::{
    Actor, Error, GrantOutcome, NewGrant, Selection,
    erasure::{erased_at, subject_grave, value_grave},
    grants,
    parties::{Party, Sort},
    subjects::{self, Values},
    withdrawals,
    writer::Transaction,
};

/// Starts the id of a grant that came with neither an id nor a date.
const UNDATED: &str = "undated-";

enum Outcome {
    Changed,
    Unchanged,
    Skipped,
}

pub(super) fn apply(
    tx: &mut Transaction<'_>,
    rows: Vec<ImportRow>,
    actor: &Actor,
) -> Result<Imported, Error> {
    let mut imported = Imported::default();
    for row in rows {
        let outcome = match row {
            ImportRow::Subject(id, values) => add_values(tx, &id, values, actor)?,
            ImportRow::Grant { new, has_id, alike } => add_grant(tx, *new, has_id, &alike, actor)?,
        };
        match outcome {
            Outcome::Changed => imported.changed += 1,
            Outcome::Unchanged => imported.unchanged += 1,
            Outcome::Skipped => imported.skipped += 1,
        }
    }
    Ok(imported)
}

fn add_values(
    tx: &mut Transaction<'_>,
    id: &Personal,
    added: Values,
    actor: &Actor,
) -> Result<Outcome, Error> {
    let keys = &tx.shared.keys;
    if erased_at(tx, subject_grave(keys, id))?.is_some() {
        return Ok(Outcome::Skipped);
    }
    let is_registered = subjects::find(tx, keys, Sort::Subject.digest(keys, id))?.is_some();
    let (party, mut profile) = subjects::find_or_create(tx, id)?;
    let mut values = profile.values.clone();
    for (kind, value) in
        added.into_iter().flat_map(|(kind, values)| values.into_iter().map(move |value| (kind, value)))
    {
        let forms = Canonical::forms(kind, value.reveal());
        let mut former = profile.former_values.get(&kind).into_iter().flatten();
        let was_replaced = former.any(|old| forms.contains(&Canonical::of(old.reveal())));
        let was_erased = forms.iter().try_fold(false, |was, form| {
            erased_at(tx, value_grave(keys, form)).map(|time| was || time.is_some())
        })?;
        if !was_replaced && !was_erased && !values.get(&kind).is_some_and(|present| present.contains(&value))
        {
            values.entry(kind).or_default().push(value);
        }
    }
    if values == profile.values && is_registered {
        return Ok(Outcome::Unchanged);
    }
    profile.register(tx, &party, values, actor).map(|()| Outcome::Changed)
}

fn add_grant(
    tx: &mut Transaction<'_>,
    mut new: NewGrant,
    has_id: bool,
    alike: &[Selection],
    actor: &Actor,
) -> Result<Outcome, Error> {
    // A grant without a date may be from any time before.
    let since = if new.is_dated { new.terms.granted_at } else { Timestamp::MIN };
    let is_erased =
        erased_at(tx, subject_grave(&tx.shared.keys, &new.subject))?.is_some_and(|time| since <= time);
    if is_erased || grants::was_erased(tx, &new.terms.id)? {
        return Ok(Outcome::Skipped);
    }
    let (party, _) = subjects::find_or_create(tx, &new.subject)?;
    if !has_id {
        new.terms.id = derived_id(&party, &new, since)?;
    }
    let (withdrawn_at, earlier) = (new.withdrawn_at, grants::find(tx, &tx.shared.keys, &new.terms.id)?);
    let is_news =
        earlier.as_ref().is_none_or(|(_, earlier)| earlier.withdrawn_at.is_none() && withdrawn_at.is_some());
    if !is_news {
        return Ok(Outcome::Unchanged);
    }
    if withdrawn_at.is_none() && is_withdrawn(tx, &party, &new, alike, since)? {
        return Ok(Outcome::Skipped);
    }
    let mut grant = match grants::give(tx, new, actor) {
        Ok(GrantOutcome::Given(grant) | GrantOutcome::Repeated(grant)) => grant,
        // The id was taken after the row was staged.
        Err(Error::Conflict) => return Ok(Outcome::Skipped),
        Err(error) => return Err(error),
    };
    let Some(time) = withdrawn_at else { return Ok(Outcome::Changed) };
    grants::end(tx, &party, &mut grant, time, actor)?;
    // Without an id, the row says that this consent was withdrawn, whichever grant gave it.
    let is_older = |terms: &GrantTerms| terms.granted_at <= time || terms.id.as_str().starts_with(UNDATED);
    for selection in alike.iter().filter(|_| !has_id) {
        withdrawals::matching(tx, (&party, &grant.subject), selection, time, is_older, actor)?;
    }
    Ok(Outcome::Changed)
}

/// It is keyed by the subject's own key, so after their erasure it says nothing.
fn derived_id(party: &Party, new: &NewGrant, since: Timestamp) -> Result<GrantId, Error> {
    let GrantTerms { expires_at, granted_by, kinds, purpose, recipient, role, .. } = &new.terms;
    let digest = party.salt().sign(&serde_json::to_vec(&(
        since,
        expires_at,
        granted_by,
        kinds,
        purpose,
        recipient,
        role,
        &new.notice,
    ))?);
    [if new.is_dated { "" } else { UNDATED }, &hex::encode(&digest[..16])]
        .concat()
        .parse()
        .map_err(|_| Error::Damaged)
}

/// Whether the subject has withdrawn this consent since, under whichever id.
fn is_withdrawn(
    tx: &Transaction<'_>,
    party: &Party,
    new: &NewGrant,
    alike: &[Selection],
    since: Timestamp,
) -> Result<bool, Error> {
    let withdraws = |grant: &Grant| {
        grant.withdrawn_at.is_some_and(|time| since <= time)
            && alike.iter().any(|selection| selection.holds(&grant.terms))
    };
    Ok(grants::of_subject(tx, party, &new.subject)?.iter().any(withdraws)
        || withdrawals::since(tx, party, &new.terms, since)?.is_some())
}
