//! The parts of a request that are forwarded, and the one walk over them.

use std::{borrow::Cow, collections::HashSet};

use bytes::Bytes;
use http::{
    HeaderName, HeaderValue, Method,
    header::{CONTENT_TYPE, RANGE},
    request::Parts,
};
use maskgate_wire::{Carriers, Documents, Marks, Protocol, Rewritten, Visitor, Walk};

use super::{Caller, Errand, Refusal, inbound::Content};
use crate::{headers, policy::Policy};

pub struct Message<'a> {
    pub head: &'a Parts,
    pub protocol: Protocol,
    /// The headers to inspect, and those that pass untouched.
    pub headers: Vec<(&'a HeaderName, &'a HeaderValue)>,
    pub credentials: Vec<(&'a HeaderName, &'a HeaderValue)>,
    pub(super) content_type: Cow<'a, str>,
    /// The body as it came, and as it is inspected: without any content coding, and with text for attachments.
    pub received: Bytes,
    pub body: Bytes,
    pub is_coded: bool,
    pub has_stand_ins: bool,
    /// The files in the body whose base64 leaves as tokens.
    pub(super) quoted_files: Option<HashSet<Vec<u8>>>,
    undecodable: Option<Refusal>,
}

/// What a visitor changed.
#[derive(Default)]
pub struct Changes {
    /// What follows the recipient's prefix.
    pub path: Option<String>,
    pub query: Option<String>,
    /// By index into [`Message::headers`].
    pub headers: Vec<(usize, String)>,
    pub body: Option<Rewritten>,
    pub documents: Documents,
    pub carriers: Carriers,
}

impl<'a> Message<'a> {
    pub fn new(
        head: &'a Parts,
        caller: &Caller,
        content: Content,
        protocol: impl FnOnce(&[u8]) -> Protocol,
    ) -> Self {
        let is_sent = |name: &HeaderName| match caller.errand {
            // A part of a reply could end in the middle of a value.
            Errand::Request if name == RANGE && caller.recipient.reply_persona.is_some() => false,
            Errand::Request => !headers::ends_here(name),
            Errand::Mask | Errand::DryRun | Errand::Restore => {
                matches!(name.as_str(), "content-type" | "content-encoding")
            }
            Errand::Message | Errand::Tunnel => false,
        };
        let (credentials, headers) = headers::end_to_end(&head.headers)
            .filter(|(name, _)| is_sent(name))
            .partition(|(name, _)| headers::is_credential(name));
        let Content { received, decoded } = content;
        let (is_coded, decoded) = (decoded.is_some(), decoded.unwrap_or_else(|| Ok(received.clone())));
        let (undecodable, body) = (decoded.as_ref().err().cloned(), decoded.unwrap_or_default());
        let content_type = if is_sent(&CONTENT_TYPE) { headers::content_type(&head.headers) } else { "" };
        Self {
            head,
            protocol: protocol(&body),
            headers,
            credentials,
            content_type: content_type.into(),
            received,
            body,
            is_coded,
            has_stand_ins: false,
            quoted_files: None,
            undecodable,
        }
    }

    /// Whether the request only fetches. git does that with a POST, whose body names what it wants.
    pub fn is_read(&self, caller: &Caller) -> bool {
        let is_fetch = caller.target.path.ends_with("/git-upload-pack")
            && self.content_type == "application/x-git-upload-pack-request";
        match self.head.method {
            Method::GET | Method::HEAD | Method::OPTIONS => {
                self.received.is_empty() && !headers::is_websocket(&self.head.headers)
            }
            Method::POST => is_fetch,
            _ => false,
        }
    }

    pub fn walk(
        &self,
        policy: &Policy,
        caller: &Caller,
        visitor: &mut dyn Visitor,
        carriers: Carriers,
    ) -> Result<Changes, Refusal> {
        self.undecodable.clone().map_or(Ok(()), Err)?;
        let marks = self.marks(caller);
        let mut walk = Self::walker(policy, &marks, visitor);
        (walk.follows_citations, walk.carriers) = (self.protocol.cites_in_requests(), carriers);
        let in_the = |part| move |cause| Refusal::Wire { part, cause };
        let mut changes = Changes::default();
        if caller.errand == Errand::Request {
            // The prefix is the operator's own, and may well hold an account number or a webhook's secret.
            changes.path = walk
                .path(&caller.target.path[caller.recipient.destination.prefix().len()..])
                .map_err(in_the("path"))?;
            changes.query = caller
                .target
                .query
                .as_deref()
                .map_or(Ok(None), |query| walk.query(query))
                .map_err(in_the("query"))?;
        }
        for (index, (name, value)) in
            self.headers.iter().enumerate().filter(|(_, (name, value))| !is_framing(name, value))
        {
            let changed =
                walk.header(name.as_str(), value.as_bytes()).map_err(in_the("value of a header"))?;
            changes.headers.extend(changed.map(|value| (index, value)));
        }
        if !self.body.is_empty() {
            walk.quoted_files = self.quoted_files.as_ref();
            changes.body = walk.body(&self.body, &self.content_type).map_err(in_the("body"))?;
        }
        if self.has_stand_ins {
            let body = changes.body.get_or_insert_with(|| self.body.to_vec().into());
            if let Cow::Owned(label) = &self.content_type {
                body.content_type.get_or_insert_with(|| label.clone());
            }
        }
        Ok(Changes { documents: walk.documents, carriers: walk.carriers.settled(), ..changes })
    }

    pub(super) fn marks<'c>(&self, caller: &'c Caller) -> [&'c Marks; 2] {
        [&caller.recipient.fields.marks, self.protocol.marks()]
    }

    pub(super) fn walker<'w>(
        policy: &Policy,
        marks: &'w [&'w Marks],
        visitor: &'w mut dyn Visitor,
    ) -> Walk<'w> {
        let mut walk = Walk::new(visitor, marks, policy.limits.depth);
        walk.strips_images = true;
        walk
    }

    /// Takes a body in which text stands in for attachments.
    pub(super) fn rewrite(&mut self, Rewritten { bytes, content_type }: Rewritten) {
        (self.body, self.has_stand_ins) = (bytes.into(), true);
        if let Some(label) = content_type {
            self.content_type = label.into();
        }
    }

    /// Whether `changes` would break a signature on the request.
    pub fn is_signed_over(&self, caller: &Caller, changes: &Changes) -> bool {
        let has_header = self
            .headers
            .iter()
            .chain(&self.credentials)
            .any(|(name, value)| headers::is_signature(name, value.as_bytes()));
        let is_presigned = caller
            .target
            .query
            .as_deref()
            .is_some_and(|query| query.split('&').any(|pair| pair.starts_with("X-Amz-Signature=")));
        let spares_body =
            self.head.headers.get("x-amz-content-sha256").is_some_and(|value| value == "UNSIGNED-PAYLOAD");
        let in_url = changes.path.is_some() || changes.query.is_some();
        (is_presigned && in_url)
            || (has_header
                && (in_url || !changes.headers.is_empty() || (changes.body.is_some() && !spares_body)))
    }
}

/// Random bytes that frame a message, and must match the body or the reply. Only their usual shape is spared.
fn is_framing(name: &HeaderName, value: &HeaderValue) -> bool {
    let is_boundary = |boundary: &str| {
        boundary.len() <= 72
            && boundary.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_=\"".contains(&byte))
    };
    match (name.as_str(), value.to_str().unwrap_or_default()) {
        ("sec-websocket-key", key) => key.len() == 24 && key.ends_with("=="),
        ("content-type", label) => label.split_once("; boundary=").is_some_and(|(essence, boundary)| {
            matches!(essence, "multipart/form-data" | "multipart/mixed" | "multipart/related")
                && is_boundary(boundary)
        }),
        _ => false,
    }
}
