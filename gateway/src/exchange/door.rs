//! How a request came in, what it asks for, and where it is addressed.

use std::net::SocketAddr;

use http::{
    Method, Version,
    header::{HOST, PROXY_AUTHORIZATION},
    request::Parts,
    uri::Authority,
};

use super::Inbound;
use crate::{
    listen::Secured,
    policy::{Origin, Unroutable},
    tunnel::Tunnel,
};

const OWN_ROUTES: &str = "/_maskgate/";

#[derive(Debug, Clone)]
pub enum Door {
    /// Addressed to the gateway, by this name.
    Reverse(Origin),
    Forward,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Errand {
    /// Send a request on.
    Request,
    /// Send one message on a WebSocket whose handshake was sent on.
    Message,
    /// Open a tunnel that is not read.
    Tunnel,
    /// Hand the body back masked, for the agent to send by other means.
    Mask,
    /// Say what would become of the body, and keep nothing of it.
    DryRun,
    /// Hand the body back restored.
    Restore,
}

/// The door, and the origin that the request is addressed to. `address` is the gateway's own.
pub fn enter(
    head: &Parts,
    tunnel: Option<&Tunnel>,
    address: SocketAddr,
) -> (Door, Result<Origin, Unroutable>) {
    let hosts = head.headers.get_all(HOST).into_iter().map(|host| Authority::try_from(host.as_bytes()).ok());
    let mut named = head.uri.authority().cloned().map(Some).into_iter().chain(hosts);
    // HTTP/2 always names a scheme and a host, so there only proxy credentials tell the doors apart.
    let is_absolute = head.uri.scheme().is_some()
        && (head.version != Version::HTTP_2 || head.headers.contains_key(PROXY_AUTHORIZATION));
    let origin = match tunnel {
        Some(tunnel) => {
            let agrees = |origin: &Origin| {
                named.all(|name| {
                    name.and_then(|name| Origin::new(origin.is_tls, &name)).as_ref() == Some(origin)
                })
            };
            tunnel.origin.clone().filter(agrees).ok_or(Unroutable::HostsDisagree)
        }
        None if is_absolute => Origin::of(&head.uri).ok_or(Unroutable::Malformed),
        None => {
            let origin = named
                .next()
                .flatten()
                .and_then(|name| Origin::new(head.extensions.get::<Secured>().is_some(), &name))
                .unwrap_or_else(|| address.into());
            return (Door::Reverse(origin.clone()), Ok(origin));
        }
    };
    match origin {
        _ if head.method == Method::CONNECT || !head.uri.path().starts_with('/') => {
            (Door::Forward, Err(Unroutable::Malformed))
        }
        // A client with both a proxy setting and the gateway as its base URL.
        Ok(origin) if origin.is(address) => (Door::Reverse(origin.clone()), Ok(origin)),
        origin => (Door::Forward, origin),
    }
}

/// What follows the start that the gateway's own routes share, if the request is for one.
pub fn own_path(inbound: &Inbound, address: SocketAddr) -> Option<&str> {
    let path = inbound.head.uri.path().strip_prefix(OWN_ROUTES)?;
    matches!(enter(&inbound.head, inbound.tunnel.as_deref(), address).0, Door::Reverse(_)).then_some(path)
}

/// For one of the gateway's own routes that is an exchange, its errand and the recipient that it names.
pub fn own_route(head: &Parts) -> Option<Result<(Errand, &str), Unroutable>> {
    let route = head.uri.path().strip_prefix(OWN_ROUTES)?;
    let (mut recipient, mut others) = (None, Vec::new());
    for pair in head.uri.query().unwrap_or_default().split('&') {
        match pair.strip_prefix("recipient=").filter(|_| recipient.is_none()) {
            Some(name) => recipient = Some(name),
            None => others.push(pair.to_ascii_lowercase()),
        }
    }
    let errand = match (route, others.join("&").as_str()) {
        ("mask", "" | "dry_run=false" | "dry_run=0") => Some(Errand::Mask),
        ("mask", "dry_run" | "dry_run=true" | "dry_run=1") => Some(Errand::DryRun),
        ("restore", "") => Some(Errand::Restore),
        _ => None,
    };
    Some(errand.filter(|_| head.method == Method::POST).zip(recipient).ok_or(Unroutable::OwnRoute))
}

impl Errand {
    /// Whether it is a request that goes on to a recipient.
    pub fn is_sent_on(self) -> bool {
        self == Self::Request
    }

    /// Whether what is masked goes back to the agent, and to no recipient.
    pub fn is_handed_back(self) -> bool {
        matches!(self, Self::Mask | Self::DryRun)
    }
}
