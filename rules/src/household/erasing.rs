//! What an erasure takes, and the line that it leaves in the home's log.

use jiff::Timestamp;
use maskgate_schemas::household::{EraseRequest, EraseScope, ErasureEntry};
use maskgate_vocab::FacetType;
use serde::Serialize;

use super::{Fault, Item};

#[derive(Clone, PartialEq, Serialize)]
pub enum Erasing {
    /// Grants too.
    All,
    Facets,
    Incidents,
    Family(String),
    /// Each facet of a type in the registry.
    Type(String),
    Facet(String),
    Incident(String),
}

impl TryFrom<EraseRequest> for Erasing {
    type Error = Fault;

    fn try_from(EraseRequest { scope, target }: EraseRequest) -> Result<Self, Fault> {
        match (scope, target) {
            (EraseScope::All, None) => Ok(Self::All),
            (EraseScope::Facets, None) => Ok(Self::Facets),
            (EraseScope::Incidents, id) => Ok(id.map_or(Self::Incidents, Self::Incident)),
            (EraseScope::Family, Some(name)) if FacetType::is_family(&name) => Ok(Self::Family(name)),
            (EraseScope::Facet, Some(id)) if FacetType::named(&id).is_some() => Ok(Self::Type(id)),
            (EraseScope::Facet, Some(id)) => Ok(Self::Facet(id)),
            (EraseScope::Family, _) => Err(Fault::Target("the target must be a family in the registry")),
            (EraseScope::Facet, None) => Err(Fault::Target("the target must be a facet's id or type")),
            (EraseScope::All | EraseScope::Facets, Some(_)) => {
                Err(Fault::Target("this scope takes no target, and would erase more than the one named"))
            }
        }
    }
}

impl Erasing {
    pub fn takes(&self, item: &Item) -> bool {
        match (self, item) {
            (Self::All, _) | (Self::Facets, Item::Facet(_)) | (Self::Incidents, Item::Incident(_)) => true,
            (Self::Family(name), Item::Facet(facet)) => {
                FacetType::named(&facet.facet).is_some_and(|entry| entry.family == *name)
            }
            (Self::Type(id), Item::Facet(facet)) => facet.facet == *id,
            (Self::Facet(id), Item::Facet(_)) | (Self::Incident(id), Item::Incident(_)) => {
                item.id() == Some(id)
            }
            _ => false,
        }
    }

    /// What must be there, so that a misspelt id does not look like an erasure that worked.
    pub fn needs(&self) -> Option<&'static str> {
        match self {
            Self::Facet(_) => Some("facet"),
            Self::Incident(_) => Some("incident"),
            _ => None,
        }
    }

    /// An erasure is complete when its call returns, which is within any window.
    pub fn entry(self, now: Timestamp) -> ErasureEntry {
        let (scope, target) = match self {
            Self::All => (EraseScope::All, None),
            Self::Facets => (EraseScope::Facets, None),
            Self::Incidents => (EraseScope::Incidents, None),
            Self::Family(name) => (EraseScope::Family, Some(name)),
            Self::Type(id) | Self::Facet(id) => (EraseScope::Facet, Some(id)),
            Self::Incident(id) => (EraseScope::Incidents, Some(id)),
        };
        ErasureEntry { requested_at: now, scope, target, completed_at: now }
    }
}
