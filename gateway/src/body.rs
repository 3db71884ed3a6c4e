//! HTTP bodies: sending them, and reading them within a limit.

use std::{io, time::Duration};

use bytes::Bytes;
use futures_util::{Stream, StreamExt, TryStreamExt};
use http_body_util::{BodyExt, Full, combinators::UnsyncBoxBody};

use crate::buffers::{Buffers, SMALL_BYTES};

/// How long a client may pause while it sends a body.
pub const STALL_TIMEOUT: Duration = Duration::from_secs(60);

/// An error ends the connection, so that a cut body never looks complete.
pub type Body = UnsyncBoxBody<Bytes, io::Error>;

#[derive(Clone, Copy)]
pub struct Bounds {
    pub limit: usize,
    /// The longest pause.
    pub stall: Duration,
    /// Absent for a passing copy of a body that is counted already.
    pub buffers: Option<&'static Buffers>,
}

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("its body is larger than the limit")]
    TooLarge,
    #[error("its body stopped coming")]
    Stalled,
    #[error("the gateway has too many large bodies in memory; try again, or raise `limits.buffer_mib`")]
    NoRoom,
    #[error(transparent)]
    Failed(io::Error),
}

pub fn full(bytes: impl Into<Bytes>) -> Body {
    Full::new(bytes.into()).map_err(|never| match never {}).boxed_unsync()
}

/// Holds `kept` until `body` has been sent or given up.
pub fn keeping(body: Body, kept: impl Send + 'static) -> Body {
    // Unlike `map_frame`, this keeps the body's length.
    body.map_err(move |error| {
        let _kept = &kept;
        error
    })
    .boxed_unsync()
}

pub fn chunks(
    body: impl BodyExt<Data = Bytes, Error = hyper::Error> + Unpin,
) -> impl Stream<Item = io::Result<Bytes>> + Unpin {
    body.into_data_stream().map_err(io::Error::other)
}

/// Reads all of `chunks`, which are at most `expected` bytes if that is known. One chunk is not copied.
pub async fn collect(
    chunks: &mut (impl Stream<Item = io::Result<Bytes>> + Unpin),
    expected: usize,
    bounds: Bounds,
) -> Result<Bytes, ReadError> {
    let (read, ending) = gather(chunks, expected, bounds).await;
    ending.map(|()| read)
}

/// All that was taken from `chunks`, and why that is not the whole body, if it is not.
pub async fn gather(
    chunks: &mut (impl Stream<Item = io::Result<Bytes>> + Unpin),
    expected: usize,
    Bounds { limit, stall, buffers }: Bounds,
) -> (Bytes, Result<(), ReadError>) {
    let (mut first, mut all, mut room) = (Bytes::new(), Vec::new(), None);
    let ending = loop {
        if first.len() + all.len() > limit {
            break Err(ReadError::TooLarge);
        }
        let is_large = expected.max(all.len()) > SMALL_BYTES;
        if let Some(buffers) = buffers.filter(|_| is_large && room.is_none()) {
            // All at once: bodies that each had a part of their room would wait for each other.
            room = buffers.reserve(if expected == 0 { limit } else { expected }).await;
            if room.is_none() {
                break Err(ReadError::NoRoom);
            }
        }
        match tokio::time::timeout(stall, chunks.next()).await {
            Ok(Some(Ok(chunk))) if first.is_empty() && all.is_empty() => first = chunk,
            Ok(Some(Ok(chunk))) => {
                all.reserve(expected.min(limit).saturating_sub(all.len()));
                all.extend_from_slice(&std::mem::take(&mut first));
                all.extend_from_slice(&chunk);
            }
            Ok(Some(Err(error))) => break Err(ReadError::Failed(error)),
            Ok(None) => break Ok(()),
            Err(_) => break Err(ReadError::Stalled),
        }
    };
    all.shrink_to_fit();
    let read = match buffers {
        _ if all.is_empty() => first,
        Some(buffers) => buffers.count(all),
        None => all.into(),
    };
    (read, ending)
}
