//! The two visitors of text that is inspected: one gathers its pieces, and one patches them.

use std::{iter::Peekable, ops::Range, sync::Arc, vec};

use compact_str::CompactString;
use foldhash::HashSet;
use maskgate_rules::{Decision, Texts, TokenId, household::Scout};
use maskgate_schemas::Action;
use maskgate_store::Entry;
use maskgate_wire::{Edit, Place, Protocol, Role, Visitor, splice};

use crate::policy::Fields;

/// Each JSON number that left as a string, with its field's name.
pub type Numbers = HashSet<(CompactString, CompactString)>;

/// Replaces a range of the gathered texts. A list of patches is in order and free of overlaps.
pub struct Patch {
    pub range: Range<usize>,
    pub with: CompactString,
    /// Stands for the mask in the fingerprint of a turn.
    pub token: TokenId,
    /// Whether it stands for a JSON number, if it is all of a string.
    pub is_number: bool,
}

pub struct Gatherer<'a> {
    exempt: Exempt<'a>,
    pub texts: Texts,
    /// What the configuration let pass unread.
    pub uninspected: Vec<String>,
    /// Is shown whole documents, and the text that is exempt.
    pub scout: Option<&'a mut Scout>,
}

/// Meets the same pieces in the same order as the gatherer did, so counting their lengths places each one.
pub struct Masker<'a> {
    exempt: Exempt<'a>,
    protocol: Protocol,
    patches: Peekable<vec::IntoIter<Patch>>,
    /// How much text it has met.
    pub offset: usize,
    is_number: bool,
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

impl Patch {
    /// `entries` has one for each of the decision's replacements.
    pub fn all(decision: &Decision, entries: &[Option<Arc<Entry>>]) -> Vec<Self> {
        let patches = decision.replacements().iter().zip(entries).map(|(one, entry)| {
            let (token, alias) =
                entry.as_ref().map_or((TokenId(0), None), |entry| (entry.token, entry.alias.as_deref()));
            let is_number = one.withheld.as_ref().is_some_and(|withheld| withheld.is_number)
                && matches!(one.action, Action::Clear | Action::Alias);
            Self { range: one.range.clone(), with: decision.mask(one, token, alias), token, is_number }
        });
        patches.collect()
    }
}

impl<'a> Gatherer<'a> {
    pub fn new(fields: &'a Fields, body_bytes: usize) -> Self {
        Self {
            exempt: Exempt { fields, issued: None },
            texts: Texts::with_capacity(body_bytes + 512),
            uninspected: Vec::new(),
            scout: None,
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
    pub fn new(fields: &'a Fields, patches: Vec<Patch>) -> Self {
        Self {
            exempt: Exempt { fields, issued: None },
            protocol: Protocol::Plain,
            patches: patches.into_iter().peekable(),
            is_number: false,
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

    fn allows(self, media_type: &str, place: &Place<'_>) -> bool {
        self.fields.allows(media_type) || self.fields.is_clear(place)
    }

    /// `image/*` promises images without their metadata, so it spares none.
    fn spares(self, media_type: &str, place: &Place<'_>) -> bool {
        let is_named = || self.fields.media_types.iter().any(|named| named == media_type || named == "*/*");
        self.fields.is_clear(place)
            || if media_type.starts_with("image/") { is_named() } else { self.fields.allows(media_type) }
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
            self.scout.iter_mut().for_each(|scout| scout.spare(text));
        } else if place.role == Role::File {
            self.texts.push_file(text);
        } else if place.role == Role::Name {
            self.texts.push_name(text);
        } else {
            self.texts.push_value(text, place.label, rule.and_then(|rule| rule.kind));
        }
        Vec::new()
    }

    fn document(&mut self, text: &str) {
        self.scout.iter_mut().for_each(|scout| scout.read(text));
    }

    fn allows_opaque(&mut self, media_type: &str, place: &Place<'_>) -> bool {
        let is_allowed = self.exempt.allows(media_type, place);
        if is_allowed {
            self.note(media_type);
        }
        is_allowed
    }

    fn spares(&self, media_type: &str, place: &Place<'_>) -> bool {
        self.exempt.spares(media_type, place)
    }

    fn protects(&self, place: &Place<'_>) -> bool {
        !self.exempt.fields.is_clear(place)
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
        let is_file = place.role == Role::File;
        self.offset += if is_file { Texts::FILE.len() } else { text.len() } + 1;
        let (turn, mut edits) = (self.protocol.turn(place), Vec::new());
        while let Some(Patch { range, with, token, is_number }) =
            self.patches.next_if(|patch| patch.range.start < self.offset)
        {
            self.in_turns.extend(turn.map(|turn| (turn, token)));
            self.is_number = is_number && range.len() == text.len();
            edits.push(Edit::new(
                if is_file { 0..text.len() } else { range.start - start..range.end - start },
                with,
            ));
        }
        self.has_masked_base64 |= place.is_encoded && !edits.is_empty();
        if place.role == Role::Number && !edits.is_empty() {
            self.numbers.insert((place.label.into(), splice(text, &edits).into()));
        }
        edits
    }

    fn allows_opaque(&mut self, media_type: &str, place: &Place<'_>) -> bool {
        self.exempt.allows(media_type, place)
    }

    fn spares(&self, media_type: &str, place: &Place<'_>) -> bool {
        self.exempt.spares(media_type, place)
    }

    fn protects(&self, place: &Place<'_>) -> bool {
        !self.exempt.fields.is_clear(place)
    }

    fn was_number(&self, _: &str, place: &Place<'_>) -> bool {
        self.is_number || place.role == Role::Number
    }

    fn keeps_sealed(&mut self, text: &str, _: &Place<'_>) -> bool {
        self.exempt.covers_sealed(text)
    }
}
