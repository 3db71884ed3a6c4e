//! Exports, checkpoints and public keys. The input changes a true one of each.

#[path = "../../../gateway/audit/tests/log/mod.rs"]
mod log;

use std::sync::LazyLock;

use maskgate_audit::{Checkpoint, PublicKey, Verifier, canonical};

use self::log::{Log, signer, verify};
use crate::patch;

const SIZE: u64 = 5;
const EARLIER: u64 = 3;

struct Truth {
    log: Log,
    export: String,
    checkpoint: String,
    earlier: Vec<Checkpoint>,
    key: PublicKey,
}

static TRUTH: LazyLock<Truth> = LazyLock::new(|| {
    let log = Log::of(SIZE);
    let (lines, earlier) = (log.export(0..SIZE, 1, &[EARLIER]), log.checkpoint(EARLIER));
    verify(&[&lines], earlier.clone()).unwrap();
    let checkpoint = signer(1).checkpoint(&[earlier[0].head(0), log.checkpoint(SIZE)[0].head(0)]);
    Truth { export: lines.join("\n"), checkpoint, earlier, key: signer(1).public, log }
});

pub fn check(changes: &[u8]) {
    let Truth { log, export, checkpoint, earlier, key } = &*TRUTH;
    let (mut verifier, mut records) = (Verifier::new(Some(key.clone()), earlier.clone()), Vec::new());
    let read = verifier.read(&patch::applied(export.as_bytes(), changes)[..], |record| {
        records.push(canonical(record)?);
        Ok(())
    });
    if let Ok(verified) = read.and_then(|()| verifier.finish()) {
        assert_eq!(records, Vec::from_iter(log.0.iter().map(|one| canonical(one.record.get()).unwrap())));
        assert_eq!((verified.count, verified.size(), verified.filter), (SIZE, SIZE, None));
    }

    let changed =
        |text: &str| String::from_utf8_lossy(&patch::applied(text.as_bytes(), changes)).into_owned();
    let heads = &Checkpoint::all(checkpoint).unwrap()[0].heads;
    for note in Checkpoint::all(&changed(checkpoint)).into_iter().flatten() {
        assert!(note.heads == *heads || !note.is_signed_by(key));
    }
    assert!(changed(&key.to_string()).parse().ok().is_none_or(|read: PublicKey| read == *key));
}
