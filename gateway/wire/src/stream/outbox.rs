//! Chooses between events as they came and as they were rewritten.
//!
//! Holding back the tail of a delta rewrites its event and the next. Mostly the tail turns out to be no
//! mask, so both versions are kept until that is known, and then the original ones go out.

/// Past this, the rewritten events go out without more waiting.
const MAX_WAITING_BYTES: usize = 32 << 10;

/// What became of one unit.
#[derive(Default)]
pub(super) struct Output {
    pub(super) rewritten: Option<Vec<u8>>,
    /// Whether the visitor edited it, as opposed to text only having moved between events.
    pub(super) is_edited: bool,
    /// Whether any text is held back after it.
    pub(super) holds: bool,
    /// Whether the text that was held before it proved no mask, and stays in the events that it came in.
    pub(super) acquits: bool,
}

#[derive(Default)]
pub(super) struct Outbox {
    ready: Vec<u8>,
    original: Vec<u8>,
    rewritten: Vec<u8>,
    /// Some of the run of events that held text links has gone out rewritten, so the rest must too.
    is_committed: bool,
}

impl Outbox {
    pub(super) fn put(&mut self, original: &[u8], output: Output) {
        if output.acquits {
            self.ready.append(&mut self.original);
            self.rewritten.clear();
        }
        let rewritten = output.rewritten.as_deref().unwrap_or(original);
        if self.is_committed || output.is_edited || self.original.len() > MAX_WAITING_BYTES {
            self.release();
            self.ready.extend(rewritten);
        } else if output.holds {
            self.original.extend(original);
            self.rewritten.extend(rewritten);
        } else {
            self.ready.append(&mut self.original);
            self.ready.extend(original);
            self.rewritten.clear();
        }
        self.is_committed &= output.holds;
    }

    pub(super) fn pass(&mut self, mut bytes: Vec<u8>) {
        self.ready.append(&mut bytes);
    }

    pub(super) fn release(&mut self) {
        self.ready.append(&mut self.rewritten);
        self.original.clear();
        self.is_committed = true;
    }

    pub(super) fn is_waiting(&self) -> bool {
        !self.original.is_empty()
    }

    pub(super) fn take(&mut self) -> Option<Vec<u8>> {
        (!self.ready.is_empty()).then(|| std::mem::take(&mut self.ready))
    }
}
