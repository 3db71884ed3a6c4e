//! A request as it arrives. It is kept whole, because an exchange may have to be decided again.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http::{HeaderName, HeaderValue, Request, header::EXPECT, request::Parts};
use hyper::body::{Body as _, Incoming};

use super::{Caller, Refusal, message::Message};
use crate::{
    body::{self, ReadError, STALL_TIMEOUT},
    coding::Codings,
    headers,
    policy::Policy,
    tunnel::Tunnel,
    work::apart_if_large,
};

/// How long the rest of a refused body is read and thrown away.
const LINGER: Duration = Duration::from_secs(10);
/// A coded body is taken to be this many times its size when choosing where to decode it.
const USUAL_RATIO: usize = 64;

pub struct Inbound<'a> {
    pub head: Parts,
    pub tunnel: Option<&'a Tunnel>,
    unread: Option<Incoming>,
    /// The body as it came, and decoded if it had a content coding.
    read: Option<Result<(Bytes, Option<Bytes>), Refusal>>,
}

impl<'a> Inbound<'a> {
    pub fn new(request: Request<Incoming>, tunnel: Option<&'a Tunnel>) -> Self {
        let (head, body) = request.into_parts();
        Self { head, tunnel, unread: Some(body), read: None }
    }

    /// The request's own value of one of the gateway's headers, or else its tunnel's.
    pub fn context(&self, name: &HeaderName) -> Result<Option<&HeaderValue>, Refusal> {
        let mut own = self.head.headers.get_all(name).into_iter();
        let value = own.next().or_else(|| self.tunnel?.headers.get(name));
        if own.any(|other| Some(other) != value) {
            return Err(Refusal::Context(name.clone()));
        }
        Ok(value.filter(|value| !value.is_empty()))
    }

    pub async fn receive(&mut self, caller: &Caller, policy: &Policy) -> Result<Message<'_>, Refusal> {
        let read = match self.read.take() {
            Some(read) => read,
            None => self.read_body(policy.limits.body_bytes).await,
        };
        let (received, decoded) = self.read.insert(read).clone()?;
        let (body, coded) = decoded.map_or((received.clone(), None), |decoded| (decoded, Some(received)));
        Message::new(&self.head, caller, body, coded)
    }

    async fn read_body(&mut self, limit: usize) -> Result<(Bytes, Option<Bytes>), Refusal> {
        let refusal = |error| match error {
            ReadError::TooLarge => Refusal::TooLarge(limit),
            ReadError::Failed(error) => Refusal::Broken(Arc::new(error)),
        };
        let codings = Codings::of(&self.head.headers)?;
        let Some(body) = &mut self.unread else { return Ok(Default::default()) };
        let length = usize::try_from(body.size_hint().lower()).ok().filter(|&length| length <= limit);
        let length = length.ok_or(Refusal::TooLarge(limit))?;
        // Reading is what sends `100 Continue`.
        self.head.headers.remove(EXPECT);
        let received =
            body::collect(&mut body::chunks(body), length, limit, STALL_TIMEOUT).await.map_err(refusal)?;
        self.unread = None;
        if codings.is_identity() || received.is_empty() {
            return Ok((received, None));
        }
        let mut chunks = codings.decode(stream::iter([Ok(received.clone())]));
        let decoded =
            apart_if_large(received.len() * USUAL_RATIO, body::collect(&mut chunks, 0, limit, STALL_TIMEOUT));
        Ok((received, Some(decoded.await.map_err(refusal)?)))
    }
}

impl Drop for Inbound<'_> {
    /// Many clients send a whole body before they read. If the connection closed under them, they would
    /// report that and never show the refusal.
    fn drop(&mut self) {
        let is_waiting = headers::list(&self.head.headers, &EXPECT).next().is_some();
        if let Some(body) = self.unread.take().filter(|body| !body.is_end_stream() && !is_waiting) {
            let rest = body::chunks(body).take_while(|chunk| std::future::ready(chunk.is_ok()));
            tokio::spawn(tokio::time::timeout(LINGER, rest.count()));
        }
    }
}
