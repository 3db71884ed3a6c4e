//! The two visitors of outgoing text: one gathers its pieces, and one puts masks in them.

use compact_str::CompactString;
use foldhash::HashSet;
use maskgate_rules::{Decision, Replacement, Texts, TokenId};
use maskgate_wire::{Edit, Place, Role, Visitor, splice};

use crate::policy::Fields;

/// Each JSON number that left as a string, with its field's name.
pub type Numbers = HashSet<(CompactString, CompactString)>;

pub struct Gatherer<'a> {
    fields: &'a Fields,
    pub texts: Texts,
    /// What the configuration let pass unread.
    pub uninspected: Vec<String>,
}

/// Meets the same pieces in the same order as the gatherer did, so counting their lengths places each one.
pub struct Masker<'a> {
    fields: &'a Fields,
    replacements: &'a [Replacement],
    tokens: &'a [TokenId],
    offset: usize,
    pub numbers: Numbers,
}

impl<'a> Gatherer<'a> {
    pub fn new(fields: &'a Fields, body_bytes: usize) -> Self {
        Self { fields, texts: Texts::with_capacity(body_bytes + 512), uninspected: Vec::new() }
    }
}

impl<'a> Masker<'a> {
    /// `tokens` has one for each of the decision's replacements.
    pub fn new(fields: &'a Fields, decision: &'a Decision, tokens: &'a [TokenId]) -> Self {
        Self { fields, replacements: decision.replacements(), tokens, offset: 0, numbers: Numbers::default() }
    }
}

fn is_inspected(fields: &Fields, text: &str, place: &Place<'_>) -> bool {
    !text.is_empty() && !fields.is_clear(place)
}

impl Visitor for Gatherer<'_> {
    fn text(&mut self, text: &str, place: &Place<'_>) -> Vec<Edit> {
        let rule = self.fields.rule(place);
        if !is_inspected(self.fields, text, place) {
            let unlisted =
                rule.filter(|rule| rule.kind.is_none() && !self.uninspected.contains(&rule.selector));
            self.uninspected.extend(unlisted.map(|rule| rule.selector.clone()));
        } else if place.role == Role::Name {
            self.texts.push_name(text);
        } else {
            self.texts.push_value(text, place.label, rule.and_then(|rule| rule.kind));
        }
        Vec::new()
    }
}

impl Visitor for Masker<'_> {
    fn text(&mut self, text: &str, place: &Place<'_>) -> Vec<Edit> {
        if !is_inspected(self.fields, text, place) {
            return Vec::new();
        }
        let start = self.offset;
        self.offset += text.len() + 1;
        let count =
            self.replacements.iter().take_while(|replacement| replacement.range.start < self.offset).count();
        let here = self
            .replacements
            .split_off(..count)
            .unwrap_or_default()
            .iter()
            .zip(self.tokens.split_off(..count).unwrap_or_default());
        let edits: Vec<_> = here
            .map(|(one, &token)| Edit::new(one.range.start - start..one.range.end - start, one.mask(token)))
            .collect();
        if place.role == Role::Number && !edits.is_empty() {
            self.numbers.insert((place.label.into(), splice(text, &edits).into()));
        }
        edits
    }
}
