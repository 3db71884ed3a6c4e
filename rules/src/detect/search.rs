//! Reads a view, and hands each word and each mark to the detectors that could start there.

use std::ops::Range;

use maskgate_vocab::WordKey;

use super::{
    Check, Detector, Hit, Reading, Rule, addresses, assignments, automaton,
    context::Context,
    marks::Marks,
    names::{self, Class, Tagger},
    tables,
};
use crate::{
    Texts,
    text::{Run, View, runs_and_blocks, words},
    topics,
};

/// Nearly every random key has a run of this many letters and digits, and nearly no word.
const LONG_WORD: usize = 16;
/// How many words on either side of a word a detector may look at.
const CONTEXT_WORDS: usize = topics::MAX_WORDS;
const _: () = assert!(names::CONTEXT_WORDS <= CONTEXT_WORDS && addresses::LOOK_AHEAD <= CONTEXT_WORDS);

pub(super) struct Search<'d, 't> {
    detector: &'d Detector,
    texts: &'t Texts,
    view: &'t View,
    bytes: &'t [u8],
    found: Reading<'d>,
    context: Context<'t>,
    /// The end of the last number that can be nothing else. No pattern is tried inside it.
    settled: usize,
    /// The end of the last labelled secret. An operator inside it is part of it.
    secret_end: usize,
    /// How far the search for addresses has read.
    addresses_from: usize,
}

impl<'d, 't> Search<'d, 't> {
    pub(super) fn new(detector: &'d Detector, texts: &'t Texts, view: &'t View) -> Self {
        let bytes = view.read(texts.as_str()).as_bytes();
        Self {
            detector,
            texts,
            view,
            bytes,
            found: Reading::default(),
            context: Context::new(texts, view),
            settled: 0,
            secret_end: 0,
            addresses_from: 0,
        }
    }

    pub(super) fn run(mut self) -> Reading<'d> {
        if !self.bytes.is_empty() {
            let marks = Marks::new(self.bytes, &self.detector.automaton.openings);
            self.read_words(&marks);
            let by_words = self.found.hits.len();
            self.read_shapes(&marks);
            // Of two hits on one span the first counts, and a shape says more than words do.
            self.found.hits.rotate_left(by_words);
            self.read_tables();
        }
        self.found
    }

    /// Reads the words that could be of interest, and fills in `marks`.
    #[inline(never)]
    fn read_words(&mut self, marks: &Marks<'_>) {
        let (triggers, bytes) = (&self.detector.triggers, self.bytes);
        let (mut tagger, note) = (Tagger::new(bytes), |block: &_| marks.note_block(block));
        runs_and_blocks(bytes, CONTEXT_WORDS, CONTEXT_WORDS, note, |run| {
            triggers.pick(bytes, run).for_each(|index| {
                let Some(word) = run.word(index) else { return };
                marks.note_word(word.start);
                self.read_word(&mut tagger, run, index, word);
            });
        });
        self.accept_names(tagger.finish());
    }

    /// Looks for addresses at a number, and for names and terms at any other word.
    #[inline]
    fn read_word(&mut self, tagger: &mut Tagger<'_>, run: &Run<'_>, index: usize, word: Range<usize>) {
        let (first, key) = (self.bytes[word.start], words::key(self.bytes, &word));
        let is_listed = self.detector.triggers.may_have(key);
        if first.is_ascii_digit() {
            self.read_address(run, index, word.clone());
        } else if first.is_ascii_uppercase() | is_listed {
            tagger.read(run, index, key, &word);
        }
        if is_listed {
            self.read_listed(run, index, key, word.end);
        }
        if word.len() >= LONG_WORD
            && let Some(rule) = self.detector.for_long_words
        {
            self.check(&self.detector.rules[rule], word);
        }
    }

    #[inline(never)]
    fn read_address(&mut self, run: &Run<'_>, index: usize, number: Range<usize>) {
        let (grammar, bytes) = (&self.detector.grammar, self.bytes);
        if number.start >= self.addresses_from && grammar.may_be_house_number(bytes, run, index) {
            self.addresses_from = grammar.parse(bytes, number, |rule, range| self.accept(rule, range));
        }
    }

    /// Tries the patterns at each opener, and the labels before each operator.
    #[inline(never)]
    fn read_shapes(&mut self, marks: &Marks<'_>) {
        let mut patterns = self.detector.automaton.search(self.bytes);
        for (openers, operators) in marks.by_block() {
            for start in openers {
                if start >= self.settled {
                    self.match_patterns(&mut patterns, start);
                }
            }
            operators.for_each(|operator| self.read_assignment(operator));
        }
    }

    #[inline(never)]
    fn match_patterns(&mut self, patterns: &mut automaton::Search<'_>, start: usize) {
        let mut phone_end = 0;
        for (rule, ends) in patterns.matches_at(start) {
            let (check, settled) = (self.detector.rules[rule].check, self.settled);
            // A shorter match of a rule is tried only when its longer ones fail.
            let mut ends = ends.iter().copied().rev().take_while(|&end| end > settled);
            let Some(end) = ends.find(|&end| self.accept(rule, start..end)) else { continue };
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

    #[inline(never)]
    fn read_listed(&mut self, run: &Run<'_>, index: usize, key: WordKey, end: usize) {
        if self.detector.triggers.ends_term(key) {
            self.match_terms(end);
        }
        for (range, term) in self.detector.topics.around(self.bytes, run, index, key) {
            self.found.terms.push((self.view.locate(range, self.texts.as_str()), term));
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
        let Detector { tagged, rules, .. } = self.detector;
        self.found.hits.reserve(names.len());
        for (class, range) in names {
            if let Some(&(_, rule)) = tagged.iter().find(|(tagged, _)| *tagged == class) {
                self.report(&rules[rule], range);
            }
        }
    }

    #[inline]
    fn accept(&mut self, index: usize, matched: Range<usize>) -> bool {
        self.context.is_cued(self.detector, index, &matched)
            && self.check(&self.detector.rules[index], matched)
    }

    #[inline(never)]
    fn check(&mut self, rule: &'d Rule, matched: Range<usize>) -> bool {
        let value = rule.value_in(self.bytes, matched).and_then(|value| rule.check.apply(self.bytes, value));
        value.is_some_and(|value| !self.context.is_vetoed(rule, value.start) && self.report(rule, value))
    }

    fn report(&mut self, rule: &'d Rule, range: Range<usize>) -> bool {
        let range = self.view.locate(range, self.texts.as_str());
        let stands = !range.is_empty() && (!rule.guesses() || self.texts.is_free_text(range.start));
        self.found.hits.extend(stands.then_some(Hit { rule, range }));
        stands
    }
}
