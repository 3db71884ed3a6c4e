//! The text of the PDFs that were read last. A conversation sends its files again with every turn.

use std::sync::{
    Arc,
    atomic::{AtomicI64, Ordering::Relaxed},
};

use quick_cache::Weighter;
use sha2::{Digest, Sha256};

use super::{PDF, Unreadable};

const MAX_BYTES: u64 = 64 << 20;
/// A larger estimate would cut the cache into more shards, each too small for a long text.
const USUAL_ENTRIES: usize = 128;
const ENTRY_OVERHEAD: u64 = 256;

type Outcome = Result<Arc<str>, Unreadable>;

pub struct Cache {
    /// By the file's digest.
    outcomes: quick_cache::sync::Cache<[u8; 32], Outcome, ByBytes>,
    erasure_revision: AtomicI64,
}

#[derive(Clone)]
struct ByBytes;

impl Cache {
    /// Exchanges that ask for one file at once share one reading of it.
    pub async fn pdf(&self, bytes: &[u8]) -> Outcome {
        let (digest, revision): ([u8; 32], _) =
            (Sha256::digest(bytes).into(), self.erasure_revision.load(Relaxed));
        let read = async {
            match super::text(bytes, PDF).await {
                // These may say more about the machine's load than about the file, so they are not kept.
                Err(passing @ (Unreadable::TimedOut | Unreadable::NotStarted(_))) => Err(passing),
                outcome => Ok(outcome.map(|extracted| extracted.text.into())),
            }
        };
        let outcome = self.outcomes.get_or_insert_async(&digest, read).await?;
        if self.erasure_revision.load(Relaxed) != revision {
            self.outcomes.remove(&digest);
        }
        outcome
    }

    /// Forgets everything if there has been an erasure, since any text may be about its subject.
    pub fn follow(&self, erasure_revision: i64) {
        if self.erasure_revision.load(Relaxed) < erasure_revision {
            self.erasure_revision.fetch_max(erasure_revision, Relaxed);
            self.outcomes.clear();
        }
    }
}

impl Default for Cache {
    fn default() -> Self {
        let outcomes = quick_cache::sync::Cache::with_weighter(USUAL_ENTRIES, MAX_BYTES, ByBytes);
        Self { outcomes, erasure_revision: AtomicI64::default() }
    }
}

impl Weighter<[u8; 32], Outcome> for ByBytes {
    fn weight(&self, _: &[u8; 32], outcome: &Outcome) -> u64 {
        ENTRY_OVERHEAD + outcome.as_ref().map_or(0, |text| text.len() as u64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_erasure_empties_it_and_an_older_snapshot_does_not() {
        let cache = Cache::default();
        cache.follow(2);
        cache.outcomes.insert([0; 32], Ok("text".into()));
        cache.follow(1);
        cache.follow(2);
        assert_eq!(cache.outcomes.len(), 1);
        cache.follow(3);
        assert_eq!(cache.outcomes.len(), 0);
    }
}
