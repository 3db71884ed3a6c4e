//! The settings that say how the gateway runs, and not what may cross it.

use std::{mem::Discriminant, net::SocketAddr, path::PathBuf, sync::Arc, time::Duration};

use http::{HeaderValue, Uri};
use rustls::ServerConfig;

use super::{Credential, Origin, Policy};
use crate::upstream::Line;

/// One of the gateway's listeners.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Port {
    Proxy,
    Admin,
    Consent,
}

/// Where a listener's TLS ends.
#[derive(Clone)]
pub enum Tls {
    Off,
    InFront,
    /// Absent if its files could not be read, and need not have been.
    Here(Option<Served>),
}

#[derive(Clone)]
pub struct Served {
    pub settings: Arc<ServerConfig>,
    /// In seconds since 1970.
    pub expires: i64,
}

/// In the order of [`Port::ALL`].
pub struct ListenerTls(pub [Tls; 3]);

/// What only a new start changes.
pub struct Layout {
    /// The address of each, and where its TLS ends.
    listeners: [(Option<SocketAddr>, Discriminant<Tls>); 3],
    database: Option<PathBuf>,
}

#[derive(Clone, Copy)]
pub struct Timeouts {
    /// For the name look-up, the connection and the TLS handshake together.
    pub connect: Duration,
    /// For a reply to start, and for each pause in it.
    pub reply: Duration,
    /// For a connection on which nothing moves. It is longer than `reply`, so that the agent is told why.
    pub idle: Duration,
    /// How long `/readyz` fails before a drain.
    pub unready: Duration,
    pub drain: Duration,
}

pub struct OutboundProxy {
    pub origin: Origin,
    /// The value of `Proxy-Authorization`.
    pub credential: Option<HeaderValue>,
    /// Hosts, and endings that start with a dot.
    pub direct: Vec<String>,
    /// Whether it is given names, and not the addresses that the gateway has checked.
    pub resolves_names: bool,
}

/// How much one agent may ask of one node.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Allowance {
    pub rate: Option<Rate>,
    pub concurrent: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Rate {
    pub per_minute: u32,
    pub burst: u32,
}

/// Where spans go.
pub struct Collector {
    pub url: Uri,
    pub line: Line,
    pub credential: Option<Credential>,
    /// The share of requests without a `traceparent` that are traced.
    pub sample: f64,
    pub service: String,
}

impl Port {
    pub const ALL: [Self; 3] = [Self::Proxy, Self::Admin, Self::Consent];

    pub fn name(self) -> &'static str {
        ["proxy", "admin", "consent"][self as usize]
    }
}

impl Tls {
    /// Whether clients reach the listener by https.
    pub fn is_secure(&self) -> bool {
        !matches!(self, Self::Off)
    }

    /// What the listener itself speaks.
    pub fn scheme(&self) -> &'static str {
        if matches!(self, Self::Here(_)) { "https" } else { "http" }
    }

    pub fn expires(&self) -> Option<i64> {
        if let Self::Here(Some(served)) = self { Some(served.expires) } else { None }
    }
}

impl ListenerTls {
    pub fn of(&self, port: Port) -> &Tls {
        &self.0[port as usize]
    }

    /// A listener that is open can take a new certificate, and no other change.
    pub fn inherit(&mut self, running: &Self) {
        for (new, old) in self.0.iter_mut().zip(&running.0) {
            if !matches!((&*new, old), (Tls::Here(Some(_)), Tls::Here(_))) {
                *new = old.clone();
            }
        }
    }
}

impl Policy {
    pub fn address(&self, port: Port) -> Option<SocketAddr> {
        match port {
            Port::Proxy => Some(self.proxy),
            Port::Admin => Some(self.admin),
            Port::Consent => self.page.as_ref().map(|page| page.address),
        }
    }

    pub fn layout(&self) -> Layout {
        let listener = |port| (self.address(port), std::mem::discriminant(self.tls.of(port)));
        Layout { listeners: Port::ALL.map(listener), database: self.database.clone() }
    }
}

impl Layout {
    pub fn check(&self, wanted: &Self) -> anyhow::Result<()> {
        anyhow::ensure!(self.database == wanted.database, "a change to `[store]` needs a restart");
        match Port::ALL
            .into_iter()
            .find(|&port| self.listeners[port as usize] != wanted.listeners[port as usize])
        {
            Some(port) => anyhow::bail!(
                "a change to `listen.{0}`, or to where `tls.{0}` ends, needs a restart",
                port.name()
            ),
            None => Ok(()),
        }
    }
}

impl Default for Timeouts {
    fn default() -> Self {
        Self {
            connect: Duration::from_secs(15),
            // A model may think for minutes before it sends its first byte.
            reply: Duration::from_secs(15 * 60),
            idle: Duration::from_secs(60 * 60),
            unready: Duration::ZERO,
            // Kubernetes kills after 30 seconds, and the last records must be written before that.
            drain: Duration::from_secs(25),
        }
    }
}

impl OutboundProxy {
    pub fn serves(&self, origin: &Origin) -> bool {
        let host = origin.bare_host();
        !self
            .direct
            .iter()
            .any(|listed| listed == host || (listed.starts_with('.') && host.ends_with(listed)))
    }
}
