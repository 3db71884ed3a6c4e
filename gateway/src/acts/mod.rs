//! What operators do to subjects, grants and holds. The admin API and the commands both come here.

mod grants;
mod holds;
mod household;
mod receipt;
mod subjects;

use std::sync::Arc;

use jiff::Timestamp;
use maskgate_schemas::{InvalidName, KeyName, OperatorName, RecipientName, Retention, TopicPolicy};
use maskgate_store::{Actor, Store};
use maskgate_vocab::Kind;

pub use self::{household::expire_household, subjects::MAX_VALUES};
use crate::policy::Policy;

pub struct Acts {
    pub store: Store,
    pub policy: Arc<Policy>,
    /// Absent for a command, and on the consent page.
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

impl From<InvalidName> for ActError {
    fn from(error: InvalidName) -> Self {
        Self::Invalid(error.to_string())
    }
}

impl Acts {
    pub fn actor(&self) -> Actor {
        self.policy.actor(self.operator.clone())
    }

    pub async fn rotate(&self, keys: Vec<KeyName>, recipient: Option<RecipientName>) -> Result<(), ActError> {
        Ok(self.store.rotate(keys, recipient, self.policy.signed(), self.actor()).await?)
    }

    pub async fn retention(&self) -> Result<Retention, ActError> {
        let audit_stale = Some(self.store.is_audit_stale(Timestamp::now()).await?);
        let policy = TopicPolicy { audit_stale, ..(*self.policy.topics).clone() };
        Ok(Retention { policy, audits: self.store.audits().await? })
    }

    fn check_kind(&self, kind: Kind) -> Result<(), ActError> {
        let known = || self.policy.kinds.iter().map(Kind::as_str).collect::<Vec<_>>().join(", ");
        require(self.policy.kinds.contains(&kind), || {
            format!("unknown kind `{kind}`; use one of: {}", known())
        })
    }
}

fn require(holds: bool, message: impl FnOnce() -> String) -> Result<(), ActError> {
    if holds { Ok(()) } else { Err(ActError::Invalid(message())) }
}
