//! Pooled connections to recipients. The address that is checked is the address that is dialled.

use std::{
    io,
    net::{IpAddr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use bytes::Bytes;
use dashmap::DashMap;
use futures_util::{StreamExt, stream::FuturesUnordered};
use http::{Request, Response, Uri, header::UPGRADE};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper_rustls::{HttpsConnectorBuilder, MaybeHttpsStream};
use hyper_util::{
    client::legacy::Client,
    rt::{TokioExecutor, TokioIo, TokioTimer},
};
use maskgate_certs::ExtraRoots;
use tokio::net::TcpStream;
use tower::{BoxError, service_fn, timeout::Timeout, util::BoxCloneSyncService};

use crate::policy::Origin;

/// For the name look-up, the connection and the TLS handshake together.
pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
/// A model may think for minutes before it sends its first byte.
const REPLY_TIMEOUT: Duration = Duration::from_secs(15 * 60);
/// Shorter than most servers', so that a pooled connection is rarely one that the server just closed.
const IDLE_TIMEOUT: Duration = Duration::from_secs(30);
/// How long one address gets before the next is tried beside it (RFC 8305).
const ADDRESS_HEAD_START: Duration = Duration::from_millis(250);

/// Whom a connection trusts and may reach. Recipients that agree on these share a pool.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Line {
    pub roots: ExtraRoots,
    pub may_be_private: bool,
}

#[derive(Default)]
pub struct Upstream {
    pools: DashMap<Line, Arc<Pools>, foldhash::fast::RandomState>,
}

struct Pools {
    any_version: Pool,
    /// A WebSocket needs HTTP/1.1.
    for_upgrades: Pool,
}

type Pool = Client<BoxCloneSyncService<Uri, MaybeHttpsStream<TokioIo<TcpStream>>, BoxError>, Full<Bytes>>;

#[derive(Debug, thiserror::Error)]
#[error("its name leads to a loopback, private or link-local address, and it does not say `private = true`")]
pub struct PrivateAddress;

impl Line {
    /// To a server on this machine.
    pub fn local() -> Self {
        Self { roots: ExtraRoots::default(), may_be_private: true }
    }
}

impl Upstream {
    /// Never follows a redirect.
    pub async fn send(
        &self,
        line: &Line,
        request: Request<Full<Bytes>>,
    ) -> Result<Response<Incoming>, BoxError> {
        let pools = self.pools(line)?;
        let reply =
            if request.headers().contains_key(UPGRADE) { &pools.for_upgrades } else { &pools.any_version }
                .request(request);
        Ok(tokio::time::timeout(REPLY_TIMEOUT, reply).await.map_err(|_| "it sent no reply in time")??)
    }

    fn pools(&self, line: &Line) -> Result<Arc<Pools>, BoxError> {
        if let Some(pools) = self.pools.get(line) {
            return Ok(pools.clone());
        }
        let may_be_private = line.may_be_private;
        let dialler = service_fn(move |uri: Uri| async move {
            dial(&Origin::of(&uri).ok_or("its URL has no host")?, may_be_private).await.map(TokioIo::new)
        });
        let settings = maskgate_certs::client_settings(&line.roots)?;
        let connector = || HttpsConnectorBuilder::new().with_tls_config(settings.clone()).https_or_http();
        let pool = |connector| {
            let mut builder = Client::builder(TokioExecutor::new());
            builder.timer(TokioTimer::new()).pool_timer(TokioTimer::new()).pool_idle_timeout(IDLE_TIMEOUT);
            builder.build(BoxCloneSyncService::new(Timeout::new(connector, CONNECT_TIMEOUT)))
        };
        let pools = Pools {
            any_version: pool(connector().enable_all_versions().wrap_connector(dialler)),
            for_upgrades: pool(connector().enable_http1().wrap_connector(dialler)),
        };
        Ok(self.pools.entry(line.clone()).or_insert(Arc::new(pools)).clone())
    }
}

pub async fn dial(origin: &Origin, may_be_private: bool) -> Result<TcpStream, BoxError> {
    let addresses: Vec<SocketAddr> =
        tokio::net::lookup_host((origin.bare_host(), origin.port)).await?.collect();
    if !may_be_private && !addresses.iter().all(|address| is_public(address.ip())) {
        return Err(PrivateAddress.into());
    }
    let mut attempts: FuturesUnordered<_> = (0..)
        .zip(addresses)
        .map(|(turn, address)| async move {
            if turn > 0 {
                tokio::time::sleep(ADDRESS_HEAD_START * turn).await;
            }
            TcpStream::connect(address).await
        })
        .collect();
    let mut last_error = io::Error::other("its name has no address");
    while let Some(attempt) = attempts.next().await {
        match attempt {
            Ok(stream) => return Ok(stream.set_nodelay(true).map(|()| stream)?),
            Err(error) => last_error = error,
        }
    }
    Err(last_error.into())
}

/// Whether `address` is beyond this machine and its private networks, in whichever family it is spelt.
pub fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(v4) => {
            let is_reserved = matches!(
                v4.octets(),
                [0 | 224.., ..] | [100, 64..=127, ..] | [192, 0, 0, _] | [198, 18 | 19, ..]
            );
            !(is_reserved || v4.is_loopback() || v4.is_private() || v4.is_link_local())
        }
        IpAddr::V6(v6) => match v6.octets() {
            // NAT64 and 6to4 carry an IPv4 address.
            [0, 0x64, 0xff, 0x9b, 0, 0, .., a, b, c, d] | [0x20, 0x02, a, b, c, d, ..] => {
                is_public([a, b, c, d].into())
            }
            [first, ..] => matches!(first, 0x20..=0x3f),
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_global_addresses_are_public() {
        let public = |text: &str| is_public(text.parse().unwrap());
        let private = "127.0.0.1 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 224.0.0.1 :: ::1 fe80::1 fd00::1 \
                       ::ffff:127.0.0.1 64:ff9b::a00:1 2002:a00:1::";
        assert_eq!(private.split(' ').filter(|text| public(text)).collect::<Vec<_>>(), [""; 0]);
        assert!(["203.0.113.7", "2001:db8::1", "64:ff9b::cb00:7107"].into_iter().all(public));
    }
}
