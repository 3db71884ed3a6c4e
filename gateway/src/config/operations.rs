//! Compiles time-outs, agents' allowances, the outbound proxy and traces.

use std::{net::SocketAddr, path::PathBuf, sync::Arc, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use http::HeaderValue;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    Spanned,
    compile::{duration, within},
    error::Mistake,
    file,
    keys::Reader,
    outlets::url,
    recipients::credential,
};
use crate::{
    policy::{Allowance, Collector, OutboundProxy, Rate, Timeouts},
    upstream::Line,
};

const MAX_TIMEOUT: Duration = Duration::from_secs(30 * 24 * 60 * 60);
const MAX_ALLOWANCE: usize = 60_000_000;
const DIRECT: [&str; 3] = ["localhost", "127.0.0.1", "::1"];

/// Each is a span such as "30s" or "15m".
#[derive(Deserialize, JsonSchema, Default)]
#[serde(deny_unknown_fields)]
pub struct Waits {
    /// For a recipient to accept a connection.
    connect: Option<Spanned<String>>,
    /// For a reply to start, and for each pause in it.
    reply: Option<Spanned<String>>,
    /// For a connection, WebSocket or tunnel on which nothing moves.
    idle: Option<Spanned<String>>,
    /// How long `/readyz` fails before a drain begins.
    unready: Option<Spanned<String>>,
    /// How long a stop waits for what is under way.
    drain: Option<Spanned<String>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Outbound {
    /// An HTTP proxy that takes CONNECT.
    proxy: Spanned<String>,
    /// It holds `USER:PASSWORD`.
    credential_env: Option<Spanned<String>>,
    credential_file: Option<Spanned<PathBuf>>,
    /// The hosts that are reached without the proxy.
    direct: Option<Vec<Spanned<String>>>,
    /// Give the proxy names, and trust it to keep them from private addresses.
    #[serde(default)]
    resolves_names: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Traces {
    /// An OTLP/HTTP endpoint, with its path.
    url: Spanned<String>,
    /// The share of requests without a `traceparent` that are traced.
    sample: Option<Spanned<f64>>,
    service: Option<String>,
    credential: Option<file::Credential>,
    ca_file: Option<Spanned<PathBuf>>,
}

pub(super) fn timeouts(written: &Waits) -> Result<Timeouts, Mistake> {
    let or = |written: &Option<Spanned<String>>, default| match written {
        Some(span) if duration(span)? > MAX_TIMEOUT => Err(Mistake::at(span, "use at most 30 days")),
        Some(span) => duration(span),
        None => Ok(default),
    };
    let usual = Timeouts::default();
    let reply = or(&written.reply, usual.reply)?;
    let idle = or(&written.idle, usual.idle.max(reply * 2))?;
    if let Some(place) = written.idle.as_ref().filter(|_| idle <= reply) {
        let fix =
            "an agent would be cut off while it waits for a reply; make this longer than `timeouts.reply`";
        return Err(Mistake::at(place, fix));
    }
    Ok(Timeouts {
        connect: or(&written.connect, usual.connect)?,
        unready: or(&written.unready, usual.unready)?,
        drain: or(&written.drain, usual.drain)?,
        reply,
        idle,
    })
}

pub(super) fn allowance(agent: &file::Agent) -> Result<Allowance, Mistake> {
    let number = |written: &Option<Spanned<usize>>| {
        written.as_ref().map(|_| within(written, 0, 1..=MAX_ALLOWANCE)).transpose()
    };
    let (per_minute, burst) = (number(&agent.per_minute)?, number(&agent.burst)?);
    if let Some(burst) = agent.burst.as_ref().filter(|_| per_minute.is_none()) {
        return Err(Mistake::at(burst, "a burst limits nothing without a rate; add `per_minute`"));
    }
    let rate = |per_minute| Rate { per_minute: per_minute as u32, burst: burst.unwrap_or(per_minute) as u32 };
    Ok(Allowance { rate: per_minute.map(rate), concurrent: number(&agent.concurrent)? })
}

/// `own` is where the gateway's proxy listens.
pub(super) fn outbound(
    written: &Option<Outbound>,
    own: SocketAddr,
    reader: &Reader<'_>,
) -> Result<Option<Arc<OutboundProxy>>, Mistake> {
    let Some(written @ Outbound { proxy, credential_env, credential_file, .. }) = written else {
        return Ok(None);
    };
    let Some((_, origin)) = url(proxy).ok().filter(|(uri, origin)| !origin.is_tls && uri.path() == "/")
    else {
        let fix = "write \"http://HOST:PORT\", and put any `USER:PASSWORD` in `credential_env` or `credential_file`";
        return Err(Mistake::at(proxy, fix));
    };
    if origin.is(own) {
        return Err(Mistake::at(
            proxy,
            "this is the gateway's own address; name the proxy that is beyond it",
        ));
    }
    let pair = match (credential_env, credential_file) {
        (None, None) => None,
        source => reader.read(proxy, "credential", source)?,
    };
    if pair.as_ref().is_some_and(|pair| !pair.reveal().contains(':')) {
        return Err(Mistake::at(proxy, "this proxy's credential must be `USER:PASSWORD`"));
    }
    Ok(Some(Arc::new(OutboundProxy {
        origin,
        credential: pair.and_then(|pair| basic(pair.reveal().as_bytes())),
        direct: match &written.direct {
            Some(hosts) => hosts.iter().map(host).collect::<Result<_, _>>()?,
            None => DIRECT.map(String::from).into(),
        },
        resolves_names: written.resolves_names,
    })))
}

/// `USER:PASSWORD` as the value of `Proxy-Authorization`.
pub fn basic(pair: &[u8]) -> Option<HeaderValue> {
    format!("Basic {}", BASE64_STANDARD.encode(pair)).try_into().ok()
}

fn host(written: &Spanned<String>) -> Result<String, Mistake> {
    let host = written.get_ref().trim_matches(['[', ']']).to_ascii_lowercase();
    let is_name = |name: &str| {
        name.split('.').all(|label| {
            !label.is_empty()
                && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
        })
    };
    match host.strip_prefix("*.") {
        Some(name) if is_name(name) => Ok(format!(".{name}")),
        None if is_name(&host) || host.parse::<std::net::IpAddr>().is_ok() => Ok(host),
        _ => Err(Mistake::at(written, "write a host, an address, or a pattern such as \"*.corp.example\"")),
    }
}

pub(super) fn collector(
    written: &Option<Traces>,
    reader: &Reader<'_>,
) -> Result<Option<Arc<Collector>>, Mistake> {
    let Some(written) = written else { return Ok(None) };
    let (url, _) = url(&written.url)?;
    if url.path() == "/" {
        return Err(Mistake::at(&written.url, "add the collector's path, which is usually `/v1/traces`"));
    }
    if let Some(share) = written.sample.as_ref().filter(|share| !(0.0..=1.0).contains(share.get_ref())) {
        return Err(Mistake::at(share, "use a number from 0 to 1"));
    }
    Ok(Some(Arc::new(Collector {
        url,
        line: Line::own(reader.roots(written.ca_file.as_ref())?),
        credential: written.credential.as_ref().map(|written| credential(written, reader)).transpose()?,
        sample: written.sample.as_ref().map_or(1.0, |share| *share.get_ref()),
        service: written.service.clone().unwrap_or_else(|| "maskgate".into()),
    })))
}
