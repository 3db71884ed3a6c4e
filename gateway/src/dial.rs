//! Opens a connection, directly or through an outbound proxy. The address that is checked is the address that is dialled.

use std::{
    io,
    net::{IpAddr, SocketAddr},
    time::Duration,
};

use futures_util::{FutureExt, StreamExt, stream::FuturesUnordered};
use http::Uri;
use hyper_util::{client::legacy::connect::proxy::Tunnel, rt::TokioIo};
use socket2::{SockRef, TcpKeepalive};
use tokio::{net::TcpStream, time::timeout};
use tower::{BoxError, ServiceExt, service_fn};

use crate::policy::{Origin, OutboundProxy};

/// How long one address gets before the next is tried beside it (RFC 8305).
const ADDRESS_HEAD_START: Duration = Duration::from_millis(250);
/// Where the outbound proxy resolves names, this machine's resolver may never answer.
const COURTESY_LOOKUP: Duration = Duration::from_secs(2);
/// The silence after which the system asks whether a peer is still there, and the time between its questions.
const KEEP_ALIVE: Duration = Duration::from_secs(30);

#[derive(Debug, thiserror::Error)]
#[error("its name leads to a loopback, private or link-local address, and it does not say `private = true`")]
pub struct PrivateAddress;

pub async fn dial(
    origin: &Origin,
    may_be_private: bool,
    proxy: Option<&OutboundProxy>,
) -> Result<TcpStream, BoxError> {
    let checked = addresses(origin, may_be_private);
    match proxy.filter(|proxy| proxy.serves(origin)) {
        None => first(checked.await?, connect).await,
        Some(proxy) if proxy.resolves_names => match timeout(COURTESY_LOOKUP, checked).await {
            Ok(Err(error)) if error.is::<PrivateAddress>() => Err(error),
            _ => through(proxy, format!("{}:{}", origin.host, origin.port)).await,
        },
        Some(proxy) => first(checked.await?, |address| through(proxy, address.to_string())).await,
    }
}

/// For every connection, accepted or dialled.
pub fn tune(stream: &TcpStream) -> io::Result<()> {
    stream.set_nodelay(true)?;
    SockRef::from(stream)
        .set_tcp_keepalive(&TcpKeepalive::new().with_time(KEEP_ALIVE).with_interval(KEEP_ALIVE))
}

async fn addresses(origin: &Origin, may_be_private: bool) -> Result<Vec<SocketAddr>, BoxError> {
    let addresses: Vec<_> = tokio::net::lookup_host((origin.bare_host(), origin.port)).await?.collect();
    if !may_be_private && !addresses.iter().all(|address| is_public(address.ip())) {
        return Err(PrivateAddress.into());
    }
    Ok(addresses)
}

/// The first connection that opens.
async fn first<F: Future<Output = Result<TcpStream, BoxError>>>(
    addresses: Vec<SocketAddr>,
    open: impl Fn(SocketAddr) -> F,
) -> Result<TcpStream, BoxError> {
    let mut attempts = FuturesUnordered::new();
    for (turn, address) in (0..).zip(addresses) {
        let attempt = open(address);
        attempts.push(async move {
            if turn > 0 {
                tokio::time::sleep(ADDRESS_HEAD_START * turn).await;
            }
            attempt.await
        });
    }
    let mut last_error = "its name has no address".into();
    while let Some(attempt) = attempts.next().await {
        match attempt {
            Ok(stream) => return Ok(stream),
            Err(error) => last_error = error,
        }
    }
    Err(last_error)
}

async fn connect(address: SocketAddr) -> Result<TcpStream, BoxError> {
    let stream = TcpStream::connect(address).await?;
    Ok(tune(&stream).map(|()| stream)?)
}

async fn through(proxy: &OutboundProxy, authority: String) -> Result<TcpStream, BoxError> {
    let origin = proxy.origin.clone();
    let to_proxy = service_fn(move |_: Uri| {
        let origin = origin.clone();
        async move { first(addresses(&origin, true).await?, connect).await.map(TokioIo::new) }
    });
    let mut tunnel = Tunnel::new(Uri::default(), to_proxy);
    if let Some(credential) = &proxy.credential {
        tunnel = tunnel.with_auth(credential.clone());
    }
    // Boxed, since the compiler cannot otherwise tell that it is `Send`.
    let opening = tunnel.oneshot(authority.parse()?).boxed();
    match opening.await {
        Ok(stream) => Ok(stream.into_inner()),
        Err(error) => {
            Err(anyhow::Error::new(error).context("the outbound proxy did not connect to it").into())
        }
    }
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
