//! Runs `disclosure_policy` vectors through the code that decides which facets travel.

use anyhow::{Context, anyhow, ensure};
use jiff::Timestamp;
use maskgate_rules::household::{self, Audience, Plan};
use maskgate_schemas::{
    GrantTerms, Purpose, RecipientName,
    household::{ConsentGrant, Source, Withheld},
};
use maskgate_vocab::{ConstraintType, RecipientRole, SourceKind};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::{cli::output, quote};

/// Stands in wherever a vector names no purpose.
const PURPOSE: &str = "conformance";

#[derive(Deserialize)]
pub struct Vector {
    id: String,
    #[serde(rename = "kind")]
    _kind: Kind,
    input: Input,
    expected: Outcome,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    DisclosurePolicy,
}

/// Its facets and grants are fragments, without real values.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Input {
    facets: Vec<Fragment>,
    recipient_role: RecipientRole,
    recipient: Option<RecipientName>,
    purpose: Option<Purpose>,
    #[serde(default)]
    consents: Vec<Map<String, Value>>,
}

#[derive(Deserialize)]
struct Fragment {
    facet: String,
    source: Option<Source>,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct Outcome {
    constraints: Vec<Constraint>,
    disclosed: Vec<String>,
    withheld: Vec<Withheld>,
}

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Constraint {
    r#type: ConstraintType,
    derived_from: Vec<String>,
}

pub fn run(vectors: Vec<Vector>) -> anyhow::Result<()> {
    let mut passed = 0;
    for Vector { id, input, expected, .. } in &vectors {
        let id = output::printable(id);
        let got = input.outcome().with_context(|| format!("cannot run {id}"))?;
        passed += usize::from(got == *expected);
        match got == *expected {
            true => output::line(format_args!("ok    {id}"))?,
            false => output::line(format_args!(
                "FAIL  {id}\n  expected {}\n  got      {}",
                json!(expected),
                json!(got)
            ))?,
        }
    }
    output::line(format_args!("{passed} of {} vectors passed", vectors.len()))?;
    ensure!(!vectors.is_empty(), "the file has no vectors");
    ensure!(passed == vectors.len(), "not every vector passed");
    Ok(())
}

impl Input {
    /// Vectors name secret facets and derive from children, so their recipient is in the home.
    fn outcome(&self) -> anyhow::Result<Outcome> {
        let purpose = &self.purpose.clone().map_or_else(|| PURPOSE.parse(), Ok)?;
        let grants = self.consents.iter().map(|fragment| standing(fragment, purpose));
        let grants: Vec<_> = grants.filter_map(Result::transpose).collect::<Result<_, _>>()?;
        let (role, recipient, now) = (self.recipient_role, self.recipient.as_ref(), Timestamp::now());
        let audience = Audience { role, recipient, purpose, is_in_home: true, grants: &grants, now };
        let facets = self.facets.iter().map(|Fragment { facet, source }| {
            (facet.as_str(), source.as_ref().map_or(SourceKind::Declared, |source| source.kind))
        });
        let Plan { constraints, disclosed, withheld } = Plan::new(facets, &audience, |_, _| true);
        let name = |place: usize| self.facets[place].facet.clone();
        let constraint = |(r#type, places): (_, Vec<_>)| Constraint {
            r#type,
            derived_from: places.into_iter().map(name).collect(),
        };
        Ok(Outcome {
            constraints: constraints.into_iter().map(constraint).collect(),
            disclosed: disclosed.into_iter().map(|(place, _)| name(place)).collect(),
            withheld: withheld
                .into_iter()
                .map(|(place, reason)| Withheld { facet: name(place), reason })
                .collect(),
        })
    }
}

/// Completes a grant's fragment, and returns its terms unless it was withdrawn.
fn standing(fragment: &Map<String, Value>, purpose: &Purpose) -> anyhow::Result<Option<GrantTerms>> {
    let mut whole = json!({"grantedBy": "owner", "purpose": purpose, "grantedAt": Timestamp::UNIX_EPOCH, "withdrawable": true});
    fragment.iter().for_each(|(key, value)| whole[key] = value.clone());
    let consent: ConsentGrant =
        serde_json::from_value(whole).map_err(|error| anyhow!(quote::without_values(error)))?;
    Ok(consent.withdrawn_at.is_none().then_some(household::terms(&consent)?))
}
