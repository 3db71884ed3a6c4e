//! Loads the rule packs in `packs/`. `docs/detection.md` describes their format.

use std::{collections::BTreeMap, fmt::Display};

use serde::Deserialize;

use super::Rule;

/// Where two rules find one span, the earlier gives it its kind.
pub(crate) const PACKS: [&str; 8] = [
    include_str!("../../packs/payment.toml"),
    include_str!("../../packs/national-ids.toml"),
    include_str!("../../packs/contact.toml"),
    include_str!("../../packs/secrets.toml"),
    include_str!("../../packs/service-keys.toml"),
    include_str!("../../packs/people.toml"),
    include_str!("../../packs/addresses.toml"),
    include_str!("../../packs/health.toml"),
];

#[derive(Debug, thiserror::Error)]
pub enum PackError {
    #[error("a rule pack is malformed: {0}")]
    Format(#[from] toml::de::Error),
    #[error("a rule's pattern cannot be used: {0}")]
    Pattern(String),
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default, rename_all = "kebab-case")]
pub(super) struct Pack {
    #[serde(rename = "rule")]
    pub(super) rules: Vec<Rule>,
    /// The words of each class that a layout can name.
    pub(super) street_words: BTreeMap<char, Vec<String>>,
    /// Pieces that this pack's patterns and layouts include as `<name>`.
    pieces: BTreeMap<String, String>,
}

/// All built-in packs as one.
pub(super) fn load() -> Result<Pack, PackError> {
    let mut all = Pack::default();
    for text in PACKS {
        let Pack { mut rules, street_words, pieces } = toml::from_str(text)?;
        for pattern in rules.iter_mut().flat_map(|rule| rule.pattern.iter_mut().chain(&mut rule.layout)) {
            *pattern = expand(pattern, &pieces);
        }
        all.rules.extend(rules);
        all.street_words.extend(street_words);
    }
    Ok(all)
}

fn expand(pattern: &str, pieces: &BTreeMap<String, String>) -> String {
    pieces.iter().fold(pattern.to_owned(), |pattern, (name, piece)| {
        let name = format!("<{name}>");
        if pattern.contains(&name) {
            pattern.replace(&name, &format!("(?:{})", expand(piece, pieces)))
        } else {
            pattern
        }
    })
}

impl PackError {
    pub(super) fn pattern(error: impl Display) -> Self {
        Self::Pattern(error.to_string())
    }
}
