//! Masks that already stand in an exchange's text: aliases that the recipient knows, and the agent's masks of
//! values that are withheld from it.

use std::ops::Range;

use foldhash::HashSet;
use maskgate_schemas::{Personal, Pseudonym};
use maskgate_vocab::Kind;

use crate::{Canonical, Finding, Findings, Known, KnownValues, Lookout, Texts, inspection::MASKED_RULE};

/// The rules of findings on the agent's masks.
pub(crate) const TRANSLATED_RULE: &str = "translated";
pub(crate) const RETURNED_RULE: &str = maskgate_schemas::Tally::RETURNED_RULE;

/// A mask that the agent holds in place of a value from a masked reply.
pub struct Withheld {
    pub range: Range<usize>,
    pub kind: Kind,
    pub value: Personal,
    pub owner: Option<Pseudonym>,
    /// The mask as the agent got it.
    pub mask: Personal,
    /// Whether the exchange goes to the source that the value came from.
    pub is_returning: bool,
    /// Whether the source wrote it as a JSON number.
    pub is_number: bool,
}

impl Findings {
    pub fn texts(&self) -> &Texts {
        &self.texts
    }

    /// Lets the recipient's own aliases stay, so that masking masked text changes nothing. Each comes with the
    /// value that it stands for. If the text has that value too, the two are different people's.
    pub fn leave_aliases<'a>(&mut self, aliases: impl Iterator<Item = (Range<usize>, &'a Personal)>) {
        let mut aliases = aliases.peekable();
        if aliases.peek().is_some() {
            let found: HashSet<_> =
                self.findings.iter().map(|finding| Canonical::of(self.texts.get(&finding.range))).collect();
            let staying = aliases.filter(|(_, value)| !found.contains(&Canonical::of(value.reveal())));
            self.drop_covered(&staying.map(|(range, _)| range).collect::<Vec<_>>());
        }
    }

    /// Finds each word of a whole name wherever else the text has it. A reply restores such a word of an alias
    /// by itself, and a conversation then sends it back.
    pub fn add_parts_of_names(&mut self) {
        let names = self.findings.iter().filter(|finding| finding.kind == "person");
        let words = names.flat_map(|name| {
            KnownValues::parts_of(name.kind, self.texts.get(&name.range))
                .into_iter()
                .map(|part| (name.kind, part))
        });
        let words = words.filter(|(_, part)| part.starts_with(char::is_uppercase) && !part.contains(' '));
        let parts: KnownValues = words
            .collect::<HashSet<_>>()
            .into_iter()
            .map(|(kind, part)| Known::masked(kind, part.into()))
            .collect();
        let lookout = Lookout::new(&self.texts, &[&parts.filter]);
        let sought: Vec<Vec<_>> = lookout
            .forms()
            .iter()
            .map(|form| parts.get(form).iter().map(|part| (part.clone(), ())).collect())
            .collect();
        let found =
            lookout.resolve(&sought).into_iter().filter(|(range, _)| self.texts.is_free_text(range.start));
        let found: Vec<_> =
            found.map(|(range, (part, ()))| Finding::new(range, part.kind, MASKED_RULE.into())).collect();
        self.findings.extend(found);
        self.findings.sort_by_key(Finding::order);
        self.findings.dedup_by(|later, first| later.range == first.range && later.kind == first.kind);
    }

    /// Makes each mask a finding that is decided as its value would be. `masks` are in order.
    pub fn translate(&mut self, masks: Vec<Withheld>) {
        self.drop_covered(&masks.iter().map(|mask| mask.range.clone()).collect::<Vec<_>>());
        self.findings.extend(masks.iter().map(|mask| {
            let rule = if mask.is_returning { RETURNED_RULE } else { TRANSLATED_RULE };
            Finding { owner: mask.owner.clone(), ..Finding::new(mask.range.clone(), mask.kind, rule.into()) }
        }));
        self.findings.sort_by_key(Finding::order);
        self.withheld = masks;
    }

    /// Drops the findings that have no letter or digit outside `masks`, which are in order.
    pub fn drop_covered(&mut self, masks: &[Range<usize>]) {
        let has_text =
            |range: Range<usize>| !range.is_empty() && self.texts.get(&range).contains(char::is_alphanumeric);
        self.findings.retain(|Finding { range, .. }| {
            let first = masks.partition_point(|mask| mask.end <= range.start);
            let mut inside = masks[first..].iter().take_while(|mask| mask.start < range.end).peekable();
            let is_apart = inside.peek().is_none();
            let rest =
                inside.try_fold(range.start, |from, mask| (!has_text(from..mask.start)).then_some(mask.end));
            is_apart || rest.is_none_or(|from| has_text(from..range.end))
        });
    }

    /// The subject who owns the declared value at `range`.
    pub fn owner(&self, range: &Range<usize>, kind: Kind) -> Option<&Pseudonym> {
        let from = self.findings.partition_point(|finding| finding.range.start < range.start);
        let here = self.findings[from..].iter().take_while(|finding| finding.range.start == range.start);
        here.filter(|finding| finding.range == *range && finding.kind == kind)
            .find_map(|finding| finding.owner.as_ref())
    }
}
