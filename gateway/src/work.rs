//! Keeps long computations from holding up other exchanges.

use std::{future::poll_fn, pin::pin};

use maskgate_wire::Walk;

/// Work on more bytes than this takes milliseconds.
const LARGE: usize = 1 << 20;

/// About how many bytes the work on `body` is on.
pub fn weight(body: &[u8]) -> usize {
    if body.len() < LARGE && Walk::may_inflate(body) { LARGE } else { body.len() }
}

/// Runs `work`. If it is on many `bytes`, the runtime's other tasks first move to another thread.
pub async fn apart_if_large<T>(bytes: usize, work: impl Future<Output = T>) -> T {
    let mut work = pin!(work);
    if bytes < LARGE { work.await } else { apart(work.as_mut()).await }
}

pub async fn apart<T>(work: impl Future<Output = T>) -> T {
    let mut work = pin!(work);
    poll_fn(|context| tokio::task::block_in_place(|| work.as_mut().poll(context))).await
}
