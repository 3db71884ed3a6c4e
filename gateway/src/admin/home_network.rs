//! Keeps the household's API to loopback and private addresses.

use std::net::{IpAddr, SocketAddr};

use axum::{extract::Request, http::HeaderMap};

use super::error::ApiError;
use crate::listen::Peer;

pub async fn admit(request: Request) -> Result<Request, ApiError> {
    let is_near = request.extensions().get().is_some_and(|Peer(peer)| is_at_home(peer.ip()))
        && relayed_for(request.headers()).all(|client| client.is_some_and(is_at_home));
    if is_near { Ok(request) } else { Err(ApiError::Remote) }
}

/// The clients that a proxy in front names, or `None` for one that it hides. A header can only shut out.
fn relayed_for(headers: &HeaderMap) -> impl Iterator<Item = Option<IpAddr>> {
    let parts = |name: &'static str| {
        let values = headers.get_all(name).iter();
        values.flat_map(|value| value.to_str().unwrap_or("for=unknown").split([',', ';'])).map(str::trim)
    };
    let named = parts("forwarded").filter_map(|pair| pair.split_once('='));
    let clients = named.filter(|(name, _)| name.eq_ignore_ascii_case("for")).map(|(_, client)| client);
    clients.chain(parts("x-forwarded-for")).chain(parts("x-real-ip")).map(|client| {
        let client = client.trim_matches('"');
        let with_port = client.parse().map(|address: SocketAddr| address.ip());
        with_port.or_else(|_| client.trim_matches(['[', ']']).parse()).ok()
    })
}

fn is_at_home(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(v4) => v4.is_loopback() || v4.is_private() || v4.is_link_local(),
        IpAddr::V6(v6) => v6.is_loopback() || v6.is_unique_local() || v6.is_unicast_link_local(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn only_a_loopback_or_private_peer_is_admitted() {
        let near = ["127.0.0.1", "10.1.2.3", "192.168.0.9", "::1", "fd00::1", "fe80::1", "::ffff:172.16.0.1"];
        let far = ["203.0.113.7", "172.32.0.1", "100.64.0.1", "2001:db8::1", "::ffff:203.0.113.7"];
        for peer in near.into_iter().chain(far) {
            let mut request = Request::default();
            request.extensions_mut().insert(Peer(SocketAddr::new(peer.parse().unwrap(), 1)));
            assert_eq!(admit(request).await.is_ok(), near.contains(&peer), "{peer}");
        }
        assert!(admit(Request::default()).await.is_err());
    }
}
