//! Records how replies ended. No reply waits for that, and many outcomes share one record.

use std::{
    collections::BTreeMap,
    convert::Infallible,
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
    time::Duration,
};

use futures_util::future::join_all;
use http::StatusCode;
use maskgate_schemas::{AgentName, Event, Outcome, RecipientName, Record};
use maskgate_store::Attested;
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::{exchange::Caller, gateway::Gateway};

/// How long outcomes gather. A crash loses those of this last stretch.
const GATHERING: Duration = Duration::from_millis(250);
const MAX_IN_RECORD: usize = 1000;

#[derive(Default)]
pub struct Outcomes {
    waiting: Mutex<BTreeMap<Parties, Vec<Outcome>>>,
    arrived: Notify,
}

type Parties = (AgentName, RecipientName);

/// The outcome of a reply that is under way. It is final when this is dropped.
pub struct Underway {
    gateway: Arc<Gateway>,
    parties: Parties,
    exchange: Attested,
    /// Absent where no recipient answered, or nothing was to be restored.
    pub status: Option<StatusCode>,
    restored: AtomicU32,
}

pub async fn record_all(gateway: &Gateway) -> Infallible {
    loop {
        gateway.outcomes.arrived.notified().await;
        tokio::time::sleep(GATHERING).await;
        record_waiting(gateway).await;
    }
}

pub async fn record_waiting(gateway: &Gateway) {
    let (waiting, policy) = (std::mem::take(&mut *gateway.outcomes.waiting.lock()), gateway.facts().policy);
    let records = waiting.iter().flat_map(|((agent, recipient), outcomes)| {
        outcomes.chunks(MAX_IN_RECORD).map(|outcomes| Record {
            agent: Some(agent.clone()),
            event: Event::Outcomes,
            outcomes: outcomes.to_vec(),
            policy: policy.digest.clone(),
            recipient: Some(recipient.clone()),
            ..Record::default()
        })
    });
    // Each exchange has its own record. If one of these fails, the store logs that.
    join_all(records.map(|record| gateway.store.append(record)).collect::<Vec<_>>()).await;
}

impl Underway {
    pub fn new(gateway: Arc<Gateway>, caller: &Caller, exchange: Attested) -> Self {
        let parties = (caller.agent.name.clone(), caller.recipient.name().clone());
        Self { gateway, parties, exchange, status: None, restored: AtomicU32::new(0) }
    }

    pub fn count_restored(&self, count: usize) {
        self.restored.fetch_add(count as u32, Relaxed);
    }
}

impl Drop for Underway {
    fn drop(&mut self) {
        let Some(status) = self.status.map(u16::from) else { return };
        let outcome = Outcome { exchange: self.exchange.id(), restored: self.restored.load(Relaxed), status };
        self.gateway.outcomes.waiting.lock().entry(self.parties.clone()).or_default().push(outcome);
        self.gateway.outcomes.arrived.notify_one();
    }
}
