//! The public test vectors of RFC 9162 and RFC 8785, which are kept beside the project.

#![expect(clippy::unwrap_used, reason = "a test's helpers fail by panicking")]

use std::{env, fs, io::Write, path::PathBuf};

use base64::{Engine, prelude::BASE64_STANDARD};
use maskgate_audit::{canonical, merkle};
use maskgate_schemas::Hash;
use serde_json::Value;
use sha2::{Digest, Sha256};

fn outside(name: &str) -> Option<PathBuf> {
    let path = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../../../shared/data").join(name);
    if !path.exists() {
        assert!(env::var_os("CI").is_none(), "no test may be skipped in CI");
        // The harness would hide what `eprintln!` prints.
        let note = format!("skipped: the outside data `{name}` is not beside this checkout\n");
        std::io::stderr().write_all(note.as_bytes()).unwrap();
    }
    path.exists().then_some(path)
}

fn check_all(name: &str, verifies: impl Fn(&Value) -> Option<bool>) {
    let Some(path) = outside(name) else { return };
    let vectors: Vec<Value> =
        fs::read_to_string(path).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(vectors.len() > 50);
    for vector in vectors {
        assert_eq!(verifies(&vector) != Some(true), vector["wantErr"], "{vector}");
    }
}

fn hash(value: &Value) -> Option<Hash> {
    value.as_str()?.parse().ok()
}

fn proof(vector: &Value) -> Option<Vec<Hash>> {
    vector["proof"].as_array().into_iter().flatten().map(hash).collect()
}

#[test]
fn inclusion_proofs() {
    check_all("merkle/inclusion.jsonl", |vector| {
        let (index, size) = (vector["leafIdx"].as_u64()?, vector["treeSize"].as_u64()?);
        Some(
            merkle::climb(index, size, hash(&vector["leafHash"])?, &proof(vector)?)?.root
                == hash(&vector["root"])?,
        )
    });
}

#[test]
fn consistency_proofs() {
    // Some vectors have a few words for a root, where only its equality with the other counts.
    let root = |value: &Value| {
        hash(value)
            .or_else(|| Some(Hash(Sha256::digest(BASE64_STANDARD.decode(value.as_str()?).ok()?).into())))
    };
    check_all("merkle/consistency.jsonl", |vector| {
        let (old, new) = (root(&vector["root1"])?, root(&vector["root2"])?);
        Some(merkle::is_consistent(
            (vector["size1"].as_u64()?, old),
            (vector["size2"].as_u64()?, new),
            &proof(vector)?,
        ))
    });
}

#[test]
fn canonical_json() {
    let Some(folder) = outside("jcs") else { return };
    let names: Vec<_> =
        fs::read_dir(folder.join("input")).unwrap().map(|file| file.unwrap().file_name()).collect();
    assert!(!names.is_empty());
    for name in names {
        let read = |side| fs::read_to_string(folder.join(side).join(&name)).unwrap();
        assert_eq!(canonical(&read("input")).unwrap(), read("output"));
    }
}
