//! The first look at an exchange's text: what shape and field names give away.

use std::sync::OnceLock;

use maskgate_vocab::Kind;

use crate::{
    ExampleFailure, Finding, KnownValues, PackError, Spotter, Texts,
    detect::{Detector, PACKS},
    text::View,
};

/// The rule of a finding that the configuration's `fields` declared.
pub(crate) const FIELD_RULE: &str = "field";

/// The detectors and terms in force.
pub struct Rules {
    detector: &'static Detector,
    pub(crate) terms: KnownValues,
    pub spotter: Spotter,
}

/// Texts that every detector has read.
pub struct Inspection<'r> {
    pub(crate) rules: &'r Rules,
    pub(crate) texts: Texts,
    pub(crate) views: [View; 2],
    pub(crate) findings: Vec<Finding>,
}

impl Rules {
    /// The built-in rule packs and personas, for a digest of the policy.
    pub fn sources() -> impl Iterator<Item = &'static str> {
        PACKS.into_iter().chain([crate::persona::BUILT_IN])
    }

    /// `kinds` are all the kinds that a mask may name.
    pub fn new(terms: KnownValues, kinds: &[Kind]) -> Result<Self, PackError> {
        static DETECTOR: OnceLock<Detector> = OnceLock::new();
        let detector = match DETECTOR.get() {
            Some(detector) => detector,
            None => Detector::new().map(|detector| DETECTOR.get_or_init(|| detector))?,
        };
        Ok(Self { detector, terms, spotter: Spotter::new(kinds) })
    }

    pub fn inspect(&self, texts: Texts) -> Inspection<'_> {
        let views = [View::folded(texts.as_str()), View::unescaped(texts.as_str())];
        let [mut as_written, mut unescaped] = views.each_ref().map(|view| self.detector.find(&texts, view));
        unescaped.sort_by_key(|finding| finding.range.end);
        as_written.retain(|finding| !misreads_escape(finding, &unescaped, &texts));

        let declared =
            texts.declared.iter().map(|(range, kind)| Finding::new(range.clone(), *kind, FIELD_RULE.into()));
        let findings =
            declared.chain(as_written).chain(unescaped).chain(self.detector.find_in_fields(&texts)).collect();
        Inspection { rules: self, texts, views, findings }
    }

    /// Runs every rule's examples, and returns how many there are.
    pub fn run_examples(&self) -> Result<usize, ExampleFailure> {
        let examples =
            self.detector.examples().flat_map(|(rule, examples)| examples.iter().map(move |e| (rule, e)));
        examples.map(|(rule, example)| self.run_example(rule, &expand(example)).map(|()| 1)).sum()
    }

    fn run_example(&self, rule: &str, example: &str) -> Result<(), ExampleFailure> {
        let expected: Vec<String> = example.split(['«', '»']).skip(1).step_by(2).map(String::from).collect();
        let text = example.replace(['«', '»'], "");
        let mut findings = self.inspect(Texts::of(&text)).findings;
        findings.retain(|finding| finding.rule == rule);
        findings.sort_by_key(Finding::order);
        findings.dedup_by(|inner, outer| inner.range.end <= outer.range.end);
        let found: Vec<String> = findings.into_iter().map(|finding| text[finding.range].to_owned()).collect();
        if found == expected {
            Ok(())
        } else {
            Err(ExampleFailure { rule: rule.into(), example: text, expected, found })
        }
    }
}

/// Whether `finding` starts with the tail of an escape, as `nqt@example.test` does in `hi\nqt@example.test`.
/// `unescaped` is in order of ends.
fn misreads_escape(finding: &Finding, unescaped: &[Finding], texts: &Texts) -> bool {
    let same_end = unescaped[unescaped.partition_point(|other| other.range.end < finding.range.end)..].iter();
    texts.as_str()[..finding.range.start].ends_with(['\\', '%'])
        && same_end
            .take_while(|other| other.range.end == finding.range.end)
            .any(|other| other.kind == finding.kind)
}

/// Fills in an example's `…36` with that many letters and digits, and its `…H36` with hex digits.
fn expand(example: &str) -> String {
    let mut pieces = example.split('…');
    let start = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(start, |mut text, piece| {
        let (alphabet, piece) =
            piece.strip_prefix('H').map_or(("q7Wm2Xk9Rb4Tz", piece), |piece| ("3f9a0c7e1b5d8", piece));
        let rest = piece.trim_start_matches(|c: char| c.is_ascii_digit());
        text.extend(alphabet.chars().cycle().take(piece[..piece.len() - rest.len()].parse().unwrap_or(0)));
        text + rest
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_rule_does_what_its_examples_say() {
        let rules = Rules::new(KnownValues::from_iter([]), &[]).unwrap();
        let count = rules.run_examples().unwrap_or_else(|failure| panic!("{failure}"));
        assert!(count > 40);
    }
}
