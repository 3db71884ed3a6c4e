//! The vault's entries that were used lately, by token and by value.

use std::{
    hash::BuildHasher,
    sync::{Arc, LazyLock},
};

use foldhash::quality::RandomState;
use maskgate_rules::TokenId;
use maskgate_vocab::Kind;
use parking_lot::RwLock;
use quick_cache::{Weighter, unsync::Cache};
use smallvec::SmallVec;

use crate::{Entry, Scope, entry::Class};

const MAX_BYTES: u64 = 32 << 20;
/// What a cached entry takes beside its value.
const ENTRY_OVERHEAD: u64 = 280;
/// How many keys one hold of the lock serves.
pub(crate) const BATCH: usize = 32;

static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::default);

pub(crate) struct EntryCache(RwLock<Cache<CacheKey, Arc<Entry>, ByBytes>>);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum CacheKey {
    /// A scope, and a token of it.
    Token(i64, TokenId),
    /// A scope, and a quick hash that spares making the token of a value. Another value may share it.
    Value(i64, Class, u64),
}

#[derive(Clone)]
struct ByBytes;

impl EntryCache {
    pub(crate) fn new() -> Self {
        Self(Cache::with_weighter(MAX_BYTES, ByBytes).into())
    }

    pub(crate) fn get(&self, key: &CacheKey) -> Option<Arc<Entry>> {
        self.0.read().get(key).cloned()
    }

    /// The entry of each key, if it `fits` the key's position. A look-up mostly waits for memory, and with no
    /// lock or count of references between them, those of a batch wait at the same time.
    pub(crate) fn get_batch(
        &self,
        keys: impl Iterator<Item = CacheKey>,
        fits: impl Fn(usize, &Entry) -> bool,
    ) -> SmallVec<Option<Arc<Entry>>, BATCH> {
        let (keys, cache): (SmallVec<_, BATCH>, _) = (keys.collect(), self.0.read());
        let mut found: SmallVec<_, BATCH> = keys.iter().map(|key| cache.get(key)).collect();
        found
            .iter_mut()
            .enumerate()
            .for_each(|(index, entry)| *entry = entry.filter(|entry| fits(index, entry)));
        found.iter().map(|entry| entry.cloned()).collect()
    }

    pub(crate) fn insert(&self, entries: impl IntoIterator<Item = (CacheKey, Arc<Entry>)>) {
        let mut cache = self.0.write();
        entries.into_iter().for_each(|(key, entry)| cache.insert(key, entry));
    }
}

impl CacheKey {
    pub(crate) fn of_value(scope: &Scope, class: Class, kind: Kind, value: &str) -> Self {
        Self::Value(scope.id, class, HASHER.hash_one((kind, value)))
    }
}

impl Weighter<CacheKey, Arc<Entry>> for ByBytes {
    fn weight(&self, _: &CacheKey, entry: &Arc<Entry>) -> u64 {
        ENTRY_OVERHEAD + entry.value.reveal().len() as u64
    }
}
