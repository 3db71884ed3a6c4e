//! Every reason to refuse, with its code, its status and the command that would allow it.

use std::{fmt::Display, sync::Arc};

use http::{HeaderName, StatusCode};
use maskgate_rules::household::Breach;
use maskgate_schemas::{Ask, Pointer, Purpose, RecipientName, Record, RefusalCode, Verdict};
use maskgate_store::Answer;
use maskgate_vocab::{Kind, Topic};
use tower::BoxError;

use super::{Door, Held};
use crate::{
    allowance::Exceeded, coding::UnknownCoding, dial::PrivateAddress, policy::Unroutable, quarantine::Denied,
    review::Obstacle,
};

/// A message names the cause and the fix, and never repeats what the agent sent.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Refusal {
    #[error(
        "no known agent's key came with the request; send it as `Maskgate-Key`, or as the password in \
         `http://AGENT:KEY@PROXY`, with the agent's client certificate if it has one"
    )]
    UnknownAgent(Door),
    #[error(transparent)]
    Route(#[from] Unroutable),
    #[error(transparent)]
    Exceeded(#[from] Exceeded),
    #[error("`{recipient}` is declared only for {}; name one of these in `Maskgate-Purpose`", list(.declared))]
    Purpose { recipient: RecipientName, declared: Vec<Purpose> },
    #[error("this exchange needs a subject; name one in `Maskgate-Subject`")]
    NoSubject,
    /// A hold opens for this.
    #[error("{}; they are being asked, so try again once they have agreed", lacking(.ask, *.is_required))]
    Asking { ask: Box<Ask>, is_required: bool },
    #[error("the subject was asked, and refused consent to `{recipient}` for `{purpose}`")]
    Denied { recipient: RecipientName, purpose: Purpose },
    #[error("the subject or conversation has been erased")]
    Erased,
    #[error(
        "the request holds a mask that stands for no value, or no longer does, where `{0}` needs the real one; \
         fetch it again from its source"
    )]
    DeadMask(RecipientName),
    #[error(
        "`{recipient}` needs `{kind}` in clear, and the request holds one that is not registered as the subject's, \
         so their grant cannot uncover it; send only their own"
    )]
    Unregistered { recipient: RecipientName, kind: Kind },
    #[error(
        "the request holds a value of kind `{kind}`, which the persona of `{recipient}` blocks; send it without that value"
    )]
    Blocked { recipient: RecipientName, kind: Kind },
    #[error(
        "a value of kind `{0}` stands in the method, the host or a header's name, where it cannot be masked; move it to a value"
    )]
    Unmaskable(Kind),
    #[error("masks in a PUT or PATCH would overwrite real records at `{0}`, unless it names its `persona`")]
    WouldOverwrite(RecipientName),
    #[error(
        "`{recipient}` would remember this, and the topic `{topic}` has come up, which is never written to memory"
    )]
    NeverRemembered { recipient: RecipientName, topic: Topic },
    #[error("`{0}` would remember this, and memory is switched off in this conversation")]
    MemoryDisabled(RecipientName),
    #[error("`{0}` needs a value in clear, and this conversation is private; send it in another")]
    Private(RecipientName),
    #[error("the request holds {0}")]
    Household(#[from] Breach),
    #[error("`{0}` is read-only, and this request would write")]
    ReadOnly(RecipientName),
    #[error(
        "the request is signed, and a mask would break its signature; send it without personal data, or pass its fields with `clear` rules"
    )]
    Signed,
    #[error("`{0}` must be one line of UTF-8 text, given once")]
    Context(HeaderName),
    #[error("the {part} cannot be inspected: {cause}")]
    Wire { part: &'static str, cause: maskgate_wire::Error },
    #[error("the body cannot be inspected: {cause}. That is now quarantined as {pointer}")]
    Quarantined { cause: maskgate_wire::Error, pointer: Pointer },
    #[error("the body cannot be inspected: {0}")]
    Coding(#[from] UnknownCoding),
    #[error("the body cannot be inspected: {0}")]
    Broken(Arc<std::io::Error>),
    #[error("the body is larger than the limit of {} MiB; send less, or raise `limits.body_mib`", .0 >> 20)]
    TooLarge(usize),
    #[error(
        "the configuration was edited and does not load, so the policy in force is unknown; `maskgate check` says why"
    )]
    Outdated,
    #[error("the exchange cannot be recorded or restored: {0}")]
    Store(#[from] maskgate_store::Error),
    #[error("the reply of `{recipient}` must be masked, and cannot be: {cause}")]
    UnreadableReply { recipient: RecipientName, cause: maskgate_wire::Error },
    #[error(
        "the reply of `{recipient}` holds a value of kind `{kind}`, which its `mask_replies` persona blocks"
    )]
    BlockedReply { recipient: RecipientName, kind: Kind },
    #[error("`{recipient}` failed: {cause}")]
    Upstream { recipient: RecipientName, cause: String, is_private: bool, is_unsent: bool },
    /// A hold opens for this, and it becomes an [`Obstacle`].
    #[error("this exchange must wait for an approver")]
    Review(Arc<Held>),
    #[error(transparent)]
    Obstacle(#[from] Obstacle),
    #[error(transparent)]
    Quarantine(#[from] Denied),
    #[error("the request is not what this route takes: {0}")]
    Malformed(String),
}

impl Refusal {
    pub fn upstream(recipient: &RecipientName, error: impl Into<BoxError>) -> Self {
        let error = error.into();
        let is_unsent = error.downcast_ref().is_some_and(hyper_util::client::legacy::Error::is_connect);
        let error = anyhow::Error::from_boxed(error);
        let is_private = error.chain().any(|cause| cause.is::<PrivateAddress>());
        Self::Upstream { recipient: recipient.clone(), cause: format!("{error:#}"), is_private, is_unsent }
    }

    pub fn code(&self) -> RefusalCode {
        self.class().0
    }

    /// What asking comes to, given the answer that is there already.
    pub(super) fn after(self, answer: Option<Answer>) -> Self {
        match (self, answer) {
            (Self::Asking { ask, .. }, Some(Answer::Refused(_))) => {
                Self::Denied { recipient: ask.recipient, purpose: ask.purpose }
            }
            (Self::Asking { .. }, Some(Answer::Erased)) => Self::Erased,
            (refusal, _) => refusal,
        }
    }

    pub fn verdict(&self) -> Verdict {
        if self.code() == RefusalCode::Held { Verdict::Held } else { Verdict::Refused }
    }

    /// The arguments of the command that would allow the exchange in `record`, if one would.
    pub fn command(&self, record: &Record) -> Option<String> {
        let agent = record.agent.as_ref()?;
        let update =
            |options: &str| Some(format!("recipient update {} {options}", record.recipient.as_ref()?));
        let add = |url: &dyn Display| {
            Some(format!("recipient add NAME --url {url} --purpose PURPOSE --agent {agent}"))
        };
        match self {
            Self::Route(Unroutable::UnknownName) | Self::ReadOnly(_) => add(&"URL"),
            Self::Route(Unroutable::UnknownUrl(origin)) => add(origin),
            Self::Route(Unroutable::NotListed(_)) => update(&format!("--agent {agent}")),
            Self::Purpose { .. } => update("--purpose PURPOSE"),
            Self::Asking { ask, .. } => {
                let kinds: String = ask.kinds.iter().map(|kind| format!(" --kind {kind}")).collect();
                Some(format!(
                    "grant add --subject SUBJECT --recipient {} --purpose '{}'{kinds}",
                    ask.recipient, ask.purpose
                ))
            }
            Self::Unregistered { kind, .. } => Some(format!("subject add SUBJECT {kind}=VALUE")),
            Self::Blocked { .. } | Self::WouldOverwrite(_) => update("--persona assistant"),
            Self::Wire { cause, .. }
            | Self::Quarantined { cause, .. }
            | Self::UnreadableReply { cause, .. } => match cause {
                maskgate_wire::Error::Pdf(_) => update("--uninspected application/pdf"),
                maskgate_wire::Error::Opaque { media_type }
                | maskgate_wire::Error::Metadata { media_type } => {
                    update(&format!("--uninspected {media_type}"))
                }
                _ => None,
            },
            Self::Upstream { is_private: true, .. } => update("--private"),
            _ => None,
        }
    }

    pub fn class(&self) -> (RefusalCode, StatusCode) {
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
            Self::Asking { is_required: false, .. } => (Code::Held, StatusCode::FORBIDDEN),
            Self::NoSubject
            | Self::Asking { .. }
            | Self::Denied { .. }
            | Self::Erased
            | Self::Unregistered { .. } => (Code::ConsentRequired, StatusCode::FORBIDDEN),
            Self::UnreadableReply { .. } => (Code::Unreadable, StatusCode::BAD_GATEWAY),
            Self::Blocked { .. }
            | Self::BlockedReply { .. }
            | Self::DeadMask(_)
            | Self::Household(_)
            | Self::Unmaskable(_)
            | Self::WouldOverwrite(_)
            | Self::ReadOnly(_)
            | Self::NeverRemembered { .. }
            | Self::MemoryDisabled(_)
            | Self::Private(_)
            | Self::Signed => (Code::Blocked, StatusCode::FORBIDDEN),
            Self::Wire { cause, .. } | Self::Quarantined { cause, .. } if cause.is_limit() => {
                (Code::TooLarge, StatusCode::PAYLOAD_TOO_LARGE)
            }
            Self::TooLarge(_) => (Code::TooLarge, StatusCode::PAYLOAD_TOO_LARGE),
            Self::Coding(_) => (Code::Unreadable, StatusCode::UNSUPPORTED_MEDIA_TYPE),
            Self::Context(_)
            | Self::Malformed(_)
            | Self::Quarantined { .. }
            | Self::Wire { .. }
            | Self::Broken(_) => (Code::Unreadable, StatusCode::BAD_REQUEST),
            Self::Review(_) => (Code::Held, StatusCode::FORBIDDEN),
            Self::Obstacle(obstacle) => obstacle.class(),
            Self::Quarantine(denied) => denied.class(),
            Self::Exceeded(_) | Self::Store(maskgate_store::Error::TooManyHolds(_)) => {
                (Code::RateLimited, StatusCode::TOO_MANY_REQUESTS)
            }
            Self::Store(_) | Self::Outdated => (Code::StoreUnavailable, StatusCode::SERVICE_UNAVAILABLE),
            Self::Upstream { .. } => (Code::UpstreamFailed, StatusCode::BAD_GATEWAY),
        }
    }
}

/// What the subject has not granted.
pub(super) fn lacking(Ask { recipient, purpose, kinds, .. }: &Ask, is_required: bool) -> String {
    let needs = if is_required {
        String::new()
    } else if kinds.iter().all(|kind| Topic::named(kind.as_str()).is_some()) {
        format!(" that lets it remember {}", list(kinds))
    } else {
        format!(" that uncovers {}, which it needs in clear", list(kinds))
    };
    format!("the subject has no live grant to `{recipient}` for `{purpose}`{needs}")
}

fn list(names: &[impl Display]) -> String {
    names.iter().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ")
}
