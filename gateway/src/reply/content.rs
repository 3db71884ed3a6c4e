//! A reply's body: restored whole when it is short, and as it streams when it is not.

use std::{io, time::Duration};

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use http::{HeaderMap, Response, header};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::{Body as _, Frame};
use maskgate_rules::Spotter;
use maskgate_wire::{Format, Rewritten, Strictness, Walk, is_office};

use super::{Relay, Restorer, screen::Returns};
use crate::{
    body::{self, Body, Bounds, ReadError},
    buffers::REPLIES,
    coding::{Chunks, Codings},
    exchange::Refusal,
    headers,
    work::weight,
};

/// Text that stops for this long is a stream.
const PAUSE: Duration = Duration::from_millis(250);

pub async fn restore(restorer: Box<Restorer>, reply: Response<Body>) -> Result<Response<Body>, Refusal> {
    let (mut head, incoming) = reply.into_parts();
    let body = restore_body(restorer, &mut head.headers, incoming).await?;
    Ok(Response::from_parts(head, body))
}

/// All of a reply's body, decoded.
pub async fn read(restorer: &Restorer, headers: &HeaderMap, mut chunks: Chunks) -> Result<Bytes, Refusal> {
    let codings = Codings::of(headers).map_err(|error| restorer.failure(error))?;
    let length = headers.get(header::CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse().ok());
    let length = length.unwrap_or(0).min(restorer.policy.limits.body_bytes);
    let received = body::collect(&mut chunks, length, bounds(restorer))
        .await
        .map_err(|error| restorer.failure(error))?;
    codings.decode_whole(&received, bounds(restorer)).await.map_err(|error| restorer.failure(error))
}

/// Updates `headers` to fit the body that it returns.
async fn restore_body(
    restorer: Box<Restorer>,
    headers: &mut HeaderMap,
    incoming: Body,
) -> Result<Body, Refusal> {
    let content_type = headers::content_type(headers).to_owned();
    let (format, is_masked) = (Format::of(&content_type), restorer.reply_persona().is_some());
    let is_listed =
        || restorer.recipient.fields.allows(content_type.split(';').next().unwrap_or_default().trim());
    let is_office = is_office(&content_type);
    if (format == Format::Binary && (!(is_masked || is_office) || is_listed())) || incoming.is_end_stream() {
        return Ok(incoming);
    }
    let limit = restorer.policy.limits.body_bytes;
    let length = incoming.size_hint().exact().and_then(|length| usize::try_from(length).ok());
    let mut chunks: Chunks = incoming.into_data_stream().boxed();
    if format.is_stream() {
        return streamed(restorer, headers, chunks, &content_type);
    }
    // Detectors need a document whole. Only text that pauses is taken for a stream.
    if is_masked
        && (format != Format::Text || length.is_some() || ends_within(&restorer, &mut chunks, PAUSE).await?)
    {
        let decoded = read(&restorer, headers, chunks).await?;
        let masked =
            restorer.apart_if_large(weight(&decoded), whole(&restorer, &decoded, &content_type)).await?;
        return Ok(relabelled(headers, masked.unwrap_or_else(|| decoded.to_vec().into())));
    }
    // An Office file is restored whole or not at all.
    let is_whole = is_office
        && length.is_none()
        && ends_within(&restorer, &mut chunks, restorer.policy.timeouts.reply).await?;
    match length.filter(|&length| length <= limit).or(is_whole.then_some(0)) {
        Some(length) => {
            let received = body::collect(&mut chunks, length, bounds(&restorer)).await;
            let received = received.map_err(|error| restorer.failure(error))?;
            short(restorer, headers, received, &content_type).await
        }
        None if is_office => Ok(StreamBody::new(chunks.map_ok(Frame::data)).boxed_unsync()),
        None => streamed(restorer, headers, chunks, &content_type),
    }
}

/// A body that came whole. It keeps its bytes and its coding unless something in it changes.
async fn short(
    restorer: Box<Restorer>,
    headers: &mut HeaderMap,
    received: Bytes,
    content_type: &str,
) -> Result<Body, Refusal> {
    let codings = Codings::of(headers).map_err(|error| restorer.failure(error))?;
    match codings.decode_whole(&received, bounds(&restorer)).await {
        Ok(decoded) => {
            let restored =
                restorer.apart_if_large(weight(&decoded), whole(&restorer, &decoded, content_type)).await?;
            Ok(restored.map_or_else(|| body::full(received), |restored| relabelled(headers, restored)))
        }
        Err(ReadError::TooLarge) => {
            streamed(restorer, headers, stream::iter([Ok(received)]).boxed(), content_type)
        }
        Err(error) => Err(restorer.failure(error)),
    }
}

fn streamed(
    restorer: Box<Restorer>,
    headers: &mut HeaderMap,
    chunks: Chunks,
    content_type: &str,
) -> Result<Body, Refusal> {
    let chunks = Codings::of(headers).map_err(|error| restorer.failure(error))?.decode(chunks);
    forget_content(headers);
    let flow = Flow { relay: Relay::of_body(&restorer, content_type), chunks, restorer, state: State::Open };
    let frames = stream::try_unfold(Box::new(flow), |mut flow| async {
        Ok(flow.next().await?.map(|bytes| (bytes, flow)))
    });
    Ok(StreamBody::new(frames.map_ok(Frame::data)).boxed_unsync())
}

/// Whether `chunks` end before they `pause` or pass the limit. What was read is put back.
async fn ends_within(restorer: &Restorer, chunks: &mut Chunks, pause: Duration) -> Result<bool, Refusal> {
    let (read, ending) = body::gather(chunks, 0, Bounds { stall: pause, ..bounds(restorer) }).await;
    let (has_ended, rest) = (ending.is_ok(), std::mem::replace(chunks, stream::empty().boxed()));
    let rest = match ending {
        Ok(()) => stream::empty().boxed(),
        Err(ReadError::TooLarge | ReadError::Stalled) => rest,
        Err(ReadError::Failed(error)) => stream::iter([Err(error)]).boxed(),
        Err(error @ ReadError::NoRoom) => return Err(restorer.failure(error)),
    };
    *chunks = stream::iter((!read.is_empty()).then_some(Ok(read))).chain(rest).boxed();
    Ok(has_ended)
}

fn bounds(Restorer { policy, .. }: &Restorer) -> Bounds {
    Bounds { limit: policy.limits.body_bytes, stall: policy.timeouts.reply, buffers: Some(&REPLIES) }
}

/// Takes a whole body through both stages. Returns it if it changed.
pub async fn whole(
    restorer: &Restorer,
    body: &[u8],
    content_type: &str,
) -> Result<Option<Rewritten>, Refusal> {
    let screened = match restorer.strictness() {
        Some(Strictness::Strict) => {
            restorer.screen(Returns::Inspected, |walk| walk.body(body, content_type)).await?
        }
        Some(Strictness::Lenient) => {
            restorer.screen(Returns::Inspected, |walk| Ok(walk.any_body(body, content_type))).await?
        }
        None => None,
    };
    let relabelled = screened.as_ref().and_then(|screened| screened.content_type.clone());
    let (body, content_type) = (
        screened.as_ref().map_or(body, |screened| &screened.bytes),
        relabelled.as_deref().unwrap_or(content_type),
    );
    if !Spotter::may_hold_token(body)
        && !Walk::hides_text(body, content_type)
        && !restorer.masks.protocol.has_state()
    {
        return Ok(screened);
    }
    let restored = restorer.run(|walk| walk.reply(body, content_type)).await?;
    Ok(restored
        .map(|restored| Rewritten { content_type: restored.content_type.or(relabelled), ..restored })
        .or(screened))
}

/// Bytes that are not text pass as they are, unless the recipient's replies are masked.
pub async fn binary_message(restorer: &Restorer, bytes: &[u8]) -> Result<Option<Rewritten>, Refusal> {
    if restorer.reply_persona().is_none() && str::from_utf8(bytes).is_err() {
        return restorer
            .apart_if_large(weight(bytes), restorer.run(|walk| walk.body(bytes, "").ok().flatten()))
            .await;
    }
    restorer.apart_if_large(weight(bytes), whole(restorer, bytes, "")).await
}

pub fn relabelled(headers: &mut HeaderMap, Rewritten { bytes, content_type }: Rewritten) -> Body {
    forget_content(headers);
    headers.extend(
        content_type.and_then(|label| label.try_into().ok()).map(|label| (header::CONTENT_TYPE, label)),
    );
    body::full(REPLIES.count(bytes))
}

/// Drops what the head says about bytes that the agent will not get.
fn forget_content(headers: &mut HeaderMap) {
    let digests: Vec<_> = headers.keys().filter(|name| headers::is_body_digest(name)).cloned().collect();
    for name in digests.iter().chain([&header::CONTENT_LENGTH, &header::CONTENT_ENCODING]) {
        headers.remove(name);
    }
}

struct Flow {
    restorer: Box<Restorer>,
    chunks: Chunks,
    relay: Relay,
    state: State,
}

enum State {
    Open,
    /// What was held back is delivered first, and then the error if there is one.
    Ended(Option<io::Error>),
}

impl Flow {
    async fn next(&mut self) -> io::Result<Option<Bytes>> {
        loop {
            if let Some(ready) = self.relay.restored.take() {
                return Ok(Some(ready.into()));
            }
            if let State::Ended(error) = &mut self.state {
                let Some(error) = error.take() else { return Ok(None) };
                // hyper sends what it has queued only when the body makes it wait.
                tokio::task::yield_now().await;
                return Err(error);
            }
            match self.relay.patiently(self.chunks.next()).await {
                Some(Some(Ok(bytes))) => self.relay.inlet().push(&bytes),
                Some(end) => {
                    self.state = State::Ended(end.and_then(Result::err));
                    self.relay.end();
                }
                None => {}
            }
            // Boxed, so that a stream has no room for this while it waits.
            Box::pin(self.relay.advance(&self.restorer)).await.map_err(io::Error::other)?;
        }
    }
}
