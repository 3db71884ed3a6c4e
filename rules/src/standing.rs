//! Masks that already stand in an exchange's text: aliases that the recipient knows, and the agent's masks of
//! values that are withheld from it.

use std::ops::Range;

use foldhash::HashSet;
use maskgate_schemas::{Personal, Pseudonym};
use maskgate_vocab::Kind;

use crate::{Canonical, Finding, Findings, Texts};

/// The rules of findings on the agent's masks.
pub(crate) const TRANSLATED_RULE: &str = "translated";
pub(crate) const RETURNED_RULE: &str = "returned";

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
