//! `maskgate serve`

use std::{
    convert::Infallible,
    net::{Ipv4Addr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use anyhow::Context;
use clap::Args;
use futures_util::{FutureExt, future::select_all};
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
    drain,
    gateway::Gateway,
    listen::{self, Entrance, Listener},
    outcomes, page,
    policy::Port,
    quarantine, reload,
    runs::{self, Address},
    topics, traces, webhook,
};

const SWEEP_INTERVAL: Duration = Duration::from_secs(6 * 60 * 60);
/// How often to look for an import whose command was interrupted.
const IMPORT_CHECK: Duration = Duration::from_secs(5);
/// For the last outcomes, checkpoints and spans, so that a store that is away cannot hold up a stop.
const LAST_WRITES: Duration = Duration::from_secs(20);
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
    /// Those of the configuration first, in the order of [`Port::ALL`].
    listeners: Vec<Listener>,
    /// Where the admin API listens for plain HTTP.
    admin: SocketAddr,
    is_first_start: bool,
}

impl Serve {
    pub async fn run(self, places: &Places) -> anyhow::Result<()> {
        // With them, the unused parts of each connection's buffers would take memory too.
        #[cfg(target_os = "linux")]
        let _ = rustix::thread::disable_transparent_huge_pages(true);
        let (mut terminate, mut interrupt) =
            (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        let hangup = signal(SignalKind::hangup())?;
        // With a handler, a write past a file size limit fails and is refused, where it would end the process.
        let _handled = signal(SignalKind::from_raw(Signal::XFSZ.as_raw()))?;
        allow_many_connections();
        let server = self.start(places).await?;
        let (state, proxy, admin) = (places.state()?, server.gateway.address, server.admin);
        let lease =
            Address { proxy, admin, config: std::fs::canonicalize(places.config()?)? }.publish(&state)?;
        server.announce()?;
        if server.is_first_start {
            output::line(next_steps(places, proxy)?)?;
        }
        let gateway = server.gateway.clone();
        tokio::spawn(reload::on_signal(gateway.clone(), hangup));
        let mut stop = async || tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} };
        tokio::select! {
            _ = tokio::spawn(server.serve()) => anyhow::bail!("the gateway stopped"),
            idle = runs::until_none(&state, &lease, IDLE_CHECK), if self.for_runs => idle?,
            () = stop() => {}
        }
        // So that `run` picks no gateway that is stopping.
        drop(lease);
        if !self.for_runs {
            drain::run(&gateway, stop()).await;
        }
        let records = async {
            outcomes::record_waiting(&gateway).await;
            checkpoints::publish_last(&gateway).await;
        };
        let last = async { tokio::join!(records, traces::flush(&gateway)) };
        if tokio::time::timeout(LAST_WRITES, last).await.is_err() {
            tracing::warn!("the last outcomes, checkpoints or spans were not written in time");
        }
        Ok(())
    }

    pub async fn start(self, places: &Places) -> anyhow::Result<Server> {
        let store = places.open(Use::Exchanges).await?;
        let is_first_start = places.ensure_config(&store).await?;
        // A command needs no key, so the shell that runs one need not have everyone's.
        let secrets = if self.for_runs { Secrets::Optional } else { Secrets::Required };
        let policy = boundary::load_covered(&places.config()?, secrets)?;
        let bind = |address: SocketAddr, name| match bind(address, name) {
            Err(_) if self.for_runs => bind(SocketAddr::new(address.ip(), 0), name),
            bound => bound,
        };
        let mut sockets = Vec::new();
        for port in Port::ALL {
            let socket = policy.address(port).map(|address| bind(address, port.name())).transpose()?;
            sockets.extend(socket.map(|socket| (socket, port, false)));
        }
        // `run` and `watch` have the state, and neither a certificate nor the name in the listener's.
        for port in [Port::Proxy, Port::Admin].into_iter().filter(|&port| policy.tls.of(port).is_secure()) {
            sockets.push((bind((Ipv4Addr::LOCALHOST, 0).into(), port.name())?, port, true));
        }
        let last = |port| sockets.iter().rfind(|one| one.1 == port).map(|one| one.0.local_addr()).transpose();
        let (address, admin) = last(Port::Proxy)?.zip(last(Port::Admin)?).context("a listener is missing")?;
        let mut gateway =
            Gateway::new(store, policy, places.config()?, places.state()?, address, last(Port::Consent)?)
                .await?;
        gateway.secrets = secrets;
        let gateway = Arc::new(gateway);
        let listener = |(socket, port, is_for_commands)| Listener {
            socket,
            entrance: Entrance { gateway: gateway.clone(), port, is_for_commands },
        };
        Ok(Server { listeners: sockets.into_iter().map(listener).collect(), gateway, admin, is_first_start })
    }
}

impl Server {
    fn announce(&self) -> anyhow::Result<()> {
        let policy = self.gateway.facts().policy;
        let url = |port| {
            let address = self.listeners[port as usize].socket.local_addr();
            address.map(|address| format!("{}://{address}", policy.tls.of(port).scheme()))
        };
        output::line(format_args!(
            "maskgate: proxy on {}, admin API on {}",
            url(Port::Proxy)?,
            url(Port::Admin)?
        ))?;
        if self.gateway.page_address.is_some() {
            output::line(format_args!("maskgate: consent page on {}", url(Port::Consent)?))?;
        }
        Ok(())
    }

    pub async fn serve(self) -> Infallible {
        let listeners = self.listeners.into_iter().map(|listener| match listener.entrance.port {
            Port::Proxy => listen::proxy(listener).boxed(),
            Port::Admin => admin::serve(listener, self.gateway.clone()).boxed(),
            Port::Consent => page::serve(listener, self.gateway.clone()).boxed(),
        });
        tokio::select! {
            (never, ..) = select_all(listeners) => never,
            never = traces::export(&self.gateway) => never,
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
    if let Err(error) = gateway.store.sweep_files().await {
        tracing::warn!(%error, "sweeping the quarantine failed");
    }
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
        admin_key = config::key_file(&state, "operator", "admin").display(),
        options = options,
        proxy = proxy,
    ))
}
