//! What a household may store.

use std::collections::BTreeSet;

use maskgate_schemas::{
    GrantTerms, InvalidName,
    household::{ConsentGrant, Facet, Id, LocalIncident},
};
use maskgate_vocab::{FacetType, IncidentCategory, Privacy, SourceKind, Travel};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{Item, constraints, values::Unreadable};
use crate::text::words::is_word_byte;

const MAX_DOCUMENT_BYTES: usize = 16 << 10;
const MAX_CONSENT_BYTES: usize = 8 << 10;
/// A key with one of these in it measures somebody.
const SCORE_WORDS: [&str; 8] =
    ["score", "scores", "scoring", "rank", "ranking", "percentile", "rating", "ratings"];

/// Facets or incidents that have passed every check that needs no store.
pub struct Admitted(Vec<Item>);

/// No message repeats a value, nor a facet's type.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Fault {
    #[error("facet {0}: {1}")]
    At(usize, Box<Fault>),
    #[error("its type is not in the registry")]
    UnknownType,
    #[error("the registry allows its type only these sources: {}", .0.iter().map(|kind| kind.as_str()).collect::<Vec<_>>().join(", "))]
    Source(&'static [SourceKind]),
    #[error("its privacy is at least `{0}`, and can only be raised")]
    Lowered(Privacy),
    #[error("a facet of another type has its id; erase that first, or choose another id")]
    OtherType,
    #[error("an earlier facet in the list has the same id")]
    Twice,
    #[error("`confidence` is from 0 to 1")]
    Confidence,
    #[error("it has a score, rank or rating, and none is kept of any person")]
    Score,
    #[error(transparent)]
    Unreadable(#[from] Unreadable),
    #[error("no constraint could be derived from its value, so it would protect nobody; write it like {0}")]
    Ineffective(&'static str),
    #[error("it is larger than the limit of {} KiB", .0 >> 10)]
    TooLarge(usize),
    #[error("`category` is not among the incident categories")]
    UnknownCategory,
    #[error("`scope` needs at least one facet type or family, and each must be in the registry")]
    Scope,
    #[error("`expiresAt` is not after `grantedAt`, so the grant could never apply")]
    Backwards,
    #[error("{0}")]
    Name(String),
    #[error("{0}")]
    Target(&'static str),
}

impl Admitted {
    pub fn facets(facets: Vec<Facet>) -> Result<Self, Fault> {
        let mut ids = BTreeSet::new();
        let mut admit = |mut facet: Facet| {
            check(&facet)?;
            match &facet.id {
                Some(id) if !ids.insert(id.as_str().to_owned()) => return Err(Fault::Twice),
                Some(_) => {}
                None => facet.id = Some(derived_id(&facet)?),
            }
            Ok(Item::Facet(facet.into()))
        };
        let items =
            facets.into_iter().enumerate().map(|(index, facet)| admit(facet).map_err(Fault::at(index)));
        items.collect::<Result<_, _>>().map(Self)
    }

    pub fn incident(incident: LocalIncident) -> Result<Self, Fault> {
        let is_known = IncidentCategory::all().iter().any(|category| category.id == incident.category);
        is_known.then_some(()).ok_or(Fault::UnknownCategory)?;
        let document = json!(incident);
        check_size(&document, MAX_DOCUMENT_BYTES)?;
        if has_key(&document, &SCORE_WORDS) {
            Err(Fault::Score)
        } else {
            Ok(Self(vec![Item::Incident(incident)]))
        }
    }

    pub fn items(&self) -> &[Item] {
        &self.0
    }

    pub fn into_items(self) -> Vec<Item> {
        self.0
    }
}

impl Item {
    /// Whether this may take the place of `old`, which has its id.
    pub fn may_replace(&self, old: &Self) -> Result<(), Fault> {
        match self.facet().zip(old.facet()) {
            Some((new, old)) if new.facet != old.facet => Err(Fault::OtherType),
            Some((new, old)) if new.privacy < old.privacy => Err(Fault::Lowered(old.privacy)),
            _ => Ok(()),
        }
    }
}

impl Fault {
    /// Names the facet by its place in the list, from 1.
    pub fn at(index: usize) -> impl FnOnce(Self) -> Self {
        move |fault| Self::At(index + 1, fault.into())
    }
}

impl From<InvalidName> for Fault {
    fn from(error: InvalidName) -> Self {
        Self::Name(error.to_string())
    }
}

/// The grant that `consent` gives. Records hold its terms, so they name only the types that it can disclose.
pub fn terms(consent: &ConsentGrant) -> Result<GrantTerms, Fault> {
    let (facets, families) = (&consent.scope.facets, &consent.scope.families);
    let is_known = facets.iter().all(|id| FacetType::named(id).is_some())
        && families.iter().all(|family| FacetType::is_family(family));
    if !is_known || (facets.is_empty() && families.is_empty()) {
        return Err(Fault::Scope);
    }
    if consent.expires_at.is_some_and(|end| end <= consent.granted_at) {
        return Err(Fault::Backwards);
    }
    check_size(&json!(consent), MAX_CONSENT_BYTES)?;
    let covered = FacetType::all().iter().filter(|entry| {
        entry.travel == Travel::Consented && (facets.contains(&entry.id) || families.contains(&entry.family))
    });
    Ok(GrantTerms {
        expires_at: consent.expires_at,
        facets: covered.map(|entry| entry.id.clone()).collect(),
        granted_at: consent.granted_at,
        granted_by: consent.granted_by.as_str().parse()?,
        id: consent.id.as_str().parse()?,
        kinds: Vec::new(),
        purpose: consent.purpose.clone(),
        recipient: consent.recipient.clone(),
        role: Some(consent.recipient_role.as_str().parse()?),
    })
}

fn check(facet: &Facet) -> Result<(), Fault> {
    let (entry, document) = (FacetType::named(&facet.facet).ok_or(Fault::UnknownType)?, json!(facet));
    check_size(&document, MAX_DOCUMENT_BYTES)?;
    if !entry.sources.contains(&facet.source.kind) {
        return Err(Fault::Source(&entry.sources));
    }
    if facet.privacy < entry.privacy {
        return Err(Fault::Lowered(entry.privacy));
    }
    if facet.confidence.is_some_and(|confidence| !(0.0..=1.0).contains(&confidence)) {
        return Err(Fault::Confidence);
    }
    if has_key(&document, score_words(facet, entry)) {
        return Err(Fault::Score);
    }
    let mut is_effective = false;
    for &wanted in entry.derives_to.iter().filter(|_| entry.travel == Travel::Derived) {
        is_effective |= constraints::read(wanted, facet, entry)?.is_some();
    }
    let must_be = entry.family == "household.health" && entry.travel == Travel::Derived;
    if must_be && !is_effective { Err(Fault::Ineffective(&entry.value_hint)) } else { Ok(()) }
}

/// A machine or a room may be scored, and a dish rated.
fn score_words(facet: &Facet, entry: &FacetType) -> &'static [&'static str] {
    let is_thing = ["self", "devices", "space", "resources"].iter().any(|top| entry.family.starts_with(top));
    match entry.name() {
        _ if is_thing && !facet.subject.as_str().starts_with("person") => &[],
        "household.behavior.feedback" => &SCORE_WORDS[..SCORE_WORDS.len() - 2],
        _ => &SCORE_WORDS,
    }
}

fn has_key(value: &Value, words: &[&str]) -> bool {
    let is_listed = |key: &str| spaced(key).split(' ').any(|word| words.contains(&word));
    match value {
        Value::Object(fields) => fields.iter().any(|(key, value)| is_listed(key) || has_key(value, words)),
        Value::Array(values) => values.iter().any(|value| has_key(value, words)),
        _ => false,
    }
}

/// `tidyScore` and `TIDY_SCORE` as `tidy score`.
fn spaced(key: &str) -> String {
    let mut words = String::new();
    for (before, byte) in std::iter::once(b' ').chain(key.bytes()).zip(key.bytes()) {
        if before.is_ascii_lowercase() && byte.is_ascii_uppercase() {
            words.push(' ');
        }
        words.push(if is_word_byte(byte) { byte.to_ascii_lowercase().into() } else { ' ' });
    }
    words
}

fn check_size(document: &Value, limit: usize) -> Result<(), Fault> {
    if document.to_string().len() > limit { Err(Fault::TooLarge(limit)) } else { Ok(()) }
}

/// The value counts, so that a second allergy without an id does not replace the first.
fn derived_id(facet: &Facet) -> Result<Id, Fault> {
    let digest = Sha256::digest(json!([facet.facet, facet.subject, facet.value]).to_string());
    Id::try_from(format!("f-{}", hex::encode(&digest[..8]))).map_err(|help| Fault::Name(help.into()))
}
