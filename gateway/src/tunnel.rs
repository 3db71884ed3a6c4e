//! CONNECT tunnels. The gateway ends them itself, and every request inside one is an exchange.

use std::sync::Arc;

use http::{HeaderMap, Request, Response};
use hyper::{body::Incoming, upgrade::OnUpgrade};
use hyper_util::rt::TokioIo;
use rustls::server::Acceptor;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, BufReader};
use tokio_rustls::LazyConfigAcceptor;
use tower::BoxError;

use crate::{
    body::{self, Body},
    exchange::{self, Refusal},
    gateway::Gateway,
    listen::{self, HEAD_TIMEOUT},
    policy::{Origin, Unroutable},
};

const TLS_HANDSHAKE: u8 = 0x16;

/// What the requests inside a tunnel inherit from it.
pub struct Tunnel {
    /// Those of the CONNECT: the agent's key, and perhaps a subject, conversation and purpose. They are
    /// checked on every exchange, so a tunnel does not outlive its agent.
    pub headers: HeaderMap,
    /// Absent if the TLS server name was another host's.
    pub origin: Option<Origin>,
}

/// A known agent gets its tunnel whatever the host. Clients hide the body of a refused CONNECT, so any
/// other refusal comes from inside, where they can read why.
pub async fn open(gateway: Arc<Gateway>, mut request: Request<Incoming>) -> Response<Body> {
    if let Err(refusal) = exchange::authenticate_tunnel(&gateway, request.headers()).await {
        return refusal.reply(&gateway.metrics);
    }
    let authority = request.uri().authority().filter(|authority| authority.port().is_some());
    let Some(origin) = authority.and_then(|authority| Origin::new(false, authority)) else {
        return Refusal::Route(Unroutable::Malformed).reply(&gateway.metrics);
    };
    let upgrade = hyper::upgrade::on(&mut request);
    let headers = std::mem::take(request.headers_mut());
    tokio::spawn(async move {
        if let Err(error) = intercept(gateway, upgrade, origin, headers).await {
            tracing::warn!(%error, "a tunnel ended before its first request; the client may not trust the CA that `maskgate ca` prints");
        }
    });
    Response::new(body::full(""))
}

async fn intercept(
    gateway: Arc<Gateway>,
    upgrade: OnUpgrade,
    origin: Origin,
    headers: HeaderMap,
) -> Result<(), BoxError> {
    let mut io = BufReader::new(TokioIo::new(upgrade.await?));
    if tokio::time::timeout(HEAD_TIMEOUT, io.fill_buf()).await??.first() != Some(&TLS_HANDSHAKE) {
        serve(gateway, io, Tunnel { headers, origin: Some(origin) }).await;
        return Ok(());
    }
    let handshake = async {
        let start = LazyConfigAcceptor::new(Acceptor::default(), io).await?;
        let name = start
            .client_hello()
            .server_name()
            .unwrap_or(origin.bare_host())
            .trim_end_matches('.')
            .to_ascii_lowercase();
        let settings = gateway.authority.server_settings(&name)?;
        Ok::<_, BoxError>((start.into_stream(settings).await?, name == origin.bare_host()))
    };
    let (io, names_agree) = tokio::time::timeout(HEAD_TIMEOUT, handshake).await??;
    serve(gateway, io, Tunnel { headers, origin: names_agree.then_some(Origin { is_tls: true, ..origin }) })
        .await;
    Ok(())
}

async fn serve(
    gateway: Arc<Gateway>,
    io: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    tunnel: Tunnel,
) {
    let shared = Arc::new((gateway, tunnel));
    listen::connection(io, move |request| {
        let shared = shared.clone();
        async move { exchange::handle(&shared.0, request, Some(&shared.1)).await }
    })
    .await;
}
