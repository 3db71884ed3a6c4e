//! The first of a reply's two stages, where one is needed: it looks for values, and the second for tokens.
//!
//! It restores aliases, hides values that are withheld from the agent, and masks a source's data. One walk
//! gathers the text, the store is asked once, and a second walk patches it.

use std::{cell::RefCell, collections::VecDeque, ops::Range, sync::atomic::Ordering::Relaxed};

use jiff::Timestamp;
use maskgate_rules::{Filter, Persona, Texts, starts_anew, undecided_value};
use maskgate_store::Error::Stale;
use maskgate_wire::{Carriers, Edit, Mark, Place, Role, Strictness, Visitor, Walk};

use super::{Restorer, swaps, withhold};
use crate::{
    exchange::{Errand, MAX_ATTEMPTS, Refusal},
    pieces::{Gatherer, Masker, Patch},
    policy::Handling,
};

/// Whether text comes back to the gateway to be inspected, if the agent sends it again.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Returns {
    Inspected,
    /// As a cookie or a foreign URL does, so no value is restored in it.
    Uninspected,
}

/// What the first walk saw.
pub(super) struct Gathered {
    pub(super) texts: Texts,
    /// Where JSON numbers start, and the ranges of signed text, each in order.
    pub(super) numbers: Vec<usize>,
    pub(super) sealed: Vec<Range<usize>>,
    pub(super) uninspected: Vec<String>,
}

/// Either visitor of [`crate::pieces`], for a reply.
struct Reader<'a, V> {
    restorer: &'a Restorer,
    inner: V,
    /// The filters change under other exchanges, so the second walk replays how the first cut a stream.
    cuts: RefCell<Cuts>,
    numbers: Vec<usize>,
    sealed: Vec<Range<usize>>,
}

#[derive(Default)]
struct Cuts {
    undecided_from: VecDeque<usize>,
    starts_anew: VecDeque<bool>,
}

impl Restorer {
    /// Absent if replies need no screening.
    pub fn strictness(&self) -> Option<Strictness> {
        match self.reply_persona() {
            Some(_) => Some(Strictness::Strict),
            None if self.recipient.handling != Handling::Mask => None,
            None => (self.masks.alias_scope.is_some() || self.guards()).then_some(Strictness::Lenient),
        }
    }

    /// On the gateway's own routes, the text is the agent's.
    pub(super) fn reply_persona(&self) -> Option<&Persona> {
        self.recipient.reply_persona.as_ref().filter(|_| self.errand == Errand::Request)
    }

    /// Whether the reply could repeat a value that is withheld from the agent.
    pub(super) fn guards(&self) -> bool {
        self.masks.has_own_masks && self.errand == Errand::Request
    }

    /// What the reply is searched with, beside the detectors.
    pub(super) fn filters(&self) -> Vec<&Filter> {
        let stored = self.gateway.store.filters();
        let aliases = self.masks.alias_scope.as_ref().map(|_| &stored.aliases);
        aliases
            .into_iter()
            .chain(self.guards().then_some(&stored.withheld))
            .chain([&self.masks.carried.swaps().filter])
            .collect()
    }

    pub async fn screen<T>(
        &self,
        returns: Returns,
        walk: impl Fn(&mut Walk<'_>) -> Result<T, maskgate_wire::Error>,
    ) -> Result<T, Refusal> {
        let run = |visitor: &mut dyn Visitor, carriers| {
            let walked = self.walk(visitor, |own| {
                own.carriers = carriers;
                walk(own).map(|result| (result, own.carriers.settled()))
            });
            walked.map_err(|cause| self.unreadable(cause))
        };
        for _ in 0..MAX_ATTEMPTS {
            let mut reader = Reader::new(self, Gatherer::new(&self.recipient.fields, 0), RefCell::default());
            let (unchanged, carriers) = run(&mut reader, Carriers::Unseen)?;
            let Reader { inner: Gatherer { texts, uninspected, .. }, cuts, numbers, sealed, .. } = reader;
            let length = texts.end();
            // Boxed, or every reply would carry and copy the room for this.
            match Box::pin(self.patches(Gathered { texts, numbers, sealed, uninspected }, returns)).await {
                Ok(patches) if patches.is_empty() => return Ok(unchanged),
                Ok(patches) => {
                    let mut reader = Reader::new(self, Masker::new(&self.recipient.fields, patches), cuts);
                    let (changed, _) = run(&mut reader, carriers)?;
                    let cause = maskgate_wire::Error::Unsupported("two values in it overlap");
                    return (reader.inner.offset == length)
                        .then_some(changed)
                        .ok_or_else(|| self.unreadable(cause));
                }
                Err(Refusal::Store(Stale)) => {}
                Err(refusal) => return Err(refusal),
            }
        }
        Err(Stale.into())
    }

    pub(super) fn unreadable(&self, cause: maskgate_wire::Error) -> Refusal {
        Refusal::UnreadableReply { recipient: self.recipient.name().clone(), cause }
    }

    async fn patches(&self, gathered: Gathered, returns: Returns) -> Result<Vec<Patch>, Refusal> {
        let (now, sealed) = (Timestamp::now(), gathered.sealed.clone());
        let mut swapped = swaps::find(self, &gathered.texts, now).await?;
        swapped.patches.retain(|(patch, restores)| {
            !restores || (returns == Returns::Inspected && !overlaps(&sealed, Clone::clone, patch))
        });
        let mut patches = match self.reply_persona().filter(|_| gathered.texts.end() > 0) {
            Some(persona) => withhold::mask(self, persona, returns, gathered, &swapped, now).await?,
            None => Vec::new(),
        };
        swapped.patches.retain(|(patch, _)| !overlaps(&patches, |mask| mask.range.clone(), patch));
        if !patches.is_empty() || swapped.has_own_masks {
            self.has_own_masks.store(true, Relaxed);
        }
        self.outcome.count_restored(swapped.patches.iter().filter(|(_, restores)| *restores).count());
        patches.extend(swapped.patches.into_iter().map(|(patch, _)| patch));
        patches.sort_by_key(|patch| patch.range.start);
        if patches.iter().any(|patch| overlaps(&sealed, Clone::clone, patch)) {
            self.has_changed_sealed.store(true, Relaxed);
        }
        Ok(patches)
    }
}

/// Whether `patch` overlaps any of `items`, which are in order.
fn overlaps<T>(items: &[T], range: impl Fn(&T) -> Range<usize>, patch: &Patch) -> bool {
    let next = items.partition_point(|item| range(item).end <= patch.range.start);
    items.get(next).is_some_and(|item| range(item).start < patch.range.end)
}

impl<'a, V> Reader<'a, V> {
    fn new(restorer: &'a Restorer, inner: V, cuts: RefCell<Cuts>) -> Self {
        Self { restorer, inner, cuts, numbers: Vec::new(), sealed: Vec::new() }
    }

    fn withholds(&self, place: &Place<'_>) -> bool {
        self.restorer.reply_persona().is_some()
            && !is_sealed(place)
            && !self.restorer.recipient.fields.is_clear(place)
    }

    /// The values that must not be cut in two.
    fn filters(&self) -> Vec<&Filter> {
        let known = self.restorer.reply_persona().map(|_| &self.restorer.gateway.store.filters().known);
        self.restorer.filters().into_iter().chain(known).collect()
    }
}

fn is_sealed(place: &Place<'_>) -> bool {
    matches!(place.mark, Some(Mark::Sealed | Mark::SealedPiece))
}

impl Visitor for Reader<'_, Gatherer<'_>> {
    fn text(&mut self, text: &str, place: &Place<'_>) -> Vec<Edit> {
        let start = self.inner.texts.end();
        let edits = self.inner.text(text, place);
        let range = Some(start..self.inner.texts.end()).filter(|range| !range.is_empty());
        self.numbers.extend(range.as_ref().filter(|_| place.role == Role::Number).map(|range| range.start));
        self.sealed.extend(range.filter(|_| is_sealed(place)));
        edits
    }

    fn allows_opaque(&mut self, media_type: &str, place: &Place<'_>) -> bool {
        self.restorer.reply_persona().is_none()
            || is_sealed(place)
            || self.inner.allows_opaque(media_type, place)
    }

    fn spares(&self, media_type: &str, place: &Place<'_>) -> bool {
        self.inner.spares(media_type, place)
    }

    fn protects(&self, place: &Place<'_>) -> bool {
        self.withholds(place)
    }

    fn undecided_from(&self, text: &str) -> usize {
        let cut = match self.restorer.reply_persona() {
            Some(_) => self.restorer.policy.rules.undecided_finding(text, &self.filters()),
            None => undecided_value(&text[..self.restorer.base64_from(text)], &self.filters()),
        };
        self.cuts.borrow_mut().undecided_from.push_back(cut);
        cut
    }

    fn starts_anew(&self, before: &str, piece: &str) -> bool {
        let is_new = starts_anew(before, piece, &self.filters());
        self.cuts.borrow_mut().starts_anew.push_back(is_new);
        is_new
    }
}

impl Visitor for Reader<'_, Masker<'_>> {
    fn text(&mut self, text: &str, place: &Place<'_>) -> Vec<Edit> {
        self.inner.text(text, place)
    }

    fn spares(&self, media_type: &str, place: &Place<'_>) -> bool {
        self.inner.spares(media_type, place)
    }

    fn protects(&self, place: &Place<'_>) -> bool {
        self.withholds(place)
    }

    fn was_number(&self, text: &str, place: &Place<'_>) -> bool {
        self.inner.was_number(text, place) || self.restorer.was_number(text, place)
    }

    fn undecided_from(&self, _: &str) -> usize {
        self.cuts.borrow_mut().undecided_from.pop_front().unwrap_or_default()
    }

    fn starts_anew(&self, _: &str, _: &str) -> bool {
        self.cuts.borrow_mut().starts_anew.pop_front().unwrap_or_default()
    }
}
