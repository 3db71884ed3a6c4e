//! What `/metrics` shows. Every label comes from the configuration or a fixed list, and none from a caller.

use std::{fmt, sync::Arc, time::Duration};

use dashmap::DashMap;
use http::StatusCode;
use maskgate_schemas::{Action, RecipientName, RefusalCode, Tally};
use maskgate_vocab::Kind;
use prometheus_client::{
    encoding::{EncodeLabelSet, LabelSetEncoder, text},
    metrics::{counter::Counter, family::Family, gauge::Gauge, histogram::Histogram},
    registry::{Metric, Registry},
};

use crate::{gateway::Facts, policy::Port};

const CLEARING_SECONDS: [f64; 12] =
    [0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 5.0, 30.0];
const RECIPIENT_SECONDS: [f64; 12] = [0.01, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 300.0];
const CLASSES: [&str; 5] = ["1xx", "2xx", "3xx", "4xx", "5xx"];

type Fixed<M> = Family<[(&'static str, &'static str); 1], M>;
type Named<M, const N: usize = 1> = Family<[(&'static str, String); N], M>;

pub struct Metrics {
    registry: Registry,
    forwarded: Counter,
    pub unrestored: Counter,
    pub audit_stale: Gauge,
    pub failed_handshakes: Counter,
    pub dropped_spans: Counter,
    pub clearing: Histogram,
    pub open_replies: Gauge,
    pub open_websockets: Gauge,
    pub open_tunnels: Gauge,
    connections: [Gauge; 3],
    refusals: Fixed<Counter>,
    findings: Family<Found, Counter>,
    reloads: Fixed<Counter>,
    expiries: Fixed<Gauge>,
    policy: Named<Gauge>,
    latencies: Named<Histogram>,
    replies: Named<Counter, 2>,
    sent: Named<Counter>,
    received: Named<Counter>,
    /// Each recipient's part of the four above, so that a request needs one look-up.
    meters: DashMap<RecipientName, Arc<Meter>, foldhash::fast::RandomState>,
}

pub struct Meter {
    pub sent: Counter,
    pub received: Counter,
    latency: Histogram,
    replies: [Counter; 5],
}

/// Counts in a gauge until it is dropped.
pub struct Open(Gauge);

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
struct Found(Kind, Action);

impl Metrics {
    pub fn new() -> Self {
        let mut registry = Registry::with_prefix("maskgate");
        let all = &mut registry;
        let streams: Fixed<Gauge> =
            new(all, "open_streams", "Replies, WebSockets and unread tunnels under way");
        let connections: Fixed<Gauge> = new(all, "open_connections", "Connections to each listener");
        let stream = |sort| streams.get_or_create_owned(&[("sort", sort)]);
        Self {
            forwarded: new(all, "forwarded", "Exchanges that were attested and sent on"),
            refusals: new(
                all,
                "refusals",
                "Refusals by code, with those of unknown callers, which have no record",
            ),
            findings: new(all, "findings", "Findings in the exchanges that were sent on"),
            unrestored: new(all, "unrestored_masks", "Masks in replies that were left as they came"),
            audit_stale: new(all, "audit_stale", "Whether 48 hours have passed without a retention audit"),
            clearing: add(
                all,
                "clearing_seconds",
                "From a request's head until it is attested and may leave",
                Histogram::new(CLEARING_SECONDS),
            ),
            latencies: add(
                all,
                "recipient_seconds",
                "From then until the head of the reply",
                Named::new_with_constructor(|| Histogram::new(RECIPIENT_SECONDS)),
            ),
            replies: new(all, "replies", "Recipients' replies by class of status"),
            sent: new(all, "sent_bytes", "Bodies and WebSocket messages to recipients"),
            received: new(all, "received_bytes", "Bodies and WebSocket messages from recipients"),
            reloads: new(all, "reloads", "Attempts to load the configuration again"),
            policy: new(
                all,
                "policy",
                "The digest of the policy: 1 if it is in force, 0 if an edit does not load",
            ),
            expiries: new(
                all,
                "certificate_expiry_seconds",
                "When a listener's certificate expires, in Unix time",
            ),
            failed_handshakes: new(all, "failed_handshakes", "TLS handshakes that failed at a listener"),
            dropped_spans: new(all, "dropped_spans", "Spans that did not reach the collector"),
            open_replies: stream("reply"),
            open_websockets: stream("websocket"),
            open_tunnels: stream("tunnel"),
            connections: Port::ALL.map(|port| connections.get_or_create_owned(&[("listener", port.name())])),
            meters: DashMap::default(),
            registry,
        }
    }

    pub fn count_refusal(&self, code: RefusalCode) {
        self.refusals.get_or_create(&[("code", code.as_str())]).inc();
    }

    pub fn count_forwarded(&self, findings: &[Tally]) {
        self.forwarded.inc();
        for Tally { kind, action, count, .. } in findings {
            self.findings.get_or_create(&Found(*kind, *action)).inc_by((*count).into());
        }
    }

    pub fn count_reload(&self, has_loaded: bool) {
        self.reloads.get_or_create(&[("result", if has_loaded { "loaded" } else { "failed" })]).inc();
    }

    pub fn connections(&self, port: Port) -> &Gauge {
        &self.connections[port as usize]
    }

    pub fn meter(&self, recipient: &RecipientName) -> Arc<Meter> {
        if let Some(meter) = self.meters.get(recipient) {
            return meter.clone();
        }
        let name = || ("recipient", recipient.to_string());
        let meter = Meter {
            sent: self.sent.get_or_create_owned(&[name()]),
            received: self.received.get_or_create_owned(&[name()]),
            latency: self.latencies.get_or_create_owned(&[name()]),
            replies: CLASSES
                .map(|class| self.replies.get_or_create_owned(&[name(), ("status", class.into())])),
        };
        self.meters.entry(recipient.clone()).or_insert(Arc::new(meter)).clone()
    }

    pub fn render(&self, Facts { policy, is_current, .. }: &Facts<'_>) -> Result<String, fmt::Error> {
        let digest = [("digest", policy.digest.clone())];
        if self.policy.get(&digest).is_none() {
            self.policy.clear();
        }
        self.policy.get_or_create(&digest).set((*is_current).into());
        for port in Port::ALL {
            if let Some(expires) = policy.tls.of(port).expires() {
                self.expiries.get_or_create(&[("listener", port.name())]).set(expires);
            }
        }
        let mut page = String::new();
        text::encode(&mut page, &self.registry).map(|()| page)
    }
}

fn new<M: Metric + Clone + Default>(registry: &mut Registry, name: &str, help: &str) -> M {
    add(registry, name, help, M::default())
}

fn add<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
    registry.register(name, help, metric.clone());
    metric
}

impl Meter {
    pub fn count_reply(&self, status: StatusCode, after: Duration) {
        self.latency.observe(after.as_secs_f64());
        self.replies[usize::from(status.as_u16() / 100).clamp(1, CLASSES.len()) - 1].inc();
    }
}

impl Open {
    pub fn new(gauge: &Gauge) -> Self {
        gauge.inc();
        Self(gauge.clone())
    }
}

impl Drop for Open {
    fn drop(&mut self) {
        self.0.dec();
    }
}

impl EncodeLabelSet for Found {
    fn encode(&self, encoder: &mut LabelSetEncoder<'_>) -> fmt::Result {
        [("kind", self.0.as_str()), ("action", self.1.as_str())].encode(encoder)
    }
}
