//! Loads the rule packs in `packs/`. `docs/detection.md` describes their format.

use std::{fmt::Display, ops::Range};

use compact_str::CompactString;
use maskgate_vocab::Kind;
use regex_automata::{Anchored, Input, meta::Regex, util::syntax};
use serde::Deserialize;

use super::{
    checks::Check,
    labels::{LabelRule, Labels},
};

pub(crate) const PACKS: [&str; 3] = [
    include_str!("../../packs/contact.toml"),
    include_str!("../../packs/payment.toml"),
    include_str!("../../packs/secrets.toml"),
];

#[derive(Debug, thiserror::Error)]
pub enum PackError {
    #[error("a rule pack is malformed: {0}")]
    Format(#[from] toml::de::Error),
    #[error("a rule's pattern cannot be used: {0}")]
    Pattern(String),
}

#[derive(Debug, thiserror::Error)]
#[error("rule `{rule}` finds {found:?} in its example {example:?}, not {expected:?}")]
pub struct ExampleFailure {
    pub(crate) rule: String,
    pub(crate) example: String,
    pub(crate) expected: Vec<String>,
    pub(crate) found: Vec<String>,
}

/// Texts in which a rule must find exactly what stands between `«` and `»`.
pub(crate) type Examples = Vec<String>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Pack {
    #[serde(default)]
    rule: Vec<Rule>,
    #[serde(default)]
    label: Vec<LabelRule>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Rule {
    pub(crate) name: CompactString,
    pub(crate) kind: Kind,
    /// Matches from the start of a word, or from punctuation, to the end of a word.
    pub(super) pattern: String,
    /// Narrows the match to this pattern's first group.
    value: Option<Pattern>,
    #[serde(default)]
    pub(super) check: Check,
    /// Must match in the text just before the value.
    cue: Option<Pattern>,
    /// Must not match there.
    veto: Option<Pattern>,
    pub(super) examples: Examples,
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Pattern(Regex);

pub(super) fn load() -> Result<(Vec<Rule>, Labels), PackError> {
    let (mut rules, mut labels) = (Vec::new(), Vec::new());
    for text in PACKS {
        let pack: Pack = toml::from_str(text)?;
        rules.extend(pack.rule);
        labels.extend(pack.label);
    }
    Ok((rules, Labels::new(labels)))
}

/// Patterns match bytes of a view, in which anything outside ASCII is a letter.
pub(super) fn syntax() -> syntax::Config {
    syntax::Config::new().unicode(false).utf8(false)
}

impl Rule {
    pub(super) fn value_in(&self, text: &[u8], matched: Range<usize>) -> Option<Range<usize>> {
        let Some(Pattern(value)) = &self.value else { return Some(matched) };
        let mut captures = value.create_captures();
        value.captures(Input::new(text).span(matched).anchored(Anchored::Yes), &mut captures);
        captures.get_group(1).map(|span| span.range())
    }

    pub(super) fn reads_context(&self) -> bool {
        self.cue.is_some() || self.veto.is_some()
    }

    pub(super) fn fits(&self, context: &[u8]) -> bool {
        let matches = |Pattern(pattern): &Pattern| pattern.is_match(context);
        self.cue.as_ref().is_none_or(matches) && !self.veto.as_ref().is_some_and(matches)
    }
}

impl TryFrom<String> for Pattern {
    type Error = PackError;

    fn try_from(pattern: String) -> Result<Self, PackError> {
        let config = Regex::config().utf8_empty(false).dfa(false);
        Regex::builder()
            .configure(config)
            .syntax(syntax())
            .build(&pattern)
            .map(Self)
            .map_err(PackError::pattern)
    }
}

impl PackError {
    pub(super) fn pattern(error: impl Display) -> Self {
        Self::Pattern(error.to_string())
    }
}
