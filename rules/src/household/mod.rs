//! A household's context: what may be stored, what is derived from it, and what must not leave.

mod admission;
mod constraints;
mod derive;
mod erasing;
mod implied;
mod leaving;
mod passages;
mod shapes;
mod travel;
mod values;

use std::sync::OnceLock;

use jiff::{SignedDuration, Timestamp};
use maskgate_schemas::{
    Grant, Pseudonym,
    household::{
        ConsentGrant, ErasureEntry, Facet, HouseholdContext, Id, LocalIncident, Meta, Retention, SUBJECT,
    },
};
use serde::{Deserialize, Serialize};

use self::passages::Passages;
pub use self::{
    admission::{Admitted, Fault, terms},
    derive::derive_constraints,
    erasing::Erasing,
    leaving::{Breach, Suspects},
    shapes::Scout,
    travel::{Audience, Plan},
};

/// What is stored, whether or not it has expired, in the order in which it was first written.
pub struct Household {
    /// Absent while nothing is stored.
    pub owner: Option<Pseudonym>,
    pub kept: Vec<Kept>,
    passages: OnceLock<Passages>,
}

#[derive(Serialize, Deserialize)]
pub struct Kept {
    pub written: Timestamp,
    pub item: Item,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Item {
    Facet(Box<Facet>),
    Incident(LocalIncident),
    Erasure(ErasureEntry),
}

impl Household {
    pub fn new(owner: Option<Pseudonym>, kept: Vec<Kept>) -> Self {
        Self { owner, kept, passages: OnceLock::new() }
    }

    pub fn context(&self, grants: Vec<Grant>, retention: Retention, now: Timestamp) -> HouseholdContext {
        let written = || self.live(retention, now).map(|kept| kept.written);
        let mut context = HouseholdContext {
            profile: Default::default(),
            kind: Default::default(),
            id: SUBJECT,
            holder: "maskgate",
            meta: Meta { created_at: written().min(), updated_at: written().max(), ..Meta::default() },
            facets: Vec::new(),
            consents: grants.into_iter().filter_map(consent).collect(),
            incidents: Vec::new(),
            retention,
            erasures: Vec::new(),
        };
        for kept in self.live(retention, now) {
            match &kept.item {
                Item::Facet(facet) => context.facets.push(*facet.clone()),
                Item::Incident(incident) => context.incidents.push(incident.clone()),
                Item::Erasure(entry) => context.erasures.push(entry.clone()),
            }
        }
        context
    }

    fn live(&self, retention: Retention, now: Timestamp) -> impl Iterator<Item = &Kept> {
        self.kept.iter().filter(move |kept| !kept.has_expired(retention, now))
    }
}

impl Kept {
    pub fn has_expired(&self, retention: Retention, now: Timestamp) -> bool {
        self.expiry(retention).is_some_and(|end| end <= now)
    }

    fn expiry(&self, retention: Retention) -> Option<Timestamp> {
        let (days, own) = match &self.item {
            Item::Facet(facet) => (
                retention.facets_days,
                facet.valid_for.as_ref().and_then(|span| span.after(facet.observed_at)),
            ),
            Item::Incident(_) => (retention.incidents_days, None),
            Item::Erasure(_) => (None, None),
        };
        let after =
            |days: u16| self.written.checked_add(SignedDuration::from_hours(24 * i64::from(days))).ok();
        days.and_then(after).into_iter().chain(own).min()
    }
}

impl Item {
    /// Ids are unique within a sort.
    pub fn sort(&self) -> &'static str {
        match self {
            Self::Facet(_) => "facet",
            Self::Incident(_) => "incident",
            Self::Erasure(_) => "erasure",
        }
    }

    pub fn id(&self) -> Option<&str> {
        match self {
            Self::Facet(facet) => facet.id.as_ref().map(Id::as_str),
            Self::Incident(incident) => Some(incident.id.as_str()),
            Self::Erasure(_) => None,
        }
    }

    fn facet(&self) -> Option<&Facet> {
        if let Self::Facet(facet) = self { Some(facet) } else { None }
    }
}

/// The document that `grant` was given by, as it stands now.
pub fn consent(grant: Grant) -> Option<ConsentGrant> {
    grant.notice.consent.map(|consent| ConsentGrant { withdrawn_at: grant.withdrawn_at, ..*consent })
}
