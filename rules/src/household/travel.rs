//! Which facets travel to a recipient, and how. Values play no part in that.

use jiff::Timestamp;
use maskgate_schemas::{GrantId, GrantTerms, Purpose, RecipientName, household::Reason};
use maskgate_vocab::{ConstraintType, FacetType, RecipientRole, SourceKind, Travel};

use super::constraints::is_for_safety;

/// Who is to get something from a home, why and when.
pub struct Audience<'a> {
    pub role: RecipientRole,
    pub recipient: Option<&'a RecipientName>,
    pub purpose: &'a Purpose,
    pub is_in_home: bool,
    /// The household's grants that have not been withdrawn.
    pub grants: &'a [GrantTerms],
    pub now: Timestamp,
}

/// What becomes of each facet, by its place in a list.
#[derive(Default)]
pub struct Plan {
    /// In order of first appearance.
    pub constraints: Vec<(ConstraintType, Vec<usize>)>,
    pub disclosed: Vec<(usize, GrantId)>,
    pub withheld: Vec<(usize, Reason)>,
}

impl Plan {
    /// `has_value` says whether the facet at a place adds anything to a type of constraint.
    pub fn new<'f>(
        facets: impl Iterator<Item = (&'f str, SourceKind)>,
        audience: &Audience<'_>,
        has_value: impl Fn(usize, ConstraintType) -> bool,
    ) -> Self {
        let mut plan = Self::default();
        for (place, (id, source)) in facets.enumerate() {
            let entry = FacetType::named(id).ok_or(Reason::UnknownFacet);
            let travelled = entry.and_then(|entry| match entry.travel {
                Travel::Never => Err(Reason::NeverTravels),
                Travel::Consented => {
                    audience.grant(id).map(|grant| plan.disclosed.push((place, grant.clone())))
                }
                Travel::Derived => {
                    let types = audience.types(entry, source, |wanted| has_value(place, wanted));
                    types.map(|types| types.into_iter().for_each(|wanted| plan.add(wanted, place)))
                }
            });
            plan.withheld.extend(travelled.err().map(|reason| (place, reason)));
        }
        plan
    }

    fn add(&mut self, wanted: ConstraintType, place: usize) {
        match self.constraints.iter_mut().find(|(listed, _)| *listed == wanted) {
            Some((_, places)) => places.push(place),
            None => self.constraints.push((wanted, vec![place])),
        }
    }
}

impl Audience<'_> {
    /// The grant under which facets of the type `id` may be disclosed.
    pub(super) fn grant(&self, id: &str) -> Result<&GrantId, Reason> {
        let applies = |grant: &&GrantTerms| {
            grant.facets.iter().any(|covered| covered == id)
                && grant.role.as_ref().is_some_and(|role| role.as_str() == self.role.as_str())
                && grant.recipient.as_ref().is_none_or(|named| Some(named) == self.recipient)
                && grant.purpose == *self.purpose
                && grant.is_live(self.now)
        };
        let grant = self.grants.iter().find(applies).ok_or(Reason::NoConsent)?;
        // A role without types gets nothing from a home, grant or not.
        if self.role.types().is_empty() { Err(Reason::NotAllowedForRole) } else { Ok(&grant.id) }
    }

    fn types(
        &self,
        entry: &FacetType,
        source: SourceKind,
        has_value: impl Fn(ConstraintType) -> bool,
    ) -> Result<Vec<ConstraintType>, Reason> {
        let mut types = entry.derives_to.clone();
        let mut narrow = |reason, keeps: &dyn Fn(ConstraintType) -> bool| {
            types.retain(|&wanted| keeps(wanted));
            if types.is_empty() { Err(reason) } else { Ok(()) }
        };
        narrow(Reason::NotAllowedForRole, &|wanted| self.role.types().contains(&wanted))?;
        narrow(Reason::HomeOnly, &|_| self.is_in_home || !entry.stays_home())?;
        narrow(Reason::Inferred, &|wanted| source != SourceKind::Inferred || !is_for_safety(wanted))?;
        narrow(Reason::NothingToDerive, &has_value)?;
        Ok(types)
    }
}
