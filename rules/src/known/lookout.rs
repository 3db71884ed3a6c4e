//! Finds where a text spells values that each stand for something else, such as aliases in a reply.

use std::{cmp::Reverse, ops::Range};

use percent_encoding::percent_encode_byte;

use super::{Canonical, Filter, Forms, Known, Searcher};
use crate::{Texts, text::View};

/// The runs of words that some filters may hold. What is known of [`Lookout::forms`] settles which count.
pub struct Lookout<'t> {
    texts: &'t Texts,
    forms: Vec<Canonical>,
    /// In order of start and then longest first, each with its form.
    runs: Vec<(Range<usize>, usize)>,
}

impl<'t> Lookout<'t> {
    pub fn new(texts: &'t Texts, filters: &[&Filter]) -> Self {
        let (text, mut forms, mut runs) = (texts.as_str(), Forms::default(), Vec::new());
        let mut searcher = Searcher::new(filters);
        if !searcher.is_idle() {
            for view in View::both(text, texts.span()) {
                let plain = view.read(text);
                searcher.search(plain.as_bytes(), |range, _, _| {
                    let form = forms.number(Canonical::of_plain(&plain[range.clone()]));
                    runs.push((view.locate(range, text), form));
                });
            }
        }
        runs.sort_by_key(|(range, _)| (range.start, Reverse(range.end)));
        runs.dedup();
        Self { texts, forms: forms.list, runs }
    }

    pub fn forms(&self) -> &[Canonical] {
        &self.forms
    }

    pub(crate) fn runs(&self) -> impl Iterator<Item = &Range<usize>> {
        self.runs.iter().map(|(range, _)| range)
    }

    /// The places, in order and free of overlaps, that spell one of the values sought. `sought` has a list for
    /// each of [`Self::forms`]. The value that is spelt exactly wins, or else the first.
    pub fn resolve<'s, T>(
        &self,
        sought: &'s [impl AsRef<[(Known, T)]>],
    ) -> Vec<(Range<usize>, &'s (Known, T))> {
        let mut found: Vec<(Range<usize>, _)> = Vec::new();
        for (range, form) in &self.runs {
            let reached = found.last().map_or(0, |(last, _)| last.end);
            let located =
                sought[*form].as_ref().iter().filter(|_| range.start >= reached).filter_map(|one| {
                    let range = one.0.locate(self.texts, range.clone(), &self.forms[*form])?;
                    Some((self.with_encoded_sign(range, one.0.value.reveal()), one))
                });
            let closest =
                located.min_by_key(|(range, (known, _))| self.texts.get(range) != known.value.reveal());
            found.extend(closest.map(|(range, one)| (range.start.max(reached)..range.end, one)));
        }
        found
    }

    /// Widens `range` over the sign that `value` starts with, where a URL has it as `%2B` or the like.
    fn with_encoded_sign(&self, range: Range<usize>, value: &str) -> Range<usize> {
        let encoded = value.bytes().next().filter(u8::is_ascii_punctuation).map_or("", percent_encode_byte);
        let start = range.start.checked_sub(encoded.len());
        let before = |&start: &usize| {
            self.texts.as_str().as_bytes()[start..range.start].eq_ignore_ascii_case(encoded.as_bytes())
        };
        start.filter(before).unwrap_or(range.start)..range.end
    }
}
