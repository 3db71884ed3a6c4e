//! A rule: one way to find one kind of value.

use std::ops::Range;

use compact_str::CompactString;
use maskgate_vocab::Kind;
use serde::Deserialize;

use super::{
    Check, PackError,
    checks::{padded_integer, secrets},
    names::Class,
    pattern::{Pattern, Shape},
};

/// It fires by one of `pattern`, `labels`, `layout`, `terms`, `tagged` and `long_words`. The other fields narrow
/// it.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Rule {
    pub(crate) name: CompactString,
    pub(crate) kind: Kind,
    /// Matches from the start of a word, or from punctuation, to the end of a word.
    pub(super) pattern: Option<String>,
    /// Endings of the names of fields that hold such a value.
    #[serde(default)]
    pub(super) labels: Vec<String>,
    /// A pattern over the classes of an address's words.
    pub(super) layout: Option<String>,
    #[serde(default)]
    pub(super) terms: Vec<String>,
    pub(super) tagged: Option<Class>,
    /// Whether its check is shown every word that is too long for a language.
    #[serde(default)]
    pub(super) long_words: bool,
    /// What a labelled value must look like.
    pub(super) shape: Option<Shape>,
    /// Narrows a match to this pattern's first group.
    value: Option<Pattern>,
    #[serde(default)]
    pub(super) check: Check,
    /// One of these must stand shortly before the match, unless one of `cues_after` is the next word.
    #[serde(default)]
    pub(super) cues: Vec<String>,
    #[serde(default)]
    pub(super) cues_after: Vec<String>,
    /// Must not match in the text just before the value.
    pub(super) veto: Option<Pattern>,
    /// A finding of one of these kinds must stand near.
    #[serde(default)]
    pub(super) beside: Vec<Kind>,
    /// Texts in which the rule must find exactly what stands between `«` and `»`.
    pub(super) examples: Vec<String>,
}

impl Rule {
    /// A user's own rule.
    pub fn of_pattern(
        name: &str,
        kind: Kind,
        pattern: &str,
        check: Check,
        cues: Vec<String>,
        examples: Vec<String>,
    ) -> Result<Self, PackError> {
        if Shape::try_from(pattern.to_owned())?.opening(b"").is_some() {
            return Err(PackError::pattern("it matches the empty text"));
        }
        Ok(Self {
            name: name.into(),
            kind,
            pattern: Some(pattern.to_owned()),
            labels: Vec::new(),
            layout: None,
            terms: Vec::new(),
            tagged: None,
            long_words: false,
            shape: None,
            value: None,
            check,
            cues,
            cues_after: Vec::new(),
            veto: None,
            beside: Vec::new(),
            examples,
        })
    }

    /// Whether it goes by context or by likelihood, and so has no place among the names of fields and hosts.
    pub(super) fn guesses(&self) -> bool {
        (self.kind != "secret" || self.long_words)
            && (self.pattern.is_none()
                || !self.cues.is_empty()
                || !self.beside.is_empty()
                || self.check.guesses())
    }

    pub(super) fn value_in(&self, text: &[u8], matched: Range<usize>) -> Option<Range<usize>> {
        self.value.as_ref().map_or(Some(matched.clone()), |value| value.group(text, matched))
    }

    /// Whether all of `value`, which stands under one of the rule's labels, is such a value.
    pub(super) fn admits_whole(&self, value: &[u8]) -> bool {
        let value = padded_integer(value).filter(|_| value.ends_with(b".0")).unwrap_or(value);
        self.shape.as_ref().is_none_or(|shape| shape.opening(value) == Some(value.len()))
            && !secrets::is_stand_in(value)
            && self.check.apply(value, 0..value.len()).is_some()
    }

    /// Why a value that this rule found is a finding.
    pub(crate) fn reason(&self) -> String {
        let such_as = |list: &[String]| list.first().map(|first| first.trim_start_matches('^').to_owned());
        let clauses = [
            self.pattern.as_ref().map(|_| "has the rule's shape".to_owned()),
            such_as(&self.labels).map(|label| format!("stands under a label such as `{label}`")),
            self.layout.as_ref().map(|_| "is laid out as an address".to_owned()),
            self.terms.first().map(|_| "is a listed term, in a text about someone".to_owned()),
            self.tagged.map(|_| "reads as a name, by its words and those around them".to_owned()),
            self.long_words.then(|| "is as long as a key".to_owned()),
            self.check.reason().map(str::to_owned),
            such_as(&self.cues).map(|cue| format!("follows a cue such as `{cue}`")),
            self.beside.first().map(|kind| format!("is near other personal data, such as `{kind}`")),
        ];
        clauses.into_iter().flatten().collect::<Vec<_>>().join(", and ")
    }
}
