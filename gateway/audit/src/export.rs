//! Writes an export: one attestation a line, and then a checkpoint.
//!
//! Each line is tied to the checkpoint by itself, so a verifier can name the first bad one. In a run of records
//! that costs one hash a line on average, because a line gives only the hashes that no earlier one gave.

use std::io::{self, Write};

use maskgate_schemas::{Attestation, ConsistencyProof, ExportEnd, ExportLine, Hash};
use sha2::{Digest, Sha256};

use crate::{
    Signer,
    merkle::{self, Tree},
};

pub(crate) const UNFILTERED: &str = "all";

pub struct Exporter<T, W> {
    tree: T,
    out: W,
    size: u64,
    /// What selects the records, on one line. Without it they are a run that ends at `size`.
    filter: Option<String>,
    contents: Contents,
}

/// Which records an export has.
#[derive(Default)]
pub(crate) struct Contents {
    pub(crate) count: u64,
    indexes: Sha256,
}

/// The leaf of an attestation is its RFC 8785 form. `record` must be in that form.
pub fn leaf(record: &str, key_id: &str, hmac: &str) -> Hash {
    merkle::leaf(&[r#"{"hmac":""#, hmac, r#"","key_id":""#, key_id, r#"","record":"#, record, "}"])
}

/// The RFC 8785 form of a JSON text.
pub fn canonical(json: &str) -> serde_json::Result<String> {
    serde_json_canonicalizer::pipe(json)
}

impl<T: Tree<Error: From<io::Error>>, W: Write> Exporter<T, W> {
    pub fn new(tree: T, size: u64, filter: Option<String>, out: W) -> Self {
        Self { tree, out, size, filter, contents: Contents::default() }
    }

    pub fn write(
        &mut self,
        index: u64,
        Attestation { record, key_id, hmac }: &Attestation,
    ) -> Result<(), T::Error> {
        let size = (self.filter.is_some() || self.contents.count == 0).then_some(self.size);
        let largest_from_here = || index..self.size.min(index + (1 << index.trailing_zeros()));
        let proof = self.tree.inclusion(index, size.map_or_else(largest_from_here, |size| 0..size))?;
        self.contents.add(index);
        Ok(self.line(&ExportLine { record, key_id, hmac, index, size, proof })?)
    }

    /// Returns how many records were written. `earlier` are the sizes of checkpoints that the auditor holds.
    pub fn finish(
        mut self,
        signer: &Signer,
        handovers: Vec<String>,
        earlier: &[u64],
    ) -> Result<u64, T::Error> {
        let (size, root) = (self.size, self.tree.root(0..self.size)?);
        let (checkpoint, mut consistency) = (signer.checkpoint(size, root), Vec::new());
        for &from in earlier.iter().filter(|&&from| from <= size) {
            let hashes = self.tree.consistency(from, size)?;
            consistency.push(ConsistencyProof { from, size, hashes, checkpoint: checkpoint.clone() });
        }
        let contents = signer.sign(&self.contents.text(root, self.filter.as_deref().unwrap_or(UNFILTERED)));
        self.line(&ExportEnd { checkpoint, contents, handovers, consistency })?;
        self.out.flush()?;
        Ok(self.contents.count)
    }

    fn line(&mut self, line: &impl serde::Serialize) -> io::Result<()> {
        serde_json::to_writer(&mut self.out, line)?;
        self.out.write_all(b"\n")
    }
}

impl Contents {
    pub(crate) fn add(&mut self, index: u64) {
        self.indexes.update(index.to_be_bytes());
        self.count += 1;
    }

    pub(crate) fn text(&self, root: Hash, filter: &str) -> String {
        let indexes = hex::encode(self.indexes.clone().finalize());
        format!("maskgate.export.v1\n{root}\n{}\n{indexes}\n{filter}\n", self.count)
    }
}
