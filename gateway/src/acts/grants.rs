//! Giving, listing and withdrawing grants.

use std::sync::Arc;

use jiff::Timestamp;
use maskgate_rules::Consent;
use maskgate_schemas::{
    Grant, GrantFilter, GrantId, GrantRequest, GrantTerms, Language, Listing, Notice, Page, Personal,
    Purpose, RecipientName,
};
use maskgate_store::{GrantOutcome, NewGrant, Selection};
use maskgate_vocab::Topic;
use uuid::Uuid;

use super::{ActError, Acts, require, subjects::check_id};
use crate::policy::Recipient;

const MAX_NOTICE_BYTES: usize = 64 << 10;

impl Acts {
    /// Records a grant under `id`, or under a new one.
    pub async fn give(&self, id: Option<GrantId>, request: GrantRequest) -> Result<GrantOutcome, ActError> {
        Ok(self.store.give(self.check_grant(id, request)?, self.actor()).await?)
    }

    pub fn check_grant(&self, id: Option<GrantId>, request: GrantRequest) -> Result<NewGrant, ActError> {
        check_id(&request.subject)?;
        let mut kinds = request.kinds.iter().filter(|kind| Topic::named(kind.as_str()).is_none());
        kinds.try_for_each(|&kind| self.check_kind(kind))?;
        require(!request.kinds.iter().any(|&kind| kind == "secret"), || {
            "no grant uncovers a `secret`".into()
        })?;
        require(request.recipient.is_some() != request.role.is_some(), || {
            "name exactly one of `recipient` and `role`".into()
        })?;
        let terms = GrantTerms {
            id: id.map_or_else(|| Uuid::now_v7().to_string().parse(), Ok)?,
            granted_at: request.granted_at.unwrap_or_else(Timestamp::now),
            granted_by: request.granted_by.map_or_else(|| "subject".parse(), Ok)?,
            expires_at: request.expires_at,
            facets: Vec::new(),
            kinds: request.kinds,
            purpose: request.purpose,
            recipient: request.recipient,
            role: request.role,
        };
        self.check_reach(
            |recipient| terms.reaches(recipient.name(), recipient.consent.role.as_ref()),
            &terms.purpose,
        )?;
        let is_backwards = request.granted_at.zip(terms.expires_at).is_some_and(|(start, end)| end <= start);
        require(!is_backwards, || {
            "`expires_at` is not after `granted_at`, so the grant could never apply".into()
        })?;
        let notice = notice(request.notice, request.language)?;
        Ok(NewGrant {
            subject: request.subject,
            terms,
            notice,
            is_dated: request.granted_at.is_some(),
            withdrawn_at: None,
        })
    }

    pub async fn grant(&self, id: GrantId) -> Result<Grant, ActError> {
        self.store.grant(id).await?.ok_or(ActError::NotFound("grant"))
    }

    pub async fn grants(&self, filter: GrantFilter) -> Result<Listing<Grant>, ActError> {
        let selection = self.selection(&filter);
        Ok(self
            .store
            .grants(filter.subject, selection, Page { after: filter.after, limit: filter.limit })
            .await?)
    }

    pub async fn withdraw(&self, id: GrantId) -> Result<Grant, ActError> {
        self.store.withdraw(id, self.actor()).await?.ok_or(ActError::NotFound("grant"))
    }

    pub async fn withdraw_matching(&self, filter: GrantFilter) -> Result<Vec<Grant>, ActError> {
        let subject = filter
            .subject
            .clone()
            .ok_or_else(|| ActError::Invalid("name the `subject` whose grants to withdraw".into()))?;
        let withdrawn = self.store.withdraw_matching(subject, self.selection(&filter), self.actor()).await?;
        let withdrawn = withdrawn.ok_or(ActError::NotFound("subject"))?;
        // A misspelt name must not look like a withdrawal that worked.
        let is_meant = |recipient: &Arc<Recipient>| {
            filter.recipient.as_ref().is_none_or(|name| name == recipient.name())
                && filter.purpose.as_ref().is_none_or(|purpose| recipient.consent.purposes.contains(purpose))
        };
        require(!withdrawn.is_empty() || self.policy.recipients.iter().any(is_meant), || {
            "no declared recipient has this name and purpose".into()
        })?;
        Ok(withdrawn)
    }

    /// All that would let the same kinds leave for the same purpose, to any recipient that `terms` reach.
    pub fn alike(&self, terms: &GrantTerms) -> Vec<Selection> {
        let consents = self.policy.recipients.iter().map(|recipient| &recipient.consent);
        let reached = consents.filter(|consent| terms.reaches(&consent.recipient, consent.role.as_ref()));
        let selection = |consent: &Consent| Selection {
            recipient: Some((consent.recipient.clone(), consent.role.clone())),
            purpose: Some(terms.purpose.clone()),
            kinds: terms.kinds.clone(),
        };
        reached.map(selection).collect()
    }

    fn selection(&self, filter: &GrantFilter) -> Selection {
        let role = |name: &RecipientName| self.policy.recipient(name.as_str())?.consent.role.clone();
        Selection {
            recipient: filter.recipient.as_ref().map(|name| (name.clone(), role(name))),
            purpose: filter.purpose.clone(),
            kinds: Vec::new(),
        }
    }

    pub(super) fn check_reach(
        &self,
        is_reached: impl Fn(&Recipient) -> bool,
        purpose: &Purpose,
    ) -> Result<(), ActError> {
        let mut reached = self.policy.recipients.iter().filter(|recipient| is_reached(recipient)).peekable();
        require(reached.peek().is_some(), || "no declared recipient has this name or role".into())?;
        require(reached.any(|recipient| recipient.consent.purposes.contains(purpose)), || {
            "the recipient is not declared for this purpose, so the grant could never apply".into()
        })
    }
}

pub(super) fn notice(text: Option<Personal>, language: Option<Language>) -> Result<Notice, ActError> {
    require(text.as_ref().is_none_or(|text| text.reveal().len() <= MAX_NOTICE_BYTES), || {
        format!("a notice has at most {} KiB; give its URL instead", MAX_NOTICE_BYTES >> 10)
    })?;
    Ok(Notice { text, language, consent: None })
}
