//! The parts of a request that are forwarded, and the one walk over them.

use bytes::Bytes;
use http::{HeaderName, HeaderValue, Method, request::Parts};
use maskgate_wire::{Visitor, Walk};

use super::{Caller, Refusal};
use crate::{headers, policy::Policy};

pub struct Message<'a> {
    pub method: &'a Method,
    /// The headers to inspect, and those that pass untouched.
    pub headers: Vec<(&'a HeaderName, &'a HeaderValue)>,
    pub credentials: Vec<(&'a HeaderName, &'a HeaderValue)>,
    content_type: &'a str,
    /// Without any content coding.
    pub body: Bytes,
    /// The body as it came, if it had one.
    pub coded: Option<Bytes>,
}

/// What a visitor changed.
#[derive(Default)]
pub struct Changes {
    /// What follows the recipient's prefix.
    pub path: Option<String>,
    pub query: Option<String>,
    /// By index into [`Message::headers`].
    pub headers: Vec<(usize, String)>,
    pub body: Option<Vec<u8>>,
}

impl<'a> Message<'a> {
    pub fn new(head: &'a Parts, caller: &Caller, body: Bytes, coded: Option<Bytes>) -> Result<Self, Refusal> {
        let is_read = matches!(head.method, Method::GET | Method::HEAD | Method::OPTIONS) && body.is_empty();
        if caller.recipient.is_read_only && !is_read {
            return Err(Refusal::ReadOnly(caller.recipient.name().clone()));
        }
        let forwarded = headers::end_to_end(&head.headers).filter(|(name, _)| !headers::ends_here(name));
        let (credentials, headers) = forwarded.partition(|(name, _)| headers::is_credential(name));
        Ok(Self {
            method: &head.method,
            headers,
            credentials,
            content_type: headers::content_type(&head.headers),
            body,
            coded,
        })
    }

    pub fn walk(
        &self,
        policy: &Policy,
        caller: &Caller,
        visitor: &mut dyn Visitor,
    ) -> Result<Changes, Refusal> {
        let marks = [&caller.recipient.fields.marks];
        let mut walk = Walk::new(visitor, &marks, policy.limits.depth);
        let in_the = |part| move |cause| Refusal::Wire { part, cause };
        // The prefix is the operator's own, and may well hold an account number or a webhook's secret.
        let path = walk
            .path(&caller.target.path[caller.recipient.destination.prefix().len()..])
            .map_err(in_the("path"))?;
        let query =
            walk.query(caller.target.query.as_deref().unwrap_or_default()).map_err(in_the("query"))?;
        let mut headers = Vec::new();
        for (index, (name, value)) in self.headers.iter().enumerate() {
            let changed =
                walk.header(name.as_str(), value.as_bytes()).map_err(in_the("value of a header"))?;
            headers.extend(changed.map(|value| (index, value)));
        }
        let body = if self.body.is_empty() {
            None
        } else {
            walk.body(&self.body, self.content_type).map_err(in_the("body"))?
        };
        Ok(Changes { path, query, headers, body })
    }
}

impl Changes {
    /// Whether anything changed that a recipient might store.
    pub fn touch_content(&self) -> bool {
        self.body.is_some() || self.query.is_some() || self.path.is_some()
    }
}
