//! Walks a reply while it streams, so that a mask is seen whole however it was split.

mod channels;
mod deltas;
mod event;
mod framer;
mod nesting;
mod outbox;

use self::{
    channels::Channels,
    framer::{Framer, Unit},
    nesting::Nesting,
    outbox::{Outbox, Output},
};
use crate::{Format, Place, Role, Walk, marks::Part};

/// Takes a reply's bytes as they come, and gives them back with a visitor's edits in them.
pub struct Stream {
    content_type: String,
    framer: Framer,
    state: State,
    outbox: Outbox,
}

/// The result of one [`Stream::advance`].
pub struct Progress {
    state: State,
    outputs: Vec<Output>,
}

#[derive(Clone, Default)]
struct State {
    channels: Channels,
    /// For a stream of text that has no events.
    text: Nesting,
}

impl Stream {
    /// An event or document of more than `limit` bytes is walked as loose text, and so is all after it.
    pub fn new(content_type: &str, limit: usize) -> Self {
        let framer = Framer::new(Format::of(content_type), limit);
        Self {
            content_type: content_type.to_owned(),
            framer,
            state: State::default(),
            outbox: Outbox::default(),
        }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.framer.push(bytes);
    }

    pub fn end(&mut self) {
        self.framer.end();
    }

    /// How much the next [`Self::advance`] will walk.
    pub fn ready_bytes(&self) -> usize {
        self.framer.units().map(|(_, bytes)| bytes.len()).sum()
    }

    /// Walks the units that are complete. It changes nothing, so a visitor that met masks it does not know
    /// can fetch them and have the same units again.
    pub fn advance(&self, walk: &mut Walk<'_>) -> Progress {
        let mut state = self.state.clone();
        let outputs = self
            .framer
            .units()
            .map(|(unit, bytes)| state.take(walk, unit, bytes, &self.content_type))
            .collect();
        Progress { state, outputs }
    }

    pub fn commit(&mut self, progress: Progress) {
        self.state = progress.state;
        self.framer
            .units()
            .zip(progress.outputs)
            .for_each(|((_, original), output)| self.outbox.put(original, output));
        self.framer.drop_units();
    }

    /// The bytes that can go to the agent now.
    pub fn take(&mut self) -> Option<Vec<u8>> {
        self.outbox.take()
    }

    /// Whether whole events are being kept in the hope that they can pass as they came.
    pub fn is_waiting(&self) -> bool {
        self.outbox.is_waiting() && self.state.channels.holds_a_delta()
    }

    /// Releases those events without the tails that could begin a mask.
    pub fn stop_waiting(&mut self) {
        self.outbox.release();
    }
}

impl State {
    fn take(&mut self, walk: &mut Walk<'_>, unit: Unit, bytes: &[u8], content_type: &str) -> Output {
        let edited =
            |rewritten: Option<Vec<u8>>| Output { is_edited: rewritten.is_some(), rewritten, holds: false };
        match unit {
            Unit::Event(frame) => self.channels.event(walk, frame, bytes),
            Unit::Between { closes } => self.channels.between(walk, bytes, closes),
            Unit::Whole => edited(walk.reply(bytes, content_type)),
            Unit::Text { is_last, is_loose } => {
                let place = walk.root(Part::Body).as_role(if is_loose { Role::Loose } else { Role::Value });
                edited(Some(through(&mut self.text, walk, &place, bytes, is_last)))
            }
        }
    }
}

/// Walks bytes that are not in the format that they should be in.
pub(crate) fn loose(walk: &mut Walk<'_>, bytes: &[u8]) -> Vec<u8> {
    through(&mut Nesting::default(), walk, &walk.root(Part::Body).as_role(Role::Loose), bytes, true)
}

/// Feeds `bytes` to `text`. Those that are not UTF-8 pass as they are.
fn through(
    text: &mut Nesting,
    walk: &mut Walk<'_>,
    place: &Place<'_>,
    bytes: &[u8],
    is_last: bool,
) -> Vec<u8> {
    let mut output = Vec::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        output
            .extend(text.feed(walk.visitor, place, chunk.valid(), !chunk.invalid().is_empty()).text.bytes());
        output.extend(chunk.invalid());
    }
    if is_last {
        output.extend(text.feed(walk.visitor, place, "", true).text.bytes());
    }
    output
}
