//! How `maskgate run` and a gateway on the same state find and trust each other.

mod lease;
mod pass;
mod processes;

use std::{
    io,
    net::{Ipv4Addr, SocketAddr},
    path::{Path, PathBuf},
    time::Duration,
};

pub use lease::Lease;
pub use pass::Pass;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

const GATEWAYS: &str = "gateways";
const RUNS: &str = "runs";

/// Where a running gateway listens.
#[derive(Serialize, Deserialize)]
pub struct Address {
    pub proxy: SocketAddr,
    pub admin: SocketAddr,
    pub config: PathBuf,
}

impl Address {
    /// Says so in the state folder, for as long as the lease and this process last.
    pub fn publish(mut self, state: &Path) -> io::Result<Lease> {
        for address in
            [&mut self.proxy, &mut self.admin].into_iter().filter(|address| address.ip().is_unspecified())
        {
            address.set_ip(Ipv4Addr::LOCALHOST.into());
        }
        Lease::take(&state.join(GATEWAYS), Uuid::now_v7(), &serde_json::to_vec(&self)?)
    }

    /// The gateways that run on `state`, oldest first.
    pub fn of_running(state: &Path) -> io::Result<Vec<Self>> {
        Ok(Lease::held(&state.join(GATEWAYS))?
            .iter()
            .filter_map(|content| serde_json::from_slice(content).ok())
            .collect())
    }
}

/// Marks a command as running, which keeps its pass valid and its gateway up.
pub fn begin(state: &Path, run: Uuid) -> io::Result<Lease> {
    Lease::take(&state.join(RUNS), run, b"")
}

/// While this is held, no gateway for runs starts or stops.
pub fn take_turn(state: &Path) -> Result<std::fs::File, maskgate_store::Error> {
    maskgate_store::lock_folder(&state.join(RUNS))
}

/// Returns when no command is running, having given up `gateway` so that none can find it any more.
pub async fn until_none(state: &Path, gateway: &Lease, pause: Duration) -> io::Result<()> {
    let is_idle = || Lease::held(&state.join(RUNS)).map(|runs| runs.is_empty());
    loop {
        tokio::time::sleep(pause).await;
        if is_idle()?
            && let Ok(_turn) = tokio::task::block_in_place(|| take_turn(state))
            && is_idle()?
        {
            return gateway.give_up();
        }
    }
}
