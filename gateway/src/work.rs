//! Keeps long computations from holding up other exchanges.

use std::{future::poll_fn, pin::pin, sync::LazyLock, thread, time::Duration};

use maskgate_wire::Walk;
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::body::ReadError;

/// Work on more bytes than this takes milliseconds.
const LARGE: usize = 1 << 20;
const PATIENCE: Duration = Duration::from_secs(120);

/// Large work takes several times its bytes in memory, and more of it at once than cores would end no sooner.
static TURNS: LazyLock<Turns> =
    LazyLock::new(|| Turns::new(thread::available_parallelism().map_or(1, usize::from).max(2)));

/// Lets only so much of one sort of work run at once.
pub struct Turns {
    free: Semaphore,
    patience: Duration,
}

/// About how many bytes the work on `body` is on.
pub fn weight(body: &[u8]) -> usize {
    if body.len() < LARGE && Walk::may_inflate(body) { LARGE } else { body.len() }
}

/// Runs `work`. If it is on many `bytes`, the runtime's other tasks first move to another thread.
pub async fn apart_if_large<T>(bytes: usize, work: impl Future<Output = T>) -> Result<T, ReadError> {
    let mut work = pin!(work);
    if bytes < LARGE {
        return Ok(work.await);
    }
    // Work that waits, as for a child process, gives up its turn.
    let mut turn = Some(TURNS.take().await.ok_or(ReadError::NoRoom)?);
    Ok(apart(poll_fn(|context| {
        let _turn = turn.take();
        work.as_mut().poll(context)
    }))
    .await)
}

pub async fn apart<T>(work: impl Future<Output = T>) -> T {
    let mut work = pin!(work);
    poll_fn(|context| tokio::task::block_in_place(|| work.as_mut().poll(context))).await
}

impl Turns {
    pub const fn new(count: usize) -> Self {
        Self { free: Semaphore::const_new(count), patience: PATIENCE }
    }

    /// Nothing, if no turn comes in time.
    pub async fn take(&self) -> Option<SemaphorePermit<'_>> {
        tokio::time::timeout(self.patience, self.free.acquire()).await.ok()?.ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_wait_for_a_turn_ends() {
        let turns = Turns { patience: Duration::from_millis(10), ..Turns::new(1) };
        let first = turns.take().await;
        assert!(first.is_some() && turns.take().await.is_none());
        drop(first);
        assert!(turns.take().await.is_some());
    }
}
