//! Finds values by their shape and by the words before them.

mod automaton;
mod checks;
mod labels;
mod pack;
mod secrets;

use std::ops::Range;

use automaton::Automaton;
use labels::Labels;
pub use pack::{ExampleFailure, PackError};
pub(crate) use pack::{PACKS, Rule};

use crate::{
    Finding, Texts,
    text::{View, words},
};

/// How far before a value a cue or a veto may stand.
const CONTEXT_BYTES: usize = 40;

pub(crate) struct Detector {
    pub(crate) rules: Vec<Rule>,
    automaton: Automaton,
    labels: Labels,
}

/// A view of an exchange's texts that is being searched.
#[derive(Clone, Copy)]
struct Haystack<'a> {
    texts: &'a Texts,
    view: &'a View,
    bytes: &'a [u8],
}

impl Detector {
    pub(crate) fn new() -> Result<Self, PackError> {
        let (rules, labels) = pack::load()?;
        Ok(Self { automaton: Automaton::new(&rules)?, labels, rules })
    }

    /// Every match in `view`, overlapping ones too, as ranges of `texts`.
    pub(crate) fn find(&self, texts: &Texts, view: &View) -> Vec<Finding> {
        let bytes = view.read(texts.as_str()).as_bytes();
        let haystack = Haystack { texts, view, bytes };
        let mut search = self.automaton.search(bytes);
        let mut findings = Vec::new();
        for block in words::blocks(bytes) {
            for start in block.offsets(block.starts | block.punctuation) {
                if !self.automaton.may_start(bytes, start) {
                    continue;
                }
                // A shorter match of a rule is tried only when its longer ones fail their checks.
                for matches in search.matches_at(start).chunk_by(|a, b| a.rule == b.rule) {
                    let rule = &self.rules[matches[0].rule];
                    findings.extend(matches.iter().find_map(|found| haystack.accept(rule, start..found.end)));
                }
            }
            for operator in block.offsets(block.punctuation).filter(|&at| matches!(bytes[at], b'=' | b':')) {
                let assigned = self.labels.assigned_at(bytes, operator);
                findings.extend(assigned.map(|(label, range)| label.finding(haystack.locate(range))));
            }
        }
        findings
    }

    /// The values that stand in a field whose name gives them away.
    pub(crate) fn find_in_fields(&self, texts: &Texts) -> impl Iterator<Item = Finding> {
        texts.fields().filter_map(|(range, name)| {
            let label = self.labels.of_field(name.as_bytes(), texts.as_str()[range.clone()].as_bytes())?;
            Some(label.finding(range))
        })
    }

    /// Each rule's name, with the texts that it must match and those that it must not.
    pub(crate) fn examples(&self) -> impl Iterator<Item = (&str, &pack::Examples)> {
        let by_pattern = self.rules.iter().map(|rule| (rule.name.as_str(), &rule.examples));
        by_pattern.chain(self.labels.rules.iter().map(|rule| (rule.name.as_str(), &rule.examples)))
    }
}

impl Haystack<'_> {
    fn accept(&self, rule: &Rule, matched: Range<usize>) -> Option<Finding> {
        let range = rule.check.apply(self.bytes, rule.value_in(self.bytes, matched)?)?;
        let located = self.locate(range.clone());
        let fits = !rule.reads_context() || rule.fits(&self.context(range.start, located.start));
        fits.then(|| Finding::new(located, rule.kind, rule.name.clone()))
    }

    /// The words just before `start`. Near the start of a field, its name comes first.
    fn context(&self, start: usize, located: usize) -> Vec<u8> {
        let before = &self.bytes[start.saturating_sub(CONTEXT_BYTES)..start];
        let before = before.rsplit(|&byte| byte == 0).next().unwrap_or_default();
        match self.texts.field_at(located).filter(|_| before.len() < CONTEXT_BYTES) {
            Some((_, label)) => [label.as_bytes(), b": ", before].concat(),
            None => before.to_vec(),
        }
    }

    fn locate(&self, range: Range<usize>) -> Range<usize> {
        self.view.locate(range, self.texts.as_str())
    }
}
