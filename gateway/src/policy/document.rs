//! Describes a policy for auditors, without what is secret or personal in it.

use maskgate_rules::{Persona, Rules};
use maskgate_schemas::{AgentPolicy, PolicyDocument, RecipientPolicy};
use maskgate_store::Store;
use maskgate_vocab::Kind;
use sha2::{Digest, Sha256};

use super::{Agent, FieldRule, Handling, Policy, Recipient, Routes};

impl Policy {
    /// Gives it its digest. Its document is stored with the next record.
    pub fn published(self, store: &Store) -> Result<Self, maskgate_store::Error> {
        let digest = store.publish(&self.source, |source_hmac| self.document(source_hmac))?;
        Ok(Self { digest, ..self })
    }

    fn document(&self, source_hmac: String) -> PolicyDocument {
        let agent = |agent: &Agent| AgentPolicy {
            capabilities: agent.capabilities.clone(),
            channels: agent.channels.clone(),
            recipients: agent.recipients.clone(),
            require_subject: agent.requires_subject,
        };
        PolicyDocument {
            agents: self.agents.iter().map(|one| (one.name.clone(), agent(one))).collect(),
            kept_terms: self.kept_terms,
            operators: self.operators.iter().map(|one| (one.name.clone(), one.role.to_string())).collect(),
            recipients: self.recipients.iter().map(|one| (one.name().clone(), self.describe(one))).collect(),
            rules_sha256: hex::encode(Rules::sources().fold(Sha256::new(), Sha256::chain_update).finalize()),
            schema: Default::default(),
            source_hmac,
            topics: self.recognises_topics.then(|| (*self.topics).clone()),
            version: env!("CARGO_PKG_VERSION").to_owned(),
        }
    }

    pub fn describe(&self, recipient: &Recipient) -> RecipientPolicy {
        let Recipient { consent, fields, .. } = recipient;
        let names = |kinds: &[Kind]| kinds.iter().map(Kind::to_string).collect();
        let actions = |persona: &Persona| {
            self.kinds.iter().map(|&kind| (kind.to_string(), persona.action(kind))).collect()
        };
        let field = |FieldRule { selector, kind }: &FieldRule| {
            (selector.clone(), kind.as_ref().map_or("clear", Kind::as_str).to_owned())
        };
        let mode = match recipient.handling {
            Handling::Mask => "enforce",
            Handling::Observe => "observe",
            Handling::Tunnel => "tunnel",
        };
        RecipientPolicy {
            accepts: names(&consent.accepts),
            basis: consent.basis.clone(),
            consent_required: consent.required,
            fields: fields.rules.iter().map(field).collect(),
            hosts: recipient.destination.hosts(),
            in_home: recipient.is_in_home,
            mask_replies: recipient.reply_persona.as_ref().map(actions),
            memory: recipient.memory.as_ref().map(Routes::written),
            mode: mode.to_owned(),
            needs: names(&consent.needs),
            persona: actions(&recipient.persona),
            private: recipient.line.may_be_private,
            purposes: consent.purposes.clone(),
            quarantine: recipient.quarantine.written(),
            read_only: recipient.is_read_only,
            replaces_unreadable: recipient.replaces_unreadable,
            requires_confirmation: self.confirmed.contains(recipient.name()),
            review: recipient.review.written(),
            role: consent.role.clone(),
            sign: recipient.is_signed,
            token_host: recipient.token_endpoint.as_ref().map(|endpoint| endpoint.destination.hosts()),
            uninspected: fields.media_types.clone(),
        }
    }
}
