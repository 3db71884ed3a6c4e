//! The checks that concern listeners, certificates and recipients.

use std::{net::TcpListener, time::Duration};

use anyhow::{Context, anyhow, bail, ensure};
use futures_util::{StreamExt, stream};
use http::Request;
use http_body_util::BodyExt;
use jiff::{SignedDuration, Timestamp};

use super::{Finding, Report, fine, warning};
use crate::{
    headers,
    policy::{Policy, Port},
    runs::Address,
    upstream::{Line, Upstream},
};

const RENEW_WITHIN: SignedDuration = SignedDuration::from_hours(14 * 24);
const READY_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_PROBES_AT_ONCE: usize = 16;

pub fn certificates(policy: &Policy, report: &mut Report) {
    for port in Port::ALL {
        if let Some(expires) = policy.tls.of(port).expires() {
            report.add(format!("certificate of the {} listener", port.name()), expiry(expires));
        }
    }
    for recipient in &policy.recipients {
        if let Some(identity) = &recipient.line.identity {
            report.add(format!("certificate toward {}", recipient.name()), expiry(identity.expires));
        }
    }
}

pub fn expiry(second: i64) -> Finding {
    let time = Timestamp::from_second(second).unwrap_or(Timestamp::MAX);
    let (left, date) = (time.duration_since(Timestamp::now()), time.strftime("%F"));
    ensure!(left.is_positive(), "it expired on {date}; renew it");
    if left < RENEW_WITHIN {
        warning(format!("it expires on {date}; renew it"))
    } else {
        fine(format!("valid until {date}"))
    }
}

/// `digest` is that of the file as it is now.
pub async fn running(address: &Address, digest: Option<&str>) -> Finding {
    let request = Request::get(format!("http://{}/readyz", address.admin)).body(Default::default())?;
    let ask = async {
        let reply =
            Upstream::default().send(&Line::local(), request).await.map_err(anyhow::Error::from_boxed)?;
        let (head, body) = reply.into_parts();
        anyhow::Ok((head, body.collect().await?.to_bytes()))
    };
    let answer = tokio::time::timeout(READY_TIMEOUT, ask).await.unwrap_or_else(|late| Err(late.into()));
    let (head, body) = answer.context("it runs, and does not answer")?;
    ensure!(head.status.is_success(), "it is not ready: {}", String::from_utf8_lossy(&body).trim());
    match (head.headers.get(headers::POLICY), digest) {
        (Some(loaded), Some(digest)) if loaded != digest => {
            warning("it has not loaded the configuration as it is now; send it SIGHUP")
        }
        _ => fine("it runs, and is ready"),
    }
}

/// For when no gateway runs.
pub fn ports(policy: &Policy) -> Finding {
    for port in Port::ALL {
        if let Some((address, Err(error))) =
            policy.address(port).map(|address| (address, TcpListener::bind(address)))
        {
            bail!("none runs, and none could listen on {address}: {error}; change `listen.{}`", port.name());
        }
    }
    fine("none runs, and its ports are free")
}

pub fn outbound(policy: &Policy) -> Finding {
    let is_set = |name: &&str| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    match (&policy.outbound, ["HTTPS_PROXY", "https_proxy"].into_iter().find(is_set)) {
        (Some(proxy), _) => fine(format!("through {}", proxy.origin)),
        (None, Some(name)) => warning(format!(
            "direct, since the gateway does not read {name}; set `outbound.proxy` if it needs one"
        )),
        (None, None) => fine("direct"),
    }
}

/// Those whose `url` is a pattern have no one host to try.
pub async fn recipients(policy: &Policy, report: &mut Report) {
    let upstream = &Upstream::default();
    upstream.follow(policy);
    let hosts = policy.recipients.iter().filter_map(|one| Some((one, one.destination.origin()?)));
    let probes = stream::iter(hosts).map(|(recipient, origin)| async move {
        let finding = match upstream.probe(&recipient.line, origin).await {
            Ok(()) => fine(format!("{origin} takes a connection")),
            Err(error) => Err(anyhow!("{origin}: {:#}", anyhow::Error::from_boxed(error))),
        };
        (format!("recipient {}", recipient.name()), finding)
    });
    for (name, finding) in probes.buffered(MAX_PROBES_AT_ONCE).collect::<Vec<_>>().await {
        report.add(name, finding);
    }
}
