//! A span that does not leave as it is, and what stands in its place.

use std::ops::Range;

use compact_str::CompactString;
use maskgate_schemas::{Action, Personal, Pseudonym};
use maskgate_vocab::Kind;

use crate::{
    Alias, Finding, Texts, TokenId, Withheld,
    inspection::{FIELD_RULE, MASKED_RULE, REGISTERED_RULE, TERM_RULE},
    mask::{generalize::generalize, percent, redaction},
    text::plain,
};

/// Replacements are in order and never overlap. Only a withheld value has one whose action is `clear`.
/// A large body has a hundred thousand, so what few of them need is boxed.
pub struct Replacement {
    pub range: Range<usize>,
    pub kind: Kind,
    pub action: Action,
    pub rule: CompactString,
    pub owner: Option<Pseudonym>,
    /// Whether the span may hold other values: it joins several findings, or is a whole field, a secret, or a
    /// name with more words or another order than usual.
    pub is_composite: bool,
    pub withheld: Option<Box<Withheld>>,
    /// The value, if the span spells it in percent-encoding. Its mask is then spelt that way too.
    decoded: Option<Box<Personal>>,
    /// The length of the finding that gave the span its kind.
    longest: u32,
}

/// Puts `finding` under the last replacement if they overlap, or else under a new one, and returns its index.
/// A joined span takes the strictest action, and the kind of the longest finding with such an action.
pub(crate) fn cover(replacements: &mut Vec<Replacement>, finding: &Finding, action: Action) -> usize {
    let Finding { range, kind, rule, owner, .. } = finding.clone();
    let is_composite = rule == FIELD_RULE || kind == "secret";
    let own = Replacement {
        longest: range.len() as u32,
        range,
        kind,
        action,
        rule,
        owner,
        is_composite,
        withheld: None,
        decoded: None,
    };
    match replacements.last_mut().filter(|last| own.range.start < last.range.end) {
        Some(last) => {
            let range = last.range.start..last.range.end.max(own.range.end);
            let is_composite = last.is_composite || last.range != own.range || last.kind != own.kind;
            if (strictness(own.action), own.longest) > (strictness(last.action), last.longest) {
                *last = own;
            }
            (last.range, last.is_composite) = (range, is_composite);
        }
        None => replacements.push(own),
    }
    replacements.len() - 1
}

fn strictness(action: Action) -> u8 {
    match action {
        Action::Clear => 0,
        Action::Alias | Action::Token => 1,
        Action::Generalize | Action::Pseudonym => 2,
        Action::Redact => 3,
        Action::Block => 4,
    }
}

impl Replacement {
    /// Whether the value was found because it is known, and not by its shape.
    pub fn is_known_value(&self) -> bool {
        matches!(self.rule.as_str(), TERM_RULE | REGISTERED_RULE | MASKED_RULE)
    }

    /// Reads the span, once it is final.
    pub(crate) fn settle(&mut self, texts: &Texts) {
        let (all, Range { start, end }) = (texts.as_str(), self.range.clone());
        // A secret is whatever its characters are, percent signs too.
        let decoded =
            percent::decode(&all[start..end]).filter(|_| self.kind != "secret" || self.withheld.is_some());
        self.decoded = decoded.as_deref().map(|value| Box::new(value.into()));
        let value = self.value(texts);
        self.is_composite |=
            self.kind == "person" && (value.contains(',') || value.matches(' ').nth(1).is_some());
        // An alias that ran into the next word could not be found again.
        let is_glued = || {
            let before = plain(&all[all.floor_char_boundary(start.saturating_sub(8))..start]);
            before.ends_with(char::is_alphanumeric) || all[end..].starts_with(char::is_alphanumeric)
        };
        self.action = match self.action {
            // An alias need not show that its value was spelt for a URL, as a token's brackets do.
            Action::Alias if is_glued() || all[start..end].contains('%') => Action::Token,
            Action::Generalize if generalize(self.kind, self.value(texts)).is_none() => Action::Redact,
            action => action,
        };
    }

    pub(crate) fn value<'a>(&'a self, texts: &'a Texts) -> &'a str {
        let withheld = self.withheld.as_ref().map(|withheld| &withheld.value);
        withheld.or(self.decoded.as_deref()).map_or_else(|| texts.value(&self.range), Personal::reveal)
    }

    pub(crate) fn mask(&self, texts: &Texts, token: TokenId, alias: Option<&Alias>) -> CompactString {
        let mask = match (self.action, alias) {
            (Action::Clear, _) => self.value(texts).into(),
            (Action::Alias, Some(alias)) => alias.text.reveal().into(),
            (Action::Alias | Action::Token | Action::Pseudonym, _) => token.token(self.kind),
            (Action::Generalize, _) => {
                let less = generalize(self.kind, self.value(texts)).unwrap_or_default();
                // The text may give a network's size itself.
                let has_size = texts.as_str()[self.range.end..].starts_with('/');
                less.split(|c| has_size && c == '/').next().unwrap_or_default().into()
            }
            (Action::Redact | Action::Block, _) => redaction(self.kind),
        };
        if self.decoded.is_some() { percent::encode(&mask).into() } else { mask }
    }
}
