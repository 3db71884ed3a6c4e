//! A log in memory and its exports, for the tests of tampering and for `tests/fuzz`.

use std::{io, ops::Range};

use maskgate_audit::{
    Checkpoint, Exporter, Fault, Position, Signer, Verified, Verifier, leaf,
    merkle::{Frontier, Tree},
};
use maskgate_schemas::{Attestation, Hash, Record};
use serde_json::value::to_raw_value;
use uuid::Uuid;

#[derive(Debug, Clone)]
pub struct Log(pub Vec<Attestation>);

impl Tree for &Log {
    type Error = io::Error;

    fn perfect(&mut self, level: u32, index: u64) -> io::Result<Hash> {
        let leaves = self.0.chunks(1 << level).nth(index as usize).unwrap().iter();
        Ok(leaves.map(|one| leaf(one.record.get(), &one.key_id, &one.hmac)).collect::<Frontier>().root())
    }
}

pub fn signer(seed: u8) -> Signer {
    Signer::new("example.test/log", &[seed; 32]).unwrap()
}

pub fn attestation(number: u64) -> Attestation {
    let record =
        Record { id: Uuid::from_u128(number.into()), policy: "original".into(), ..Record::default() };
    Attestation { record: to_raw_value(&record).unwrap(), key_id: "k".into(), hmac: "00".into() }
}

impl Log {
    pub fn of(size: u64) -> Self {
        Self((0..size).map(attestation).collect())
    }

    /// With a `step` above one, the export is a filtered one.
    pub fn export(&self, Range { start, end }: Range<u64>, step: usize, earlier: &[u64]) -> Vec<String> {
        let mut out = Vec::new();
        let mut exporter = Exporter::new(vec![(self, end)], (step > 1).then(|| "{}".into()), &mut out);
        (start..end)
            .step_by(step)
            .for_each(|index| exporter.write(Position { log: 0, index }, &self.0[index as usize]).unwrap());
        let earlier: Vec<_> =
            earlier.iter().filter(|&&size| size <= end).flat_map(|&size| self.checkpoint(size)).collect();
        exporter.finish(&signer(1), Vec::new(), &earlier).unwrap();
        String::from_utf8(out).unwrap().lines().map(Into::into).collect()
    }

    pub fn checkpoint(&self, size: u64) -> Vec<Checkpoint> {
        Checkpoint::all(&signer(1).checkpoint(&[(size, (&mut &*self).root(0..size).unwrap())])).unwrap()
    }
}

pub fn verify(files: &[&[String]], earlier: Vec<Checkpoint>) -> Result<Verified, Fault> {
    let mut verifier = Verifier::new(Some(signer(1).public), earlier);
    files.iter().try_for_each(|lines| verifier.read(lines.join("\n").as_bytes(), |_| Ok(())))?;
    verifier.finish()
}
