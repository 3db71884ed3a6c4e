//! A household's facets, incidents and log of erasures. They are sealed under the key of the subject
//! `household`, whose grants are the household's.

mod erasure;
mod rows;

use std::sync::Arc;

use maskgate_rules::household::{self, Admitted, Audience, Household, Kept, derive_constraints};
use maskgate_schemas::{
    Event, Grant, GrantTerms, Notice, Record,
    household::{ConsentGrant, ConstraintRequest, Derivation, Retention, SUBJECT},
};

use crate::{
    Call, Error, GrantOutcome, NewGrant, Snapshot, Store,
    crypto::Digest,
    database::Connection,
    grants,
    keys::Keys,
    parties::{Party, Sort},
    snapshot::Caches,
    subjects,
    writer::Transaction,
};

/// Withdrawn ones count too.
const MAX_GRANTS: usize = 1000;

impl Store {
    /// Adds or replaces all of `admitted`, or none.
    pub async fn keep_in_household(&self, admitted: Admitted, call: Call) -> Result<(), Error> {
        self.write(move |tx| {
            let Some(sort) = admitted.items().first().map(|item| item.sort()) else { return Ok(()) };
            let turn = call.turn(tx, sort, &admitted.items())?;
            if turn.is_repeat {
                return Ok(());
            }
            let kept: Vec<_> =
                admitted.into_items().into_iter().map(|item| Kept { written: call.now, item }).collect();
            rows::check(tx, sort, &kept)?;
            let (party, _) = subjects::find_or_create(tx, &SUBJECT.into())?;
            kept.iter().try_for_each(|kept| rows::put(tx, &party, kept))?;
            tx.facts.household = tx.advance();
            tx.append(Record { subject: Some(party.pseudonym), ..call.actor.record(Event::HouseholdWrite) })?;
            turn.finish(tx)
        })
        .await
    }

    pub async fn give_for_household(&self, consent: ConsentGrant, call: Call) -> Result<Grant, Error> {
        self.write(move |tx| {
            let (turn, terms) = (call.turn(tx, "consent", &consent)?, household::terms(&consent)?);
            let sql = "SELECT count(*) FROM grants WHERE subject = ? AND id <> ?";
            let others = tx.one(sql, (subject(&tx.shared.keys), terms.id.as_str()), |row| row.get(0))?;
            if others >= Some(MAX_GRANTS) {
                return Err(Error::Full(format!("{MAX_GRANTS} grants")));
            }
            let withdrawn_at = consent.withdrawn_at;
            let notice = Notice { consent: Some(consent.into()), ..Notice::default() };
            let new = NewGrant { subject: SUBJECT.into(), terms, notice, is_dated: true, withdrawn_at };
            let (GrantOutcome::Given(grant) | GrantOutcome::Repeated(grant)) =
                grants::give(tx, new, &call.actor)?;
            turn.finish(tx).map(|()| grant)
        })
        .await
    }

    /// Runs in the writer, so nothing is given out after a withdrawal or an erasure, nor without a record.
    pub async fn derive(
        &self,
        request: ConstraintRequest,
        is_in_home: bool,
        retention: Retention,
        call: Call,
    ) -> Result<Derivation, Error> {
        self.write(move |tx| {
            let (turn, household) = (call.turn(tx, "derive", &request)?, tx.household()?);
            let ConstraintRequest { recipient_role: role, purpose, recipient } = request;
            let grants = &standing(grants_of(tx, &tx.shared.keys)?);
            let audience = Audience {
                role,
                recipient: recipient.as_ref(),
                purpose: &purpose,
                is_in_home,
                grants,
                now: call.now,
            };
            let (derivation, shared) =
                derive_constraints(&household, retention, &audience, (turn.time, &turn.seed));
            tx.append(Record {
                subject: household.owner.clone(),
                household: Some(shared.into()),
                role: role.as_str().parse().ok(),
                purpose: Some(purpose),
                recipient,
                ..call.actor.record(Event::HouseholdDerive)
            })?;
            turn.finish(tx).map(|()| derivation)
        })
        .await
    }
}

impl Snapshot<'_> {
    pub async fn household(&self) -> Result<Arc<Household>, Error> {
        self.caches.household(|| self.read(rows::load))
    }

    pub async fn household_grants(&self) -> Result<Vec<Grant>, Error> {
        self.read(grants_of)
    }

    /// Those that have not been withdrawn.
    pub async fn household_terms(&self) -> Result<Vec<GrantTerms>, Error> {
        self.household_grants().await.map(standing)
    }
}

impl Transaction<'_> {
    fn household(&self) -> Result<Arc<Household>, Error> {
        let (caches, load) = (self.shared.caches.load(), || rows::load(self, &self.shared.keys));
        let is_current =
            (caches.facts.household, caches.facts.erased) == (self.facts.household, self.facts.erased);
        if is_current { caches.household(load) } else { load().map(Arc::new) }
    }
}

impl Caches {
    fn household(&self, load: impl FnOnce() -> Result<Household, Error>) -> Result<Arc<Household>, Error> {
        match self.household.get() {
            Some(household) => Ok(household.clone()),
            None => load().map(|household| self.household.get_or_init(|| household.into()).clone()),
        }
    }
}

pub(crate) fn subject(keys: &Keys) -> Digest {
    Sort::Subject.digest(keys, &SUBJECT.into())
}

fn grants_of(connection: &Connection, keys: &Keys) -> Result<Vec<Grant>, Error> {
    let party = Party::find(connection, keys, subject(keys))?;
    party.map_or(Ok(Vec::new()), |party| grants::of_subject(connection, &party, &SUBJECT.into()))
}

fn standing(grants: Vec<Grant>) -> Vec<GrantTerms> {
    grants.into_iter().filter(|grant| grant.withdrawn_at.is_none()).map(|grant| grant.terms).collect()
}
