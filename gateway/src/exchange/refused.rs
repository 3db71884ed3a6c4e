//! A final refusal: it is counted, shown to watchers, and answered in its protocol's shape.

use http::{HeaderName, HeaderValue, Response, StatusCode, header};
use maskgate_schemas::{AgentName, Problem, RecipientName, Record};
use maskgate_store::Attested;
use maskgate_wire::Protocol;
use uuid::Uuid;

use super::Refusal;
use crate::{
    body::{self, Body},
    gateway::Gateway,
    headers, reply,
};

pub struct Refused {
    pub refusal: Box<Refusal>,
    /// The cause and the fix.
    pub message: String,
    pub attested: Option<Attested>,
    /// The agent and the recipient, as far as they are known.
    pub parties: Box<(Option<AgentName>, Option<RecipientName>)>,
    hold: Option<Uuid>,
}

impl Refused {
    /// `record` holds what is known of the exchange, whether or not it was stored.
    pub fn new(gateway: &Gateway, refusal: Refusal, record: &Record, attested: Option<Attested>) -> Self {
        let command = refusal
            .command(record)
            .map(|command| format!(". To allow it, an operator can run `maskgate {command}`"));
        let message = format!("{refusal}{}", command.unwrap_or_default());
        let parties = Box::new((record.agent.clone(), record.recipient.clone()));
        tracing::debug!(
            attestation = attested.map(|attested| display(attested.id())),
            agent = record.agent.as_ref().map(AgentName::as_str),
            recipient = record.recipient.as_ref().map(RecipientName::as_str),
            code = %refusal.code(),
            "refused"
        );
        gateway.metrics.count_refusal(refusal.code());
        gateway.watchers.refused(record, &refusal, &message, attested);
        Self { refusal: refusal.into(), message, attested, parties, hold: record.hold }
    }

    /// One that no record was written for.
    pub fn unrecorded(gateway: &Gateway, refusal: Refusal) -> Self {
        Self::new(gateway, refusal, &Record::default(), None)
    }

    /// Says which part of a larger request was refused.
    pub fn at(self, place: impl std::fmt::Display) -> Self {
        Self { message: format!("{place}: {}", self.message), ..self }
    }

    /// The status, label and text of the document that answers `request`.
    pub fn document(&self, protocol: Protocol, request: &[u8]) -> (StatusCode, &'static str, String) {
        let (code, status) = self.refusal.class();
        let (code, message) = (code.as_str(), format!("maskgate: {}", self.message));
        match protocol
            .refusal(request, maskgate_wire::Refusal { status: status.as_u16(), code, message: &message })
        {
            Some((own, document)) => {
                (StatusCode::from_u16(own).unwrap_or(status), "application/json", document.to_string())
            }
            None => {
                let problem = serde_json::to_string(&Problem::new(status.as_u16(), code, message));
                (status, "application/problem+json", problem.unwrap_or_default())
            }
        }
    }

    pub fn reply(&self, protocol: Protocol, request: &[u8]) -> Response<Body> {
        let (status, content_type, document) = self.document(protocol, request);
        let mut reply = Response::new(body::full(document));
        *reply.status_mut() = status;
        let mut set = |name, value| reply.headers_mut().insert(name, HeaderValue::from_static(value));
        set(header::CONTENT_TYPE, content_type);
        set(headers::REFUSAL, self.refusal.code().as_str());
        let retry_after =
            if let Refusal::Exceeded(over) = &*self.refusal { Some(over.retry_after()) } else { None };
        // Model SDKs retry a 5xx unless this tells them not to.
        set(HeaderName::from_static("x-should-retry"), if retry_after.is_some() { "true" } else { "false" });
        match status {
            StatusCode::UNAUTHORIZED => set(header::WWW_AUTHENTICATE, "Bearer realm=\"maskgate\""),
            StatusCode::PROXY_AUTHENTICATION_REQUIRED => {
                set(header::PROXY_AUTHENTICATE, "Basic realm=\"maskgate\"")
            }
            _ => None,
        };
        reply.headers_mut().extend(retry_after.map(|seconds| (header::RETRY_AFTER, seconds.into())));
        let hold = self.hold.and_then(|id| HeaderValue::try_from(id.to_string()).ok());
        reply.headers_mut().extend(hold.map(|id| (headers::HOLD, id)));
        reply::stamp(reply, self.attested)
    }
}
