//! Gives each finding its action, and joins those that overlap.

use compact_str::CompactString;
use foldhash::HashMap;
use maskgate_schemas::{Action, Pseudonym, Tally};
use maskgate_vocab::{Kind, Spelling};

use crate::{
    Alias, Finding, Findings, Permit, Persona, Replacement, Texts, TokenId,
    consent::Authority,
    inspection::MASKED_RULE,
    replacement::cover,
    standing::{RETURNED_RULE, TRANSLATED_RULE},
};

/// What becomes of an exchange's text. Only [`Findings::decide`] makes one.
pub struct Decision {
    texts: Texts,
    findings: Vec<Finding>,
    rulings: Vec<Ruling>,
    replacements: Vec<Replacement>,
    tallies: Vec<Tally>,
}

/// The persona blocks a kind that the exchange holds.
pub struct Blocked {
    pub kind: Kind,
    pub tallies: Vec<Tally>,
}

/// A finding that counts in the record, and the replacement that covers it.
struct Ruling {
    finding: usize,
    authority: Option<Box<Authority>>,
    replacement: Option<usize>,
}

impl Findings {
    pub fn decide(self, persona: &Persona, permit: &Permit) -> Result<Decision, Blocked> {
        let (mut replacements, rulings) = self.rule_on(persona, permit);
        let Self { texts, findings, withheld, .. } = self;
        // A mask inside a longer finding is part of that finding's value, and its own value stays unread.
        for mask in withheld {
            let index = replacements.binary_search_by_key(&mask.range.start, |one| one.range.start).ok();
            if let Some(own) =
                index.map(|index| &mut replacements[index]).filter(|one| one.range == mask.range)
            {
                own.withheld = Some(Box::new(mask));
            }
        }
        replacements.iter_mut().for_each(|replacement| replacement.settle(&texts));
        let mut decision = Decision { texts, findings, rulings, replacements, tallies: Vec::new() };
        decision.tally();
        match decision.replacements.iter().find(|replacement| replacement.action == Action::Block) {
            Some(blocked) => Err(Blocked { kind: blocked.kind, tallies: decision.tallies }),
            None => Ok(decision),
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

    fn rule_on(&self, persona: &Persona, permit: &Permit) -> (Vec<Replacement>, Vec<Ruling>) {
        let mut replacements: Vec<Replacement> = Vec::with_capacity(self.findings.len());
        let mut rulings = Vec::with_capacity(self.findings.len());
        let (mut uncovered_until, mut masked_owner, mut first) = (0, None, 0);
        for same_span in self.findings.chunk_by(|a, b| a.range == b.range) {
            let numbered = (first..).zip(same_span);
            first += same_span.len();
            let uncovered = numbered
                .clone()
                .find_map(|(index, finding)| Some((index, finding, authority(finding, persona, permit)?)));
            if let Some((index, finding, authority)) =
                uncovered.filter(|(_, finding, _)| finding.range.end > uncovered_until)
            {
                uncovered_until = finding.range.end;
                let replacement =
                    is_withheld(finding).then(|| cover(&mut replacements, finding, Action::Clear));
                rulings.push(Ruling { finding: index, authority: Some(Box::new(authority)), replacement });
            }
            for (index, finding) in numbered {
                let action = persona.action(finding.kind);
                // A granted email address may well hold its owner's name. No grant lifts a block or shows a secret.
                let is_shown = finding.kind != "secret" || finding.rule == RETURNED_RULE;
                if finding.range.end <= uncovered_until && action != Action::Block && is_shown {
                    continue;
                }
                let is_inner = replacements.last().is_some_and(|last| finding.range.end <= last.range.end);
                let replacement = (action != Action::Clear || is_withheld(finding))
                    .then(|| cover(&mut replacements, finding, action));
                if !is_inner
                    || action == Action::Block
                    || (finding.owner.is_some() && finding.owner.as_ref() != masked_owner)
                {
                    masked_owner = finding.owner.as_ref();
                    rulings.push(Ruling { finding: index, authority: None, replacement });
                }
            }
        }
        // What would leave in clear does not, if it lies inside something masked.
        for ruling in rulings.iter_mut().filter(|ruling| ruling.replacement.is_none()) {
            let range = &self.findings[ruling.finding].range;
            let index = replacements.partition_point(|replacement| replacement.range.end < range.end);
            ruling.replacement =
                replacements.get(index).filter(|around| around.range.start <= range.start).map(|_| index);
        }
        (replacements, rulings)
    }
}

/// What lets `finding` leave in clear, whatever mask the persona would give it.
fn authority(finding: &Finding, persona: &Persona, permit: &Permit) -> Option<Authority> {
    let authority = match finding.rule == RETURNED_RULE {
        true => &Authority::Source,
        false => permit.authority(finding.kind, finding.owner.as_ref())?,
    };
    (persona.action(finding.kind) != Action::Block).then(|| authority.clone())
}

fn is_withheld(finding: &Finding) -> bool {
    matches!(finding.rule.as_str(), RETURNED_RULE | TRANSLATED_RULE)
}

impl Decision {
    pub fn texts(&self) -> &Texts {
        &self.texts
    }

    pub fn into_texts(self) -> Texts {
        self.texts
    }

    pub fn replacements(&self) -> &[Replacement] {
        &self.replacements
    }

    /// The value that `replacement` stands for.
    pub fn value<'a>(&'a self, replacement: &'a Replacement) -> &'a str {
        replacement.value(&self.texts)
    }

    /// What stands in the place of `replacement`. `token` and `alias` are used only if its action is to make one.
    pub fn mask(&self, replacement: &Replacement, token: TokenId, alias: Option<&Alias>) -> CompactString {
        replacement.mask(&self.texts, token, alias)
    }

    /// Gives a token to each replacement that `needs_token` picks by its index.
    pub fn fall_back(&mut self, needs_token: impl Fn(usize, &Replacement) -> bool) {
        let picked = self.replacements.iter_mut().enumerate().filter(|(index, one)| needs_token(*index, one));
        if picked.map(|(_, one)| one.action = Action::Token).count() > 0 {
            self.tally();
        }
    }

    pub fn tallies(&self) -> &[Tally] {
        &self.tallies
    }

    /// Whether a registered or withheld value leaves in clear. A plain digest of the body would let a reader
    /// of the record test guesses at that value.
    pub fn uncovers(&self) -> bool {
        self.uncovered_owner().is_some() || self.replacements.iter().any(|one| one.action == Action::Clear)
    }

    /// A subject whose registered value leaves in clear.
    pub fn uncovered_owner(&self) -> Option<&Pseudonym> {
        let uncovered =
            self.tallies.iter().filter(|tally| tally.action == Action::Clear && tally.owner.is_some());
        uncovered.max_by_key(|tally| tally.grant.is_some() || tally.basis.is_some())?.owner.as_ref()
    }

    fn tally(&mut self) {
        let mut tallies: Vec<Tally> = Vec::new();
        let mut indexes = HashMap::default();
        for Ruling { finding, authority, replacement } in &self.rulings {
            let action = replacement.map_or(Action::Clear, |index| self.replacements[index].action);
            let (grant, basis) = match authority.as_deref().filter(|_| action == Action::Clear) {
                Some(Authority::Grant(id)) => (Some(id), None),
                Some(Authority::Basis(basis)) => (None, Some(basis)),
                Some(Authority::Source) | None => (None, None),
            };
            let Finding { kind, rule, owner, co_owners, .. } = &self.findings[*finding];
            let index = *indexes.entry((kind, rule, owner, co_owners, action, grant)).or_insert_with(|| {
                let (basis, grant, owner, rule) =
                    (basis.cloned(), grant.cloned(), owner.clone(), rule.clone());
                let co_owners = co_owners.as_deref().unwrap_or_default().to_vec();
                tallies.push(Tally { action, basis, co_owners, count: 0, grant, kind: *kind, owner, rule });
                tallies.len() - 1
            });
            tallies[index].count += 1;
        }
        self.tallies = tallies;
    }
}
