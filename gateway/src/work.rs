//! Keeps long computations from holding up other exchanges.

use std::{future::poll_fn, pin::pin, sync::LazyLock, thread};

use maskgate_wire::Walk;
use tokio::sync::Semaphore;

/// Work on more bytes than this takes milliseconds.
const LARGE: usize = 1 << 20;

/// Large work takes several times its bytes in memory, and more of it at once than cores would end no sooner.
static TURNS: LazyLock<Semaphore> =
    LazyLock::new(|| Semaphore::new(thread::available_parallelism().map_or(1, usize::from).max(2)));

/// About how many bytes the work on `body` is on.
pub fn weight(body: &[u8]) -> usize {
    if body.len() < LARGE && Walk::may_inflate(body) { LARGE } else { body.len() }
}

/// Runs `work`. If it is on many `bytes`, the runtime's other tasks first move to another thread.
pub async fn apart_if_large<T>(bytes: usize, work: impl Future<Output = T>) -> T {
    let mut work = pin!(work);
    if bytes < LARGE {
        return work.await;
    }
    // Work that waits, as for a child process, gives up its turn.
    let mut turn = TURNS.acquire().await.ok();
    apart(poll_fn(|context| {
        let _turn = turn.take();
        work.as_mut().poll(context)
    }))
    .await
}

pub async fn apart<T>(work: impl Future<Output = T>) -> T {
    let mut work = pin!(work);
    poll_fn(|context| tokio::task::block_in_place(|| work.as_mut().poll(context))).await
}
