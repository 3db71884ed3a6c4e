//! CONNECT tunnels. Unless a recipient says `tunnel = true`, the gateway ends them itself, and every
//! request inside one is an exchange.

use std::sync::Arc;

use bytes::Bytes;
use http::{HeaderMap, Request, Response};
use hyper::{body::Incoming, upgrade::OnUpgrade};
use hyper_util::rt::TokioIo;
use maskgate_wire::Protocol;
use rustls::server::Acceptor;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, BufReader};
use tokio_rustls::LazyConfigAcceptor;
use tower::BoxError;

use crate::{
    allowance::Slot,
    body::{self, Body},
    drain::Phase,
    exchange::{self, Cleared, Errand, Inbound, Refusal, Refused},
    gateway::Gateway,
    listen::{self, HEAD_TIMEOUT, Secured},
    metrics::Open,
    policy::{Origin, Unroutable},
    reply,
    stall::Watched,
};

const TLS_HANDSHAKE: u8 = 0x16;

/// What the requests inside a tunnel inherit from it.
#[derive(Clone)]
pub struct Tunnel {
    /// Those of the CONNECT: the agent's key, and perhaps a subject, conversation and purpose. They are
    /// checked on every exchange, so a tunnel does not outlive its agent.
    pub headers: HeaderMap,
    pub secured: Option<Secured>,
    /// Absent if the TLS server name was another host's.
    pub origin: Option<Origin>,
}

/// A known agent gets its tunnel whatever the host. Clients hide the body of a refused CONNECT, so any
/// other refusal comes from inside, where they can read why.
pub async fn open(gateway: Arc<Gateway>, mut request: Request<Incoming>) -> Response<Body> {
    let refuse = |refusal| Refused::unrecorded(&gateway, refusal).reply(Protocol::Plain, b"");
    let secured = request.extensions_mut().remove::<Secured>();
    let pass = match exchange::authenticate_tunnel(&gateway, request.headers(), secured.as_ref()).await {
        Ok(pass) => pass,
        Err(refusal) => return refuse(refusal),
    };
    let authority = request.uri().authority().filter(|authority| authority.port().is_some());
    let Some(origin) = authority.and_then(|authority| Origin::new(false, authority)) else {
        return refuse(Unroutable::Malformed.into());
    };
    let upgrade = hyper::upgrade::on(&mut request);
    let policy = gateway.facts().policy;
    let is_own_server = pass.is_some_and(|pass| pass.own_server(&policy, &origin).is_some());
    let unread = if is_own_server { Some(origin.clone()) } else { policy.tunnelled(&origin) };
    let tunnel = Tunnel { headers: std::mem::take(request.headers_mut()), secured, origin: None };
    if let Some(origin) = unread
        && let Some((cleared, slot)) =
            clear_unread(&gateway, Tunnel { origin: Some(origin), ..tunnel.clone() }).await
    {
        return pass_unread(&gateway, cleared, slot, upgrade).await;
    }
    tokio::spawn(async move {
        if let Err(error) = intercept(gateway, upgrade, origin, tunnel).await {
            tracing::warn!(%error, "a tunnel ended before its first request; the client may not trust the CA that `maskgate ca` prints");
        }
    });
    Response::new(body::full(""))
}

/// Decides a tunnel that is not read, as a request for all of its origin.
async fn clear_unread(gateway: &Gateway, tunnel: Tunnel) -> Option<(Cleared, Option<Slot>)> {
    let mut inbound =
        Inbound::of(Errand::Tunnel, Request::new(()).into_parts().0, Some(Arc::new(tunnel)), Bytes::new());
    let cleared = exchange::clear(gateway, &mut inbound).await.ok();
    cleared.filter(|cleared| !cleared.caller.is_inspected()).map(|cleared| (cleared, inbound.slot.take()))
}

async fn pass_unread(
    gateway: &Gateway,
    Cleared { caller, attested, .. }: Cleared,
    slot: Option<Slot>,
    upgrade: OnUpgrade,
) -> Response<Body> {
    match gateway.upstream.open(&caller.recipient.line, &caller.target.origin).await {
        Ok(recipient) => {
            let (kept, mut busy) = ((slot, Open::new(&gateway.metrics.open_tunnels)), gateway.drain.busy());
            let mut recipient = Watched::new(recipient, caller.policy.timeouts.idle, kept);
            let copy = async move {
                Ok::<_, BoxError>(
                    tokio::io::copy_bidirectional(&mut TokioIo::new(upgrade.await?), &mut recipient).await?,
                )
            };
            tokio::spawn(async move { busy.until(Phase::Closing, copy).await });
            reply::stamp(Response::new(body::full("")), Some(attested))
        }
        Err(error) => {
            let refusal = Refusal::upstream(caller.recipient.name(), error);
            reply::record_failure(gateway, &caller, refusal, attested).await.reply(Protocol::Plain, b"")
        }
    }
}

async fn intercept(
    gateway: Arc<Gateway>,
    upgrade: OnUpgrade,
    origin: Origin,
    tunnel: Tunnel,
) -> Result<(), BoxError> {
    // This buffer lasts as long as the tunnel, and is only for a look at the first byte.
    let mut io = BufReader::with_capacity(1, TokioIo::new(upgrade.await?));
    let speaks = tokio::time::timeout(HEAD_TIMEOUT, io.fill_buf());
    let Some(first) = gateway.drain.busy().until(Phase::Draining, speaks).await else { return Ok(()) };
    if first??.first() != Some(&TLS_HANDSHAKE) {
        serve(gateway, io, Tunnel { origin: Some(origin), ..tunnel }).await;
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
    serve(gateway, io, Tunnel { origin: names_agree.then_some(Origin { is_tls: true, ..origin }), ..tunnel })
        .await;
    Ok(())
}

async fn serve(
    gateway: Arc<Gateway>,
    io: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    tunnel: Tunnel,
) {
    let tunnel = Arc::new(tunnel);
    listen::connection(io, gateway.drain.busy(), move |request| {
        let (gateway, tunnel) = (gateway.clone(), tunnel.clone());
        async move { exchange::handle(&gateway, request, Some(tunnel)).await }
    })
    .await;
}
