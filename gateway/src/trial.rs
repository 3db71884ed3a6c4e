//! Masks a text that goes nowhere, for `maskgate scan` and the console. Nothing is recalled or stored.

use compact_str::CompactString;
use maskgate_rules::{Decision, Filter, Findings, MaskKey, Permit, Persona, Replacement, Texts};
use maskgate_schemas::{Action, TrialFinding};
use maskgate_vocab::Kind;
use maskgate_wire::Walk;

use crate::{
    pieces::{Gatherer, Masker, Patch},
    policy::{Fields, Policy},
};

pub struct Trier<'a> {
    policy: &'a Policy,
    persona: &'a Persona,
    key: MaskKey,
}

pub struct Tried {
    pub decision: Decision,
    /// One for each replacement.
    pub masks: Vec<CompactString>,
    /// Absent if nothing changed.
    pub masked: Option<Vec<u8>>,
}

#[derive(Debug, thiserror::Error)]
pub enum TrialError {
    #[error("unknown persona; use one of: {0}")]
    Persona(String),
    #[error("it holds a value of kind `{0}`, which the persona blocks")]
    Blocked(Kind),
    #[error(transparent)]
    Unreadable(#[from] maskgate_wire::Error),
    #[error("no random key could be made: {0}")]
    Random(getrandom::Error),
}

impl<'a> Trier<'a> {
    pub fn new(policy: &'a Policy, persona: &str) -> Result<Self, TrialError> {
        let known = || policy.personas.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
        let persona = policy.personas.get(persona).ok_or_else(|| TrialError::Persona(known()))?;
        // These masks are stored nowhere, so their key is thrown away.
        let mut key = [0; 32];
        getrandom::fill(&mut key).map_err(TrialError::Random)?;
        Ok(Self { policy, persona, key: MaskKey::new(&key) })
    }

    pub fn mask(&self, body: &[u8], content_type: &str) -> Result<Tried, TrialError> {
        let (fields, depth) = (Fields::default(), self.policy.limits.depth);
        let mut gatherer = Gatherer::new(&fields, body.len());
        Walk::new(&mut gatherer, &[], depth).body(body, content_type)?;
        let decision = self.find(gatherer.texts).decide(self.persona, &Permit::for_nobody());
        let decision = decision.map_err(|blocked| TrialError::Blocked(blocked.kind))?;
        let patches: Vec<_> = decision.replacements().iter().map(|one| self.patch(&decision, one)).collect();
        let masks = patches.iter().map(|patch| patch.with.clone()).collect();
        let masked = Walk::new(&mut Masker::new(&fields, patches), &[], depth).body(body, content_type)?;
        Ok(Tried { decision, masks, masked: masked.map(|masked| masked.bytes) })
    }

    pub fn find(&self, texts: Texts) -> Findings {
        self.policy.rules.inspect(texts).sight(&[], &Filter::with_capacity(0)).resolve(&[])
    }

    pub fn explain(&self, Tried { decision, masks, .. }: &Tried) -> Vec<TrialFinding> {
        let finding = |(replacement, mask): (&Replacement, &CompactString)| TrialFinding {
            kind: replacement.kind,
            action: replacement.action,
            value: decision.value(replacement).into(),
            mask: mask.as_str().into(),
            rule: replacement.rule.to_string(),
            reason: self.policy.rules.reason(&replacement.rule),
        };
        decision.replacements().iter().zip(masks).map(finding).collect()
    }

    /// With no vault to ask, each value gets the first of its aliases.
    fn patch(&self, decision: &Decision, replacement: &Replacement) -> Patch {
        let (kind, value) = (replacement.kind, decision.value(replacement));
        let token = self.key.token_id(kind, value);
        let alias = (replacement.action == Action::Alias).then(|| self.key.aliases(kind, value, None).next());
        let with = decision.mask(replacement, token, alias.flatten().as_ref());
        Patch { range: replacement.range.clone(), with, token, is_number: false }
    }
}
