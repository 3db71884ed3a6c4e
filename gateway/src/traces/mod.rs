//! OpenTelemetry spans of requests. A span holds names from the configuration, fixed words and numbers: never a
//! URL, a header or a body.

mod context;
mod export;

use std::sync::Arc;

use http::{HeaderValue, Method, Request, Response, StatusCode};
use jiff::Timestamp;

use self::context::{Context, TRACEPARENT};
pub use self::export::{Spans, export, flush};
use crate::{
    body::Body,
    exchange::{Cleared, Forwarded, Refused},
    gateway::Gateway,
    headers,
};

const METHODS: [&str; 7] = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"];

/// The spans of one request. They end, and are queued, when this is dropped.
pub struct Trace {
    gateway: Arc<Gateway>,
    /// What the agent sent.
    parent: Option<Context>,
    /// Absent for a stranger, who must not be able to fill the collector.
    exchange: Option<Span>,
    forward: Option<Span>,
}

struct Span {
    name: &'static str,
    kind: SpanKind,
    context: Context,
    parent: Option<u64>,
    start: Timestamp,
    end: Option<Timestamp>,
    attributes: Vec<(&'static str, Attribute)>,
    has_failed: bool,
}

/// As OTLP numbers them.
#[derive(Clone, Copy)]
enum SpanKind {
    Server = 2,
    Client = 3,
}

enum Attribute {
    Text(String),
    Number(u64),
}

impl Trace {
    /// The agent's sampling decision holds, where it has made one.
    pub fn start<B>(gateway: &Arc<Gateway>, request: &Request<B>) -> Option<Box<Self>> {
        let sample = gateway.spans.sample()?;
        let parent = Context::of(request.headers());
        parent.map_or_else(|| fastrand::f64() < sample, Context::is_sampled).then(|| {
            let exchange = Span::new("exchange", SpanKind::Server, parent, request.method());
            Box::new(Self { gateway: gateway.clone(), parent, exchange: Some(exchange), forward: None })
        })
    }

    /// Makes the gateway's span the parent of the recipient's.
    pub fn cleared(&mut self, Cleared { caller, request, .. }: &mut Cleared) {
        let Some(exchange) = &mut self.exchange else { return };
        exchange.note("maskgate.agent", &caller.agent.name);
        exchange.note("maskgate.recipient", caller.recipient.name());
        caller.purpose.iter().for_each(|purpose| exchange.note("maskgate.purpose", purpose));
        if !caller.errand.is_sent_on() {
            return;
        }
        let forward = Span::new("forward", SpanKind::Client, Some(exchange.context), request.method());
        let sent = request.headers_mut();
        // The header was inspected like any other. One that was masked, or that a signature may cover, stays.
        let is_free = Context::of(sent) == self.parent
            && !sent.iter().any(|(name, value)| headers::is_signature(name, value.as_bytes()))
            && (self.parent.is_some() || !sent.contains_key(TRACEPARENT));
        if let (true, Ok(value)) = (is_free, HeaderValue::try_from(forward.context.to_string())) {
            sent.insert(TRACEPARENT, value);
        }
        self.forward = Some(forward);
    }

    pub fn forwarded(&mut self, Forwarded { reply, .. }: &Forwarded) {
        let Some(forward) = &mut self.forward else { return };
        forward.end = Some(Timestamp::now());
        match reply {
            Ok(reply) => forward.answered(reply.status(), StatusCode::BAD_REQUEST),
            Err(refusal) => forward.fail(refusal.code().as_str()),
        }
    }

    pub fn refused(&mut self, Refused { refusal, parties, .. }: &Refused) {
        let ((agent, recipient), code) = (&**parties, refusal.code());
        self.exchange.take_if(|_| agent.is_none());
        let Some(exchange) = &mut self.exchange else { return };
        exchange.note("maskgate.refusal", code);
        agent.iter().for_each(|agent| exchange.note("maskgate.agent", agent));
        recipient.iter().for_each(|recipient| exchange.note("maskgate.recipient", recipient));
    }

    pub fn answered(&mut self, reply: &Response<Body>) {
        let Some(exchange) = &mut self.exchange else { return };
        exchange.answered(reply.status(), StatusCode::INTERNAL_SERVER_ERROR);
        let id = reply.headers().get(headers::ATTESTATION).and_then(|id| id.to_str().ok());
        id.iter().for_each(|id| exchange.note("maskgate.attestation", id));
    }
}

impl Drop for Trace {
    fn drop(&mut self) {
        // A caller that hung up before it was answered may have been a stranger too.
        let is_known = |span: &Span| span.attributes.len() > 1;
        for mut span in self.exchange.take().filter(is_known).into_iter().chain(self.forward.take()) {
            span.end.get_or_insert_with(Timestamp::now);
            export::queue(&self.gateway, span);
        }
    }
}

impl Span {
    fn new(name: &'static str, kind: SpanKind, parent: Option<Context>, method: &Method) -> Self {
        let method = METHODS.into_iter().find(|known| *known == method.as_str()).unwrap_or("_OTHER");
        Self {
            name,
            kind,
            context: parent.map_or_else(Context::root, Context::child),
            parent: parent.map(|parent| parent.span),
            start: Timestamp::now(),
            end: None,
            attributes: vec![("http.request.method", Attribute::Text(method.into()))],
            has_failed: false,
        }
    }

    fn note(&mut self, key: &'static str, text: impl ToString) {
        if self.attributes.iter().all(|(noted, _)| *noted != key) {
            self.attributes.push((key, Attribute::Text(text.to_string())));
        }
    }

    fn answered(&mut self, status: StatusCode, first_failure: StatusCode) {
        self.attributes.push(("http.response.status_code", Attribute::Number(status.as_u16().into())));
        if status >= first_failure {
            self.fail(status.as_str());
        }
    }

    fn fail(&mut self, cause: &str) {
        self.note("error.type", cause);
        self.has_failed = true;
    }
}
