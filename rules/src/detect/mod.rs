//! Finds values by their shape, by the words around them, and by what the words themselves are.

mod addresses;
mod assignments;
mod automaton;
mod checks;
mod context;
mod examples;
mod inserts;
mod labels;
mod marks;
pub(crate) mod names;
mod openings;
mod pack;
mod pattern;
mod phrases;
mod rule;
mod search;
mod tables;
mod triggers;
mod wrapped;

use std::{cmp::Reverse, ops::Range};

use addresses::Grammar;
use automaton::Automaton;
pub use checks::Check;
pub use examples::ExampleFailure;
use labels::Labels;
use names::Class;
pub(crate) use pack::PACKS;
pub use pack::PackError;
use phrases::Phrases;
pub use rule::Rule;
use search::Search;
use triggers::Triggers;

use crate::{
    Finding, Texts,
    text::{View, plain},
    topics::{Term, Terms},
};

/// How many bytes may lie between a finding and the neighbour that vouches for it.
pub(crate) const NEIGHBOURHOOD: usize = 160;

/// The rules, and an index for each way in which a rule can fire. The indexes name rules by position.
pub(crate) struct Detector {
    pub(crate) rules: Vec<Rule>,
    automaton: Automaton,
    labels: Labels,
    cues: Phrases<usize>,
    terms: Phrases<usize>,
    /// The rules for the names of people and of places.
    tagged: Vec<(Class, usize)>,
    for_long_words: Option<usize>,
    grammar: Grammar,
    topics: &'static Terms,
    triggers: Triggers,
}

/// What the detectors found in some text.
#[derive(Default)]
pub(crate) struct Reading<'d> {
    /// Overlapping ones too.
    pub(crate) hits: Vec<Hit<'d>>,
    pub(crate) terms: Vec<(Range<usize>, &'static Term)>,
}

/// A rule's match, as a range of an exchange's texts.
pub(crate) struct Hit<'d> {
    pub(crate) rule: &'d Rule,
    pub(crate) range: Range<usize>,
}

impl Detector {
    /// The built-in rules, and then `own`.
    pub(crate) fn new(own: Vec<Rule>) -> Result<Self, PackError> {
        let pack::Pack { mut rules, street_words, .. } = pack::load()?;
        rules.extend(own);
        let numbered = || rules.iter().enumerate();
        let listed = |list: fn(&Rule) -> &[String]| {
            numbered()
                .flat_map(move |(index, rule)| list(rule).iter().map(move |text| (text.as_str(), index)))
        };
        let automaton =
            Automaton::new(listed(|rule| rule.pattern.as_slice()).map(|(text, rule)| (rule, text)))?;
        let topics = Terms::all();
        Ok(Self {
            labels: Labels::new(listed(|rule| &rule.labels)),
            cues: listed(|rule| &rule.cues).collect(),
            terms: listed(|rule| &rule.terms).collect(),
            grammar: Grammar::new(&street_words, listed(|rule| rule.layout.as_slice()))?,
            triggers: Triggers::new(
                listed(|rule| &rule.terms).map(|(term, _)| term),
                topics,
                &automaton.openings,
            ),
            topics,
            tagged: numbered().filter_map(|(index, rule)| Some((rule.tagged?, index))).collect(),
            for_long_words: rules.iter().position(|rule| rule.long_words),
            automaton,
            rules,
        })
    }

    /// Reads the whole pieces in `span`, through both of its `views`. No text outside it has any bearing.
    pub(crate) fn read(&self, texts: &Texts, span: &Range<usize>, views: &[View; 2]) -> Reading<'_> {
        let [mut reading, mut unescaped] = views.each_ref().map(|view| Search::new(self, texts, view).run());
        unescaped.hits.sort_by_key(|hit| hit.range.end);
        reading.hits.retain(|hit| !misreads_escape(hit, &unescaped.hits, texts));
        reading.hits.extend(wrapped::find(self, texts, span, &reading.hits));
        reading.append(unescaped);
        reading
    }

    /// The values that stand in a field whose name gives them away.
    pub(crate) fn find_in_fields(&self, texts: &Texts) -> Vec<Hit<'_>> {
        let mut hits = Vec::new();
        for (range, label) in texts.fields() {
            for rule in self.labels.ending(plain(label).as_bytes()) {
                let (rule, value) = (&self.rules[rule], &texts.as_str()[range.clone()]);
                let start = range.end - value.trim_start().len();
                let value = value.trim();
                if rule.admits_whole(plain(value).as_bytes()) {
                    hits.push(Hit { rule, range: start..start + value.len() });
                }
            }
        }
        hits
    }
}

impl Reading<'_> {
    pub(crate) fn append(&mut self, mut later: Self) {
        self.hits.append(&mut later.hits);
        self.terms.append(&mut later.terms);
    }
}

/// Whether `hit` starts with the tail of an escape, as `nqt@example.test` does in `hi\nqt@example.test`.
/// `unescaped` is in order of ends.
fn misreads_escape(hit: &Hit<'_>, unescaped: &[Hit<'_>], texts: &Texts) -> bool {
    let same_end = unescaped[unescaped.partition_point(|other| other.range.end < hit.range.end)..].iter();
    matches!(texts.as_str().as_bytes()[..hit.range.start], [.., b'\\' | b'%'])
        && same_end
            .take_while(|other| other.range.end == hit.range.end)
            .any(|other| other.rule.kind == hit.rule.kind)
}

/// Makes findings of the hits, but for those that lack the neighbour that their rule asks for.
pub(crate) fn confirmed(mut hits: Vec<Hit<'_>>) -> impl Iterator<Item = Finding> {
    /// Bounds the search among hits that crowd one place.
    const MAX_NEIGHBOURS: usize = 16;
    hits.sort_by_key(|hit| (hit.range.start, Reverse(hit.range.end)));
    let mut reached = 0;
    (0..hits.len()).filter_map(move |index| {
        let Hit { rule, range } = &hits[index];
        // A street or a mailbox may bear a person's name without being about them.
        if rule.tagged.is_some() && range.end <= reached {
            return None;
        }
        if rule.kind == "address" || rule.kind == "email" {
            reached = reached.max(range.end);
        }
        let vouches = |other: &Hit<'_>| {
            let gap =
                other.range.start.saturating_sub(range.end).max(range.start.saturating_sub(other.range.end));
            (1..=NEIGHBOURHOOD).contains(&gap)
                && other.rule.beside.is_empty()
                && rule.beside.contains(&other.rule.kind)
        };
        let mut around = hits[index.saturating_sub(MAX_NEIGHBOURS)..].iter().take(2 * MAX_NEIGHBOURS);
        (rule.beside.is_empty() || around.any(vouches))
            .then(|| Finding::new(range.clone(), rule.kind, rule.name.clone()))
    })
}
