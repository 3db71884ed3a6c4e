//! What the people and devices of a household do.

use std::{convert::Infallible, time::Duration};

use jiff::Timestamp;
use maskgate_rules::household::{self, Admitted, Erasing, Fault};
use maskgate_schemas::{
    GrantId, Personal, RecipientName,
    household::{
        ConsentGrant, ConstraintRequest, Derivation, ErasureEntry, Facet, HouseholdContext, LocalIncident,
    },
};
use maskgate_store::Call;
use maskgate_vocab::RecipientRole;

use super::{ActError, Acts, require};
use crate::gateway::Gateway;

const EXPIRY_CHECK: Duration = Duration::from_secs(60);

/// A command has none.
type IdempotencyKey = Option<Personal>;

impl Acts {
    pub async fn household_context(&self) -> Result<HouseholdContext, ActError> {
        let snapshot = self.store.fresh_snapshot().await?;
        let (household, grants) = (snapshot.household().await?, snapshot.household_grants().await?);
        Ok(household.context(grants, self.policy.household, Timestamp::now()))
    }

    pub async fn put_facets(&self, facets: Vec<Facet>, key: IdempotencyKey) -> Result<(), ActError> {
        Ok(self.store.keep_in_household(Admitted::facets(facets)?, self.call(key)).await?)
    }

    pub async fn put_incident(&self, incident: LocalIncident, key: IdempotencyKey) -> Result<(), ActError> {
        Ok(self.store.keep_in_household(Admitted::incident(incident)?, self.call(key)).await?)
    }

    pub async fn give_consent(
        &self,
        consent: ConsentGrant,
        key: IdempotencyKey,
    ) -> Result<ConsentGrant, ActError> {
        self.is_in_home(consent.recipient.as_ref(), consent.recipient_role)?;
        let grant = self.store.give_for_household(consent, self.call(key)).await?;
        household::consent(grant).ok_or(ActError::NotFound("grant"))
    }

    /// A household's roles reach no other subject's grants.
    pub async fn withdraw_consent(&self, id: GrantId) -> Result<(), ActError> {
        household::consent(self.grant(id.clone()).await?).ok_or(ActError::NotFound("grant"))?;
        self.withdraw(id).await.map(drop)
    }

    pub async fn derive(
        &self,
        request: ConstraintRequest,
        key: IdempotencyKey,
    ) -> Result<Derivation, ActError> {
        let is_in_home = self.is_in_home(request.recipient.as_ref(), request.recipient_role)?;
        Ok(self.store.derive(request, is_in_home, self.policy.household, self.call(key)).await?)
    }

    pub async fn erase_in_household(
        &self,
        erasing: Erasing,
        key: IdempotencyKey,
    ) -> Result<ErasureEntry, ActError> {
        Ok(self.store.erase_in_household(erasing, self.call(key)).await?)
    }

    /// A declared recipient must have `role`. Any other is outside the home.
    fn is_in_home(&self, name: Option<&RecipientName>, role: RecipientRole) -> Result<bool, ActError> {
        let Some(recipient) = name.and_then(|name| self.policy.recipient(name.as_str())) else {
            return Ok(false);
        };
        require(recipient.household_role() == Some(role), || {
            format!("`{}` is not declared with `role = \"{role}\"`", recipient.name())
        })?;
        Ok(recipient.is_in_home)
    }

    fn call(&self, idempotency_key: IdempotencyKey) -> Call {
        Call { actor: self.actor(), now: Timestamp::now(), idempotency_key }
    }
}

impl From<Fault> for ActError {
    fn from(fault: Fault) -> Self {
        Self::Invalid(fault.to_string())
    }
}

pub async fn expire_household(gateway: &Gateway) -> Infallible {
    loop {
        let policy = gateway.facts().policy;
        if let Err(error) =
            gateway.store.expire_household(policy.household, Timestamp::now(), policy.actor(None)).await
        {
            tracing::warn!(%error, "deleting expired facets and incidents failed");
        }
        tokio::time::sleep(EXPIRY_CHECK).await;
    }
}
