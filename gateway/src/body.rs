//! HTTP bodies: sending them, and reading them within a limit.

use std::{future::ready, io, time::Duration};

use bytes::Bytes;
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use http_body_util::{BodyExt, Full, combinators::UnsyncBoxBody};
use hyper::body::{Body as _, Incoming};
use tokio::time::Instant;

use crate::buffers::{Buffers, SMALL_BYTES};

/// How long a client may pause while it sends a body.
pub const STALL_TIMEOUT: Duration = Duration::from_secs(60);
/// A body that holds room and comes more slowly than this has, in time, stalled.
const MIN_BYTES_A_SECOND: usize = 16 << 10;
/// How long the rest of a refused body is read and thrown away.
const LINGER: Duration = Duration::from_secs(10);

/// An error ends the connection, so that a cut body never looks complete.
pub type Body = UnsyncBoxBody<Bytes, io::Error>;

#[derive(Clone, Copy)]
pub struct Bounds {
    pub limit: usize,
    /// The longest pause.
    pub stall: Duration,
    /// Absent for a passing copy, which is not counted.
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

/// As [`chunks`], and [`linger`] takes whatever is left unread.
pub fn lingering(body: Incoming) -> impl Stream<Item = io::Result<Bytes>> {
    let mut rest = scopeguard::guard(body, linger);
    stream::poll_fn(move |context| chunks(&mut *rest).poll_next_unpin(context))
}

/// Discards the rest of a refused request. Many clients send a whole body before they read. If the connection closed
/// under them, they would report that and never show the refusal.
pub fn linger(body: Incoming) {
    if !body.is_end_stream() {
        tokio::spawn(tokio::time::timeout(
            LINGER,
            chunks(body).take_while(|chunk| ready(chunk.is_ok())).count(),
        ));
    }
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
            room = buffers
                .reserve(if expected == 0 { limit } else { expected })
                .await
                .map(|room| (room, Instant::now()));
            if room.is_none() {
                break Err(ReadError::NoRoom);
            }
        }
        let behind = |(_, since): &(_, Instant)| {
            since.elapsed().saturating_sub(Duration::from_secs((all.len() / MIN_BYTES_A_SECOND) as u64))
        };
        let patience = stall.saturating_sub(room.as_ref().map_or(Duration::ZERO, behind));
        match tokio::time::timeout(patience, chunks.next()).await {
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::buffers::REQUESTS;

    #[tokio::test]
    async fn a_body_that_trickles_loses_its_room() {
        let trickle = stream::repeat(()).then(|()| async {
            tokio::time::sleep(Duration::from_millis(10)).await;
            Ok(Bytes::from_static(b" "))
        });
        let bounds = Bounds { limit: 1000, stall: Duration::from_millis(300), buffers: Some(&REQUESTS) };
        assert!(matches!(
            collect(&mut Box::pin(trickle), 2 * SMALL_BYTES, bounds).await,
            Err(ReadError::Stalled)
        ));
    }
}
