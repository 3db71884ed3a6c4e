//! Loading the configuration again because an operator asks, by SIGHUP or the admin API.
//!
//! It concerns this node alone, and does not advance the store's policy revision. That would make every node
//! load its own file, and refuse exchanges if that one is wrong or only half rolled out.

use std::{convert::Infallible, sync::Arc};

use maskgate_schemas::{Event, OperatorName, Reloaded};
use tokio::signal::unix::Signal;

use crate::{boundary, gateway::Gateway};

#[derive(Debug, thiserror::Error)]
pub enum ReloadError {
    #[error("the configuration was not loaded, and the old one stays: {0:#}")]
    Wrong(anyhow::Error),
    #[error("the configuration was not loaded, since that cannot be recorded: {0}")]
    Store(#[from] maskgate_store::Error),
}

pub async fn on_signal(gateway: Arc<Gateway>, mut hangup: Signal) -> Infallible {
    while hangup.recv().await.is_some() {
        // The log has the outcome.
        _ = run(gateway.clone(), None).await;
    }
    std::future::pending().await
}

pub async fn run(gateway: Arc<Gateway>, operator: Option<OperatorName>) -> Result<Reloaded, ReloadError> {
    let outcome = load(&gateway, operator).await;
    match &outcome {
        Ok(Reloaded { policy, .. }) => tracing::info!(policy, "the configuration was loaded again"),
        Err(error) => tracing::error!("{error}"),
    }
    gateway.metrics.count_reload(outcome.is_ok());
    outcome
}

async fn load(gateway: &Gateway, operator: Option<OperatorName>) -> Result<Reloaded, ReloadError> {
    let _only_reload = gateway.reloading.lock().await;
    // Taken before the file is read, so that no command's edit falls between.
    let revision = gateway.fresh_facts().await?.snapshot.policy_revision();
    let policy = tokio::task::block_in_place(|| boundary::load_covered(&gateway.config, gateway.secrets))
        .and_then(|policy| gateway.layout.check(&policy.layout()).map(|()| policy))
        .map_err(ReloadError::Wrong)?
        .published(&gateway.store)?;
    let attested = gateway.store.append(policy.actor(operator).record(Event::PolicyChange)).await?;
    gateway.replace_policy(policy, revision);
    Ok(Reloaded { policy: gateway.facts().policy.digest.clone(), attestation: attested.id() })
}
