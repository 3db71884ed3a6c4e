//! Names that operators choose. Each is its own type, so that one cannot stand in for another.

use std::{borrow::Borrow, borrow::Cow, fmt, str::FromStr};

use compact_str::CompactString;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

const MAX_LENGTH: usize = 128;

#[derive(Debug, thiserror::Error)]
#[error(
    "{what} is 1 to {MAX_LENGTH} letters, digits and characters of `{punctuation}`, and starts with a letter or digit"
)]
pub struct InvalidName {
    what: &'static str,
    punctuation: &'static str,
}

macro_rules! name {
    ($(#[$doc:meta])* $name:ident, $what:literal, $punctuation:literal) => {
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(try_from = "CompactString")]
        pub struct $name(CompactString);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl TryFrom<CompactString> for $name {
            type Error = InvalidName;

            fn try_from(name: CompactString) -> Result<Self, InvalidName> {
                let valid = name.len() <= MAX_LENGTH
                    && name.starts_with(|c: char| c.is_ascii_alphanumeric())
                    && name.chars().all(|c| c.is_ascii_alphanumeric() || $punctuation.contains(c));
                valid.then_some(Self(name)).ok_or(InvalidName { what: $what, punctuation: $punctuation })
            }
        }

        impl FromStr for $name {
            type Err = InvalidName;

            fn from_str(name: &str) -> Result<Self, InvalidName> {
                CompactString::from(name).try_into()
            }
        }

        impl Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.pad(&self.0)
            }
        }

        impl JsonSchema for $name {
            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                let pattern = concat!("^[A-Za-z0-9][A-Za-z0-9", $punctuation, "]*$");
                json_schema!({"type": "string", "pattern": pattern, "maxLength": MAX_LENGTH})
            }
        }
    };
}

name!(AgentName, "an agent's name", "._-");
name!(OperatorName, "an operator's name", "._-");
name!(RecipientName, "a recipient's name", "._-");
name!(
    /// What a recipient is to a subject, such as `courier`, or who granted, such as `guardian`.
    RoleName,
    "a role",
    "._-"
);
name!(Purpose, "a purpose", " :/._-");
name!(
    /// A lawful basis other than consent, such as `contract`.
    Basis,
    "a basis",
    " ._-"
);
name!(
    /// A language tag, such as `en` or `pt-BR`.
    Language,
    "a language",
    "-"
);
name!(
    /// Where quarantined content came from, such as `support-chat`.
    Channel,
    "a channel",
    "._-"
);
name!(GrantId, "a grant's id", ":._-");
name!(
    /// Stands for a subject or conversation in records. It is random, so erasure leaves no way back from it.
    Pseudonym,
    "a pseudonym",
    "_"
);
