//! A request as it arrives. It is kept whole, because an exchange may have to be decided again.

use std::{io, sync::Arc, time::Duration};

use bytes::Bytes;
use http::{HeaderName, HeaderValue, Request, header::EXPECT, request::Parts};
use hyper::body::{Body as _, Incoming};
use maskgate_wire::Protocol;
use serde::de::DeserializeOwned;

use super::{Caller, Errand, Refusal, Replay, message::Message};
use crate::{
    allowance::{Exceeded, Slot},
    body::{self, Bounds, ReadError, STALL_TIMEOUT},
    buffers::{Buffers, REQUESTS},
    coding::{Chunks, Codings},
    gateway::Gateway,
    listen::Secured,
    policy::{Agent, Policy},
    quarantine::Denied,
    quote,
    tunnel::Tunnel,
    work::apart_if_large,
};

/// How much of a refused body is read, and for how long, to answer it in its protocol.
const MAX_PEEK_BYTES: usize = 1 << 20;
const PEEK_TIMEOUT: Duration = Duration::from_secs(1);
/// A coded body is taken to be this many times its size when choosing where to decode it.
const USUAL_RATIO: usize = 64;

pub struct Inbound {
    pub head: Parts,
    pub tunnel: Option<Arc<Tunnel>>,
    pub(super) errand: Errand,
    pub(super) replay: Option<Replay>,
    /// Whoever carries the reply holds it until that has ended.
    pub slot: Option<Slot>,
    is_charged: bool,
    unread: Option<Incoming>,
    /// All of a body that is yet to be decoded.
    saved: Bytes,
    read: Option<Result<Content, Refusal>>,
}

#[derive(Clone)]
pub struct Content {
    pub received: Bytes,
    /// Present if the body had a content coding.
    pub decoded: Option<Result<Bytes, Refusal>>,
}

impl Inbound {
    pub fn new(request: Request<Incoming>, tunnel: Option<Arc<Tunnel>>) -> Self {
        let (head, body) = request.into_parts();
        Self {
            head,
            tunnel,
            errand: Errand::Request,
            replay: None,
            slot: None,
            is_charged: false,
            unread: Some(body),
            saved: Bytes::new(),
            read: None,
        }
    }

    /// An errand that comes with no request of its own. `head` says who it is from and where it goes.
    pub fn of(errand: Errand, head: Parts, tunnel: Option<Arc<Tunnel>>, body: Bytes) -> Self {
        let read = Some(Ok(Content { received: body, decoded: None }));
        Self {
            head,
            tunnel,
            errand,
            slot: None,
            is_charged: false,
            replay: None,
            unread: None,
            saved: Bytes::new(),
            read,
        }
    }

    pub(super) fn replayed(request: Request<Bytes>, replay: Replay) -> Self {
        let (head, saved) = request.into_parts();
        Self {
            head,
            tunnel: None,
            errand: Errand::Request,
            replay: Some(replay),
            slot: None,
            // The call that asked for it was.
            is_charged: true,
            unread: None,
            saved,
            read: None,
        }
    }

    /// Counts it against the agent's allowance, once however often it is decided.
    pub fn charge(&mut self, gateway: &Gateway, agent: &Agent) -> Result<(), Refusal> {
        if !self.is_charged {
            self.slot = gateway.usage.charge(agent, self.errand != Errand::Message)?;
            self.is_charged = true;
        }
        Ok(())
    }

    /// The TLS between the agent and the listener, if there is any.
    pub(super) fn secured(&self) -> Option<&Secured> {
        self.tunnel.as_ref().map_or_else(|| self.head.extensions.get(), |tunnel| tunnel.secured.as_ref())
    }

    /// The body as it came, once it has been read.
    pub(super) fn received(&self) -> Bytes {
        self.read.iter().flatten().map(|content| content.received.clone()).next().unwrap_or_default()
    }

    /// Frees the body of a request that is cleared, unless a later refusal would take its shape from that.
    pub(super) fn forget_body(&mut self, protocol: Protocol) {
        let has_id = matches!(protocol, Protocol::Mcp | Protocol::A2aRpc);
        if !has_id && protocol == self.protocol_of(self.head.uri.path(), b"") {
            self.read = Some(Ok(Content { received: Bytes::new(), decoded: None }));
        }
    }

    /// The body of a request to the gateway itself, as JSON.
    pub async fn document<T: DeserializeOwned>(&mut self, limit: usize) -> Result<T, Refusal> {
        let Content { received, decoded } = self.content(limit, Some(&REQUESTS)).await?;
        let body = decoded.unwrap_or(Ok(received))?;
        let parsed = serde_json::from_slice(body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&body));
        parsed.map_err(|error| Refusal::Malformed(quote::without_values(error)))
    }

    /// The body, decoded as it arrives, unless it says that it is larger than `limit`.
    pub fn stream(&mut self, limit: usize) -> Result<Chunks, Refusal> {
        let codings = Codings::of(&self.head.headers)?;
        let body = self.unread.take_if(|body| body.size_hint().lower() <= limit as u64);
        Ok(codings.decode(body::lingering(body.ok_or(Refusal::from(Denied::TooLarge))?)))
    }

    /// The request's own value of one of the gateway's headers, or else its tunnel's.
    pub(super) fn context(&self, name: &HeaderName) -> Result<Option<&HeaderValue>, Refusal> {
        let mut own = self.head.headers.get_all(name).into_iter();
        let value = own.next().or_else(|| self.tunnel.as_ref()?.headers.get(name));
        if own.any(|other| Some(other) != value) {
            return Err(Refusal::Context(name.clone()));
        }
        Ok(value.filter(|value| !value.is_empty()))
    }

    pub(super) async fn receive(&mut self, caller: &Caller, policy: &Policy) -> Result<Message<'_>, Refusal> {
        let content = self.content(policy.limits.body_bytes, Some(&REQUESTS)).await?;
        Ok(Message::new(&self.head, caller, content, |body| self.protocol_of(&caller.target.path, body)))
    }

    /// The protocol and body of a request that is being refused, perhaps before its body was needed. It takes no
    /// room, or a stranger could take all.
    pub async fn protocol(&mut self) -> (Protocol, Bytes) {
        let content = match self.is_waiting() {
            true => None,
            false => tokio::time::timeout(PEEK_TIMEOUT, self.content(MAX_PEEK_BYTES, None))
                .await
                .ok()
                .and_then(Result::ok),
        };
        let body = content
            .and_then(|content| content.decoded.map_or(Some(content.received), Result::ok))
            .unwrap_or_default();
        (self.protocol_of(self.head.uri.path(), &body), body)
    }

    fn protocol_of(&self, path: &str, body: &[u8]) -> Protocol {
        let of = |body| Protocol::of(path, |name| self.head.headers.contains_key(name), body);
        // A WebSocket's messages need not repeat what its handshake said.
        Some(of(body))
            .filter(|&protocol| protocol != Protocol::Plain || self.errand != Errand::Message)
            .unwrap_or_else(|| of(b""))
    }

    async fn content(&mut self, limit: usize, buffers: Option<&'static Buffers>) -> Result<Content, Refusal> {
        let read = match self.read.take() {
            Some(read) => read,
            None => self.read_body(Bounds { limit, stall: STALL_TIMEOUT, buffers }).await,
        };
        self.read.insert(read).clone()
    }

    async fn read_body(&mut self, bounds: Bounds) -> Result<Content, Refusal> {
        let limit = bounds.limit;
        let refusal = |error| match error {
            ReadError::TooLarge => Refusal::TooLarge(limit),
            ReadError::Failed(error) => Refusal::Broken(Arc::new(error)),
            ReadError::Stalled => Refusal::Broken(Arc::new(io::Error::other(error))),
            ReadError::NoRoom => Exceeded::Buffers.into(),
        };
        let received = match &mut self.unread {
            None => std::mem::take(&mut self.saved),
            Some(body) => {
                let length = usize::try_from(body.size_hint().lower()).ok().filter(|&length| length <= limit);
                let length = length.ok_or(Refusal::TooLarge(limit))?;
                // Reading is what sends `100 Continue`.
                self.head.headers.remove(EXPECT);
                body::collect(&mut body::chunks(body), length, bounds).await.map_err(refusal)?
            }
        };
        self.unread = None;
        let decoded = match Codings::of(&self.head.headers) {
            Ok(codings) if codings.is_identity() || received.is_empty() => None,
            Ok(codings) => {
                let decoding = codings.decode_whole(&received, bounds);
                Some(apart_if_large(received.len() * USUAL_RATIO, decoding).await.flatten().map_err(refusal))
            }
            Err(unknown) => Some(Err(unknown.into())),
        };
        Ok(Content { received, decoded })
    }

    /// Whether the client waits for `100 Continue` before it sends its body.
    fn is_waiting(&self) -> bool {
        self.head.headers.contains_key(EXPECT)
    }
}

impl Drop for Inbound {
    fn drop(&mut self) {
        self.unread.take().filter(|_| !self.is_waiting()).into_iter().for_each(body::linger);
    }
}
