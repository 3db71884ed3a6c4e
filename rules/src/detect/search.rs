//! Reads a view, and hands each word and each mark to the detectors that could start there.

use std::ops::Range;

use smallvec::SmallVec;

use super::{
    Detector, Hit, Rule, addresses, assignments, automaton,
    names::{self, Class, Tagger},
    tables,
};
use crate::{
    Texts,
    text::{View, plain, runs, words},
};

/// How far before a value a cue or a veto may stand.
const CONTEXT_BYTES: usize = 48;

type Cued = SmallVec<[usize; 8]>;

pub(super) struct Search<'d, 't> {
    detector: &'d Detector,
    texts: &'t Texts,
    view: &'t View,
    bytes: &'t [u8],
    hits: Vec<Hit<'d>>,
    /// The last place whose cues were read, and the rules that they call for.
    cued: Option<(usize, Cued)>,
    /// The end of the last number that can be nothing else. No pattern is tried inside it.
    settled: usize,
}

impl<'d, 't> Search<'d, 't> {
    pub(super) fn new(detector: &'d Detector, texts: &'t Texts, view: &'t View) -> Self {
        let bytes = view.read(texts.as_str()).as_bytes();
        Self { detector, texts, view, bytes, hits: Vec::new(), cued: None, settled: 0 }
    }

    pub(super) fn run(mut self) -> Vec<Hit<'d>> {
        if !self.bytes.is_empty() {
            self.read_shapes();
            self.read_words();
            self.read_tables();
        }
        self.hits
    }

    /// Tries the patterns wherever one could start, and the labels before each operator.
    fn read_shapes(&mut self) {
        let (automaton, bytes) = (&self.detector.automaton, self.bytes);
        let mut patterns = automaton.search(bytes);
        for block in words::blocks(bytes) {
            for start in block.offsets(block.starts | block.punctuation) {
                if automaton.may_start(bytes, start) && start >= self.settled {
                    self.match_patterns(&mut patterns, start);
                }
            }
            block.offsets(block.operators).for_each(|operator| self.read_assignment(operator));
        }
    }

    /// Looks for addresses at each number, and for names and terms at each other word that could be one.
    fn read_words(&mut self) {
        let (Detector { triggers, grammar, .. }, bytes) = (self.detector, self.bytes);
        let (mut tagger, mut addresses_from) = (Tagger::new(bytes), 0);
        runs(bytes, names::CONTEXT_WORDS, addresses::LOOK_AHEAD, |run| {
            for (index, word) in run.words() {
                let (first, is_trigger) = (bytes[word.start], triggers.has(words::key(bytes, &word)));
                if first >= b'a' && !is_trigger && !tagger.may_continue(word.start) {
                    continue;
                }
                if !first.is_ascii_digit() {
                    tagger.read(run, index);
                } else if word.start >= addresses_from && grammar.may_be_house_number(bytes, run, index) {
                    addresses_from =
                        grammar.parse(bytes, word.clone(), |rule, range| self.accept(rule, range));
                }
                if is_trigger {
                    self.match_terms(word.end);
                }
            }
        });
        self.accept_names(tagger.finish());
    }

    #[inline(never)]
    fn match_patterns(&mut self, patterns: &mut automaton::Search<'_>, start: usize) {
        for matches in patterns.matches_at(start).chunk_by(|a, b| a.rule == b.rule) {
            // A shorter match of a rule is tried only when its longer ones fail.
            let rule = &self.detector.rules[matches[0].rule];
            let settled = self.settled;
            let is_value =
                |found: &&automaton::Match| found.end > settled && self.accept(found.rule, start..found.end);
            let Some(found) = matches.iter().find(is_value) else { continue };
            let digit_follows = self.bytes[found.end..].iter().take(4).any(u8::is_ascii_digit);
            if rule.check.is_conclusive() && !digit_follows {
                self.settled = found.end;
            }
        }
    }

    fn match_terms(&mut self, end: usize) {
        let terms = self.detector.terms.ending(&self.bytes[..end]);
        if let Some((start, &rule)) = terms.filter(|&(start, _)| words::is_boundary(self.bytes, start)).last()
        {
            self.accept(rule, start..end);
        }
    }

    fn read_assignment(&mut self, operator: usize) {
        let Detector { labels, rules, .. } = self.detector;
        let Some(name) = assignments::name_before(self.bytes, operator) else { return };
        for rule in labels.ending(name) {
            let value = assignments::value_after(self.bytes, operator, &rules[rule]);
            value.into_iter().for_each(|value| _ = self.report(&rules[rule], value));
        }
    }

    fn read_tables(&mut self) {
        let Detector { labels, rules, .. } = self.detector;
        tables::cells(self.bytes, labels, |rule, cell| {
            if rules[rule].admits_whole(&self.bytes[cell.clone()]) {
                self.report(&rules[rule], cell);
            }
        });
    }

    fn accept_names(&mut self, names: Vec<(Class, Range<usize>)>) {
        for class in [Class::Person, Class::Place] {
            let Some(rule) = self.detector.rules.iter().find(|rule| rule.tagged == Some(class)) else {
                continue;
            };
            for (_, range) in names.iter().filter(|(found, _)| *found == class) {
                self.report(rule, range.clone());
            }
        }
    }

    fn accept(&mut self, index: usize, matched: Range<usize>) -> bool {
        let rule = &self.detector.rules[index];
        if !rule.cues.is_empty() && !self.is_cued(index, &matched) {
            return false;
        }
        let value = rule.value_in(self.bytes, matched).and_then(|value| rule.check.apply(self.bytes, value));
        value.is_some_and(|value| !self.is_vetoed(rule, value.start) && self.report(rule, value))
    }

    fn report(&mut self, rule: &'d Rule, range: Range<usize>) -> bool {
        let range = self.view.locate(range, self.texts.as_str());
        let stands = !range.is_empty() && (!rule.guesses() || self.texts.is_free_text(range.start));
        self.hits.extend(stands.then_some(Hit { rule, range }));
        stands
    }

    fn is_cued(&mut self, rule: usize, value: &Range<usize>) -> bool {
        if self.cued.as_ref().is_none_or(|(start, _)| *start != value.start) {
            self.cued = Some((value.start, self.cues_before(value.start)));
        }
        let follows = || {
            let word = words::after(self.bytes, value.end)
                .filter(|word| matches!(self.bytes[value.end..word.start], [b' ' | b'-'] | [b' ', b'(']));
            let word = word.map_or(&[][..], |word| &self.bytes[word]);
            self.detector.rules[rule].cues_after.iter().any(|cue| cue.as_bytes().eq_ignore_ascii_case(word))
        };
        self.cued.as_ref().is_some_and(|(_, rules)| rules.contains(&rule)) || follows()
    }

    /// The rules whose cues stand before `start`, with no other number and no end of a sentence between.
    fn cues_before(&self, start: usize) -> Cued {
        let context = self.context(start);
        let context = context.trim_ascii_end();
        let is_stop = |at: usize| match context[at..] {
            [b'0'..=b'9' | b'\n', ..] => true,
            // A short word before a full stop is an abbreviation, as in "Tel. No. 5550100".
            [b'.', b' ', b'A'..=b'Z', ..] => words::before(context, at).is_none_or(|word| word.len() > 4),
            _ => false,
        };
        let from = (0..context.len()).rfind(|&at| is_stop(at)).map_or(0, |at| at + 1);
        self.detector.cues.within(&context[from..]).copied().collect()
    }

    fn is_vetoed(&self, rule: &Rule, start: usize) -> bool {
        rule.veto.as_ref().is_some_and(|veto| veto.is_match(&self.context(start)))
    }

    /// The words just before `start`. Near the start of a field, its name comes first.
    fn context(&self, start: usize) -> SmallVec<[u8; 128]> {
        let before = &self.bytes[start.saturating_sub(CONTEXT_BYTES)..start];
        let before = &before[memchr::memrchr(0, before).map_or(0, |zero| zero + 1)..];
        let mut context = SmallVec::new();
        if before.len() < CONTEXT_BYTES
            && let Some((_, label)) =
                self.texts.field_at(self.view.locate(start..start, self.texts.as_str()).start)
        {
            context.extend_from_slice(plain(label).as_bytes());
            context.extend_from_slice(b": ");
        }
        context.extend_from_slice(before);
        context
    }
}
