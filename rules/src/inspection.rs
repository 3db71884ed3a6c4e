//! The first look at an exchange's text: what shape and field names give away.

use std::sync::{Arc, OnceLock};

use maskgate_vocab::Kind;

use crate::{
    ExampleFailure, Finding, Heed, KnownValues, PackError, Rule, Spotter, Texts,
    detect::{self, Detector, Hit, PACKS},
    standing::{RETURNED_RULE, TRANSLATED_RULE},
    text::View,
    topics::TOPIC_RULE,
};

/// The rule of a finding that the configuration's `fields` declared.
pub(crate) const FIELD_RULE: &str = "field";
const FILE_RULE: &str = "quoted-file";
pub(crate) const TERM_RULE: &str = "term";
pub(crate) const REGISTERED_RULE: &str = "registered";
pub(crate) const MASKED_RULE: &str = "masked-before";

/// The detectors and terms in force.
pub struct Rules {
    detector: Arc<Detector>,
    pub(crate) terms: KnownValues,
    pub spotter: Spotter,
}

/// Texts that every detector has read.
pub struct Inspection<'r> {
    pub(crate) rules: &'r Rules,
    pub(crate) texts: Texts,
    pub(crate) views: [View; 2],
    pub(crate) findings: Vec<Finding>,
    pub(crate) names_subject: bool,
    pub(crate) heed: Heed,
}

impl Rules {
    /// The built-in rule packs and personas, for a digest of the policy.
    pub fn sources() -> impl Iterator<Item = &'static str> {
        PACKS.into_iter().chain([crate::persona::BUILT_IN])
    }

    /// `kinds` are all the kinds that a mask may name, and `own` the user's rules.
    pub fn new(terms: KnownValues, kinds: &[Kind], own: Vec<Rule>) -> Result<Self, PackError> {
        static BUILT_IN: OnceLock<Arc<Detector>> = OnceLock::new();
        let detector = match BUILT_IN.get() {
            _ if !own.is_empty() => Arc::new(Detector::new(own)?),
            Some(detector) => detector.clone(),
            None => Detector::new(own).map(|detector| BUILT_IN.get_or_init(|| Arc::new(detector)).clone())?,
        };
        Ok(Self { detector, terms, spotter: Spotter::new(kinds) })
    }

    pub fn inspect(&self, texts: Texts) -> Inspection<'_> {
        let views = [View::folded(texts.as_str()), View::unescaped(texts.as_str())];
        let [mut hits, mut unescaped] = views.each_ref().map(|view| self.detector.find(&texts, view));
        unescaped.sort_by_key(|hit| hit.range.end);
        hits.retain(|hit| !misreads_escape(hit, &unescaped, &texts));
        hits.extend(detect::wrapped::find(&self.detector, &texts, &hits));
        hits.extend(unescaped.into_iter().chain(self.detector.find_in_fields(&texts)));

        let declared =
            texts.declared.iter().map(|(range, kind)| Finding::new(range.clone(), *kind, FIELD_RULE.into()));
        let files = texts.file_ranges().map(|range| Finding::new(range, Kind::file(), FILE_RULE.into()));
        let findings = declared.chain(files).chain(detect::confirmed(hits)).collect();
        Inspection { rules: self, texts, views, findings, names_subject: false, heed: Heed::Ignore }
    }

    /// Runs every rule's examples, and returns how many there are, or all that failed.
    pub fn run_examples(&self) -> Result<usize, Vec<ExampleFailure>> {
        let find = |text: &str| self.inspect(Texts::of(text)).findings;
        let outcomes: Vec<_> = self.detector.rules.iter().flat_map(|rule| rule.run_examples(find)).collect();
        let count = outcomes.len();
        let failures: Vec<_> = outcomes.into_iter().filter_map(Result::err).collect();
        if failures.is_empty() { Ok(count) } else { Err(failures) }
    }

    /// Why the rule of this name makes a value a finding, as the rest of a sentence about the value.
    pub fn reason(&self, rule: &str) -> String {
        match rule {
            FIELD_RULE => "stands in a field that the configuration names".to_owned(),
            FILE_RULE => "is a file that cannot be read".to_owned(),
            TERM_RULE => "is listed in the configuration".to_owned(),
            REGISTERED_RULE => "is registered to a subject".to_owned(),
            MASKED_RULE => "was found elsewhere".to_owned(),
            _ => self
                .detector
                .rules
                .iter()
                .find(|known| known.name == rule)
                .map(Rule::reason)
                .unwrap_or_default(),
        }
    }

    /// Whether more than one rule has this name, so that a record could not tell them apart.
    pub fn is_ambiguous(&self, rule: &str) -> bool {
        let names = self.detector.rules.iter().map(|known| known.name.as_str());
        names
            .chain([
                FIELD_RULE,
                FILE_RULE,
                TERM_RULE,
                REGISTERED_RULE,
                MASKED_RULE,
                TRANSLATED_RULE,
                RETURNED_RULE,
                TOPIC_RULE,
            ])
            .filter(|name| *name == rule)
            .count()
            > 1
    }
}

impl Inspection<'_> {
    /// In an exchange that names a subject, all talk of health is about them.
    #[must_use]
    pub fn naming_subject(self, names_subject: bool) -> Self {
        Self { names_subject, ..self }
    }

    #[must_use]
    pub fn heeding_topics(self, heed: Heed) -> Self {
        Self { heed, ..self }
    }
}

/// Whether `hit` starts with the tail of an escape, as `nqt@example.test` does in `hi\nqt@example.test`.
/// `unescaped` is in order of ends.
fn misreads_escape(hit: &Hit<'_>, unescaped: &[Hit<'_>], texts: &Texts) -> bool {
    let same_end = unescaped[unescaped.partition_point(|other| other.range.end < hit.range.end)..].iter();
    texts.as_str()[..hit.range.start].ends_with(['\\', '%'])
        && same_end
            .take_while(|other| other.range.end == hit.range.end)
            .any(|other| other.rule.kind == hit.rule.kind)
}
