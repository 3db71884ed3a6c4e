//! Gives each finding its action, and joins those that overlap.

use std::ops::Range;

use compact_str::CompactString;
use foldhash::HashMap;
use maskgate_schemas::{Action, Personal, Pseudonym, Tally};
use maskgate_vocab::{Kind, Spelling};

use crate::{
    Finding, Findings, Permit, Persona, Texts, TokenId,
    consent::Authority,
    inspection::{FIELD_RULE, MASKED_RULE, REGISTERED_RULE, TERM_RULE},
    mask::{percent, redaction},
};

/// What becomes of an exchange's text. Only [`Findings::decide`] makes one.
pub struct Decision {
    texts: Texts,
    replacements: Vec<Replacement>,
    tallies: Vec<Tally>,
}

/// A span that does not leave as it is. Replacements are in order and never overlap.
pub struct Replacement {
    pub range: Range<usize>,
    pub kind: Kind,
    pub action: Action,
    pub rule: CompactString,
    /// Whether the span may hold other values: it joins several findings, or is a whole field or a secret.
    pub is_composite: bool,
    /// The value, if the span spells it in percent-encoding. Its mask is then spelt that way too.
    decoded: Option<Personal>,
    /// The length of the finding that gave the span its kind.
    longest: usize,
}

/// The persona blocks a kind that the exchange holds.
pub struct Blocked {
    pub kind: Kind,
    pub tallies: Vec<Tally>,
}

/// A finding that counts in the record, and the replacement that covers it.
struct Ruling<'a> {
    finding: &'a Finding,
    authority: Option<&'a Authority>,
    replacement: Option<usize>,
}

impl Findings {
    pub fn decide(self, persona: &Persona, permit: &Permit) -> Result<Decision, Blocked> {
        let (mut replacements, rulings) = self.rule_on(persona, permit);
        // A secret is whatever its characters are, percent signs too.
        for replacement in replacements.iter_mut().filter(|replacement| replacement.kind != "secret") {
            replacement.decoded = percent::decode(&self.texts.as_str()[replacement.range.clone()])
                .as_deref()
                .map(Personal::from);
        }
        let tallies = tally(&rulings, &replacements);
        match replacements.iter().find(|replacement| replacement.action == Action::Block) {
            Some(blocked) => Err(Blocked { kind: blocked.kind, tallies }),
            None => Ok(Decision { texts: self.texts, replacements, tallies }),
        }
    }

    /// Drops, from `offset` on, the names and addresses that are found only because they were masked before.
    /// A tagger's mistake must not spread to places where a finding refuses the exchange.
    pub fn without_spread_words(mut self, offset: usize) -> Self {
        let has_spread =
            |finding: &Finding| finding.rule == MASKED_RULE && finding.kind.spelling() == Spelling::Words;
        self.findings.retain(|finding| finding.range.start < offset || !has_spread(finding));
        self
    }

    /// The findings that lie inside no other.
    pub fn outermost(&self) -> impl Iterator<Item = &Finding> {
        let mut reached = 0;
        self.findings.iter().filter(move |finding| {
            let is_outermost = finding.range.end > reached;
            reached = reached.max(finding.range.end);
            is_outermost
        })
    }

    fn rule_on<'a>(&'a self, persona: &Persona, permit: &'a Permit) -> (Vec<Replacement>, Vec<Ruling<'a>>) {
        let mut replacements: Vec<Replacement> = Vec::with_capacity(self.findings.len());
        let mut rulings = Vec::with_capacity(self.findings.len());
        let (mut uncovered_until, mut masked_owner) = (0, None);
        for same_span in self.findings.chunk_by(|a, b| a.range == b.range) {
            let uncovered = same_span.iter().find_map(|finding| {
                let authority = permit
                    .authority(finding.kind, finding.owner.as_ref())
                    .filter(|_| persona.action(finding.kind) != Action::Block)?;
                Some(Ruling { finding, authority: Some(authority), replacement: None })
            });
            if let Some(ruling) = uncovered.filter(|ruling| ruling.finding.range.end > uncovered_until) {
                uncovered_until = ruling.finding.range.end;
                rulings.push(ruling);
            }
            for finding in same_span {
                let action = persona.action(finding.kind);
                // A granted email address may well hold its owner's name. No grant lifts a block or shows a secret.
                if finding.range.end <= uncovered_until && action != Action::Block && finding.kind != "secret"
                {
                    continue;
                }
                let is_inner = replacements.last().is_some_and(|last| finding.range.end <= last.range.end);
                let replacement =
                    (action != Action::Clear).then(|| cover(&mut replacements, finding, action));
                if !is_inner
                    || action == Action::Block
                    || (finding.owner.is_some() && finding.owner.as_ref() != masked_owner)
                {
                    masked_owner = finding.owner.as_ref();
                    rulings.push(Ruling { finding, authority: None, replacement });
                }
            }
        }
        // What would leave in clear does not, if it lies inside something masked.
        for ruling in rulings.iter_mut().filter(|ruling| ruling.replacement.is_none()) {
            let range = &ruling.finding.range;
            let index = replacements.partition_point(|replacement| replacement.range.end < range.end);
            ruling.replacement =
                replacements.get(index).filter(|around| around.range.start <= range.start).map(|_| index);
        }
        (replacements, rulings)
    }
}

/// Puts `finding` under the last replacement if they overlap, or else under a new one, and returns its index.
/// A joined span takes the strictest action, and the kind of the longest finding with that action.
fn cover(replacements: &mut Vec<Replacement>, finding: &Finding, action: Action) -> usize {
    let Finding { range, kind, rule, .. } = finding;
    let (range, rule, is_composite) = (range.clone(), rule.clone(), rule == FIELD_RULE || *kind == "secret");
    let own =
        Replacement { longest: range.len(), range, kind: *kind, action, rule, is_composite, decoded: None };
    match replacements.last_mut().filter(|last| own.range.start < last.range.end) {
        Some(last) => {
            let range = last.range.start..last.range.end.max(own.range.end);
            let is_composite = last.is_composite || last.range != own.range || last.kind != own.kind;
            if (own.action, own.longest) > (last.action, last.longest) {
                *last = own;
            }
            (last.range, last.is_composite) = (range, is_composite);
        }
        None => replacements.push(own),
    }
    replacements.len() - 1
}

fn tally(rulings: &[Ruling<'_>], replacements: &[Replacement]) -> Vec<Tally> {
    let mut tallies: Vec<Tally> = Vec::new();
    let mut indexes = HashMap::default();
    for Ruling { finding, authority, replacement } in rulings {
        let action = replacement.map_or(Action::Clear, |index| replacements[index].action);
        let (grant, basis) = match authority.filter(|_| action == Action::Clear) {
            Some(Authority::Grant(id)) => (Some(id), None),
            Some(Authority::Basis(basis)) => (None, Some(basis)),
            None => (None, None),
        };
        let Finding { kind, rule, owner, .. } = finding;
        let index = *indexes.entry((kind, rule, owner, action, grant)).or_insert_with(|| {
            let (basis, grant, owner, rule) = (basis.cloned(), grant.cloned(), owner.clone(), rule.clone());
            tallies.push(Tally { action, basis, count: 0, grant, kind: *kind, owner, rule });
            tallies.len() - 1
        });
        tallies[index].count += 1;
    }
    tallies
}

impl Replacement {
    /// Whether the value was found because it is known, and not by its shape.
    pub fn is_known_value(&self) -> bool {
        matches!(self.rule.as_str(), TERM_RULE | REGISTERED_RULE | MASKED_RULE)
    }

    /// What stands in the span's place. `token` is used only if the action is to make one.
    pub fn mask(&self, token: TokenId) -> CompactString {
        let mask = if self.action == Action::Token { token.token(self.kind) } else { redaction(self.kind) };
        if self.decoded.is_some() { percent::encode(&mask).into() } else { mask }
    }
}

impl Decision {
    pub fn replacements(&self) -> &[Replacement] {
        &self.replacements
    }

    /// The value that `replacement` stands for.
    pub fn value<'a>(&'a self, replacement: &'a Replacement) -> &'a str {
        replacement.decoded.as_ref().map_or(&self.texts.as_str()[replacement.range.clone()], Personal::reveal)
    }

    pub fn tallies(&self) -> &[Tally] {
        &self.tallies
    }

    /// A subject whose registered value leaves in clear. A plain digest of the body would let a reader of
    /// the record test guesses at that value.
    pub fn uncovered_owner(&self) -> Option<&Pseudonym> {
        let uncovered =
            self.tallies.iter().filter(|tally| tally.action == Action::Clear && tally.owner.is_some());
        uncovered.max_by_key(|tally| tally.grant.is_some() || tally.basis.is_some())?.owner.as_ref()
    }
}
