//! Every reason to refuse, and the reply that each one gets.

use std::sync::Arc;

use http::{HeaderName, HeaderValue, Response, StatusCode, header};
use maskgate_schemas::{Problem, Purpose, RecipientName, RefusalCode};
use maskgate_vocab::Kind;
use maskgate_wire::Protocol;
use tower::BoxError;

use super::Door;
use crate::{
    body::{self, Body},
    coding::UnknownCoding,
    headers,
    policy::Unroutable,
};

/// A message names the cause and the fix, and never repeats what the agent sent.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Refusal {
    #[error(
        "no known agent's key came with the request; send it as `Maskgate-Key`, or as the password in \
         `http://AGENT:KEY@PROXY`"
    )]
    UnknownAgent(Door),
    #[error(transparent)]
    Route(#[from] Unroutable),
    #[error("`{recipient}` is declared only for {}; name one of these in `Maskgate-Purpose`", list(.declared))]
    Purpose { recipient: RecipientName, declared: Vec<Purpose> },
    #[error("this exchange needs a subject; name one in `Maskgate-Subject`")]
    NoSubject,
    #[error(
        "the subject has no live grant to `{recipient}` for `{purpose}`; once they agree, an operator can run \
         `maskgate grant add --subject SUBJECT --recipient {recipient} --purpose '{purpose}'`"
    )]
    NoGrant { recipient: RecipientName, purpose: Purpose },
    #[error(
        "the request holds a value of kind `{kind}`, which the persona of `{recipient}` blocks; send it without that value"
    )]
    Blocked { recipient: RecipientName, kind: Kind },
    #[error(
        "a value of kind `{0}` stands in the method, the host or a header's name, where it cannot be masked; move it to a value"
    )]
    Unmaskable(Kind),
    #[error(
        "masks in a PUT or PATCH would overwrite real records at `{0}`; if that is meant, name its `persona` in \
         the configuration"
    )]
    WouldOverwrite(RecipientName),
    #[error("`{0}` is read-only, and this request would write; declare a recipient for this URL")]
    ReadOnly(RecipientName),
    #[error(
        "the request is signed, and a mask would break its signature; send it without personal data, or pass its fields with `clear` rules"
    )]
    Signed,
    #[error("`{0}` must be one line of UTF-8 text, given once")]
    Context(HeaderName),
    #[error("the {part} cannot be inspected: {cause}")]
    Wire { part: &'static str, cause: maskgate_wire::Error },
    #[error("the body cannot be inspected: {0}")]
    Coding(#[from] UnknownCoding),
    #[error("the body cannot be inspected: {0}")]
    Broken(Arc<std::io::Error>),
    #[error("the body is larger than the limit of {} MiB; send less, or raise `limits.body_mib`", .0 >> 20)]
    TooLarge(usize),
    #[error("the exchange cannot be recorded or restored: {0}")]
    Store(#[from] maskgate_store::Error),
    #[error("`{recipient}` failed: {cause}")]
    Upstream { recipient: RecipientName, cause: String },
}

impl Refusal {
    pub fn upstream(recipient: &RecipientName, error: impl Into<BoxError>) -> Self {
        let error = anyhow::Error::from_boxed(error.into());
        Self::Upstream { recipient: recipient.clone(), cause: format!("{error:#}") }
    }

    pub fn code(&self) -> RefusalCode {
        self.class().0
    }

    /// The status and the document that answer `request`, in its protocol's own shape if it has one.
    pub fn document(&self, protocol: Protocol, request: &[u8]) -> (StatusCode, &'static str, String) {
        let (code, status) = self.class();
        let message = format!("maskgate: {self}");
        match protocol.refusal(
            request,
            maskgate_wire::Refusal { status: status.as_u16(), code: code.as_str(), message: &message },
        ) {
            Some((own, document)) => {
                (StatusCode::from_u16(own).unwrap_or(status), "application/json", document.to_string())
            }
            None => (
                status,
                "application/problem+json",
                serde_json::to_string(&Problem::new(status.as_u16(), code.as_str(), message))
                    .unwrap_or_default(),
            ),
        }
    }

    pub fn reply(&self, protocol: Protocol, request: &[u8]) -> Response<Body> {
        let (code, (status, content_type, document)) = (self.code(), self.document(protocol, request));
        let mut reply = Response::new(body::full(document));
        *reply.status_mut() = status;
        let mut set = |name, value| reply.headers_mut().insert(name, HeaderValue::from_static(value));
        set(header::CONTENT_TYPE, content_type);
        set(headers::REFUSAL, code.as_str());
        // Model SDKs retry a 5xx unless this tells them not to.
        set(HeaderName::from_static("x-should-retry"), "false");
        match status {
            StatusCode::UNAUTHORIZED => set(header::WWW_AUTHENTICATE, "Bearer realm=\"maskgate\""),
            StatusCode::PROXY_AUTHENTICATION_REQUIRED => {
                set(header::PROXY_AUTHENTICATE, "Basic realm=\"maskgate\"")
            }
            _ => None,
        };
        reply
    }

    fn class(&self) -> (RefusalCode, StatusCode) {
        use RefusalCode as Code;
        match self {
            Self::UnknownAgent(Door::Reverse(_)) => (Code::UnknownAgent, StatusCode::UNAUTHORIZED),
            Self::UnknownAgent(Door::Forward) => {
                (Code::UnknownAgent, StatusCode::PROXY_AUTHENTICATION_REQUIRED)
            }
            Self::Route(Unroutable::Malformed) => (Code::UnknownRecipient, StatusCode::BAD_REQUEST),
            Self::Route(Unroutable::OwnRoute) => (Code::UnknownRecipient, StatusCode::NOT_FOUND),
            Self::Route(_) => (Code::UnknownRecipient, StatusCode::FORBIDDEN),
            Self::Purpose { .. } => (Code::PurposeNotDeclared, StatusCode::FORBIDDEN),
            Self::NoSubject | Self::NoGrant { .. } => (Code::ConsentRequired, StatusCode::FORBIDDEN),
            Self::Blocked { .. }
            | Self::Unmaskable(_)
            | Self::WouldOverwrite(_)
            | Self::ReadOnly(_)
            | Self::Signed => (Code::Blocked, StatusCode::FORBIDDEN),
            Self::Wire { cause, .. } if cause.is_limit() => (Code::TooLarge, StatusCode::PAYLOAD_TOO_LARGE),
            Self::TooLarge(_) => (Code::TooLarge, StatusCode::PAYLOAD_TOO_LARGE),
            Self::Coding(_) => (Code::Unreadable, StatusCode::UNSUPPORTED_MEDIA_TYPE),
            Self::Context(_) | Self::Wire { .. } | Self::Broken(_) => {
                (Code::Unreadable, StatusCode::BAD_REQUEST)
            }
            Self::Store(_) => (Code::StoreUnavailable, StatusCode::SERVICE_UNAVAILABLE),
            Self::Upstream { .. } => (Code::UpstreamFailed, StatusCode::BAD_GATEWAY),
        }
    }
}

fn list(purposes: &[Purpose]) -> String {
    purposes.iter().map(|purpose| format!("`{purpose}`")).collect::<Vec<_>>().join(", ")
}
