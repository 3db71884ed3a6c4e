//! Where known values may stand in an inspection's text, and which of them the store must be asked about.

use std::ops::Range;

use foldhash::HashSet;

use crate::{
    Canonical, Filter, Finding, Heed, Inspection, KnownValues, Reach, Spotter, Texts,
    known::{Digest, Forms, Round, Sighting, national_form},
    stretch::{self, Stretch},
    text::is_plain,
    topics::Term,
};

/// How much punctuation a finding may have before its first word, as in `(+44)`.
const MAX_OPENING: usize = 4;

/// An inspection with every place that may hold a known value. What the store knows of
/// [`Sightings::forms`] settles which do.
pub struct Sightings<'r> {
    pub(crate) spotter: &'r Spotter,
    pub(crate) texts: Texts,
    pub(crate) sets: Vec<&'r KnownValues>,
    pub(crate) forms: Vec<Canonical>,
    pub(crate) findings: Vec<Finding>,
    /// The findings that may have an owner or a copy, in order.
    pub(crate) doubtful: Vec<Doubtful>,
    /// Each with its form.
    pub(crate) sighted: Vec<(Range<usize>, usize)>,
    pub(crate) names_subject: bool,
    pub(crate) heed: Heed,
    pub(crate) terms: Vec<(Range<usize>, &'static Term)>,
}

pub(crate) struct Doubtful {
    pub(crate) finding: usize,
    pub(crate) form: usize,
    /// The national form of an international phone number.
    pub(crate) national: Option<usize>,
}

/// Pairs sightings with findings. Most are only a finding seen again, and say nothing new.
struct Pairing<'a> {
    texts: &'a Texts,
    findings: &'a [Finding],
    /// For each finding, the digest of a sighting that spells it.
    digests: Vec<Option<Digest>>,
    /// The values that are marked, or that stand somewhere without being a finding there.
    telling: HashSet<Digest>,
}

impl<'r> Inspection<'r> {
    /// Looks for the terms, for the values in `sets` and `stored`, and for more copies of what was found.
    /// Where two sets give a value an owner, the earlier one's counts.
    pub fn sight(self, sets: &[&'r KnownValues], stored: &Filter) -> Sightings<'r> {
        let Self { rules, texts, stretches, mut findings, terms, names_subject, heed } = self;
        findings.retain(|finding| !rules.spotter.is_inside_mask(texts.as_str(), &finding.range));
        findings.sort_by_key(Finding::order);
        let sets: Vec<_> = sets.iter().copied().chain([&rules.terms]).collect();
        let filters: Vec<_> = sets.iter().map(|set| &set.filter).chain([stored]).collect();

        let mut pairing = Pairing::new(&texts, &findings);
        let (known, were_still) = stretch::search(&stretches, &texts, &filters, Round::Known);
        pairing.add(&known);
        // A value that was stored in the middle of that search may have been seen only in its later copies.
        if !were_still {
            pairing.digests.fill(None);
        }
        let found_here = pairing.unseen().map_or_else(Vec::new, |unseen| {
            stretch::search(&stretches, &texts, &[&unseen], Round::FoundHere).0
        });
        pairing.add(&found_here);

        let mut forms = Forms::default();
        let doubtful = pairing.doubtful(&mut forms);
        let telling =
            known.iter().chain(&found_here).filter(|(_, one)| pairing.telling.contains(&one.digest));
        let sighted = telling
            .map(|(stretch, one)| (stretch.range(one), forms.number(stretch.form(&texts, one))))
            .collect();
        let (spotter, forms) = (&rules.spotter, forms.list);
        Sightings { spotter, texts, sets, forms, findings, doubtful, sighted, names_subject, heed, terms }
    }
}

impl Sightings<'_> {
    /// The distinct values to ask the store about.
    pub fn forms(&self) -> &[Canonical] {
        &self.forms
    }

    /// Whether nothing was found, whatever the store knows.
    pub fn is_empty(&self) -> bool {
        self.findings.is_empty() && self.sighted.is_empty()
    }
}

impl<'a> Pairing<'a> {
    fn new(texts: &'a Texts, findings: &'a [Finding]) -> Self {
        Self { texts, findings, digests: vec![None; findings.len()], telling: HashSet::default() }
    }

    /// `sighted` are in order of start.
    fn add(&mut self, sighted: &[(&Stretch, Sighting)]) {
        let mut first = 0;
        for (stretch, sighting) in sighted {
            let (words, mut is_found) = (stretch.range(sighting), false);
            first += self.findings[first..]
                .iter()
                .take_while(|one| one.range.start + MAX_OPENING < words.start)
                .count();
            let near = self.findings[first..].iter().take_while(|one| one.range.start <= words.start);
            for (finding, digest) in near.zip(&mut self.digests[first..]) {
                if words.end <= finding.range.end && spells(self.texts, stretch, sighting, &finding.range) {
                    (*digest, is_found) = (Some(sighting.digest), true);
                }
            }
            if sighting.is_marked || !is_found {
                self.telling.insert(sighting.digest);
            }
        }
    }

    /// The values of the findings that no search has seen, unless there are none to look for.
    fn unseen(&self) -> Option<Filter> {
        let unseen = self.findings.iter().zip(&self.digests).filter(|(_, digest)| digest.is_none());
        let forms = unseen.map(|(finding, _)| Canonical::of(self.texts.get(&finding.range)));
        let forms: HashSet<_> = forms.filter(|form| form.reach() != Reach::Nowhere).collect();
        let filter = (!forms.is_empty()).then(|| Filter::with_capacity(forms.len()))?;
        forms.iter().for_each(|form| filter.insert(form));
        Some(filter)
    }

    fn doubtful(&self, forms: &mut Forms) -> Vec<Doubtful> {
        let doubtful =
            self.findings.iter().zip(&self.digests).enumerate().filter_map(|(index, (finding, digest))| {
                let text = self.texts.get(&finding.range);
                let national = (finding.kind == "phone").then(|| national_form(text)).flatten();
                (national.is_some() || digest.is_none_or(|digest| self.telling.contains(&digest))).then(
                    || Doubtful {
                        finding: index,
                        form: forms.number(Canonical::of(text)),
                        national: national.map(|form| forms.number(form)),
                    },
                )
            });
        doubtful.collect()
    }
}

/// Whether `sighting`, which lies inside `finding`, has its form.
fn spells(texts: &Texts, stretch: &Stretch, sighting: &Sighting, finding: &Range<usize>) -> bool {
    let (words, text) = (stretch.range(sighting), texts.get(finding));
    let is_edge =
        |range: Range<usize>| !texts.as_str().as_bytes()[range].iter().any(u8::is_ascii_alphanumeric);
    is_edge(finding.start..words.start)
        && is_edge(words.end..finding.end)
        && (is_plain(text) || stretch.form(texts, sighting) == Canonical::of(text))
}
