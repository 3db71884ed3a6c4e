//! From what detectors found to every finding: known values are added, and owners are named.

use std::{cmp::Reverse, collections::BTreeSet, ops::Range, sync::Arc};

use compact_str::CompactString;
use foldhash::HashMap;
use maskgate_schemas::Pseudonym;
use maskgate_vocab::{Kind, Topics};

use crate::{
    Canonical, Filter, Heed, Inspection, Known, KnownValues, Reach, Source, Spotter, Texts, Withheld, health,
    inspection::{MASKED_RULE, REGISTERED_RULE, TERM_RULE},
    known::{national_form, sight},
    text::Run,
    topics::{self, Search, Term},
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

/// An inspection with every place that may hold a known value. What the store knows of
/// [`Sightings::forms`] settles which do.
pub struct Sightings<'r> {
    spotter: &'r Spotter,
    texts: Texts,
    sets: Vec<&'r KnownValues>,
    forms: Vec<Canonical>,
    /// For each of `forms`, the first finding that has it.
    first_findings: Vec<Option<usize>>,
    /// Each finding, its form and, for an international phone number, its national form.
    findings: Vec<(Finding, usize, Option<usize>)>,
    sighted: Vec<(Range<usize>, usize)>,
    names_subject: bool,
    heed: Heed,
    terms: Vec<(Range<usize>, &'static Term)>,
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

impl<'r> Inspection<'r> {
    /// Looks for the terms, for the values in `sets` and `stored`, and for more copies of what was found.
    /// Where two sets give a value an owner, the earlier one's counts.
    pub fn sight(self, sets: &[&'r KnownValues], stored: &Filter) -> Sightings<'r> {
        let Self { rules, texts, views, mut findings, names_subject, heed } = self;
        findings.retain(|finding| !rules.spotter.is_inside_mask(texts.as_str(), &finding.range));
        findings.sort_by_key(Finding::order);
        let mut forms = Forms::with_capacity(findings.len());
        let findings: Vec<_> = findings
            .into_iter()
            .map(|finding| {
                let text = &texts.as_str()[finding.range.clone()];
                let national = (finding.kind == "phone").then(|| national_form(text)).flatten();
                let (form, national) =
                    (forms.number(Canonical::of(text)), national.map(|form| forms.number(form)));
                (finding, form, national)
            })
            .collect();

        let unseen: Vec<_> = forms
            .list
            .iter()
            .filter(|form| !stored.may_hold(form) && form.reach() != Reach::Nowhere)
            .collect();
        let found_here = Filter::with_capacity(unseen.len());
        unseen.into_iter().for_each(|form| found_here.insert(form));

        let sets: Vec<_> = sets.iter().copied().chain([&rules.terms]).collect();
        let filters: Vec<_> = sets.iter().map(|set| &set.filter).chain([stored, &found_here]).collect();
        let (mut sighted, mut terms, mut search) = (Vec::new(), Vec::new(), Search::default());
        for view in &views {
            let plain = view.read(texts.as_str());
            let mut found = |range, term| terms.push((view.locate(range, texts.as_str()), term));
            let of_topics = (heed != Heed::Ignore)
                .then_some(|run: &Run<'_>| search.run(plain.as_bytes(), run, &mut found));
            sighted.extend(sight(plain.as_bytes(), &filters, of_topics).into_iter().map(|range| {
                let form = forms.number(Canonical::of_plain(&plain[range.clone()]));
                (view.locate(range, texts.as_str()), form)
            }));
        }

        let mut first_findings = vec![None; forms.list.len()];
        findings
            .iter()
            .enumerate()
            .rev()
            .for_each(|(index, &(_, form, _))| first_findings[form] = Some(index));
        Sightings {
            spotter: &rules.spotter,
            texts,
            sets,
            forms: forms.list,
            first_findings,
            findings,
            sighted,
            names_subject,
            heed,
            terms,
        }
    }
}

impl Sightings<'_> {
    /// The distinct values to ask the store about.
    pub fn forms(&self) -> &[Canonical] {
        &self.forms
    }

    /// `recalled` has what the store knows of each of [`Self::forms`], or is empty if there is no store.
    pub fn resolve(self, recalled: &[Arc<[Known]>]) -> Findings {
        let with_owner = |finding: Finding, form: usize, national: Option<usize>| {
            let text = &self.texts.as_str()[finding.range.clone()];
            let fills_field = || self.texts.is_whole_value(&finding.range);
            let candidates = [form].into_iter().chain(national).flat_map(|form| self.known(form, recalled));
            let owners = candidates
                .filter_map(|known| Some((known, known.owner_of(finding.kind, text, fills_field)?)));
            // Two people's values may share their letters and digits. It is then whoever spells it this way.
            let closest = owners.min_by_key(|(known, _)| {
                known.value.reveal() != text || matches!(known.source, Source::Part(_))
            });
            let stored = || {
                [form]
                    .into_iter()
                    .chain(national)
                    .filter_map(|form| recalled.get(form))
                    .flat_map(|known| known.iter())
            };
            let co_owners = closest
                .filter(|(known, _)| stored().any(|one| std::ptr::eq(one, *known)))
                .and_then(|(_, first)| {
                    let others = stored().filter_map(|known| known.owner_of(finding.kind, text, || false));
                    let others: BTreeSet<_> = others.filter(|other| *other != first).collect();
                    (!others.is_empty()).then(|| others.into_iter().cloned().collect())
                });
            Finding { owner: closest.map(|(_, owner)| owner.clone()), co_owners, ..finding }
        };

        let mut findings: Vec<_> = self
            .findings
            .iter()
            .map(|(finding, form, national)| with_owner(finding.clone(), *form, *national))
            .collect();
        let mut kept = Vec::new();
        for (range, form) in &self.sighted {
            // A detector's own finding, sighted again, needs no help from the fact that it was masked before.
            let is_found = self.is_found(range, *form);
            let found_here = (!is_found).then(|| self.found_here(*form)).flatten();
            for known in self
                .known(*form, recalled)
                .chain(&found_here)
                .filter(|known| !is_found || known.source != Source::Masked)
            {
                let Some(range) = known.locate(&self.texts, range.clone(), &self.forms[*form]) else {
                    continue;
                };
                match rule_name(&known.source) {
                    None => kept.push(range),
                    Some(_) if self.spotter.is_inside_mask(self.texts.as_str(), &range) => {}
                    Some(rule) => {
                        findings.push(with_owner(Finding::new(range, known.kind, rule.into()), *form, None))
                    }
                }
            }
        }
        let topics = topics::recognise(self.heed, &self.texts, &self.terms, &mut findings);
        // Of two findings on one span, the first names the mask, and a term's kind is no guess.
        findings.sort_by_key(|finding| (finding.order(), finding.rule != TERM_RULE));
        findings.dedup_by(|later, first| later.range == first.range && later.kind == first.kind);
        drop_kept(&mut findings, kept);
        if !self.names_subject {
            health::drop_general_talk(&mut findings, &self.texts);
        }
        Findings { texts: self.texts, findings, withheld: Vec::new(), topics }
    }

    fn known<'a>(&'a self, form: usize, recalled: &'a [Arc<[Known]>]) -> impl Iterator<Item = &'a Known> {
        let stored = recalled.get(form).map_or(&[][..], |known| known);
        self.sets.iter().flat_map(move |set| set.get(&self.forms[form])).chain(stored)
    }

    fn is_found(&self, range: &Range<usize>, form: usize) -> bool {
        let before = &self.findings
            [..self.findings.partition_point(|(finding, ..)| finding.range.start <= range.start)];
        before
            .iter()
            .rev()
            .take(4)
            .any(|(finding, found, _)| *found == form && range.end <= finding.range.end)
    }

    fn found_here(&self, form: usize) -> Option<Known> {
        let (finding, ..) = &self.findings[self.first_findings[form]?];
        Some(Known {
            kind: finding.kind,
            value: self.texts.as_str()[finding.range.clone()].into(),
            source: Source::Masked,
        })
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

/// Numbers each distinct form once.
struct Forms {
    list: Vec<Canonical>,
    numbers: HashMap<Canonical, usize>,
}

impl Forms {
    fn with_capacity(capacity: usize) -> Self {
        Self {
            list: Vec::with_capacity(capacity),
            numbers: HashMap::with_capacity_and_hasher(capacity, Default::default()),
        }
    }

    fn number(&mut self, form: Canonical) -> usize {
        *self.numbers.entry(form).or_insert_with_key(|form| {
            self.list.push(form.clone());
            self.list.len() - 1
        })
    }
}
