//! Ends a connection or a body on which nothing has moved for too long.

use std::{
    io::{self, IoSlice},
    pin::{Pin, pin},
    task::{Context, Poll},
    time::Duration,
};

use bytes::Bytes;
use hyper::body::{Body, Frame, Incoming, SizeHint};
use prometheus_client::metrics::counter::Counter;
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, ReadBuf},
    time::{Instant, Sleep, sleep},
};

/// A limit is counted in this many ticks, so that progress costs one store and never touches the timer.
const TICKS: u32 = 8;
/// hyper doubles a connection's buffer after each read that fills it, and keeps it while the reply streams.
const MAX_READ_BYTES: u64 = (32 << 10) - 1;

struct Stall {
    tick: Duration,
    quiet_ticks: u32,
    /// Made at the first wait.
    timer: Option<Pin<Box<Sleep>>>,
}

/// A connection that fails once no byte has gone either way for its limit. It holds `K` until it closes.
pub struct Watched<T, K = ()> {
    io: T,
    stall: Stall,
    _kept: K,
}

/// A body that fails once its sender has paused for its limit. It holds `K` until it is dropped.
pub struct Paced<K = ()> {
    body: Incoming,
    stall: Stall,
    bytes: Option<Counter>,
    _kept: K,
}

impl Stall {
    fn new(limit: Duration) -> Self {
        Self { tick: limit / TICKS, quiet_ticks: 0, timer: None }
    }

    fn check<T>(&mut self, context: &mut Context<'_>, poll: Poll<io::Result<T>>) -> Poll<io::Result<T>> {
        if poll.is_ready() {
            self.quiet_ticks = 0;
            return poll;
        }
        let timer = self.timer.get_or_insert_with(|| Box::pin(sleep(self.tick)));
        while timer.as_mut().poll(context).is_ready() {
            if self.quiet_ticks == TICKS {
                let cause = format!("nothing came for {:?}", self.tick * TICKS);
                return Poll::Ready(Err(io::Error::new(io::ErrorKind::TimedOut, cause)));
            }
            self.quiet_ticks += 1;
            timer.as_mut().reset(Instant::now() + self.tick);
        }
        Poll::Pending
    }
}

impl<T: Unpin, K: Unpin> Watched<T, K> {
    pub fn new(io: T, limit: Duration, kept: K) -> Self {
        Self { io, stall: Stall::new(limit), _kept: kept }
    }

    fn poll<R>(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        operation: impl FnOnce(Pin<&mut T>, &mut Context<'_>) -> Poll<io::Result<R>>,
    ) -> Poll<io::Result<R>> {
        let Self { io, stall, .. } = self.get_mut();
        let poll = operation(Pin::new(io), context);
        stall.check(context, poll)
    }
}

impl<T: AsyncRead + Unpin, K: Unpin> AsyncRead for Watched<T, K> {
    fn poll_read(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        self.poll(context, |io, context| pin!(io.take(MAX_READ_BYTES)).poll_read(context, buffer))
    }
}

impl<T: AsyncWrite + Unpin, K: Unpin> AsyncWrite for Watched<T, K> {
    fn poll_write(self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll(context, |io, context| io.poll_write(context, bytes))
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.poll(context, |io, context| io.poll_write_vectored(context, slices))
    }

    fn is_write_vectored(&self) -> bool {
        self.io.is_write_vectored()
    }

    /// A flush that has nothing to do is no progress.
    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        match Pin::new(&mut self.io).poll_flush(context) {
            Poll::Pending => self.stall.check(context, Poll::Pending),
            done => done,
        }
    }

    fn poll_shutdown(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll(context, |io, context| io.poll_shutdown(context))
    }
}

impl<K> Paced<K> {
    /// Adds the body's size to `bytes` as it comes.
    pub fn new(body: Incoming, limit: Duration, bytes: Option<Counter>, kept: K) -> Self {
        Self { body, stall: Stall::new(limit), bytes, _kept: kept }
    }
}

impl<K: Unpin> Body for Paced<K> {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        let poll = Pin::new(&mut self.body).poll_frame(context);
        if let (Poll::Ready(Some(Ok(frame))), Some(bytes)) = (&poll, &self.bytes) {
            bytes.inc_by(frame.data_ref().map_or(0, |data| data.len() as u64));
        }
        let poll = poll.map(|frame| frame.transpose().map_err(io::Error::other));
        self.stall.check(context, poll).map(Result::transpose)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
