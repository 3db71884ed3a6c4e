//! From what detectors found to every finding: known values are added, and owners are named.

use std::{cmp::Reverse, collections::BTreeSet, ops::Range, sync::Arc};

use compact_str::CompactString;
use maskgate_schemas::Pseudonym;
use maskgate_vocab::{Kind, Topics};

use crate::{
    Known, Sightings, Source, Texts, Withheld, health,
    inspection::{MASKED_RULE, REGISTERED_RULE, TERM_RULE},
    sightings::Doubtful,
    topics,
};

/// A span of text with a kind, and the rule that found it.
#[derive(Clone)]
pub struct Finding {
    pub range: Range<usize>,
    pub kind: Kind,
    pub rule: CompactString,
    /// The subject to whom the value is registered.
    pub owner: Option<Pseudonym>,
    /// Any others to whom it is, unless it is the named subject's, and so counts as theirs alone.
    pub co_owners: Option<Arc<[Pseudonym]>>,
}

/// All findings in some texts, in order of start and then longest first. They may overlap.
pub struct Findings {
    pub(crate) texts: Texts,
    pub(crate) findings: Vec<Finding>,
    pub(crate) withheld: Vec<Withheld>,
    pub topics: Topics,
}

impl Finding {
    pub(crate) fn new(range: Range<usize>, kind: Kind, rule: CompactString) -> Self {
        Self { range, kind, rule, owner: None, co_owners: None }
    }

    pub(crate) fn order(&self) -> (usize, Reverse<usize>) {
        (self.range.start, Reverse(self.range.end))
    }
}

impl Sightings<'_> {
    /// `recalled` has what the store knows of each of [`Self::forms`], or is empty if there is no store.
    pub fn resolve(mut self, recalled: &[Arc<[Known]>]) -> Findings {
        let (known, kept) = self.known_values(recalled);
        for Doubtful { finding, form, national } in &self.doubtful {
            self.findings[*finding] =
                self.with_owners(self.findings[*finding].clone(), *form, *national, recalled);
        }
        let Self { texts, mut findings, terms, heed, names_subject, .. } = self;
        findings.extend(known);
        let topics = topics::recognise(heed, &texts, &terms, &mut findings);
        // Of two findings on one span, the first names the mask, and a term's kind is no guess.
        findings.sort_by(|a, b| {
            a.order().cmp(&b.order()).then_with(|| (b.rule == TERM_RULE).cmp(&(a.rule == TERM_RULE)))
        });
        findings.dedup_by(|later, first| later.range == first.range && later.kind == first.kind);
        drop_kept(&mut findings, kept);
        if !names_subject {
            health::drop_general_talk(&mut findings, &texts);
        }
        Findings { texts, findings, withheld: Vec::new(), topics }
    }

    /// The findings on known values, and the ranges of those that are never masked.
    fn known_values(&self, recalled: &[Arc<[Known]>]) -> (Vec<Finding>, Vec<Range<usize>>) {
        let (mut findings, mut kept, mut first_findings) =
            (Vec::new(), Vec::new(), vec![None; self.forms.len()]);
        self.doubtful
            .iter()
            .rev()
            .for_each(|one| first_findings[one.form] = Some(&self.findings[one.finding]));
        for (range, form) in &self.sighted {
            // A detector's own finding, sighted again, needs no help from the fact that it was masked before.
            let is_found = self.is_found(range, *form);
            let found_here = first_findings[*form].filter(|_| !is_found);
            let found_here =
                found_here.map(|first| Known::masked(first.kind, self.texts.get(&first.range).into()));
            let all = self.known(*form, recalled).chain(&found_here);
            for known in all.filter(|known| !is_found || known.source != Source::Masked) {
                let Some(range) = known.locate(&self.texts, range.clone(), &self.forms[*form]) else {
                    continue;
                };
                match rule_name(&known.source) {
                    None => kept.push(range),
                    Some(_) if self.spotter.is_inside_mask(self.texts.as_str(), &range) => {}
                    Some(rule) => findings.push(self.with_owners(
                        Finding::new(range, known.kind, rule.into()),
                        *form,
                        None,
                        recalled,
                    )),
                }
            }
        }
        (findings, kept)
    }

    fn with_owners(
        &self,
        finding: Finding,
        form: usize,
        national: Option<usize>,
        recalled: &[Arc<[Known]>],
    ) -> Finding {
        let (text, forms) = (self.texts.get(&finding.range), || [form].into_iter().chain(national));
        let fills_field = || self.texts.is_whole_value(&finding.range);
        let candidates = forms().flat_map(|form| self.known(form, recalled));
        let owners =
            candidates.filter_map(|known| Some((known, known.owner_of(finding.kind, text, fills_field)?)));
        // Two people's values may share their letters and digits. It is then whoever spells it this way.
        let closest = owners
            .min_by_key(|(known, _)| known.value.reveal() != text || matches!(known.source, Source::Part(_)));
        let stored = || forms().filter_map(|form| recalled.get(form)).flat_map(|known| known.iter());
        let co_owners = closest.filter(|(known, _)| stored().any(|one| std::ptr::eq(one, *known))).and_then(
            |(_, first)| {
                let others = stored().filter_map(|known| known.owner_of(finding.kind, text, || false));
                let others: BTreeSet<_> = others.filter(|other| *other != first).collect();
                (!others.is_empty()).then(|| others.into_iter().cloned().collect())
            },
        );
        Finding { owner: closest.map(|(_, owner)| owner.clone()), co_owners, ..finding }
    }

    fn known<'a>(&'a self, form: usize, recalled: &'a [Arc<[Known]>]) -> impl Iterator<Item = &'a Known> {
        let stored = recalled.get(form).map_or(&[][..], |known| known);
        self.sets.iter().flat_map(move |set| set.get(&self.forms[form])).chain(stored)
    }

    fn is_found(&self, range: &Range<usize>, form: usize) -> bool {
        let span = |one: &Doubtful| &self.findings[one.finding].range;
        let before = &self.doubtful[..self.doubtful.partition_point(|one| span(one).start <= range.start)];
        before.iter().rev().take(4).any(|one| one.form == form && range.end <= span(one).end)
    }
}

fn rule_name(source: &Source) -> Option<&'static str> {
    match source {
        Source::Keep => None,
        Source::Term => Some(TERM_RULE),
        Source::Registered(_) | Source::Part(_) => Some(REGISTERED_RULE),
        Source::Masked => Some(MASKED_RULE),
    }
}

/// Drops the findings that lie inside a kept range.
fn drop_kept(findings: &mut Vec<Finding>, mut kept: Vec<Range<usize>>) {
    kept.sort_by_key(|range| range.start);
    let (mut kept, mut kept_until) = (kept.into_iter().peekable(), 0);
    findings.retain(|finding| {
        while let Some(range) = kept.next_if(|range| range.start <= finding.range.start) {
            kept_until = range.end.max(kept_until);
        }
        finding.range.end > kept_until
    });
}
