//! A recipient's `fields` rules, and the media types that it may have `uninspected`.

use maskgate_vocab::Kind;
use maskgate_wire::{Mark, Marks, Place, Role, Selector};

#[derive(Default)]
pub struct Fields {
    pub marks: Marks,
    pub(super) rules: Vec<FieldRule>,
    /// Each is a media type, `type/*` or `*/*`.
    pub media_types: Vec<String>,
}

pub struct FieldRule {
    /// As the configuration writes it.
    pub selector: String,
    /// A rule without a kind lets its field leave uninspected.
    pub kind: Option<Kind>,
}

impl Fields {
    pub fn add(&mut self, selector: &Selector, rule: FieldRule) {
        self.marks.insert(selector, Mark::Field(self.rules.len()));
        self.rules.push(rule);
    }

    /// Only the rules that give a kind.
    pub fn masking(&self) -> Self {
        let mut masking = Self::default();
        for FieldRule { selector, kind } in self.rules.iter().filter(|rule| rule.kind.is_some()) {
            selector.parse().iter().for_each(|parsed| {
                masking.add(parsed, FieldRule { selector: selector.clone(), kind: *kind })
            });
        }
        masking
    }

    pub fn rule(&self, place: &Place<'_>) -> Option<&FieldRule> {
        if let Some(Mark::Field(index)) = place.mark { self.rules.get(index) } else { None }
    }

    pub fn allows(&self, media_type: &str) -> bool {
        let covers = |pattern: &String| {
            pattern
                .strip_suffix('*')
                .map_or(pattern == media_type, |start| start == "*/" || media_type.starts_with(start))
        };
        self.media_types.iter().any(covers)
    }

    /// Whether text at `place` leaves uninspected. Loose text might be any field of a body.
    pub fn is_clear(&self, place: &Place<'_>) -> bool {
        match place.role {
            Role::Loose => {
                self.rules.iter().any(|rule| rule.kind.is_none() && rule.selector.starts_with('$'))
            }
            _ => self.rule(place).is_some_and(|rule| rule.kind.is_none()),
        }
    }
}
