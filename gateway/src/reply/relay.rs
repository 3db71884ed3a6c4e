//! A reply that streams through both stages.

use maskgate_wire::Stream;

use super::{Restorer, screen::Returns};
use crate::{exchange::Refusal, work::weight};

pub struct Relay {
    /// Absent where replies need no screening.
    screened: Option<Stream>,
    pub restored: Stream,
    has_messages: bool,
    has_ended: bool,
}

impl Relay {
    pub fn of_body(restorer: &Restorer, content_type: &str) -> Self {
        Self::new(restorer, || Stream::new(content_type, restorer.policy.limits.body_bytes), false)
    }

    pub fn of_messages(restorer: &Restorer) -> Self {
        Self::new(restorer, Stream::of_messages, true)
    }

    fn new(restorer: &Restorer, stream: impl Fn() -> Stream, has_messages: bool) -> Self {
        let screened = restorer.strictness().map(|strictness| stream().for_values(strictness));
        Self { screened, restored: stream(), has_messages, has_ended: false }
    }

    /// Takes what the recipient sends.
    pub fn inlet(&mut self) -> &mut Stream {
        self.screened.as_mut().unwrap_or(&mut self.restored)
    }

    pub fn end(&mut self) {
        self.inlet().end();
        self.has_ended = true;
    }

    /// Waits for `next`, but no longer than events may be kept waiting. They then go on at the next advance.
    pub async fn patiently<T>(&mut self, next: impl Future<Output = T>) -> Option<T> {
        let streams = [Some(&mut self.restored), self.screened.as_mut()].into_iter().flatten();
        let first = streams
            .filter_map(|stream| Some((stream.patience()?, stream)))
            .min_by_key(|(patience, _)| *patience);
        let Some((patience, stream)) = first else { return Some(next.await) };
        tokio::time::timeout(patience, next).await.inspect_err(|_| stream.stop_waiting()).ok()
    }

    /// Lets all that may go on do so, as before a message that is not text.
    pub async fn flush(&mut self, restorer: &Restorer) -> Result<(), Refusal> {
        if self.screened.is_some() {
            self.inlet().stop_waiting();
            self.advance(restorer).await?;
        }
        self.restored.stop_waiting();
        Ok(())
    }

    /// Takes the units that are complete through both stages.
    pub async fn advance(&mut self, restorer: &Restorer) -> Result<(), Refusal> {
        let Self { screened, restored, .. } = self;
        if let Some(screened) = screened {
            let progress = restorer.screen(Returns::Inspected, |walk| screened.advance(walk));
            let progress = restorer.apart_if_large(screened.ready().map(weight).sum(), progress).await?;
            screened.commit(progress);
            match self.has_messages {
                true => screened.take_messages().iter().for_each(|message| restored.push_message(message)),
                false => screened.take().iter().for_each(|bytes| restored.push(bytes)),
            }
            if self.has_ended {
                restored.end();
            }
        }
        let progress = restorer
            .apart_if_large(restored.ready().map(weight).sum(), restorer.run(|walk| restored.advance(walk)))
            .await?;
        restored.commit(progress.map_err(|cause| restorer.unreadable(cause))?);
        Ok(())
    }
}
