//! Replaces tokens with their values, wherever a walk finds them, and notes what the recipient signed.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use foldhash::{HashMap, HashSet};
use jiff::Timestamp;
use maskgate_rules::TokenId;
use maskgate_schemas::Record;
use maskgate_store::{Attested, Entry, ScopeName};
use maskgate_vocab::Kind;
use maskgate_wire::{Edit, Mark, Place, Visitor, Walk};
use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use tower::BoxError;

use crate::{
    exchange::{Caller, Errand, Masks, Refusal},
    gateway::Gateway,
    outcomes::Underway,
    policy::{Handling, Policy, Recipient},
    work,
};

/// Where any word may be the start of base64 with a mask in it, this much of one is held back.
const MAX_HELD_BASE64: usize = 16 << 10;

/// More than the files that one request may quote.
const MIN_ROOM: usize = 32 << 20;

pub struct Restorer {
    pub gateway: Arc<Gateway>,
    pub policy: Arc<Policy>,
    pub recipient: Arc<Recipient>,
    pub masks: Masks,
    pub(super) scope: ScopeName,
    /// Only on a request does the text really come from the recipient.
    pub(super) errand: Errand,
    /// What every record about this reply has.
    pub(super) record: Record,
    pub(super) outcome: Underway,
    /// Whether screening has put masks of the agent's in the reply, which are not there to be restored.
    pub(super) has_own_masks: AtomicBool,
    /// Whether it has changed a signed text, which is then no longer what the recipient issued.
    pub(super) has_changed_sealed: AtomicBool,
    /// The pieces so far of a sealed text that is streaming.
    unfinished: Mutex<Option<Sha256>>,
}

struct Unmasker<'a> {
    restorer: &'a Restorer,
    entries: HashMap<TokenId, Arc<Entry>>,
    unknown: HashSet<TokenId>,
    unfinished: Option<Sha256>,
    sealed: Vec<[u8; 32]>,
    /// Masks that lost their id, and so can only be counted.
    cut_short: usize,
    count: usize,
    /// How many more bytes of files it may restore. A few tokens could otherwise fill the memory.
    room: usize,
}

impl Restorer {
    pub fn new(gateway: Arc<Gateway>, caller: &Caller, masks: Masks, attested: Attested) -> Self {
        let (policy, recipient) = (caller.policy.clone(), caller.recipient.clone());
        Self {
            outcome: Underway::new(gateway.clone(), caller, attested),
            gateway,
            policy,
            recipient,
            masks,
            scope: caller.scope.clone(),
            errand: caller.errand,
            record: super::record(caller, attested),
            has_own_masks: AtomicBool::new(false),
            has_changed_sealed: AtomicBool::new(false),
            unfinished: Mutex::default(),
        }
    }

    pub fn has_nothing_to_do(&self) -> bool {
        self.recipient.handling != Handling::Mask
            || !(self.recipient.persona.is_reversible()
                || self.strictness().is_some()
                || self.masks.protocol.has_state())
    }

    pub fn failure(&self, error: impl Into<BoxError>) -> Refusal {
        Refusal::upstream(self.recipient.name(), error)
    }

    /// The request has left, so a turn that does not come is no reason to send it again.
    pub(super) async fn apart_if_large<T>(
        &self,
        bytes: usize,
        work: impl Future<Output = Result<T, Refusal>>,
    ) -> Result<T, Refusal> {
        work::apart_if_large(bytes, work).await.map_err(|error| self.failure(error))?
    }

    /// Walks once to learn which tokens there are and, if there are any, again with their values. Values
    /// are never kept from one call to the next, so an erasure stops a stream that is under way.
    pub async fn run<T>(&self, walk: impl Fn(&mut Walk<'_>) -> T) -> Result<T, Refusal> {
        let (mut restored, mut unmasker) = self.unmask(&walk, HashMap::default());
        if !unmasker.unknown.is_empty() {
            let snapshot = self.gateway.store.fresh_snapshot().await?;
            let entries =
                snapshot.entries(&self.masks.scope, unmasker.unknown.into_iter(), Timestamp::now()).await?;
            (restored, unmasker) = self.unmask(&walk, entries);
        }
        let Unmasker { unknown, cut_short, unfinished, sealed, count, .. } = unmasker;
        self.outcome.count_restored(count);
        *self.unfinished.lock() = unfinished;
        if (!unknown.is_empty() || cut_short > 0) && !self.has_own_masks.load(Relaxed) {
            self.gateway.metrics.unrestored.inc_by((unknown.len() + cut_short) as u64);
        }
        // The agent may send a block back as soon as it has it, so it is on disk before it goes on.
        if !sealed.is_empty() && self.errand == Errand::Request && !self.has_changed_sealed.load(Relaxed) {
            self.gateway.store.issue(&self.masks.scope, &sealed, &self.masks.issue, Timestamp::now()).await?;
        }
        Ok(restored)
    }

    pub(super) fn walk<T>(&self, visitor: &mut dyn Visitor, run: impl Fn(&mut Walk<'_>) -> T) -> T {
        let marks = [&self.recipient.fields.marks, self.masks.protocol.marks()];
        let mut walk = Walk::new(visitor, &marks, self.policy.limits.depth);
        (walk.follows_citations, walk.documents) = (true, self.masks.documents.clone());
        run(&mut walk)
    }

    /// Whether `text` is a JSON number that left as a string.
    pub(super) fn was_number(&self, text: &str, place: &Place<'_>) -> bool {
        !self.masks.numbers.is_empty() && self.masks.numbers.contains(&(place.label.into(), text.into()))
    }

    /// Where the tail of `text` starts that may be base64 or an encoded word with a mask in it.
    pub(super) fn base64_from(&self, text: &str) -> usize {
        let is_symbol = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/-_=?!*".contains(byte);
        let limit = if self.masks.has_masked_base64 { MAX_HELD_BASE64 } else { 0 };
        let run = text.bytes().rev().take(limit).take_while(is_symbol).count();
        if run < limit { text.len() - run } else { text.len() }
    }

    fn unmask<T>(
        &self,
        run: impl Fn(&mut Walk<'_>) -> T,
        entries: HashMap<TokenId, Arc<Entry>>,
    ) -> (T, Unmasker<'_>) {
        let unfinished = self.unfinished.lock().clone();
        let mut unmasker = Unmasker {
            restorer: self,
            entries,
            unknown: HashSet::default(),
            unfinished,
            sealed: Vec::new(),
            cut_short: 0,
            count: 0,
            room: self.policy.limits.body_bytes.max(MIN_ROOM),
        };
        (self.walk(&mut unmasker, run), unmasker)
    }
}

impl Visitor for Unmasker<'_> {
    fn text(&mut self, text: &str, place: &Place<'_>) -> Vec<Edit> {
        let Restorer { policy, recipient, masks, .. } = self.restorer;
        // A value restored in a `clear` field would leave again unread.
        if recipient.fields.is_clear(place) {
            return Vec::new();
        }
        self.cut_short += policy.rules.spotter.count_without_id(text);
        let edits = policy.rules.spotter.spots(text).into_iter().filter_map(|spot| {
            let entry = self.entries.get(&spot.id).filter(|entry| entry.kind == spot.kind);
            self.unknown.extend(entry.is_none().then_some(spot.id));
            let value = masks.carried.restored(entry?).reveal();
            if spot.kind == Kind::file() {
                self.room = self.room.checked_sub(value.len())?;
            }
            Some(Edit::new(spot.range.clone(), spot.dress(value)))
        });
        edits.inspect(|_| self.count += 1).collect()
    }

    fn keeps_sealed(&mut self, text: &str, place: &Place<'_>) -> bool {
        if place.mark == Some(Mark::SealedPiece) {
            self.unfinished.get_or_insert_default().update(text);
        } else if !text.is_empty() {
            self.sealed.extend(self.unfinished.take().map(|pieces| <[u8; 32]>::from(pieces.finalize())));
            self.sealed.push(Sha256::digest(text).into());
        }
        true
    }

    fn was_number(&self, text: &str, place: &Place<'_>) -> bool {
        self.restorer.was_number(text, place)
    }

    fn undecided_from(&self, text: &str) -> usize {
        self.restorer.policy.rules.spotter.undecided_from(text).min(self.restorer.base64_from(text))
    }
}
