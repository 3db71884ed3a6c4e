//! Stops an exchange that must wait for an approver, and lets through only the very one that was approved.

use std::sync::Arc;

use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use http::{HeaderName, Method, Request, header::HOST};
use maskgate_schemas::{AgentName, Personal, Preview, Record};
use maskgate_store::ScopeName;
use maskgate_wire::{Edit, Place, Role, Visitor, Walk};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use uuid::Uuid;

use super::{Caller, Door, Errand, Inbound, Refusal, outgoing::Outgoing};
use crate::{
    body::{Bounds, STALL_TIMEOUT},
    coding::Codings,
    gateway::Facts,
    headers,
    policy::Policy,
    quarantine,
    review::Obstacle,
    runs::Pass,
    work::{apart_if_large, weight},
};

/// A request that needs no review, or has had it. Only [`pass`] makes one.
pub struct Reviewed(pub(super) Outgoing);

/// Says that a request comes from a hold, and for whom.
pub struct Replay {
    pub agent: AgentName,
    /// Without this, it is only previewed.
    pub approved: Option<Approved>,
}

pub struct Approved {
    pub hold: Uuid,
    pub item: u32,
    pub digest: [u8; 32],
}

/// What an exchange would have sent.
pub struct Held {
    pub saved: Saved,
    pub preview: Preview,
    /// Of all that would leave, and of who sends it about whom.
    pub digest: [u8; 32],
    pub scope: ScopeName,
    pub(super) is_preview: bool,
}

/// A request as its agent sent it, without the agent's key. The header values and the body are in base64.
#[derive(Clone, Serialize, Deserialize)]
pub struct Saved {
    method: String,
    url: Personal,
    headers: Vec<(String, String)>,
    body: String,
}

/// Each method that a body names in a field `_method`. Many frameworks act on that.
#[derive(Default)]
struct Overrides(Vec<Method>);

pub async fn pass(
    facts: &Facts<'_>,
    caller: &Caller,
    inbound: &Inbound,
    outgoing: Outgoing,
    record: &mut Record,
) -> Result<Reviewed, Refusal> {
    let request = outgoing.request();
    quarantine::refuse_part(caller, request)?;
    let is_listed = caller.errand == Errand::Request
        && (caller.reviews_all()
            || outgoing.needs_review()
            || (!caller.recipient.review.is_empty() && Box::pin(is_listed(caller, request)).await));
    match &inbound.replay {
        None if !is_listed => Ok(Reviewed(outgoing)),
        _ if caller.errand != Errand::Request || headers::is_websocket(request.headers()) => {
            Err(Obstacle::Unholdable.into())
        }
        Some(Replay { approved: Some(approved), .. }) => {
            (record.hold, record.items) = (Some(approved.hold), vec![approved.item]);
            (digest(caller, request) == approved.digest)
                .then_some(Reviewed(outgoing))
                .ok_or(Obstacle::Changed.into())
        }
        replay => {
            let held = Held {
                saved: Saved::of(caller, inbound),
                preview: preview(caller, request, &Box::pin(decoded(caller, request)).await, record),
                digest: digest(caller, request),
                scope: caller.scope.clone(),
                is_preview: replay.is_some(),
            };
            Box::pin(facts.snapshot.keep(outgoing.into_parts().2.pending)).await?;
            Err(Refusal::Review(Arc::new(held)))
        }
    }
}

/// Whether the recipient's `review` lists the request, by its own method or one that its body names.
async fn is_listed(caller: &Caller, request: &Request<Bytes>) -> bool {
    let (routes, mut overrides) = (&caller.recipient.review, Overrides::default());
    if routes.hold(request) {
        return true;
    }
    let (body, label) = (decoded(caller, request).await, headers::content_type(request.headers()));
    let walk = async { _ = Walk::new(&mut overrides, &[], caller.policy.limits.depth).body(&body, label) };
    // A body that could not be read may override anything.
    apart_if_large(weight(&body), walk).await.is_err()
        || overrides.0.into_iter().any(|method| {
            let same = Request::builder().method(method).uri(request.uri()).body(Bytes::new());
            same.is_ok_and(|same| routes.hold(&same))
        })
}

/// The body as its recipient reads it: without any content coding.
async fn decoded(caller: &Caller, request: &Request<Bytes>) -> Bytes {
    let body = request.body().clone();
    let Ok(codings) = Codings::of(request.headers()) else { return body };
    let bounds = Bounds { limit: caller.policy.limits.body_bytes, stall: STALL_TIMEOUT, buffers: None };
    codings.decode_whole(&body, bounds).await.unwrap_or(body)
}

fn digest(caller: &Caller, request: &Request<Bytes>) -> [u8; 32] {
    let ScopeName { agent, recipient, subject, conversation, .. } = &caller.scope;
    let sent = request.headers().iter().filter(|(name, _)| !is_gateways(caller, name));
    let mut headers: Vec<_> = sent.map(|(name, value)| (name.as_str(), value.as_bytes())).collect();
    headers.sort_by_key(|(name, _)| *name);
    let context = (agent, recipient, &caller.purpose, subject, conversation);
    let head = serde_json::to_vec(&(context, request.method().as_str(), request.uri().to_string(), headers));
    Sha256::new_with_prefix(head.unwrap_or_default()).chain_update(request.body()).finalize().into()
}

fn preview(caller: &Caller, request: &Request<Bytes>, body: &[u8], record: &Record) -> Preview {
    let header = |(name, value): (&HeaderName, &http::HeaderValue)| {
        let is_hidden = headers::is_credential(name) || is_gateways(caller, name);
        let shown = if is_hidden { "[SECRET]".into() } else { String::from_utf8_lossy(value.as_bytes()) };
        (name.to_string(), shown.as_ref().into())
    };
    let text = str::from_utf8(body);
    Preview {
        recipient: caller.recipient.name().clone(),
        purpose: caller.purpose.clone(),
        method: request.method().to_string(),
        url: request.uri().to_string().as_str().into(),
        headers: request.headers().iter().map(header).collect(),
        body: text.map_or_else(|_| BASE64_STANDARD.encode(body).as_str().into(), Into::into),
        is_binary: text.is_err(),
        findings: record.findings.clone(),
    }
}

/// The gateway's credential may be rotated while a request waits.
fn is_gateways(caller: &Caller, name: &HeaderName) -> bool {
    caller.recipient.credential.as_ref().is_some_and(|credential| credential.header == name)
}

impl Saved {
    pub fn new<'a>(
        policy: &Policy,
        method: &str,
        url: &str,
        headers: impl Iterator<Item = (&'a str, &'a [u8])>,
        body: &[u8],
    ) -> Self {
        let is_key = |key: &[u8]| policy.keys.holder(key).is_some() || Pass::looks_like_one(key);
        let kept =
            headers.filter(|(name, value)| !name.starts_with("proxy-") && !is_key(headers::bare_key(value)));
        let headers = kept.map(|(name, value)| (name.to_owned(), BASE64_STANDARD.encode(value))).collect();
        Self { method: method.to_owned(), url: url.into(), headers, body: BASE64_STANDARD.encode(body) }
    }

    /// The context that a tunnel or a pass gave is written into the headers.
    fn of(caller: &Caller, inbound: &Inbound) -> Self {
        let (head, scope) = (&inbound.head, &caller.scope);
        let url = match caller.door {
            Door::Reverse(_) => head.uri.path_and_query().map(ToString::to_string).unwrap_or_default(),
            Door::Forward => caller.target.to_string(),
        };
        let context = [
            ("maskgate-subject", scope.subject.as_ref().map(Personal::reveal)),
            ("maskgate-conversation", scope.conversation.as_ref().map(Personal::reveal)),
            ("maskgate-purpose", caller.purpose.as_ref().map(|purpose| purpose.as_str())),
        ];
        let own =
            headers::end_to_end(&head.headers).filter(|(name, _)| *name == HOST || !headers::ends_here(name));
        let all = (own.map(|(name, value)| (name.as_str(), value.as_bytes())))
            .chain(context.into_iter().filter_map(|(name, value)| Some((name, value?.as_bytes()))));
        Self::new(&caller.policy, head.method.as_str(), &url, all, &inbound.received())
    }

    pub fn replay(&self, replay: Replay) -> Result<Inbound, Refusal> {
        let request = || {
            let mut request = Request::builder().method(self.method.as_str()).uri(self.url.reveal());
            for (name, value) in &self.headers {
                request = request.header(name, BASE64_STANDARD.decode(value).ok()?);
            }
            request.body(Bytes::from(BASE64_STANDARD.decode(&self.body).ok()?)).ok()
        };
        Ok(Inbound::replayed(request().ok_or(Obstacle::NoRequest)?, replay))
    }
}

impl Visitor for Overrides {
    fn text(&mut self, text: &str, place: &Place<'_>) -> Vec<Edit> {
        if place.label == "_method" && place.role != Role::Name {
            self.0.extend(text.trim().to_uppercase().parse::<Method>().ok());
        }
        Vec::new()
    }
}

impl std::fmt::Debug for Held {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("<held>")
    }
}
