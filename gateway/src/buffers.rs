//! Bounds the memory that all large bodies take together. A body that finds no room waits, unread.

use std::{
    sync::atomic::{AtomicUsize, Ordering::SeqCst},
    time::Duration,
};

use bytes::Bytes;
use tokio::sync::Notify;

/// A body of up to this size is not counted, so no overload keeps it waiting.
pub const SMALL_BYTES: usize = 256 << 10;

/// A request may keep its room until its reply has come, so the two must not wait for the same room.
pub static REQUESTS: Buffers = Buffers::new(Duration::from_secs(5));
pub static REPLIES: Buffers = Buffers::new(Duration::from_secs(30));

pub struct Buffers {
    limit: AtomicUsize,
    used: AtomicUsize,
    freed: Notify,
    patience: Duration,
}

/// Room for one body, until it is dropped.
pub struct Room {
    buffers: &'static Buffers,
    bytes: usize,
}

struct Counted {
    bytes: Vec<u8>,
    _room: Room,
}

pub fn set_limit(bytes: usize) {
    for buffers in [&REQUESTS, &REPLIES] {
        buffers.limit.store(bytes, SeqCst);
        buffers.freed.notify_waiters();
    }
}

impl Buffers {
    const fn new(patience: Duration) -> Self {
        Self {
            limit: AtomicUsize::new(usize::MAX),
            used: AtomicUsize::new(0),
            freed: Notify::const_new(),
            patience,
        }
    }

    /// Nothing, if no room comes free in time.
    pub async fn reserve(&'static self, bytes: usize) -> Option<Room> {
        let fits = |used| Some(used + bytes).filter(|&used| used <= self.limit.load(SeqCst));
        let waiting = async {
            loop {
                let freed = self.freed.notified();
                if self.used.try_update(SeqCst, SeqCst, fits).is_ok() {
                    return Room { buffers: self, bytes };
                }
                freed.await;
            }
        };
        tokio::time::timeout(self.patience, waiting).await.ok()
    }

    /// Counts `bytes`, which are in memory already, for as long as any part of them is.
    pub fn count(&'static self, bytes: Vec<u8>) -> Bytes {
        if bytes.len() <= SMALL_BYTES {
            return bytes.into();
        }
        self.used.fetch_add(bytes.len(), SeqCst);
        Bytes::from_owner(Counted { _room: Room { buffers: self, bytes: bytes.len() }, bytes })
    }
}

impl Drop for Room {
    fn drop(&mut self) {
        self.buffers.used.fetch_sub(self.bytes, SeqCst);
        self.buffers.freed.notify_waiters();
    }
}

impl AsRef<[u8]> for Counted {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}
