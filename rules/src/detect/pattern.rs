//! Regular expressions over the bytes of a view, in which anything outside ASCII is a letter.

use std::ops::Range;

use regex_automata::{Anchored, Input, MatchKind, meta::Regex, util::syntax};
use serde::Deserialize;

use super::PackError;

#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Pattern(Regex);

/// A pattern that takes as much as it can, whatever the order of its alternatives.
#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Shape(Regex);

pub(super) fn syntax() -> syntax::Config {
    syntax::Config::new().unicode(false).utf8(false)
}

impl Pattern {
    pub(super) fn is_match(&self, text: &[u8]) -> bool {
        self.0.is_match(text)
    }

    /// The first group of a match that starts where `range` does.
    pub(super) fn group(&self, text: &[u8], range: Range<usize>) -> Option<Range<usize>> {
        let mut captures = self.0.create_captures();
        self.0.captures(Input::new(text).span(range).anchored(Anchored::Yes), &mut captures);
        captures.get_group(1).map(|span| span.range())
    }
}

impl Shape {
    /// How much of the start of `text` has this shape.
    pub(super) fn opening(&self, text: &[u8]) -> Option<usize> {
        self.0.search_half(&Input::new(text).anchored(Anchored::Yes)).map(|end| end.offset())
    }
}

impl TryFrom<String> for Pattern {
    type Error = PackError;

    fn try_from(pattern: String) -> Result<Self, PackError> {
        compile(&pattern, MatchKind::LeftmostFirst).map(Self)
    }
}

impl TryFrom<String> for Shape {
    type Error = PackError;

    fn try_from(pattern: String) -> Result<Self, PackError> {
        compile(&pattern, MatchKind::All).map(Self)
    }
}

fn compile(pattern: &str, kind: MatchKind) -> Result<Regex, PackError> {
    let config = Regex::config().match_kind(kind).utf8_empty(false).dfa(false).auto_prefilter(false);
    let regex =
        Regex::builder().configure(config.nfa_size_limit(Some(1 << 20))).syntax(syntax()).build(pattern);
    regex.map_err(|error| match error.syntax_error() {
        // The last line says what is wrong. Those before it quote the pattern.
        Some(error) => PackError::pattern(error.to_string().rsplit("error: ").next().unwrap_or_default()),
        None => PackError::pattern(error),
    })
}
