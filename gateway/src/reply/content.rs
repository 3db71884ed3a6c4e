//! A reply's body: restored whole when it is short, and as it streams when it is not.

use std::{io, time::Duration};

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use http::{HeaderMap, header};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::{Body as _, Frame, Incoming};
use maskgate_rules::Spotter;
use maskgate_wire::{Format, Stream};

use super::Restorer;
use crate::{
    body::{self, Body, ReadError},
    coding::{Chunks, Codings},
    exchange::Refusal,
    headers,
    work::apart_if_large,
};

/// How long a recipient may pause in a reply that the agent has seen nothing of yet.
const STALL_TIMEOUT: Duration = Duration::from_secs(15 * 60);
/// How long an event that ends in what may begin a mask waits for the next. If that comes in time and
/// shows it was none, both pass as their original bytes. Otherwise the event goes on without its tail.
const PATIENCE: Duration = Duration::from_millis(50);

/// Updates `headers` to fit the body that it returns.
pub async fn restore(
    restorer: Restorer,
    headers: &mut HeaderMap,
    incoming: Incoming,
) -> Result<Body, Refusal> {
    let content_type = headers::content_type(headers).to_owned();
    let format = Format::of(&content_type);
    if format == Format::Binary || incoming.is_end_stream() {
        return Ok(body::unchanged(incoming));
    }
    let (name, limit) = (restorer.recipient.name(), restorer.policy.limits.body_bytes);
    let codings = Codings::of(headers).map_err(|error| Refusal::upstream(name, error))?;
    let length = incoming.size_hint().exact().and_then(|length| usize::try_from(length).ok());
    let mut chunks: Chunks = body::chunks(incoming).boxed();

    if let Some(length) = length.filter(|&length| length <= limit && !format.is_stream()) {
        let received =
            body::collect(&mut chunks, length, limit, STALL_TIMEOUT).await.map_err(|error| match error {
                ReadError::Failed(error) => Refusal::upstream(name, error),
                ReadError::TooLarge => Refusal::TooLarge(limit),
            })?;
        let again = || stream::iter([Ok(received.clone())]);
        match body::collect(&mut codings.decode(again()), 0, limit, STALL_TIMEOUT).await {
            Ok(decoded) => {
                let restored =
                    apart_if_large(decoded.len(), whole(&restorer, &decoded, &content_type)).await?;
                return Ok(restored
                    .inspect(|_| forget_content(headers))
                    .map_or_else(|| body::full(received), body::full));
            }
            Err(ReadError::Failed(error)) => return Err(Refusal::upstream(name, error)),
            Err(ReadError::TooLarge) => chunks = again().boxed(),
        }
    }
    forget_content(headers);
    let flow = Flow {
        stream: Stream::new(&content_type, limit),
        chunks: codings.decode(chunks),
        restorer,
        state: State::Open,
    };
    let frames =
        stream::try_unfold(flow, |mut flow| async { Ok(flow.next().await?.map(|bytes| (bytes, flow))) });
    Ok(StreamBody::new(frames.map_ok(Frame::data)).boxed_unsync())
}

async fn whole(restorer: &Restorer, body: &[u8], content_type: &str) -> Result<Option<Vec<u8>>, Refusal> {
    if !Spotter::may_hold_token(body) {
        return Ok(None);
    }
    restorer.run(|walk| walk.reply(body, content_type)).await
}

/// Drops what the head says about bytes that the agent will not get.
fn forget_content(headers: &mut HeaderMap) {
    let digests: Vec<_> = headers.keys().filter(|name| headers::is_body_digest(name)).cloned().collect();
    for name in digests.iter().chain([&header::CONTENT_LENGTH, &header::CONTENT_ENCODING]) {
        headers.remove(name);
    }
}

struct Flow {
    restorer: Restorer,
    chunks: Chunks,
    stream: Stream,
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
            if let Some(ready) = self.stream.take() {
                return Ok(Some(ready.into()));
            }
            if let State::Ended(error) = &mut self.state {
                let Some(error) = error.take() else { return Ok(None) };
                // hyper sends what it has queued only when the body makes it wait.
                tokio::task::yield_now().await;
                return Err(error);
            }
            let chunk = match self.stream.is_waiting() {
                true => tokio::time::timeout(PATIENCE, self.chunks.next()).await,
                false => Ok(self.chunks.next().await),
            };
            match chunk {
                Ok(Some(Ok(bytes))) => self.stream.push(&bytes),
                Ok(end) => {
                    self.state = State::Ended(end.and_then(Result::err));
                    self.stream.end();
                }
                Err(_) => self.stream.stop_waiting(),
            }
            let restoring = self.restorer.run(|walk| self.stream.advance(walk));
            let progress =
                apart_if_large(self.stream.ready_bytes(), restoring).await.map_err(io::Error::other)?;
            self.stream.commit(progress);
        }
    }
}
