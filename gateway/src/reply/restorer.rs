//! Replaces tokens with their values, wherever a walk finds them.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use jiff::Timestamp;
use maskgate_rules::TokenId;
use maskgate_store::Entry;
use maskgate_wire::{Edit, Place, Visitor, Walk};

use crate::{
    exchange::{Masks, Refusal},
    gateway::Gateway,
    policy::{Policy, Recipient},
};

pub struct Restorer {
    pub gateway: Arc<Gateway>,
    pub policy: Arc<Policy>,
    pub recipient: Arc<Recipient>,
    pub masks: Masks,
}

struct Unmasker<'a> {
    restorer: &'a Restorer,
    entries: HashMap<TokenId, Arc<Entry>>,
    unknown: HashSet<TokenId>,
}

impl Restorer {
    /// Walks once to learn which tokens there are and, if there are any, again with their values. Values
    /// are never kept from one call to the next, so an erasure stops a stream that is under way.
    pub async fn run<T>(&self, walk: impl Fn(&mut Walk<'_>) -> T) -> Result<T, Refusal> {
        let marks = [&self.recipient.fields.marks];
        let mut unmasker =
            Unmasker { restorer: self, entries: HashMap::default(), unknown: HashSet::default() };
        let unchanged = walk(&mut Walk::new(&mut unmasker, &marks, self.policy.limits.depth));
        if unmasker.unknown.is_empty() {
            return Ok(unchanged);
        }
        let snapshot = self.gateway.store.fresh_snapshot().await?;
        unmasker.entries =
            snapshot.entries(&self.masks.scope, unmasker.unknown.drain(), Timestamp::now()).await?;
        let restored = walk(&mut Walk::new(&mut unmasker, &marks, self.policy.limits.depth));
        self.gateway.metrics.unrestored.inc_by(unmasker.unknown.len() as u64);
        Ok(restored)
    }
}

impl Visitor for Unmasker<'_> {
    fn text(&mut self, text: &str, place: &Place<'_>) -> Vec<Edit> {
        let Restorer { policy, recipient, .. } = self.restorer;
        // A value restored in a `clear` field would leave again unread.
        if recipient.fields.is_clear(place) {
            return Vec::new();
        }
        let edits = policy.rules.spotter.spots(text).into_iter().filter_map(|spot| {
            let entry = self.entries.get(&spot.id).filter(|entry| entry.kind == spot.kind);
            self.unknown.extend(entry.is_none().then_some(spot.id));
            Some(Edit::new(spot.range.clone(), spot.dress(entry?.value.reveal())))
        });
        edits.collect()
    }

    fn was_number(&self, text: &str, place: &Place<'_>) -> bool {
        let numbers = &self.restorer.masks.numbers;
        !numbers.is_empty() && numbers.contains(&(place.label.into(), text.into()))
    }

    fn undecided_from(&self, text: &str) -> usize {
        self.restorer.policy.rules.spotter.undecided_from(text)
    }
}
