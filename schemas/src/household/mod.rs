//! The documents of the household profile. They are closed, but for keys that start with `x-`.
//!
//! Those that hold facts about a home have no `Debug`.

mod calls;
mod consent;
mod constraint;
mod context;
mod facet;
mod strings;

use std::{collections::BTreeMap, fmt};

use schemars::{JsonSchema, Schema};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub use self::{
    calls::{ConstraintRequest, Derivation, Disclosed, EraseRequest, Reason, Withheld},
    consent::{ConsentGrant, ConsentScope, Grantor, Shared},
    constraint::{DerivedConstraint, Disclosure},
    context::{EraseScope, ErasureEntry, HouseholdContext, Meta, Retention},
    facet::{Facet, LocalIncident, Source},
    strings::{Day, Duration, Id, SubjectRef},
};

/// The subject whose grants are the household's.
pub const SUBJECT: &str = "household";

/// A document of the household profile.
#[derive(JsonSchema)]
#[serde(untagged)]
pub enum HouseholdDocument {
    Context(HouseholdContext),
    Consent(ConsentGrant),
    Constraint(DerivedConstraint),
    Incident(LocalIncident),
}

/// The keys of a document that start with `x-`.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "BTreeMap<String, Value>")]
pub struct Extensions(pub BTreeMap<String, Value>);

/// A flag that is always `true`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "bool", into = "bool")]
#[schemars(inline, description = "", extend("const" = true))]
pub struct True;

impl TryFrom<BTreeMap<String, Value>> for Extensions {
    type Error = String;

    fn try_from(keys: BTreeMap<String, Value>) -> Result<Self, String> {
        match keys.keys().find(|key| !key.starts_with("x-")) {
            Some(key) => {
                Err(format!("unknown field `{key}`, expected one of the profile's or one after `x-`"))
            }
            None => Ok(Self(keys)),
        }
    }
}

impl fmt::Debug for Extensions {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("<personal>")
    }
}

impl TryFrom<bool> for True {
    type Error = &'static str;

    fn try_from(flag: bool) -> Result<Self, Self::Error> {
        flag.then_some(Self).ok_or("this flag is always `true`")
    }
}

impl From<True> for bool {
    fn from(_: True) -> Self {
        true
    }
}

fn closed(schema: &mut Schema) {
    schema.insert("patternProperties".into(), json!({"^x-": true}));
    schema.insert("additionalProperties".into(), false.into());
}
