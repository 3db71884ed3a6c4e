//! The sensitive topics, and the words and kinds that bring each up.

use std::{fmt, ops::BitOr};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Kind;

const TABLE: &str = include_str!("../topics.tsv");

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Topic {
    Health,
    Finance,
    Legal,
    Relationships,
    Credentials,
    Minors,
    Location,
    Biometric,
}

/// A set of topics.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Topics(u8);

/// What a term says about its topic.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cue {
    /// The topic has come up.
    Sure,
    /// It has if the thing is anybody's: "their daughter", "Quinn's daughter" or "has a daughter".
    Personal,
    /// It has if the owner is surely a person: "my child", and not "the node's child".
    Owned,
    /// Nothing, and neither does a term inside it: "child process".
    Harmless,
}

impl Topic {
    pub const ALL: [Self; 8] = [
        Self::Health,
        Self::Finance,
        Self::Legal,
        Self::Relationships,
        Self::Credentials,
        Self::Minors,
        Self::Location,
        Self::Biometric,
    ];

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|topic| topic.as_str() == name)
    }

    /// The topic that a finding of `kind` brings up.
    pub fn of_finding(kind: Kind) -> Option<Self> {
        match kind.as_str() {
            "condition" | "medication" => Some(Self::Health),
            "card" | "iban" => Some(Self::Finance),
            "secret" => Some(Self::Credentials),
            "address" | "coordinates" => Some(Self::Location),
            _ => None,
        }
    }

    /// Every term in `topics.tsv`.
    pub fn terms() -> impl Iterator<Item = (&'static str, Self, Cue)> {
        let rows = TABLE.lines().skip(1).filter_map(row);
        rows.flat_map(|(topic, cue, terms)| terms.split(", ").map(move |term| (term, topic, cue)))
    }

    pub fn as_str(self) -> &'static str {
        self.words().0
    }

    /// What a subject would call it.
    pub fn in_plain_words(self) -> &'static str {
        self.words().1
    }

    fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::Health => ("health", "your health"),
            Self::Finance => ("finance", "your money"),
            Self::Legal => ("legal", "your legal matters"),
            Self::Relationships => ("relationships", "your relationships"),
            Self::Credentials => ("credentials", "your passwords and keys"),
            Self::Minors => ("minors", "children"),
            Self::Location => ("location", "where you live or are"),
            Self::Biometric => ("biometric", "your fingerprints, face, voice or genes"),
        }
    }
}

fn row(line: &str) -> Option<(Topic, Cue, &str)> {
    let mut cells = line.split('\t');
    let topic = Topic::named(cells.next()?)?;
    let cue = match cells.next()? {
        "sure" => Cue::Sure,
        "personal" => Cue::Personal,
        "owned" => Cue::Owned,
        "harmless" => Cue::Harmless,
        _ => return None,
    };
    Some((topic, cue, cells.next()?))
}

impl Topics {
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn contains(self, topic: Topic) -> bool {
        self.0 >> topic as u8 & 1 == 1
    }

    #[must_use]
    pub fn without(self, others: Self) -> Self {
        Self(self.0 & !others.0)
    }

    pub fn iter(self) -> impl Iterator<Item = Topic> {
        Topic::ALL.into_iter().filter(move |&topic| self.contains(topic))
    }
}

impl BitOr for Topics {
    type Output = Self;

    fn bitor(self, others: Self) -> Self {
        Self(self.0 | others.0)
    }
}

impl FromIterator<Topic> for Topics {
    fn from_iter<I: IntoIterator<Item = Topic>>(topics: I) -> Self {
        Self(topics.into_iter().fold(0, |bits, topic| bits | 1 << topic as u8))
    }
}

impl fmt::Display for Topic {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.as_str())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_row_of_the_table_loads() {
        assert!(TABLE.lines().skip(1).all(|line| row(line).is_some()));
    }
}
