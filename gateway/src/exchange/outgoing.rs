//! Builds the request that leaves: masked or, where the configuration says so, as it came.

use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Method, Request, header};
use maskgate_schemas::Record;
use maskgate_store::Pending;
use tower::BoxError;

use super::{
    Caller, Errand, Masks, Refusal, forecast,
    mask::{Evidence, Masked},
    message::{Changes, Message},
    recall::Admitted,
};
use crate::{
    buffers::REQUESTS,
    gateway::Facts,
    headers,
    policy::{Handling, Target},
    runs::Pass,
};

/// A request that holds only what may leave.
pub struct Outgoing {
    request: Request<Bytes>,
    masks: Masks,
    evidence: Evidence,
}

/// The masked request or, if its recipient is only observed, the request as it came whatever masking found.
pub async fn masked(
    facts: &Facts<'_>,
    caller: &Caller,
    admitted: &Admitted,
    message: &Message<'_>,
    masked: Result<Masked, Refusal>,
    record: &mut Record,
) -> Result<Outgoing, Refusal> {
    if caller.errand == Errand::DryRun {
        let request = forecast::answer(facts, caller, message, masked, record).await?;
        return Ok(Outgoing {
            request,
            masks: Masks::none(admitted, message),
            evidence: Evidence::default(),
        });
    }
    let evidence = match masked.map(Masked::into_parts) {
        Ok((changes, masks, evidence)) if caller.recipient.handling == Handling::Mask => {
            return Ok(Outgoing { request: request(caller, message, changes)?, masks, evidence });
        }
        // No mask leaves, so none is stored.
        Ok((changes, _, evidence)) => Evidence {
            pending: Pending::default(),
            preview: request(caller, message, changes).ok(),
            ..evidence
        },
        Err(refusal) => {
            caller.enforce(refusal, record)?;
            if record.findings.is_empty() { nothing_read() } else { Evidence::default() }
        }
    };
    as_it_came(caller, admitted, message, evidence)
}

/// For a tunnel, and for a body that is only to be restored.
pub fn unread(caller: &Caller, admitted: &Admitted, message: &Message<'_>) -> Result<Outgoing, Refusal> {
    as_it_came(
        caller,
        admitted,
        message,
        if caller.errand == Errand::Restore { Evidence::default() } else { nothing_read() },
    )
}

fn as_it_came(
    caller: &Caller,
    admitted: &Admitted,
    message: &Message<'_>,
    evidence: Evidence,
) -> Result<Outgoing, Refusal> {
    Ok(Outgoing {
        request: request(caller, message, Changes::default())?,
        masks: Masks::none(admitted, message),
        evidence,
    })
}

fn nothing_read() -> Evidence {
    Evidence { uninspected: vec!["*".to_owned()], ..Evidence::default() }
}

fn request(caller: &Caller, message: &Message<'_>, changes: Changes) -> Result<Request<Bytes>, Refusal> {
    build(caller, message, changes).map_err(|error| Refusal::upstream(caller.recipient.name(), error))
}

fn build(caller: &Caller, message: &Message<'_>, mut changes: Changes) -> Result<Request<Bytes>, BoxError> {
    let mut headers = content_headers(message, &mut changes)?;
    let body = changes.body.map_or_else(|| message.received.clone(), |body| REQUESTS.count(body.bytes));
    if caller.errand == Errand::Request {
        add_own_headers(&mut headers, caller, message)?;
    }
    let Target { origin, path, query } = &caller.target;
    let path = changes
        .path
        .map_or_else(|| path.clone(), |rest| [caller.recipient.destination.prefix(), &rest].concat());
    let target = Target { origin: origin.clone(), path, query: changes.query.or_else(|| query.clone()) };
    // Only a request sends its URL, so only there has it been inspected.
    let url = if caller.errand == Errand::Request { target.to_string() } else { origin.to_string() };
    let mut request = Request::builder().method(&message.head.method).uri(url).body(body)?;
    *request.headers_mut() = headers;
    Ok(request)
}

/// The agent's headers, masked. A rewritten body leaves without a content coding.
fn content_headers(message: &Message<'_>, changes: &mut Changes) -> Result<HeaderMap, BoxError> {
    let mut sent = HeaderMap::with_capacity(message.headers.len() + message.credentials.len() + 4);
    let mut changed = changes.headers.drain(..).peekable();
    for (index, &(name, value)) in message.headers.iter().enumerate() {
        let masked =
            changed.next_if(|(changed, _)| *changed == index).map(|(_, value)| HeaderValue::try_from(value));
        if changes.body.is_none() || !(name == header::CONTENT_ENCODING || headers::is_body_digest(name)) {
            sent.append(name, masked.unwrap_or_else(|| Ok(value.clone()))?);
        }
    }
    if let Some(content_type) = changes.body.as_mut().and_then(|body| body.content_type.take()) {
        sent.insert(header::CONTENT_TYPE, content_type.try_into()?);
    }
    Ok(sent)
}

fn add_own_headers(sent: &mut HeaderMap, caller: &Caller, message: &Message<'_>) -> Result<(), BoxError> {
    // A key to this gateway is no recipient's business, wherever the agent put it.
    let is_foreign = |key: &[u8]| caller.policy.keys.holder(key).is_none() && !Pass::looks_like_one(key);
    for &(name, value) in
        message.credentials.iter().filter(|(_, value)| is_foreign(headers::bare_key(value.as_bytes())))
    {
        sent.append(name, value.clone());
    }
    // HTTP/2 may split this header, and HTTP/1.1 must not (RFC 9113, section 8.2.3).
    let crumbs: Vec<_> = sent.get_all(header::COOKIE).iter().map(HeaderValue::as_bytes).collect();
    if crumbs.len() > 1 {
        sent.insert(header::COOKIE, crumbs.join(&b"; "[..]).try_into()?);
    }
    if let Some(credential) = &caller.recipient.credential {
        sent.insert(
            &credential.header,
            credential.value.clone().ok_or("its `credential` is not in the gateway's environment")?,
        );
    }
    // A reply would only be decoded again to restore it.
    let asked = message
        .head
        .headers
        .get(header::ACCEPT_ENCODING)
        .filter(|_| caller.recipient.handling != Handling::Mask);
    sent.insert(header::ACCEPT_ENCODING, asked.cloned().unwrap_or(HeaderValue::from_static("identity")));
    if message.received.is_empty()
        && matches!(message.head.method, Method::POST | Method::PUT | Method::PATCH)
    {
        sent.insert(header::CONTENT_LENGTH, HeaderValue::from(0));
    }
    if headers::is_websocket(&message.head.headers) {
        sent.insert(header::CONNECTION, HeaderValue::from_static("Upgrade"));
        sent.insert(header::UPGRADE, HeaderValue::from_static("websocket"));
    }
    Ok(())
}

impl Outgoing {
    pub(super) fn request(&self) -> &Request<Bytes> {
        &self.request
    }

    pub(super) fn needs_review(&self) -> bool {
        self.evidence.needs_review
    }

    pub(super) fn into_parts(self) -> (Request<Bytes>, Masks, Evidence) {
        (self.request, self.masks, self.evidence)
    }
}
