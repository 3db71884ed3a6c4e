//! The first look at an exchange's text: what shape and field names give away.

use std::{
    ops::Range,
    sync::{Arc, OnceLock},
};

use maskgate_schemas::AgentName;
use maskgate_vocab::Kind;

use crate::{
    ExampleFailure, Finding, Heed, KnownValues, PackError, Rule, Spotter, Texts,
    detect::{self, Detector, PACKS, Reading},
    memo::Memo,
    standing::{RETURNED_RULE, TRANSLATED_RULE},
    stretch::{self, Stretch},
    topics::{TOPIC_RULE, Term},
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
    memo: Option<Memo>,
    pub(crate) terms: KnownValues,
    pub spotter: Spotter,
}

/// Texts that every detector has read.
pub struct Inspection<'r> {
    pub(crate) rules: &'r Rules,
    pub(crate) texts: Texts,
    pub(crate) stretches: Vec<Stretch>,
    pub(crate) findings: Vec<Finding>,
    pub(crate) terms: Vec<(Range<usize>, &'static Term)>,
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
        Ok(Self { detector, memo: Memo::new(), terms, spotter: Spotter::new(kinds) })
    }

    pub fn inspect(&self, texts: Texts) -> Inspection<'_> {
        self.inspect_with(texts, None)
    }

    /// Finds the same, and is quick on the long values that `agent` has sent before.
    pub fn inspect_for(&self, agent: &AgentName, texts: Texts) -> Inspection<'_> {
        self.inspect_with(texts, self.memo.as_ref().map(|memo| (memo, agent.as_str())))
    }

    fn inspect_with(&self, texts: Texts, memo: Option<(&Memo, &str)>) -> Inspection<'_> {
        let (stretches, Reading { mut hits, terms }) = stretch::read(&self.detector, &texts, memo);
        hits.extend(self.detector.find_in_fields(&texts));
        let declared =
            texts.declared.iter().map(|(range, kind)| Finding::new(range.clone(), *kind, FIELD_RULE.into()));
        let files = texts.file_ranges().map(|range| Finding::new(range, Kind::file(), FILE_RULE.into()));
        let mut findings = Vec::with_capacity(hits.len());
        findings.extend(declared.chain(files).chain(detect::confirmed(hits)));
        Inspection {
            rules: self,
            texts,
            stretches,
            findings,
            terms,
            names_subject: false,
            heed: Heed::Ignore,
        }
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
