//! WebSocket: each message from the agent is an exchange, and the recipient's messages are restored.
//!
//! The gateway ends both sides, so pings and the text of the agent's close frame go no further than it.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::{
    SinkExt, StreamExt,
    stream::{SplitSink, SplitStream},
};
use http::{HeaderValue, Response, header, request::Parts};
use hyper::upgrade::{OnUpgrade, Upgraded};
use hyper_util::rt::TokioIo;
use maskgate_wire::Protocol;
use parking_lot::Mutex;
use tokio_tungstenite::{
    WebSocketStream,
    tungstenite::{
        Error, Message,
        protocol::{CloseFrame, Role, WebSocketConfig, frame::coding::CloseCode},
    },
};
use tower::BoxError;

use crate::{
    allowance::Slot,
    body::{self, Body},
    drain::Phase,
    exchange::{self, Errand, Inbound, Masks, Refusal, Refused},
    gateway::Gateway,
    headers,
    metrics::{Meter, Open},
    policy::Handling,
    reply::{self, Relay, Restorer},
    stall::Watched,
    tunnel::Tunnel,
};

const READ_BUFFER_BYTES: usize = 8 << 10;

type Socket = WebSocketStream<Watched<TokioIo<Upgraded>>>;

/// The handshake, which says who each message is from and where it goes.
struct Handshake {
    gateway: Arc<Gateway>,
    head: Parts,
    tunnel: Option<Arc<Tunnel>>,
    limit: usize,
    meter: Arc<Meter>,
    _kept: (Option<Slot>, Open),
    /// Those of the last message, until the way back takes them up.
    new_masks: Mutex<Option<Masks>>,
}

/// Why one direction stopped.
enum Ending {
    Closed(Option<CloseFrame>),
    /// Its connection broke. The other side then gets no close frame either, so it knows.
    Cut,
    /// With the error message for the agent.
    Refused(String, CloseCode),
}

/// Takes over a `101` from the recipient, and returns the one for the agent.
pub fn accept(
    restorer: Restorer,
    inbound: &mut Inbound,
    mut reply: Response<Body>,
) -> Result<Response<Body>, Refusal> {
    let agent = inbound
        .head
        .extensions
        .remove::<OnUpgrade>()
        .filter(|_| headers::is_websocket(&inbound.head.headers));
    let agent = agent.filter(|_| !reply.headers().contains_key(header::SEC_WEBSOCKET_EXTENSIONS));
    let agent = agent
        .ok_or_else(|| restorer.failure("it switched to a protocol or an extension that was not offered"))?;
    let (gateway, limit) = (restorer.gateway.clone(), restorer.policy.limits.body_bytes);
    let handshake = Handshake {
        meter: gateway.metrics.meter(restorer.recipient.name()),
        _kept: (inbound.slot.take(), Open::new(&gateway.metrics.open_websockets)),
        gateway,
        head: inbound.head.clone(),
        tunnel: inbound.tunnel.clone(),
        limit,
        new_masks: Mutex::default(),
    };
    tokio::spawn(relay(handshake, restorer, agent, hyper::upgrade::on(&mut reply)));
    reply.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("Upgrade"));
    reply.headers_mut().insert(header::UPGRADE, HeaderValue::from_static("websocket"));
    Ok(reply.map(|_| body::full("")))
}

async fn relay(
    handshake: Handshake,
    restorer: Restorer,
    agent: OnUpgrade,
    recipient: OnUpgrade,
) -> Result<(), BoxError> {
    let (idle, mut busy) = (restorer.policy.timeouts.idle, handshake.gateway.drain.busy());
    let watched = |upgraded| Watched::new(TokioIo::new(upgraded), idle, ());
    let (mut agent, mut recipient) = (watched(agent.await?), watched(recipient.await?));
    if restorer.recipient.handling == Handling::Tunnel {
        let copy = tokio::io::copy_bidirectional(&mut agent, &mut recipient);
        return Ok(busy.until(Phase::Closing, copy).await.transpose().map(drop)?);
    }
    let limit = Some(handshake.limit);
    let config = Some(
        WebSocketConfig::default()
            .read_buffer_size(READ_BUFFER_BYTES)
            .max_message_size(limit)
            .max_frame_size(limit),
    );
    let (mut to_agent, mut from_agent) = Socket::from_raw_socket(agent, Role::Server, config).await.split();
    let (mut to_recipient, mut from_recipient) =
        Socket::from_raw_socket(recipient, Role::Client, config).await.split();
    let ending = tokio::select! {
        ending = handshake.send_on(&mut from_agent, &mut to_recipient) => ending,
        ending = handshake.bring_back(restorer, &mut from_recipient, &mut to_agent) => ending,
        _ = busy.until(Phase::Closing, std::future::pending::<()>()) => Ending::Closed(Some(wordless(CloseCode::Away))),
    };
    let frame = match ending {
        Ending::Cut => return Ok(()),
        Ending::Closed(frame) => frame,
        Ending::Refused(error, code) => {
            to_agent.send(Message::text(error)).await.map(|()| Some(wordless(code)))?
        }
    };
    for side in [&mut to_agent, &mut to_recipient] {
        // The side that closed first takes no second frame, and only needs its answer flushed.
        _ = side.send(Message::Close(frame.clone())).await;
        _ = side.close().await;
    }
    Ok(())
}

fn wordless(code: CloseCode) -> CloseFrame {
    CloseFrame { code, reason: "".into() }
}

impl Handshake {
    fn ending(&self, refusal: Refusal, code: CloseCode) -> Ending {
        Ending::Refused(Refused::unrecorded(&self.gateway, refusal).document(Protocol::Plain, b"").2, code)
    }

    fn pass_on(&self, mut masks: Masks) {
        let mut waiting = self.new_masks.lock();
        waiting.take().into_iter().for_each(|earlier| masks.carried.absorb(earlier.carried));
        *waiting = Some(masks);
    }

    async fn send_on(
        &self,
        agent: &mut SplitStream<Socket>,
        recipient: &mut SplitSink<Socket, Message>,
    ) -> Ending {
        loop {
            let (is_text, content): (_, Bytes) = match agent.next().await {
                Some(Ok(Message::Text(text))) => (true, text.into()),
                Some(Ok(Message::Binary(bytes))) => (false, bytes),
                Some(Ok(Message::Close(frame))) => {
                    return Ending::Closed(frame.map(|frame| wordless(frame.code)));
                }
                Some(Ok(_)) => continue,
                Some(Err(Error::Capacity(_))) => {
                    return self.ending(Refusal::TooLarge(self.limit), CloseCode::Size);
                }
                Some(Err(_)) | None => return Ending::Cut,
            };
            let mut inbound = Inbound::of(Errand::Message, self.head.clone(), self.tunnel.clone(), content);
            let cleared = match Box::pin(exchange::clear(&self.gateway, &mut inbound)).await {
                Ok(cleared) => cleared,
                Err(refused) => {
                    let (protocol, message) = inbound.protocol().await;
                    return Ending::Refused(refused.document(protocol, &message).2, CloseCode::Policy);
                }
            };
            self.pass_on(cleared.masks);
            let masked = cleared.request.into_body();
            self.meter.sent.inc_by(masked.len() as u64);
            let message = masked
                .clone()
                .try_into()
                .ok()
                .filter(|_| is_text)
                .map_or(Message::Binary(masked), Message::Text);
            if recipient.send(message).await.is_err() {
                return Ending::Cut;
            }
        }
    }

    async fn bring_back(
        &self,
        mut restorer: Restorer,
        recipient: &mut SplitStream<Socket>,
        agent: &mut SplitSink<Socket, Message>,
    ) -> Ending {
        let mut relay = Relay::of_messages(&restorer);
        loop {
            let next = relay.patiently(recipient.next()).await;
            if let Some(masks) = self.new_masks.lock().take() {
                let earlier = std::mem::replace(&mut restorer.masks, masks);
                restorer.masks.carried.absorb(earlier.carried);
            }
            if let Some(Some(Ok(message))) = &next {
                self.meter.received.inc_by(message.len() as u64);
            }
            let (mut binary, mut ending) = (None, None);
            match next {
                None => {}
                Some(Some(Ok(Message::Text(text)))) => relay.inlet().push_message(&text),
                Some(Some(Ok(Message::Binary(bytes)))) => binary = Some(bytes),
                Some(Some(Ok(Message::Close(frame)))) if restorer.strictness().is_some() => {
                    ending = Some(Ending::Closed(frame.map(|frame| wordless(frame.code))));
                }
                Some(Some(Ok(Message::Close(frame)))) => ending = Some(Ending::Closed(frame)),
                Some(Some(Ok(_))) => continue,
                Some(_) => ending = Some(Ending::Cut),
            }
            match Box::pin(restore(&restorer, &mut relay, binary, ending.is_some())).await {
                Ok(messages) => {
                    if agent.send_all(&mut futures_util::stream::iter(messages).map(Ok)).await.is_err() {
                        return Ending::Cut;
                    }
                }
                Err(refusal) => return self.ending(refusal, CloseCode::Error),
            }
            if let Some(ending) = ending {
                return ending;
            }
        }
    }
}

/// The messages that can go to the agent now. A `binary` one goes after all text that came before it.
async fn restore(
    restorer: &Restorer,
    relay: &mut Relay,
    binary: Option<Bytes>,
    is_last: bool,
) -> Result<Vec<Message>, Refusal> {
    if is_last {
        relay.end();
    } else if binary.is_some() {
        relay.flush(restorer).await?;
    }
    relay.advance(restorer).await?;
    let mut messages: Vec<_> = relay.restored.take_messages().into_iter().map(Message::text).collect();
    if let Some(bytes) = binary {
        let restored = reply::binary_message(restorer, &bytes).await?;
        messages.push(Message::Binary(restored.map_or(bytes, |restored| restored.bytes.into())));
    }
    Ok(messages)
}
