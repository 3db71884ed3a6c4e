//! Pooled connections to recipients.

use std::{sync::Arc, time::Duration};

use arc_swap::ArcSwap;
use bytes::Bytes;
use dashmap::DashMap;
use futures_util::FutureExt;
use http::{Request, Response, Uri, header::UPGRADE};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper_rustls::{HttpsConnectorBuilder, MaybeHttpsStream};
use hyper_util::{
    client::legacy::Client,
    rt::{TokioExecutor, TokioIo, TokioTimer},
};
use maskgate_certs::{ExtraRoots, Identity};
use tokio::{net::TcpStream, time::timeout};
use tower::{BoxError, ServiceExt, service_fn, timeout::Timeout, util::BoxCloneSyncService};

use crate::{
    dial::dial,
    policy::{Origin, OutboundProxy, Policy, Timeouts},
};

/// Shorter than most servers', so that a pooled connection is rarely one that the server just closed.
const IDLE_TIMEOUT: Duration = Duration::from_secs(30);

/// Whom a connection trusts, what it shows and where it may reach. Recipients that agree on these share a pool.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Line {
    pub roots: ExtraRoots,
    pub identity: Option<Identity>,
    pub may_be_private: bool,
    /// Whether it never goes through the outbound proxy.
    pub is_direct: bool,
}

#[derive(Default)]
pub struct Upstream(ArcSwap<Network>);

/// The pools of one policy.
#[derive(Default)]
struct Network {
    proxy: Option<Arc<OutboundProxy>>,
    timeouts: Timeouts,
    pools: DashMap<Line, Arc<Pools>, foldhash::fast::RandomState>,
}

struct Pools {
    any_version: Pool,
    /// A WebSocket needs HTTP/1.1.
    for_upgrades: Pool,
    reply_timeout: Duration,
}

type Connector = BoxCloneSyncService<Uri, MaybeHttpsStream<TokioIo<TcpStream>>, BoxError>;
type Pool = Client<Connector, Full<Bytes>>;

impl Line {
    /// To a server on this machine.
    pub fn local() -> Self {
        Self { may_be_private: true, is_direct: true, ..Self::default() }
    }

    /// To a server of the operator's own, such as a webhook's, wherever that is.
    pub fn own(roots: ExtraRoots) -> Self {
        Self { roots, may_be_private: true, ..Self::default() }
    }
}

impl Upstream {
    /// Requests from now on use new connections, made as `policy` says. Those under way keep theirs.
    pub fn follow(&self, policy: &Policy) {
        let (proxy, timeouts) = (policy.outbound.clone(), policy.timeouts);
        self.0.store(Arc::new(Network { proxy, timeouts, ..Network::default() }));
    }

    /// Never follows a redirect.
    pub async fn send(
        &self,
        line: &Line,
        request: Request<Full<Bytes>>,
    ) -> Result<Response<Incoming>, BoxError> {
        let pools = self.0.load().pools(line)?;
        let reply =
            if request.headers().contains_key(UPGRADE) { &pools.for_upgrades } else { &pools.any_version }
                .request(request);
        Ok(timeout(pools.reply_timeout, reply).await.map_err(|_| "it sent no reply in time")??)
    }

    /// A connection of its own, for a tunnel that is not read.
    pub async fn open(&self, line: &Line, origin: &Origin) -> Result<TcpStream, BoxError> {
        let network = self.0.load_full();
        let proxy = network.proxy_for(line);
        timeout(network.timeouts.connect, dial(origin, line.may_be_private, proxy.as_deref())).await?
    }

    /// Connects as a request would, with the TLS handshake, and sends nothing.
    pub async fn probe(&self, line: &Line, origin: &Origin) -> Result<(), BoxError> {
        let [connector, _] = self.0.load().connectors(line)?;
        connector.oneshot(origin.to_string().parse()?).boxed().await.map(drop)
    }
}

impl Network {
    fn pools(&self, line: &Line) -> Result<Arc<Pools>, BoxError> {
        if let Some(pools) = self.pools.get(line) {
            return Ok(pools.clone());
        }
        let [any_version, for_upgrades] = self.connectors(line)?.map(|connector| {
            let mut builder = Client::builder(TokioExecutor::new());
            builder.timer(TokioTimer::new()).pool_timer(TokioTimer::new()).pool_idle_timeout(IDLE_TIMEOUT);
            builder.build(connector)
        });
        let pools = Pools { any_version, for_upgrades, reply_timeout: self.timeouts.reply };
        Ok(self.pools.entry(line.clone()).or_insert(Arc::new(pools)).clone())
    }

    /// One for any version of HTTP, and one for HTTP/1.1.
    fn connectors(&self, line: &Line) -> Result<[Connector; 2], BoxError> {
        let (may_be_private, proxy) = (line.may_be_private, self.proxy_for(line));
        let dialler = service_fn(move |uri: Uri| {
            let proxy = proxy.clone();
            async move {
                let origin = Origin::of(&uri).ok_or("its URL has no host")?;
                dial(&origin, may_be_private, proxy.as_deref()).await.map(TokioIo::new)
            }
        });
        let settings = maskgate_certs::client_settings(&line.roots, line.identity.as_ref())?;
        let connector = || HttpsConnectorBuilder::new().with_tls_config(settings.clone()).https_or_http();
        let both = [
            connector().enable_all_versions().wrap_connector(dialler.clone()),
            connector().enable_http1().wrap_connector(dialler),
        ];
        Ok(both.map(|connector| Connector::new(Timeout::new(connector, self.timeouts.connect))))
    }

    fn proxy_for(&self, line: &Line) -> Option<Arc<OutboundProxy>> {
        self.proxy.clone().filter(|_| !line.is_direct)
    }
}
