//! A reply's body: restored whole when it is short, and as it streams when it is not.

use std::{io, time::Duration};

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use http::{HeaderMap, Response, header};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::{Body as _, Frame};
use maskgate_rules::Spotter;
use maskgate_wire::{Format, Rewritten, Stream, Walk};

use super::restorer::{self, Restorer};
use crate::{
    body::{self, Body, ReadError},
    coding::{Chunks, Codings},
    exchange::Refusal,
    headers,
    work::apart_if_large,
};

/// How long a recipient may pause in a reply that the agent has seen nothing of yet.
const STALL_TIMEOUT: Duration = Duration::from_secs(15 * 60);

pub async fn restore(restorer: Restorer, reply: Response<Body>) -> Result<Response<Body>, Refusal> {
    let (mut head, incoming) = reply.into_parts();
    let body = restore_body(restorer, &mut head.headers, incoming).await?;
    Ok(Response::from_parts(head, body))
}

/// All of a reply's body, decoded.
pub async fn read(restorer: &Restorer, headers: &HeaderMap, body: Body) -> Result<Bytes, Refusal> {
    let codings = Codings::of(headers).map_err(|error| restorer.failure(error))?;
    let mut chunks = codings.decode(body.into_data_stream());
    body::collect(&mut chunks, 0, restorer.policy.limits.body_bytes, STALL_TIMEOUT)
        .await
        .map_err(|error| restorer.failure(error))
}

/// Updates `headers` to fit the body that it returns.
async fn restore_body(restorer: Restorer, headers: &mut HeaderMap, incoming: Body) -> Result<Body, Refusal> {
    let content_type = headers::content_type(headers).to_owned();
    let format = Format::of(&content_type);
    if format == Format::Binary || incoming.is_end_stream() {
        return Ok(incoming);
    }
    let limit = restorer.policy.limits.body_bytes;
    let codings = Codings::of(headers).map_err(|error| restorer.failure(error))?;
    let length = incoming.size_hint().exact().and_then(|length| usize::try_from(length).ok());
    let mut chunks: Chunks = incoming.into_data_stream().boxed();

    if let Some(length) = length.filter(|&length| length <= limit && !format.is_stream()) {
        let received = body::collect(&mut chunks, length, limit, STALL_TIMEOUT)
            .await
            .map_err(|error| restorer.failure(error))?;
        let again = || stream::iter([Ok(received.clone())]);
        let decoded = if codings.is_identity() {
            Ok(received.clone())
        } else {
            body::collect(&mut codings.decode(again()), 0, limit, STALL_TIMEOUT).await
        };
        match decoded {
            Ok(decoded) => {
                let restored =
                    apart_if_large(decoded.len(), whole(&restorer, &decoded, &content_type)).await?;
                return Ok(
                    restored.map_or_else(|| body::full(received), |restored| relabelled(headers, restored))
                );
            }
            Err(ReadError::TooLarge) => chunks = again().boxed(),
            Err(error) => return Err(restorer.failure(error)),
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

async fn whole(restorer: &Restorer, body: &[u8], content_type: &str) -> Result<Option<Rewritten>, Refusal> {
    if !Spotter::may_hold_token(body)
        && !Walk::hides_text(body, content_type)
        && !restorer.masks.protocol.has_state()
    {
        return Ok(None);
    }
    restorer.run(|walk| walk.reply(body, content_type)).await
}

pub fn relabelled(headers: &mut HeaderMap, Rewritten { bytes, content_type }: Rewritten) -> Body {
    forget_content(headers);
    headers.extend(
        content_type.and_then(|label| label.try_into().ok()).map(|label| (header::CONTENT_TYPE, label)),
    );
    body::full(bytes)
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
            let chunk = restorer::patiently(&self.stream, self.chunks.next()).await;
            match chunk {
                Some(Some(Ok(bytes))) => self.stream.push(&bytes),
                Some(end) => {
                    self.state = State::Ended(end.and_then(Result::err));
                    self.stream.end();
                }
                None => self.stream.stop_waiting(),
            }
            self.restorer.advance(&mut self.stream).await.map_err(io::Error::other)?;
        }
    }
}
