//! A conversation's notices and controls, and the schedule of the retention audit.

use std::{convert::Infallible, time::Duration};

use http::{Response, StatusCode};
use jiff::Timestamp;
use maskgate_schemas::{DEFAULT_CONVERSATION, Listing, Personal};
use maskgate_store::Conversation;

use crate::{
    body::Body,
    exchange::{Inbound, Refusal},
    gateway::Gateway,
    own_routes::{Call, json},
};

const MAX_CONTROL_BYTES: usize = 1 << 20;
const SCHEDULE_CHECK: Duration = Duration::from_secs(60);

pub async fn notices(call: &Call, id: Personal) -> Result<Response<Body>, Refusal> {
    let items =
        call.gateway.store.notices(conversation(call, id), call.policy.topics.clone(), Timestamp::now());
    Ok(json(StatusCode::OK, &Listing { items: items.await?, next: None }, None))
}

pub async fn control(call: &Call, id: Personal, inbound: &mut Inbound) -> Result<Response<Body>, Refusal> {
    let (request, policy) = (inbound.document(MAX_CONTROL_BYTES).await?, call.policy.topics.clone());
    let (controls, attested) =
        call.gateway.store.control(conversation(call, id), request, policy, call.record()).await?;
    Ok(json(StatusCode::OK, &controls, Some(attested)))
}

pub async fn audit_on_schedule(gateway: &Gateway) -> Infallible {
    loop {
        if let Err(error) = audit_if_due(gateway).await {
            tracing::warn!(%error, "the retention audit failed");
        }
        tokio::time::sleep(SCHEDULE_CHECK).await;
    }
}

async fn audit_if_due(gateway: &Gateway) -> Result<(), maskgate_store::Error> {
    let policy = gateway.fresh_facts().await?.policy;
    gateway.store.audit_if_due(&policy.topics, Timestamp::now(), policy.actor(None)).await
}

fn conversation(call: &Call, id: Personal) -> Conversation {
    let id = Some(id).filter(|id| id.reveal() != DEFAULT_CONVERSATION);
    Conversation { agent: call.asker.agent.name.clone(), subject: call.asker.subject.clone(), id }
}
