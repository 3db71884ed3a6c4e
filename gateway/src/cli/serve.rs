//! `maskgate serve`

use std::{convert::Infallible, net::SocketAddr, sync::Arc, time::Duration};

use anyhow::Context;
use clap::Args;
use futures_util::future::OptionFuture;
use jiff::Timestamp;
use maskgate_store::Use;
use rustix::process::{Resource, Rlimit, Signal, getrlimit, setrlimit};
use tokio::{
    net::{TcpListener, TcpSocket},
    signal::unix::{SignalKind, signal},
};

use super::{Places, output};
use crate::{
    acts, admin, boundary, checkpoints,
    config::{self, LOCAL_AGENT, Secrets},
    gateway::Gateway,
    listen, outcomes, page, quarantine,
    runs::{self, Address},
    topics, webhook,
};

const SWEEP_INTERVAL: Duration = Duration::from_secs(6 * 60 * 60);
/// How often to look for an import whose command was interrupted.
const IMPORT_CHECK: Duration = Duration::from_secs(5);
const BACKLOG: u32 = 4096;
/// How often a gateway that `run` started looks whether any command still uses it.
const IDLE_CHECK: Duration = Duration::from_millis(200);

#[derive(Args, Clone, Copy, Default)]
pub struct Serve {
    /// Started by `run`: take any free port if need be, and stop when the last command has ended
    #[arg(long, hide = true)]
    for_runs: bool,
}

/// A gateway whose ports are open.
pub struct Server {
    pub gateway: Arc<Gateway>,
    proxy: TcpListener,
    admin: TcpListener,
    page: Option<TcpListener>,
    is_first_start: bool,
}

impl Serve {
    pub async fn run(self, places: &Places) -> anyhow::Result<()> {
        let (mut terminate, mut interrupt) =
            (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        // With a handler, a write past a file size limit fails and is refused, where it would end the process.
        let _handled = signal(SignalKind::from_raw(Signal::XFSZ.as_raw()))?;
        allow_many_connections();
        let server = self.start(places).await?;
        let (state, proxy, admin) = (places.state()?, server.gateway.address, server.admin.local_addr()?);
        let lease =
            Address { proxy, admin, config: std::fs::canonicalize(places.config()?)? }.publish(&state)?;
        output::line(format_args!("maskgate: proxy on http://{proxy}, admin API on http://{admin}"))?;
        if let Some(page) = server.gateway.page_address {
            output::line(format_args!("maskgate: consent page on http://{page}"))?;
        }
        if server.is_first_start {
            output::line(next_steps(places, proxy)?)?;
        }
        let gateway = server.gateway.clone();
        tokio::select! {
            _ = tokio::spawn(server.serve()) => anyhow::bail!("the gateway stopped"),
            idle = runs::until_none(&state, &lease, IDLE_CHECK), if self.for_runs => idle?,
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        outcomes::record_waiting(&gateway).await;
        checkpoints::publish_last(&gateway).await;
        Ok(())
    }

    pub async fn start(self, places: &Places) -> anyhow::Result<Server> {
        let store = places.open(Use::Exchanges).await?;
        let is_first_start = places.ensure_config(&store).await?;
        // A command needs no key, so the shell that runs one need not have everyone's.
        let policy = boundary::load_covered(
            &places.config()?,
            if self.for_runs { Secrets::Optional } else { Secrets::Required },
        )?;
        let bind = |address: SocketAddr, name| match bind(address, name) {
            Err(_) if self.for_runs => bind(SocketAddr::new(address.ip(), 0), name),
            bound => bound,
        };
        let (proxy, admin) = (bind(policy.proxy, "proxy")?, bind(policy.admin, "admin")?);
        let page = policy.page.as_ref().map(|page| bind(page.address, "consent")).transpose()?;
        let (address, page_address) =
            (proxy.local_addr()?, page.as_ref().map(TcpListener::local_addr).transpose()?);
        let gateway =
            Gateway::new(store, policy, places.config()?, places.state()?, address, page_address).await?;
        Ok(Server { gateway: Arc::new(gateway), proxy, admin, page, is_first_start })
    }
}

impl Server {
    pub async fn serve(self) -> Infallible {
        tokio::select! {
            never = listen::proxy(self.proxy, self.gateway.clone()) => never,
            never = admin::serve(self.admin, self.gateway.clone()) => never,
            Some(never) = OptionFuture::from(self.page.map(|page| page::serve(page, self.gateway.clone()))) => never,
            never = webhook::deliver(&self.gateway) => never,
            never = outcomes::record_all(&self.gateway) => never,
            never = checkpoints::publish(&self.gateway) => never,
            never = quarantine::purge_expired(&self.gateway) => never,
            never = acts::expire_household(&self.gateway) => never,
            never = finish_imports(&self.gateway) => never,
            never = topics::audit_on_schedule(&self.gateway) => never,
            never = sweep(&self.gateway) => never,
        }
    }
}

/// The usual soft limit of 1,024 descriptors is only some 500 streams.
fn allow_many_connections() {
    let limit = getrlimit(Resource::Nofile);
    if let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit }) {
        tracing::debug!(%error, "the limit of open files stays as it is");
    }
}

fn bind(address: SocketAddr, name: &str) -> anyhow::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    let listener = socket.bind(address).and_then(|()| socket.listen(BACKLOG));
    listener.with_context(|| {
        format!("cannot listen on {address}; stop what listens there, or change `listen.{name}`")
    })
}

/// For a policy whose audits are rare, or expire nothing.
async fn sweep(gateway: &Gateway) -> Infallible {
    loop {
        tokio::time::sleep(SWEEP_INTERVAL).await;
        match gateway.store.sweep(Timestamp::now()).await {
            Ok(count) => tracing::debug!(count, "swept expired vault entries"),
            Err(error) => tracing::warn!(%error, "sweeping the vault failed"),
        }
    }
}

async fn finish_imports(gateway: &Gateway) -> Infallible {
    loop {
        tokio::time::sleep(IMPORT_CHECK).await;
        if let Err(error) = gateway.store.finish_imports().await {
            tracing::warn!(%error, "finishing an interrupted import failed");
        }
    }
}

fn next_steps(places: &Places, proxy: SocketAddr) -> anyhow::Result<String> {
    let quoted = |path: &std::path::Path| format!("'{}'", path.to_string_lossy().replace('\'', r"'\''"));
    let (config, state) = (std::path::absolute(places.config()?)?, std::path::absolute(places.state()?)?);
    let key = format!("$(cat {})", quoted(&config::key_file(&state, "agent", LOCAL_AGENT)));
    let given = [("config", &places.config, &config), ("state", &places.state, &state)];
    let options: String = given
        .iter()
        .filter(|(_, given, _)| given.is_some())
        .map(|(name, _, path)| format!(" --{name} {}", quoted(path)))
        .collect();
    Ok(format!(
        include_str!("next_steps.txt"),
        config = config.display(),
        ca = quoted(&state.join("ca.pem")),
        agent = LOCAL_AGENT,
        key = key,
        options = options,
        proxy = proxy,
    ))
}
