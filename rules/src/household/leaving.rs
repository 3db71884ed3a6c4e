//! Whether what a request holds of a household may go to its recipient.

use std::collections::BTreeSet;

use maskgate_schemas::{
    GrantId,
    household::{Retention, Shared},
};
use maskgate_vocab::ConstraintType;
use serde_json::json;

use super::{Audience, Household, Passages, Scout, derive_constraints, shapes::Shape};
use crate::{Canonical, Texts};

/// What a request holds that may have come from the household.
pub struct Suspects<'h> {
    household: &'h Household,
    shapes: BTreeSet<Shape>,
    passages: BTreeSet<&'h [u8]>,
}

#[derive(Debug, Clone, thiserror::Error)]
pub enum Breach {
    #[error("a {0}, which never leaves the home; send only derived constraints and disclosures")]
    Local(&'static str),
    #[error(
        "text from a stored facet or incident, which never leaves the home; send a derived constraint instead"
    )]
    Passage,
    #[error(
        "a constraint of type `{0}`, which the recipient's `role` may not have; derive constraints for its role"
    )]
    Type(ConstraintType),
    #[error("a constraint whose type is not one of the household profile's")]
    UnknownType,
    #[error("a constraint that was derived for a recipient in the home; derive it again for this one")]
    ForHome,
    #[error(
        "a disclosed facet, and the household has no live grant of it to this recipient for this purpose"
    )]
    NoGrant,
}

impl Scout {
    /// `texts` are the pieces that the detectors read. Returns `None` for nearly every request.
    pub fn suspects<'h>(mut self, texts: &Texts, household: &'h Household) -> Option<Suspects<'h>> {
        let spared = std::mem::take(&mut self.spared);
        let texts = [texts.as_str(), spared.as_str()];
        texts.iter().for_each(|text| self.read(text));
        let passages = household.passages.get_or_init(|| Passages::new(&household.kept)).found_in(texts);
        (!self.shapes.is_empty() || !passages.is_empty()).then_some(Suspects {
            household,
            shapes: self.shapes,
            passages,
        })
    }
}

impl Suspects<'_> {
    /// A recipient without a household role is no `audience`, and may have nothing.
    pub fn judge(self, audience: Option<&Audience<'_>>, retention: Retention) -> Result<Shared, Breach> {
        let (mut constraints, mut grants) = (0, Vec::new());
        for &shape in &self.shapes {
            match shape {
                Shape::Local(name) => return Err(Breach::Local(name)),
                Shape::Constraint(None) => return Err(Breach::UnknownType),
                Shape::Constraint(Some(wanted)) => {
                    audience.filter(|to| to.role.types().contains(&wanted)).ok_or(Breach::Type(wanted))?;
                    constraints += 1;
                }
                Shape::ForHome => _ = audience.filter(|to| to.is_in_home).ok_or(Breach::ForHome)?,
                Shape::Disclosure(id) => {
                    let grant = audience.zip(id).and_then(|(to, id)| to.grant(id).ok());
                    grants.push(grant.ok_or(Breach::NoGrant)?.clone());
                }
            }
        }
        if !self.passages.is_empty() {
            grants.extend(self.check_passages(audience.ok_or(Breach::Passage)?, retention)?);
        }
        Ok(self.household.shared(constraints, grants))
    }

    /// A text may leave if deriving would give it to this recipient. Returns the grants that this rests on.
    fn check_passages(&self, audience: &Audience<'_>, retention: Retention) -> Result<Vec<GrantId>, Breach> {
        let (derived, _) = derive_constraints(self.household, retention, audience, (audience.now, &[]));
        let in_constraints = derived.constraints.iter().map(|constraint| (json!(constraint.value), None));
        let in_disclosures = derived
            .disclosed
            .iter()
            .map(|one| (json!(one.disclosure.value), audience.grant(&one.facet).ok()));
        let allowed: Vec<_> = in_constraints
            .chain(in_disclosures)
            .map(|(value, grant)| (Canonical::of(&value.to_string()), grant))
            .collect();
        let mut grants = Vec::new();
        for passage in &self.passages {
            let found =
                allowed.iter().find(|(text, _)| memchr::memmem::find(text.as_bytes(), passage).is_some());
            grants.extend(found.ok_or(Breach::Passage)?.1.cloned());
        }
        Ok(grants)
    }
}
