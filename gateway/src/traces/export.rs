//! Sends spans to a collector in batches, as OTLP over HTTP in JSON. No request waits for that.

use std::{convert::Infallible, sync::Arc, time::Duration};

use arc_swap::ArcSwapOption;
use http::{Request, header::CONTENT_TYPE};
use http_body_util::Full;
use jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::Notify;
use tower::BoxError;

use super::{Attribute, Span};
use crate::{
    gateway::Gateway,
    policy::{Collector, Policy},
    webhook,
};

/// Spans beyond this are dropped and counted.
const MAX_QUEUED: usize = 8192;
const MAX_IN_BATCH: usize = 512;
/// How long spans gather, unless a batch is full.
const GATHERING: Duration = Duration::from_millis(500);
const STATUS_ERROR: u8 = 2;

#[derive(Default)]
pub struct Spans {
    collector: ArcSwapOption<Collector>,
    waiting: Mutex<Vec<Span>>,
    arrived: Notify,
    /// Held while batches are on their way, so that a stop waits for them.
    sending: tokio::sync::Mutex<()>,
}

impl Spans {
    pub fn follow(&self, policy: &Policy) {
        self.collector.store(policy.collector.clone());
    }

    /// Absent while traces are off.
    pub(super) fn sample(&self) -> Option<f64> {
        self.collector.load().as_ref().map(|collector| collector.sample)
    }
}

pub(super) fn queue(gateway: &Gateway, span: Span) {
    let mut waiting = gateway.spans.waiting.lock();
    if waiting.len() < MAX_QUEUED {
        waiting.push(span);
        gateway.spans.arrived.notify_one();
    } else {
        gateway.metrics.dropped_spans.inc();
    }
}

pub async fn export(gateway: &Gateway) -> Infallible {
    loop {
        gateway.spans.arrived.notified().await;
        if gateway.spans.waiting.lock().len() < MAX_IN_BATCH {
            tokio::time::sleep(GATHERING).await;
        }
        flush(gateway).await;
    }
}

pub async fn flush(gateway: &Gateway) {
    let _sending = gateway.spans.sending.lock().await;
    let waiting = std::mem::take(&mut *gateway.spans.waiting.lock());
    let Some(collector) = gateway.spans.collector.load_full() else { return };
    for (index, batch) in waiting.chunks(MAX_IN_BATCH).enumerate() {
        if let Err(error) = send(gateway, &collector, batch).await {
            let count = waiting.len() - index * MAX_IN_BATCH;
            gateway.metrics.dropped_spans.inc_by(count as u64);
            return tracing::warn!(count, "spans were not delivered: {:#}", anyhow::Error::from_boxed(error));
        }
    }
}

async fn send(gateway: &Gateway, collector: &Arc<Collector>, batch: &[Span]) -> Result<(), BoxError> {
    let mut request = Request::post(&collector.url).header(CONTENT_TYPE, "application/json");
    if let Some(credential) = &collector.credential {
        let value =
            credential.value.as_ref().ok_or("its `credential` is not in the gateway's environment")?;
        request = request.header(&credential.header, value);
    }
    let service = attribute("service.name", &Attribute::Text(collector.service.clone()));
    let scope = json!({"name": "maskgate", "version": env!("CARGO_PKG_VERSION")});
    let document = json!({"resourceSpans": [{
        "resource": {"attributes": [service]},
        "scopeSpans": [{"scope": scope, "spans": batch.iter().map(span).collect::<Value>()}],
    }]});
    webhook::post(gateway, &collector.line, request.body(Full::from(document.to_string()))?).await
}

/// OTLP writes ids in hex, enums as numbers and 64-bit numbers as strings.
fn span(span: &Span) -> Value {
    let nanoseconds = |time: Timestamp| time.as_nanosecond().to_string();
    json!({
        "traceId": format!("{:032x}", span.context.trace),
        "spanId": format!("{:016x}", span.context.span),
        "parentSpanId": span.parent.map(|id| format!("{id:016x}")).unwrap_or_default(),
        "name": span.name,
        "kind": span.kind as u8,
        "startTimeUnixNano": nanoseconds(span.start),
        "endTimeUnixNano": nanoseconds(span.end.unwrap_or(span.start)),
        "attributes": span.attributes.iter().map(|(key, value)| attribute(key, value)).collect::<Value>(),
        "status": {"code": if span.has_failed { STATUS_ERROR } else { 0 }},
    })
}

fn attribute(key: &str, value: &Attribute) -> Value {
    match value {
        Attribute::Text(text) => json!({"key": key, "value": {"stringValue": text}}),
        Attribute::Number(number) => json!({"key": key, "value": {"intValue": number.to_string()}}),
    }
}
