//! Types of personal value.

use std::{borrow::Cow, fmt, str::FromStr, sync::LazyLock};

use arrayvec::ArrayString;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize, Serializer};

const TABLE: &str = include_str!("../kinds.tsv");
const MAX_LENGTH: usize = 28;

static BUILT_IN: LazyLock<Vec<(Kind, Spelling)>> =
    LazyLock::new(|| TABLE.lines().skip(1).filter_map(row).collect());

/// A type of value: one of `kinds.tsv`, or a user's own.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
#[serde(try_from = "String")]
pub struct Kind(ArrayString<MAX_LENGTH>);

/// How two spellings of a value may differ and still be one value. Letter case never matters.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Spelling {
    /// Punctuation counts: `a.b@example.test` is not `ab@example.test`.
    Exact,
    /// Only letters and digits count, however they are grouped.
    Digits,
    /// Punctuation does not count, but the grouping of digits does: flat `1-23` is not flat `12-3`.
    Words,
}

#[derive(Debug, thiserror::Error)]
#[error("a kind is up to {MAX_LENGTH} lower-case letters, digits and underscores, and starts with a letter")]
pub struct InvalidKind;

impl Kind {
    pub const MAX_LENGTH: usize = MAX_LENGTH;

    /// Of a topic's word. It is masked only in a private conversation, and looked for in no other.
    pub fn topic() -> Self {
        Self(ArrayString::from("topic").unwrap_or_default())
    }

    /// Of a line of base64 that cannot be read. No detector finds it.
    pub fn file() -> Self {
        Self(ArrayString::from("file").unwrap_or_default())
    }

    pub fn built_in() -> impl Iterator<Item = Self> {
        BUILT_IN.iter().map(|&(kind, _)| kind)
    }

    #[inline]
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// What a subject would call their value of this kind.
    pub fn in_plain_words(self) -> String {
        let row = TABLE.lines().skip(1).find(|row| row.split('\t').next() == Some(self.as_str()));
        row.and_then(|row| row.rsplit('\t').next()).unwrap_or(self.as_str()).replace('_', " ")
    }

    pub fn spelling(self) -> Spelling {
        BUILT_IN.iter().find(|(kind, _)| *kind == self).map_or(Spelling::Words, |&(_, spelling)| spelling)
    }
}

fn row(line: &str) -> Option<(Kind, Spelling)> {
    let mut cells = line.split('\t');
    let kind = cells.next()?.parse().ok()?;
    match cells.next()? {
        "exact" => Some((kind, Spelling::Exact)),
        "digits" => Some((kind, Spelling::Digits)),
        "words" => Some((kind, Spelling::Words)),
        _ => None,
    }
}

impl FromStr for Kind {
    type Err = InvalidKind;

    fn from_str(name: &str) -> Result<Self, InvalidKind> {
        let valid = name.starts_with(|c: char| c.is_ascii_lowercase())
            && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'));
        ArrayString::from(name).ok().filter(|_| valid).map(Self).ok_or(InvalidKind)
    }
}

impl TryFrom<String> for Kind {
    type Error = InvalidKind;

    fn try_from(name: String) -> Result<Self, InvalidKind> {
        name.parse()
    }
}

impl PartialEq<&str> for Kind {
    #[inline]
    fn eq(&self, name: &&str) -> bool {
        self.as_str() == *name
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&self.0)
    }
}

impl fmt::Debug for Kind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&self.0)
    }
}

impl Serialize for Kind {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.0)
    }
}

impl JsonSchema for Kind {
    fn schema_name() -> Cow<'static, str> {
        "Kind".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": "string",
            "pattern": "^[a-z][a-z0-9_]*$",
            "maxLength": MAX_LENGTH,
            "examples": Self::built_in().collect::<Vec<_>>(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_row_of_the_table_loads() {
        assert_eq!(Kind::built_in().count(), TABLE.lines().count() - 1);
    }
}
