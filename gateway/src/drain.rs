//! Stopping without cutting off what is under way.

use std::time::Duration;

use tokio::{
    sync::watch,
    time::{sleep, timeout},
};

use crate::gateway::Gateway;

/// For close frames and the last replies of the admin API.
const CLOSING: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    #[default]
    Serving,
    /// `/readyz` fails, and all else goes on.
    Unready,
    /// No connection is accepted, and each closes once its requests are answered.
    Draining,
    /// Whatever is left is cut.
    Closing,
}

#[derive(Default)]
pub struct Drain(watch::Sender<Phase>);

/// Something under way. A drain waits until every one is dropped.
#[derive(Clone)]
pub struct Busy(watch::Receiver<Phase>);

/// Waits for what is under way, within the limit or until `hurry`, and then cuts the rest. The admin API and
/// the consent page answer throughout, so that a withdrawal need not wait.
pub async fn run(gateway: &Gateway, hurry: impl Future<Output = ()>) {
    let (drain, timeouts) = (&gateway.drain, gateway.facts().policy.timeouts);
    let patiently = async {
        drain.enter(Phase::Unready);
        sleep(timeouts.unready).await;
        drain.enter(Phase::Draining);
        timeout(timeouts.drain, drain.ended()).await.is_ok()
    };
    tracing::info!(limit = ?timeouts.drain, "draining");
    let has_ended = tokio::select! {
        has_ended = patiently => has_ended,
        () = hurry => false,
    };
    if !has_ended {
        tracing::warn!("cutting what is still open");
    }
    drain.enter(Phase::Closing);
    gateway.admin_drain.enter(Phase::Draining);
    _ = timeout(CLOSING, async { tokio::join!(drain.ended(), gateway.admin_drain.ended()) }).await;
}

impl Drain {
    pub fn busy(&self) -> Busy {
        Busy(self.0.subscribe())
    }

    pub fn has_begun(&self) -> bool {
        *self.0.borrow() > Phase::Serving
    }

    /// Runs `work` on a task of its own, which a drain waits for.
    pub fn spawn<T: Send + 'static>(
        &self,
        work: impl Future<Output = T> + Send + 'static,
    ) -> tokio::task::JoinHandle<T> {
        let busy = self.busy();
        tokio::spawn(async move {
            let _busy = busy;
            work.await
        })
    }

    fn enter(&self, phase: Phase) {
        self.0.send_replace(phase);
    }

    async fn ended(&self) {
        self.0.closed().await;
    }
}

impl Busy {
    /// Runs `work`, unless the drain reaches `phase` first.
    pub async fn until<T>(&mut self, phase: Phase, work: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            done = work => Some(done),
            true = async { self.0.wait_for(|now| *now >= phase).await.is_ok() } => None,
        }
    }
}
