//! Reads a view, and hands each word and each mark to the detectors that could start there.

use std::ops::Range;

use super::{
    Check, Detector, Hit, Rule, addresses, assignments,
    automaton::{self, Match},
    context::Context,
    names::{self, Class, Tagger},
    tables,
};
use crate::{
    Texts,
    text::{View, runs, words},
};

pub(super) struct Search<'d, 't> {
    detector: &'d Detector,
    texts: &'t Texts,
    view: &'t View,
    bytes: &'t [u8],
    hits: Vec<Hit<'d>>,
    context: Context<'t>,
    /// The end of the last number that can be nothing else. No pattern is tried inside it.
    settled: usize,
    /// The end of the last labelled secret. An operator inside it is part of it.
    secret_end: usize,
}

impl<'d, 't> Search<'d, 't> {
    pub(super) fn new(detector: &'d Detector, texts: &'t Texts, view: &'t View) -> Self {
        let bytes = view.read(texts.as_str()).as_bytes();
        Self {
            detector,
            texts,
            view,
            bytes,
            hits: Vec::new(),
            context: Context::new(texts, view),
            settled: 0,
            secret_end: 0,
        }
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
    #[inline(never)]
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
        let (mut tagger, mut addresses_from, mut picked) = (Tagger::new(bytes), 0, Vec::new());
        runs(bytes, names::CONTEXT_WORDS, addresses::LOOK_AHEAD, |run| {
            run.pick(&mut picked, |word| {
                (bytes[word.start] < b'a') | triggers.may_have(words::key(bytes, &word))
            });
            for (index, word) in picked.iter().filter_map(|&index| Some((index, run.word(index)?))) {
                if !bytes[word.start].is_ascii_digit() {
                    tagger.read(run, index);
                } else if word.start >= addresses_from && grammar.may_be_house_number(bytes, run, index) {
                    addresses_from =
                        grammar.parse(bytes, word.clone(), |rule, range| self.accept(rule, range));
                }
                if triggers.ends_term(words::key(bytes, &word)) {
                    self.match_terms(word.end);
                }
            }
        });
        self.accept_names(tagger.finish());
    }

    #[inline(never)]
    fn match_patterns(&mut self, patterns: &mut automaton::Search<'_>, start: usize) {
        let mut phone_end = 0;
        for matches in patterns.matches_at(start).chunk_by(|a, b| a.rule == b.rule) {
            let (check, settled) = (self.detector.rules[matches[0].rule].check, self.settled);
            // A shorter match of a rule is tried only when its longer ones fail.
            let is_value = |found: &&Match| found.end > settled && self.accept(found.rule, start..found.end);
            let Some(&Match { end, .. }) = matches.iter().find(is_value) else { continue };
            match check {
                // The match may have taken its last digits from the next number.
                _ if self.bytes[end..].iter().take(4).any(u8::is_ascii_digit) => {}
                Check::Card | Check::Iban | Check::Ipv4 => self.settled = end,
                // A cue may yet say that this is an account, but nothing else starts inside it.
                Check::Phone => phone_end = end,
                _ => {}
            }
        }
        self.settled = self.settled.max(phone_end);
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
        let name = assignments::name_before(self.bytes, operator).filter(|_| operator >= self.secret_end);
        let Some(name) = name else { return };
        for rule in labels.ending(name).into_iter().map(|rule| &rules[rule]) {
            let Some(value) = assignments::value_after(self.bytes, operator, rule) else { continue };
            if self.report(rule, value.clone()) && rule.check == Check::Password {
                self.secret_end = value.end;
            }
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
        if !rule.cues.is_empty() && !self.context.is_cued(self.detector, index, &matched) {
            return false;
        }
        let value = rule.value_in(self.bytes, matched).and_then(|value| rule.check.apply(self.bytes, value));
        value.is_some_and(|value| !self.context.is_vetoed(rule, value.start) && self.report(rule, value))
    }

    fn report(&mut self, rule: &'d Rule, range: Range<usize>) -> bool {
        let range = self.view.locate(range, self.texts.as_str());
        let stands = !range.is_empty() && (!rule.guesses() || self.texts.is_free_text(range.start));
        self.hits.extend(stands.then_some(Hit { rule, range }));
        stands
    }
}
