//! Writes an export: one attestation a line, and then a checkpoint.
//!
//! Each line is tied to the checkpoint by itself, so a verifier can name the first bad one. In a run of records
//! that costs one hash a line on average, because a line gives only the hashes that no earlier one gave.

use std::io::{self, Write};

use maskgate_schemas::{Attestation, ConsistencyProof, ExportEnd, ExportLine, Hash};
use sha2::{Digest, Sha256};

use crate::{
    Checkpoint, Signer, checkpoint,
    merkle::{self, Tree},
};

pub(crate) const UNFILTERED: &str = "all";

pub struct Exporter<T, W> {
    /// Each log's tree and size.
    logs: Vec<(T, u64)>,
    out: W,
    /// What selects the records, on one line. Without it, those of each log are a run that ends at its size.
    filter: Option<String>,
    contents: Contents,
}

/// Where a record stands among the logs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub log: u16,
    pub index: u64,
}

/// Which records an export has.
#[derive(Default)]
pub(crate) struct Contents {
    pub(crate) count: u64,
    pub(crate) last: Option<Position>,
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
    pub fn new(logs: Vec<(T, u64)>, filter: Option<String>, out: W) -> Self {
        Self { logs, out, filter, contents: Contents::default() }
    }

    /// Records must come in order of position.
    pub fn write(
        &mut self,
        at: Position,
        Attestation { record, key_id, hmac }: &Attestation,
    ) -> Result<(), T::Error> {
        let Position { log, index } = at;
        let (tree, end) =
            self.logs.get_mut(usize::from(log)).ok_or(io::Error::from(io::ErrorKind::NotFound))?;
        let is_first = self.contents.last.is_none_or(|last| last.log != log);
        let size = (self.filter.is_some() || is_first).then_some(*end);
        let largest_from_here = || index..(*end).min(index + (1 << index.trailing_zeros()));
        let proof = tree.inclusion(index, size.map_or_else(largest_from_here, |size| 0..size))?;
        self.contents.add(at);
        Ok(self.line(&ExportLine { record, key_id, hmac, log, index, size, proof })?)
    }

    /// Returns how many records were written. `earlier` are checkpoints that the auditor holds.
    pub fn finish(
        mut self,
        signer: &Signer,
        handovers: Vec<String>,
        earlier: &[Checkpoint],
    ) -> Result<u64, T::Error> {
        let heads = self.logs.iter_mut().map(|(tree, size)| Ok((*size, tree.root(0..*size)?)));
        let heads = heads.collect::<Result<Vec<_>, T::Error>>()?;
        let (checkpoint, root, mut consistency) =
            (signer.checkpoint(&heads), checkpoint::root(&heads), Vec::new());
        for (log, (from, _)) in earlier.iter().flat_map(Checkpoint::logs) {
            if let Some((tree, size)) = self.logs.get_mut(usize::from(log)).filter(|(_, size)| from <= *size)
            {
                let (size, hashes) = (*size, tree.consistency(from, *size)?);
                consistency.push(ConsistencyProof {
                    log,
                    from,
                    size,
                    hashes,
                    checkpoint: checkpoint.clone(),
                });
            }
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

impl Position {
    const INDEX_BITS: u32 = 40;

    /// As one number, in the same order.
    pub fn number(self) -> u64 {
        u64::from(self.log) << Self::INDEX_BITS | self.index
    }

    pub fn numbered(number: u64) -> Self {
        Self { log: (number >> Self::INDEX_BITS) as u16, index: number % (1 << Self::INDEX_BITS) }
    }
}

impl Contents {
    pub(crate) fn add(&mut self, position: Position) {
        self.indexes.update(position.number().to_be_bytes());
        (self.count, self.last) = (self.count + 1, Some(position));
    }

    pub(crate) fn text(&self, root: Hash, filter: &str) -> String {
        let indexes = hex::encode(self.indexes.clone().finalize());
        format!("maskgate.export.v1\n{root}\n{}\n{indexes}\n{filter}\n", self.count)
    }
}
