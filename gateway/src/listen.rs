//! Accepts connections and serves HTTP/1.1 and HTTP/2 on them, in TLS where it is configured.

use std::{
    convert::Infallible,
    future::{Future, pending},
    io,
    net::SocketAddr,
    pin::pin,
    sync::Arc,
    time::Duration,
};

use futures_util::FutureExt;
use http::{Method, Request, Response};
use http_body_util::BodyExt;
use hyper::{body::Incoming, service::service_fn};
use hyper_util::{
    rt::{TokioExecutor, TokioIo, TokioTimer},
    server::conn::auto,
};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, TcpStream},
    time::timeout,
};
use tokio_rustls::TlsAcceptor;
use tower::ServiceExt;

use crate::{
    body::{Body, STALL_TIMEOUT},
    dial,
    drain::{Busy, Drain, Phase},
    exchange,
    gateway::Gateway,
    metrics::Open,
    policy::{Port, Tls},
    stall::{Paced, Watched},
    tunnel,
};

/// How long a connection may take for its TLS handshake, and to send the head of its next request.
pub const HEAD_TIMEOUT: Duration = Duration::from_secs(90);
/// A request's head must fit.
const MAX_BUFFER_BYTES: usize = 128 << 10;
/// The pause after a failed accept, which mostly means that descriptors ran out.
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

pub struct Listener {
    pub socket: TcpListener,
    pub entrance: Entrance,
}

#[derive(Clone)]
pub struct Entrance {
    pub gateway: Arc<Gateway>,
    pub port: Port,
    /// Whether it is the plain loopback port that `run` and `watch` use beside one behind TLS.
    pub is_for_commands: bool,
}

/// Who connected. Each request to a router has one.
#[derive(Clone, Copy)]
pub struct Peer(pub SocketAddr);

/// Each request that came through TLS has one, whether that ended here or in front.
#[derive(Clone, Default)]
pub struct Secured {
    /// Those in the client's verified certificate, if it showed one.
    pub names: Arc<[String]>,
}

/// The reverse proxy and the forward proxy, on one port. It closes when a drain begins.
pub async fn proxy(listener: Listener) -> Infallible {
    let gateway = listener.entrance.gateway.clone();
    let mut busy = gateway.drain.busy();
    let accepting = accept(listener, move |request, _| {
        let gateway = gateway.clone();
        async move {
            match *request.method() {
                Method::CONNECT => Box::pin(tunnel::open(gateway, request)).await,
                _ => exchange::handle(&gateway, request, None).await,
            }
        }
    });
    busy.until(Phase::Draining, accepting).await;
    drop(busy);
    pending().await
}

pub async fn routes(listener: Listener, router: axum::Router) -> Infallible {
    let gateway = listener.entrance.gateway.clone();
    accept(listener, move |mut request, peer| {
        request.extensions_mut().insert(peer);
        let answer = router.clone().oneshot(request.map(|body| Paced::new(body, STALL_TIMEOUT, None, ())));
        let busy = gateway.drain.busy();
        async move {
            let (Ok(reply), _busy) = (answer.await, busy);
            reply.map(|body| body.map_err(io::Error::other).boxed_unsync())
        }
    })
    .await
}

async fn accept<F>(
    Listener { socket, entrance }: Listener,
    handle: impl Fn(Request<Incoming>, Peer) -> F + Clone + Send + 'static,
) -> Infallible
where
    F: Future<Output = Response<Body>> + Send + 'static,
{
    loop {
        match socket.accept().await.and_then(|accepted| dial::tune(&accepted.0).map(|()| accepted)) {
            Ok((stream, peer)) => {
                let (handle, busy) = (handle.clone(), entrance.drain().busy());
                tokio::spawn(
                    entrance.clone().serve(stream, busy, move |request| handle(request, Peer(peer))),
                );
            }
            Err(error) => {
                tracing::warn!(%error, "accepting a connection failed");
                tokio::time::sleep(ACCEPT_PAUSE).await;
            }
        }
    }
}

impl Entrance {
    fn drain(&self) -> &Drain {
        if self.port == Port::Proxy { &self.gateway.drain } else { &self.gateway.admin_drain }
    }

    async fn serve<F>(
        self,
        stream: TcpStream,
        mut busy: Busy,
        handle: impl Fn(Request<Incoming>) -> F + Send + 'static,
    ) where
        F: Future<Output = Response<Body>> + Send + 'static,
    {
        let policy = self.gateway.facts().policy;
        let tls = if self.is_for_commands { Tls::Off } else { policy.tls.of(self.port).clone() };
        // These stay with the socket, so they also cover the WebSocket or tunnel that it may become.
        let kept = (busy.clone(), Open::new(self.gateway.metrics.connections(self.port)));
        let io = Watched::new(stream, policy.timeouts.idle, kept);
        drop(policy);
        let marking = |secured: Option<Secured>| {
            move |mut request: Request<Incoming>| {
                secured.clone().map(|secured| request.extensions_mut().insert(secured));
                handle(request)
            }
        };
        let served = match &tls {
            Tls::Here(Some(served)) => served,
            Tls::Here(None) => {
                return tracing::warn!("a listener has no certificate; `maskgate check` says why");
            }
            _ => return connection(io, busy, marking(tls.is_secure().then(Secured::default))).await,
        };
        let handshake = Box::pin(TlsAcceptor::from(served.settings.clone()).accept(io));
        match busy.until(Phase::Draining, timeout(HEAD_TIMEOUT, handshake)).await {
            Some(Ok(Ok(io))) => {
                let shown = io.get_ref().1.peer_certificates().and_then(<[_]>::first);
                let names = shown.map(maskgate_certs::names).unwrap_or_default().into();
                Box::pin(connection(io, busy, marking(Some(Secured { names })))).await
            }
            Some(Ok(Err(error))) => {
                self.gateway.metrics.failed_handshakes.inc();
                tracing::debug!(%error, "a TLS handshake failed");
            }
            _ => {}
        }
    }
}

pub async fn connection<F>(
    io: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    mut busy: Busy,
    handle: impl Fn(Request<Incoming>) -> F + Send + 'static,
) where
    F: Future<Output = Response<Body>> + Send + 'static,
{
    let mut builder = auto::Builder::new(TokioExecutor::new());
    builder.http1().timer(TokioTimer::new()).header_read_timeout(HEAD_TIMEOUT).max_buf_size(MAX_BUFFER_BYTES);
    builder.http2().timer(TokioTimer::new()).max_header_list_size(256 << 10);
    // hyper keeps room for this future while the connection lasts, and an exchange's takes many kilobytes.
    let service = service_fn(move |request| Box::pin(handle(request)).map(Ok::<_, Infallible>));
    let mut serving = pin!(builder.serve_connection_with_upgrades(TokioIo::new(io), service));
    let mut ended = busy.until(Phase::Draining, serving.as_mut()).await;
    if ended.is_none() {
        serving.as_mut().graceful_shutdown();
        ended = busy.until(Phase::Closing, serving).await;
    }
    if let Some(Err(error)) = ended {
        tracing::debug!(%error, "a connection ended early");
    }
}
