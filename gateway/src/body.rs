//! HTTP bodies: sending them, and reading them within a limit.

use std::{io, time::Duration};

use bytes::{Bytes, BytesMut};
use futures_util::{Stream, StreamExt, TryStreamExt};
use http_body_util::{BodyExt, Full, combinators::UnsyncBoxBody};

/// How long a client may pause while it sends a body.
pub const STALL_TIMEOUT: Duration = Duration::from_secs(60);

/// An error ends the connection, so that a cut body never looks complete.
pub type Body = UnsyncBoxBody<Bytes, io::Error>;

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("its body is larger than the limit")]
    TooLarge,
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

/// Reads all of `chunks`, which are `expected` bytes if that is known. One chunk is not copied.
pub async fn collect(
    chunks: &mut (impl Stream<Item = io::Result<Bytes>> + Unpin),
    expected: usize,
    limit: usize,
    stall: Duration,
) -> Result<Bytes, ReadError> {
    let (mut first, mut all) = (Bytes::new(), BytesMut::new());
    while let Some(chunk) = tokio::time::timeout(stall, chunks.next())
        .await
        .map_err(|elapsed| ReadError::Failed(elapsed.into()))?
    {
        let chunk = chunk.map_err(ReadError::Failed)?;
        if first.len() + all.len() + chunk.len() > limit {
            return Err(ReadError::TooLarge);
        }
        if first.is_empty() && all.is_empty() {
            first = chunk;
        } else {
            all.reserve(expected.min(limit).saturating_sub(all.len()));
            all.extend_from_slice(&std::mem::take(&mut first));
            all.extend_from_slice(&chunk);
        }
    }
    Ok(if all.is_empty() { first } else { all.freeze() })
}
