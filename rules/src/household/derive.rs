//! Turns facets into what one recipient may have.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use jiff::{SignedDuration, Timestamp};
use maskgate_schemas::{
    GrantId,
    household::{Derivation, DerivedConstraint, Disclosed, Disclosure, Facet, Retention, Shared, Withheld},
};
use maskgate_vocab::{ConstraintType, FacetType, Privacy};
use sha2::{Digest, Sha256};

use super::{
    Audience, Household, Plan,
    constraints::{self, Part},
};

/// Facts change, so a recipient should ask again after this.
const LIFETIME: SignedDuration = SignedDuration::from_hours(24);

/// A live facet, and when it expires.
struct Input<'a> {
    facet: &'a Facet,
    expiry: Option<Timestamp>,
}

/// Also returns what a record may say of it. Salts follow from `seed`, which must be secret and is used for
/// one request and its repeats.
pub fn derive_constraints(
    household: &Household,
    retention: Retention,
    audience: &Audience<'_>,
    (issued_at, seed): (Timestamp, &[u8]),
) -> (Derivation, Shared) {
    let live = household.live(retention, audience.now);
    let inputs: Vec<_> = live
        .filter_map(|kept| Some(Input { facet: kept.item.facet()?, expiry: kept.expiry(retention) }))
        .collect();
    let facets = inputs.iter().map(|input| (input.facet.facet.as_str(), input.facet.source.kind));
    let plan = Plan::new(facets, audience, |place, wanted| inputs[place].part(wanted).is_some());

    let constraints = plan.constraints.iter().map(|(wanted, places)| {
        constraint(*wanted, places.iter().map(|&place| &inputs[place]).collect(), audience, issued_at)
    });
    let withheld = plan
        .withheld
        .iter()
        .map(|&(place, reason)| Withheld { facet: inputs[place].facet.facet.clone(), reason });
    let derivation = Derivation {
        constraints: constraints.collect(),
        disclosed: plan
            .disclosed
            .iter()
            .filter_map(|(place, _)| disclose(inputs[*place].facet, seed))
            .collect(),
        withheld: withheld.collect(),
    };
    let grants = plan.disclosed.into_iter().map(|(_, grant)| grant);
    (derivation, household.shared(plan.constraints.len(), grants.collect()))
}

impl Household {
    pub(super) fn shared(&self, constraints: usize, mut grants: Vec<GrantId>) -> Shared {
        grants.sort();
        grants.dedup();
        Shared { constraints: constraints as u32, grants, owner: self.owner.clone() }
    }
}

impl Input<'_> {
    fn part(&self, wanted: ConstraintType) -> Option<Part> {
        constraints::read(wanted, self.facet, FacetType::named(&self.facet.facet)?).ok()?
    }

    /// The id of a secret facet is itself a secret: it may tell of a pregnancy.
    fn name(&self, is_in_home: bool) -> Option<&'static str> {
        let entry = FacetType::named(&self.facet.facet)?;
        let is_secret = self.facet.privacy.max(entry.privacy) == Privacy::Secret;
        Some(if is_secret && !is_in_home { &entry.family } else { &entry.id })
    }
}

fn constraint(
    wanted: ConstraintType,
    mut inputs: Vec<&Input<'_>>,
    audience: &Audience<'_>,
    issued_at: Timestamp,
) -> DerivedConstraint {
    let mut derived_from = Vec::<String>::new();
    for name in inputs.iter().filter_map(|input| input.name(audience.is_in_home)) {
        derived_from.extend((!derived_from.iter().any(|listed| listed == name)).then(|| name.to_owned()));
    }
    inputs.sort_by_key(|input| input.facet.observed_at);
    DerivedConstraint {
        kind: Default::default(),
        r#type: wanted,
        value: constraints::value(wanted, inputs.iter().filter_map(|input| input.part(wanted))),
        recipient_role: audience.role,
        derived_from,
        issued_at,
        valid_from: None,
        valid_to: inputs.iter().filter_map(|input| input.expiry).chain(issued_at.checked_add(LIFETIME)).min(),
        disclosure: None,
    }
}

fn disclose(facet: &Facet, seed: &[u8]) -> Option<Disclosed> {
    let keyed = Sha256::new().chain_update(seed).chain_update(serde_json::to_vec(facet).ok()?).finalize();
    let salt = BASE64_URL_SAFE_NO_PAD.encode(&keyed[..16]);
    let digest = Sha256::digest(serde_json_canonicalizer::to_vec(&(&salt, &facet.value)).ok()?);
    let (digest, value) = (format!("sha256:{}", hex::encode(digest)), Some(facet.value.clone()));
    Some(Disclosed { facet: facet.facet.clone(), disclosure: Disclosure { digest, salt: Some(salt), value } })
}
