//! Accepts connections and serves HTTP/1.1 and HTTP/2 on them.

use std::{convert::Infallible, future::Future, io, net::SocketAddr, sync::Arc, time::Duration};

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
};
use tower::ServiceExt;

use crate::{body::Body, exchange, gateway::Gateway, tunnel};

/// How long a connection may take to send the head of its next request.
pub const HEAD_TIMEOUT: Duration = Duration::from_secs(90);
/// The pause after a failed accept, which mostly means that descriptors ran out.
const ACCEPT_PAUSE: Duration = Duration::from_millis(50);

/// Who connected. Each request to a router has one.
#[derive(Clone, Copy)]
pub struct Peer(pub SocketAddr);

/// The reverse proxy and the forward proxy, on one port.
pub async fn proxy(listener: TcpListener, gateway: Arc<Gateway>) -> Infallible {
    serve(listener, move |request| {
        let gateway = gateway.clone();
        async move {
            match *request.method() {
                Method::CONNECT => tunnel::open(gateway, request).await,
                _ => exchange::handle(&gateway, request, None).await,
            }
        }
    })
    .await
}

pub async fn routes(listener: TcpListener, router: axum::Router) -> Infallible {
    accept(listener, move |mut request, peer| {
        request.extensions_mut().insert(peer);
        let answer = router.clone().oneshot(request);
        async move {
            let Ok(reply) = answer.await;
            reply.map(|body| body.map_err(io::Error::other).boxed_unsync())
        }
    })
    .await
}

pub async fn serve<F>(
    listener: TcpListener,
    handle: impl Fn(Request<Incoming>) -> F + Clone + Send + 'static,
) -> Infallible
where
    F: Future<Output = Response<Body>> + Send + 'static,
{
    accept(listener, move |request, _| handle(request)).await
}

async fn accept<F>(
    listener: TcpListener,
    handle: impl Fn(Request<Incoming>, Peer) -> F + Clone + Send + 'static,
) -> Infallible
where
    F: Future<Output = Response<Body>> + Send + 'static,
{
    loop {
        match listener.accept().await.and_then(|accepted| accepted.0.set_nodelay(true).map(|()| accepted)) {
            Ok((stream, peer)) => {
                let handle = handle.clone();
                tokio::spawn(when_it_speaks(stream, move |request| handle(request, Peer(peer))));
            }
            Err(error) => {
                tracing::warn!(%error, "accepting a connection failed");
                tokio::time::sleep(ACCEPT_PAUSE).await;
            }
        }
    }
}

async fn when_it_speaks<F>(stream: TcpStream, handle: impl Fn(Request<Incoming>) -> F + Send + 'static)
where
    F: Future<Output = Response<Body>> + Send + 'static,
{
    // hyper's own time-out starts only once the first bytes have told it the version.
    if tokio::time::timeout(HEAD_TIMEOUT, stream.readable()).await.is_ok() {
        connection(stream, handle).await;
    }
}

pub async fn connection<F>(
    io: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    handle: impl Fn(Request<Incoming>) -> F + Send + 'static,
) where
    F: Future<Output = Response<Body>> + Send + 'static,
{
    let mut builder = auto::Builder::new(TokioExecutor::new());
    builder.http1().timer(TokioTimer::new()).header_read_timeout(HEAD_TIMEOUT);
    builder.http2().timer(TokioTimer::new()).max_header_list_size(256 << 10);
    let service =
        service_fn(move |request| futures_util::FutureExt::map(handle(request), Ok::<_, Infallible>));
    if let Err(error) = builder.serve_connection_with_upgrades(TokioIo::new(io), service).await {
        tracing::debug!(%error, "a connection ended early");
    }
}
