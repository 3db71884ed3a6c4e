//! What operators do to subjects and grants. The admin API and the commands both come here.

use std::sync::Arc;

use jiff::Timestamp;
use maskgate_rules::{Canonical, Reach};
use maskgate_schemas::{
    Grant, GrantFilter, GrantId, GrantRequest, GrantTerms, Listing, OperatorName, Page, Personal,
    RecipientName, Registration, SubjectExport, SubjectSummary,
};
use maskgate_store::{Actor, GrantOutcome, Selection, Store, Withdrawal};
use maskgate_vocab::Kind;
use uuid::Uuid;

use crate::policy::{Policy, Recipient};

const MAX_ID_BYTES: usize = 512;
const MAX_VALUES: usize = 1000;
const MAX_VALUE_BYTES: usize = 1024;

pub struct Acts {
    pub store: Store,
    pub policy: Arc<Policy>,
    /// Absent for a command.
    pub operator: Option<OperatorName>,
}

#[derive(Debug, thiserror::Error)]
pub enum ActError {
    #[error("{0}")]
    Invalid(String),
    #[error("there is no such {0}")]
    NotFound(&'static str),
    #[error(transparent)]
    Store(#[from] maskgate_store::Error),
}

impl Acts {
    pub async fn register(
        &self,
        id: Personal,
        registration: Registration,
    ) -> Result<SubjectSummary, ActError> {
        check_id(&id)?;
        require(registration.values.values().map(Vec::len).sum::<usize>() <= MAX_VALUES, || {
            format!("a subject has at most {MAX_VALUES} values")
        })?;
        for (&kind, values) in &registration.values {
            self.check_kind(kind)?;
            let is_findable = |value: &Personal| {
                value.reveal().len() <= MAX_VALUE_BYTES
                    && Canonical::of(value.reveal()).reach() != Reach::Nowhere
            };
            if let Some(index) = values.iter().position(|value| !is_findable(value)) {
                let limit = Canonical::MAX_BYTES;
                return Err(ActError::Invalid(format!(
                    "value {} of `{kind}` could never be found; it needs 2 to {limit} letters, or at least 3 digits",
                    index + 1
                )));
            }
        }
        Ok(self.store.register(id, registration, self.actor()).await?)
    }

    pub async fn export(&self, id: Personal) -> Result<SubjectExport, ActError> {
        self.store.export(id).await?.ok_or(ActError::NotFound("subject"))
    }

    pub async fn erase(&self, id: Personal) -> Result<SubjectSummary, ActError> {
        self.store.erase(id, self.actor()).await?.ok_or(ActError::NotFound("subject"))
    }

    /// Records a grant under `id`, or under a new one.
    pub async fn give(&self, id: Option<GrantId>, request: GrantRequest) -> Result<GrantOutcome, ActError> {
        check_id(&request.subject)?;
        request.kinds.iter().try_for_each(|&kind| self.check_kind(kind))?;
        require(!request.kinds.iter().any(|&kind| kind == "secret"), || {
            "no grant uncovers a `secret`".into()
        })?;
        require(request.recipient.is_some() != request.role.is_some(), || {
            "name exactly one of `recipient` and `role`".into()
        })?;
        let invalid = |error: maskgate_schemas::InvalidName| ActError::Invalid(error.to_string());
        let terms = GrantTerms {
            id: id.map_or_else(|| Uuid::now_v7().to_string().parse(), Ok).map_err(invalid)?,
            granted_at: request.granted_at.unwrap_or_else(Timestamp::now),
            granted_by: request.granted_by.map_or_else(|| "subject".parse(), Ok).map_err(invalid)?,
            expires_at: request.expires_at,
            kinds: request.kinds,
            purpose: request.purpose,
            recipient: request.recipient,
            role: request.role,
        };
        self.check_reach(&terms)?;
        let is_backwards = request.granted_at.zip(terms.expires_at).is_some_and(|(start, end)| end <= start);
        require(!is_backwards, || {
            "`expires_at` is not after `granted_at`, so the grant could never apply".into()
        })?;
        Ok(self.store.give(request.subject, terms, request.granted_at.is_some(), self.actor()).await?)
    }

    pub async fn grants(&self, filter: GrantFilter) -> Result<Listing<Grant>, ActError> {
        let selection = self.selection(&filter);
        Ok(self
            .store
            .grants(filter.subject, selection, Page { after: filter.after, limit: filter.limit })
            .await?)
    }

    pub async fn withdraw(&self, id: GrantId) -> Result<Grant, ActError> {
        let withdrawn = self.store.withdraw(Withdrawal::One(id), self.actor()).await?;
        withdrawn.and_then(|mut grants| grants.pop()).ok_or(ActError::NotFound("grant"))
    }

    pub async fn withdraw_matching(&self, filter: GrantFilter) -> Result<Vec<Grant>, ActError> {
        let subject = filter
            .subject
            .clone()
            .ok_or_else(|| ActError::Invalid("name the `subject` whose grants to withdraw".into()))?;
        let withdrawn =
            self.store.withdraw(Withdrawal::Matching(subject, self.selection(&filter)), self.actor()).await?;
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

    pub fn actor(&self) -> Actor {
        Actor { operator: self.operator.clone(), policy: self.policy.digest.clone() }
    }

    fn selection(&self, filter: &GrantFilter) -> Selection {
        let role = |name: &RecipientName| self.policy.recipient(name.as_str())?.consent.role.clone();
        Selection {
            recipient: filter.recipient.as_ref().map(|name| (name.clone(), role(name))),
            purpose: filter.purpose.clone(),
        }
    }

    fn check_reach(&self, terms: &GrantTerms) -> Result<(), ActError> {
        let mut reached = self
            .policy
            .recipients
            .iter()
            .filter(|one| terms.reaches(one.name(), one.consent.role.as_ref()))
            .peekable();
        require(reached.peek().is_some(), || "no declared recipient has this name or role".into())?;
        let serves = reached.any(|recipient| recipient.consent.purposes.contains(&terms.purpose));
        require(serves, || {
            "the recipient is not declared for this purpose, so the grant could never apply".into()
        })
    }

    fn check_kind(&self, kind: Kind) -> Result<(), ActError> {
        let known = || self.policy.kinds.iter().map(Kind::as_str).collect::<Vec<_>>().join(", ");
        require(self.policy.kinds.contains(&kind), || {
            format!("unknown kind `{kind}`; use one of: {}", known())
        })
    }
}

/// An id must be one that an agent can name in a header.
fn check_id(id: &Personal) -> Result<(), ActError> {
    let id = id.reveal();
    let is_valid =
        (1..=MAX_ID_BYTES).contains(&id.len()) && id == id.trim() && !id.contains(char::is_control);
    require(is_valid, || {
        format!("a subject's id is one line of 1 to {MAX_ID_BYTES} bytes, with no spaces around it")
    })
}

fn require(holds: bool, message: impl FnOnce() -> String) -> Result<(), ActError> {
    if holds { Ok(()) } else { Err(ActError::Invalid(message())) }
}
