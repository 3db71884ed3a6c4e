//! Where a request is going.

use std::{
    fmt,
    net::{IpAddr, Ipv4Addr, SocketAddr},
};

use compact_str::CompactString;
use http::{
    Uri,
    uri::{Authority, Scheme},
};
use percent_encoding::percent_decode;

/// A server may decode a path again after a proxy in front of it did. Deeper encoding than this is refused.
const MAX_DECODINGS: usize = 4;

/// A scheme, host and port, in one spelling.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Origin {
    pub is_tls: bool,
    /// In lower case. An IPv6 address has its brackets.
    pub host: CompactString,
    pub port: u16,
}

#[derive(Clone)]
pub struct Target {
    pub origin: Origin,
    /// As it was sent, with its escapes.
    pub path: String,
    pub query: Option<String>,
}

impl Origin {
    /// Fails for an authority with a user, or with a port that is no number.
    pub fn new(is_tls: bool, authority: &Authority) -> Option<Self> {
        let port = match authority.as_str().strip_prefix(authority.host())? {
            "" | ":" => default_port(is_tls),
            port => port.strip_prefix(':')?.parse().ok()?,
        };
        let host = CompactString::from(authority.host().trim_end_matches('.')).to_ascii_lowercase();
        (!host.is_empty()).then_some(Self { is_tls, host, port })
    }

    pub fn of(uri: &Uri) -> Option<Self> {
        let is_tls = match uri.scheme_str()? {
            "https" | "wss" => true,
            "http" | "ws" => false,
            _ => return None,
        };
        Self::new(is_tls, uri.authority()?)
    }

    /// The host as resolvers and certificates name it.
    pub fn bare_host(&self) -> &str {
        self.host.trim_matches(['[', ']'])
    }

    pub fn address(&self) -> Option<IpAddr> {
        self.bare_host().parse().ok()
    }

    pub fn is_loopback(&self) -> bool {
        self.host == "localhost" || self.address().is_some_and(|ip| ip.is_loopback() || ip.is_unspecified())
    }

    /// Whether this names the plain HTTP listener at `listener`, from the same machine.
    pub fn is(&self, listener: SocketAddr) -> bool {
        let address =
            if self.host == "localhost" { Some(Ipv4Addr::LOCALHOST.into()) } else { self.address() };
        let is_same =
            |ip: IpAddr| ip == listener.ip() || (ip.is_loopback() && listener.ip().is_unspecified());
        !self.is_tls && self.port == listener.port() && address.is_some_and(is_same)
    }

    fn scheme(&self) -> Scheme {
        if self.is_tls { Scheme::HTTPS } else { Scheme::HTTP }
    }
}

impl From<SocketAddr> for Origin {
    fn from(address: SocketAddr) -> Self {
        let host = if address.is_ipv6() { format!("[{}]", address.ip()) } else { address.ip().to_string() };
        Self { is_tls: false, host: host.into(), port: address.port() }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}://{}", self.scheme(), self.host)?;
        if self.port == default_port(self.is_tls) { Ok(()) } else { write!(formatter, ":{}", self.port) }
    }
}

impl Target {
    pub fn new(origin: Origin, uri: &Uri) -> Self {
        Self { origin, path: uri.path().to_owned(), query: uri.query().map(String::from) }
    }

    /// The path as the most lenient server would read it, or `None` if one could read it as climbing up.
    pub fn lenient_path(&self) -> Option<String> {
        lenient(&self.path)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}{}", self.origin, self.path)?;
        self.query.as_ref().map_or(Ok(()), |query| write!(formatter, "?{query}"))
    }
}

pub(super) fn lenient(path: &str) -> Option<String> {
    let mut path = path.as_bytes().to_vec();
    for round in 0.. {
        let std::borrow::Cow::Owned(decoded) = percent_decode(&path).into() else { break };
        path = (round < MAX_DECODINGS).then_some(decoded)?;
    }
    let mut lenient = String::with_capacity(path.len());
    for segment in String::from_utf8_lossy(&path).split(['/', '\\']) {
        match segment.split([';', '\0']).next().unwrap_or_default().trim() {
            ".." => return None,
            "" | "." => {}
            name => lenient.extend(["/", &name.to_ascii_lowercase()]),
        }
    }
    Some(lenient)
}

fn default_port(is_tls: bool) -> u16 {
    if is_tls { 443 } else { 80 }
}
