//! The words around a match: the cues that call for a rule, and the vetoes that forbid it.

use std::{borrow::Cow, ops::Range};

use smallvec::SmallVec;

use super::{Detector, Rule};
use crate::{
    Texts,
    text::{
        View, plain,
        scan::{Offsets, bits, padded_blocks, within},
        words::{self, is_word_byte},
    },
};

/// How far before a value a cue or a veto may stand.
const CONTEXT_BYTES: usize = 48;

type Cued = SmallVec<usize, 8>;

pub(super) struct Context<'t> {
    texts: &'t Texts,
    view: &'t View,
    bytes: &'t [u8],
    /// The last place whose cues were read, and the rules that they call for.
    cued: (usize, Cued),
}

impl<'t> Context<'t> {
    pub(super) fn new(texts: &'t Texts, view: &'t View) -> Self {
        Self { texts, view, bytes: view.read(texts.as_str()).as_bytes(), cued: (usize::MAX, Cued::new()) }
    }

    /// Whether `rule` has the cue that it needs for `value`, if it needs one.
    #[inline]
    pub(super) fn is_cued(&mut self, detector: &Detector, rule: usize, value: &Range<usize>) -> bool {
        let Rule { cues, cues_after, .. } = &detector.rules[rule];
        cues.is_empty()
            || self.cued_at(detector, value.start).contains(&rule)
            || (!cues_after.is_empty() && self.is_followed_by(cues_after, value.end))
    }

    #[inline]
    fn cued_at(&mut self, detector: &Detector, start: usize) -> &[usize] {
        if self.cued.0 != start {
            self.cued = (start, self.cues_before(detector, start));
        }
        &self.cued.1
    }

    /// Whether one of `cues` is the word after `end`.
    fn is_followed_by(&self, cues: &[String], end: usize) -> bool {
        let ([b' ', b'(', rest @ ..] | [b' ' | b'-', rest @ ..]) = &self.bytes[end..] else { return false };
        cues.iter().any(|cue| {
            rest.split_at_checked(cue.len()).is_some_and(|(word, after)| {
                word.eq_ignore_ascii_case(cue.as_bytes()) && !after.first().copied().is_some_and(is_word_byte)
            })
        })
    }

    /// The rules whose cues stand before `start`, with no other number and no end of a sentence between.
    #[inline(never)]
    fn cues_before(&self, detector: &Detector, start: usize) -> Cued {
        let context = self.before(start);
        let context = context.trim_ascii_end();
        let is_stop = |at: usize| match context[at..] {
            [b'0'..=b'9' | b'\n', ..] => true,
            // A short word before a full stop is an abbreviation, as in "Tel. No. 5550100".
            [b'.', b' ', b'A'..=b'Z', ..] => words::before(context, at).is_none_or(|word| word.len() > 4),
            _ => false,
        };
        let may_stop = |b| within(b, b'.', b'9') | within(b, b'\n', b'\n');
        let last_stop = |(first, block)| Offsets::new(first, bits(&block, may_stop)).rfind(|&at| is_stop(at));
        let from = padded_blocks(context).rev().find_map(last_stop).map_or(0, |at| at + 1);
        let mut rules = Cued::new();
        detector.cues.within(&context[from..], |&rule| rules.push(rule));
        rules
    }

    pub(super) fn is_vetoed(&self, rule: &Rule, start: usize) -> bool {
        rule.veto.as_ref().is_some_and(|veto| veto.is_match(&self.before(start)))
    }

    /// The words just before `start`. Near the start of a field, its name comes first.
    fn before(&self, start: usize) -> Cow<'t, [u8]> {
        let before = &self.bytes[start.saturating_sub(CONTEXT_BYTES)..start];
        let before = &before[memchr::memrchr(0, before).map_or(0, |zero| zero + 1)..];
        let field = || self.texts.field_at(self.view.locate(start..start, self.texts.as_str()).start);
        match (before.len() < CONTEXT_BYTES).then(field).flatten() {
            Some((_, label)) => [plain(label).as_bytes(), b": ", before].concat().into(),
            None => before.into(),
        }
    }
}
