//! The two visitors of outgoing text: one gathers its pieces, and one puts masks in them.

use compact_str::CompactString;
use foldhash::HashSet;
use maskgate_rules::{Decision, Replacement, Texts, TokenId};
use maskgate_wire::{Edit, Place, Protocol, Role, Visitor, splice};

use crate::policy::Fields;

/// Each JSON number that left as a string, with its field's name.
pub type Numbers = HashSet<(CompactString, CompactString)>;

pub struct Gatherer<'a> {
    exempt: Exempt<'a>,
    pub texts: Texts,
    /// What the configuration let pass unread.
    pub uninspected: Vec<String>,
}

/// Meets the same pieces in the same order as the gatherer did, so counting their lengths places each one.
pub struct Masker<'a> {
    exempt: Exempt<'a>,
    protocol: Protocol,
    replacements: &'a [Replacement],
    tokens: &'a [TokenId],
    offset: usize,
    pub numbers: Numbers,
    pub has_masked_base64: bool,
    /// Each mask in a turn that the protocol's signatures cover.
    pub in_turns: Vec<(usize, TokenId)>,
}

/// What is not inspected. Both visitors must agree on it.
#[derive(Clone, Copy)]
struct Exempt<'a> {
    fields: &'a Fields,
    /// Sealed texts that the recipient itself issued.
    issued: Option<&'a HashSet<String>>,
}

impl<'a> Gatherer<'a> {
    pub fn new(fields: &'a Fields, body_bytes: usize) -> Self {
        Self {
            exempt: Exempt { fields, issued: None },
            texts: Texts::with_capacity(body_bytes + 512),
            uninspected: Vec::new(),
        }
    }

    pub fn sparing(self, issued: &'a HashSet<String>) -> Self {
        Self { exempt: Exempt { issued: Some(issued), ..self.exempt }, ..self }
    }

    fn note(&mut self, uninspected: &str) {
        if !self.uninspected.iter().any(|noted| noted == uninspected) {
            self.uninspected.push(uninspected.to_owned());
        }
    }
}

impl<'a> Masker<'a> {
    /// `tokens` has one for each of the decision's replacements.
    pub fn new(fields: &'a Fields, decision: &'a Decision, tokens: &'a [TokenId]) -> Self {
        let (exempt, replacements) = (Exempt { fields, issued: None }, decision.replacements());
        Self {
            exempt,
            protocol: Protocol::Plain,
            replacements,
            tokens,
            offset: 0,
            numbers: Numbers::default(),
            has_masked_base64: false,
            in_turns: Vec::new(),
        }
    }

    pub fn sparing(self, issued: &'a HashSet<String>, protocol: Protocol) -> Self {
        Self { exempt: Exempt { issued: Some(issued), ..self.exempt }, protocol, ..self }
    }
}

impl Exempt<'_> {
    fn covers(self, text: &str, place: &Place<'_>) -> bool {
        text.is_empty() || self.fields.is_clear(place)
    }

    fn covers_sealed(self, text: &str) -> bool {
        self.issued.is_some_and(|issued| issued.contains(text))
    }
}

impl Visitor for Gatherer<'_> {
    fn text(&mut self, text: &str, place: &Place<'_>) -> Vec<Edit> {
        let rule = self.exempt.fields.rule(place);
        if self.exempt.covers(text, place) {
            rule.filter(|rule| rule.kind.is_none()).into_iter().for_each(|rule| self.note(&rule.selector));
        } else if place.role == Role::Name {
            self.texts.push_name(text);
        } else {
            self.texts.push_value(text, place.label, rule.and_then(|rule| rule.kind));
        }
        Vec::new()
    }

    fn allows_opaque(&mut self, media_type: &str, place: &Place<'_>) -> bool {
        self.note(media_type);
        self.exempt.fields.allows(media_type) || self.exempt.fields.is_clear(place)
    }

    fn keeps_sealed(&mut self, text: &str, _: &Place<'_>) -> bool {
        self.exempt.covers_sealed(text)
    }
}

impl Visitor for Masker<'_> {
    fn text(&mut self, text: &str, place: &Place<'_>) -> Vec<Edit> {
        if self.exempt.covers(text, place) {
            return Vec::new();
        }
        let start = self.offset;
        self.offset += text.len() + 1;
        let count =
            self.replacements.iter().take_while(|replacement| replacement.range.start < self.offset).count();
        let (here, tokens) = (
            self.replacements.split_off(..count).unwrap_or_default(),
            self.tokens.split_off(..count).unwrap_or_default(),
        );
        let edits = here
            .iter()
            .zip(tokens)
            .map(|(one, &token)| Edit::new(one.range.start - start..one.range.end - start, one.mask(token)));
        let edits: Vec<_> = edits.collect();
        if let Some(turn) = self.protocol.turn(place) {
            self.in_turns.extend(tokens.iter().map(|&token| (turn, token)));
        }
        self.has_masked_base64 |= place.is_encoded && !edits.is_empty();
        if place.role == Role::Number && !edits.is_empty() {
            self.numbers.insert((place.label.into(), splice(text, &edits).into()));
        }
        edits
    }

    fn keeps_sealed(&mut self, text: &str, _: &Place<'_>) -> bool {
        self.exempt.covers_sealed(text)
    }
}
