//! Verifies an export, and the archives before it, with a public key and any earlier checkpoints.

use std::{
    collections::BTreeMap,
    io::{BufRead, Read},
};

use maskgate_schemas::{ExportEnd, Hash};

use crate::{
    Checkpoint, Fault, PublicKey,
    export::UNFILTERED,
    merkle::{self, Frontier},
    note::Note,
    reading::Reading,
};

/// Far more than the findings of the largest body take.
const MAX_LINE_BYTES: u64 = 256 << 20;

pub struct Verifier {
    /// Without one, signatures are not checked.
    key: Option<PublicKey>,
    /// The auditor's, and those of the files so far.
    earlier: Vec<Checkpoint>,
    /// The root at each of their sizes, once the records have passed it.
    roots: BTreeMap<u64, Option<Hash>>,
    /// The endings of the files before the last.
    archives: Vec<Ending>,
    /// Each count that a `log.archive` record gives.
    archivings: Vec<u64>,
    last: Option<(Verified, Ending)>,
}

/// What the files hold.
pub struct Verified {
    pub count: u64,
    /// The index at which they start, unless they are filtered. Any records before it are archived.
    pub first: u64,
    /// Whether a record in them says that the records before `first` were archived.
    pub is_archiving_attested: bool,
    pub size: u64,
    pub filter: Option<String>,
}

struct Ending {
    checkpoint: Checkpoint,
    contents: Note,
    line: ExportEnd,
}

impl Verifier {
    pub fn new(key: Option<PublicKey>, earlier: Vec<Checkpoint>) -> Self {
        let mut roots: BTreeMap<_, _> = earlier.iter().map(|checkpoint| (checkpoint.size, None)).collect();
        roots.insert(0, Some(Frontier::default().root()));
        Self { key, earlier, roots, archives: Vec::new(), archivings: Vec::new(), last: None }
    }

    /// Reads the next file. `each` sees every record, and must draw no conclusion unless [`Self::finish`] succeeds.
    pub fn read(
        &mut self,
        input: impl BufRead,
        each: impl FnMut(&str) -> serde_json::Result<()>,
    ) -> Result<(), Fault> {
        let before = self.last.take().map(|(verified, ending)| {
            self.roots.entry(verified.size).or_default();
            self.earlier.push(ending.checkpoint.clone());
            self.archives.push(ending);
            verified
        });
        let (reading, ending) = self.lines(input, each)?;
        let mut verified =
            ending.confirm(&reading).map_err(|fault| self.check_signature(&ending).err().unwrap_or(fault))?;
        if let Some(before) = before {
            if before.size != verified.first || before.filter.or(verified.filter.take()).is_some() {
                return Err(Fault::Gap(before.size));
            }
            (verified.first, verified.count) = (before.first, before.count + verified.count);
        }
        self.last = Some((verified, ending));
        Ok(())
    }

    /// Only the last file needs a current key's signature. The others may be from before a rotation.
    pub fn finish(mut self) -> Result<Verified, Fault> {
        let (verified, ending) = self.last.take().ok_or(Fault::Unfinished(0))?;
        let keys = self.check_signature(&ending)?;
        if keys
            .as_ref()
            .is_some_and(|keys| !self.archives.iter().all(|archive| archive.is_signed_by_any(keys)))
        {
            return Err(Fault::ForeignArchive);
        }
        for earlier in &self.earlier {
            if keys.as_ref().is_some_and(|keys| !keys.iter().any(|key| earlier.is_signed_by(key))) {
                return Err(Fault::ForeignCheckpoint(earlier.size));
            }
            ending.check_grew_from(earlier, self.roots.get(&earlier.size).copied().flatten())?;
        }
        Ok(Verified { is_archiving_attested: self.archivings.contains(&verified.first), ..verified })
    }

    fn lines(
        &mut self,
        mut input: impl BufRead,
        mut each: impl FnMut(&str) -> serde_json::Result<()>,
    ) -> Result<(Reading, Ending), Fault> {
        let (mut reading, mut ending, mut fault, mut buffer) = (Reading::default(), None, None, Vec::new());
        for number in 1.. {
            buffer.clear();
            if input.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut buffer)? == 0 {
                break;
            }
            let text = buffer.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&buffer).trim_ascii();
            let checked = match serde_json::from_slice(text) {
                _ if text.is_empty() => Ok(()),
                _ if ending.is_some() => Err(Fault::Trailing(number)),
                Ok(_) if fault.is_some() => Ok(()),
                Ok(line) => (reading.take(&line, number, |tree| self.pass(tree)))
                    .inspect(|record| self.archivings.extend(archived(record)))
                    .and_then(|record| each(&record).map_err(|_| Fault::Malformed(number))),
                Err(_) => Ending::of(text).map(|found| ending = Some(found)).ok_or(Fault::Malformed(number)),
            };
            fault = fault.or(checked.err());
        }
        match (fault, ending) {
            (None, Some(ending)) => Ok((reading, ending)),
            // Lines are checked against the first, which only the checkpoint can show to be the bad one.
            (Some(fault), Some(ending)) => reading.check_first(&ending.checkpoint).and(Err(fault)),
            (fault, None) => Err(fault.unwrap_or(Fault::Unfinished(reading.contents.count))),
        }
    }

    fn pass(&mut self, tree: &Frontier) {
        if let Some(root) = self.roots.get_mut(&tree.size()) {
            *root = Some(tree.root());
        }
    }

    /// Returns every key that the log has had.
    fn check_signature(&self, ending: &Ending) -> Result<Option<Vec<PublicKey>>, Fault> {
        let Some(key) = &self.key else { return Ok(None) };
        // A key before the auditor's may have been rotated because it was stolen.
        let (retired, trusted) = key.lineage(&ending.line.handovers);
        ending.is_signed_by_any(&trusted).then(|| Some([retired, trusted].concat())).ok_or(Fault::Signature)
    }
}

impl Ending {
    fn of(text: &[u8]) -> Option<Self> {
        let line: ExportEnd = serde_json::from_slice(text).ok()?;
        let only = |notes| <[Note; 1]>::try_from(Note::all(notes)).ok().map(|[note]| note);
        Some(Self {
            checkpoint: Checkpoint::of(only(&line.checkpoint)?)?,
            contents: only(&line.contents)?,
            line,
        })
    }

    fn is_signed_by_any(&self, keys: &[PublicKey]) -> bool {
        keys.iter().any(|key| self.checkpoint.is_signed_by(key) && self.contents.is_signed_by(key))
    }

    /// Checks that the records read are all that this ending stands for.
    fn confirm(&self, reading: &Reading) -> Result<Verified, Fault> {
        reading.check_first(&self.checkpoint)?;
        let (count, size) = (reading.contents.count, self.checkpoint.size);
        let filter = self.contents.text.lines().last().unwrap_or_default();
        let first = reading.first.map_or(size, |(spot, _)| spot.index);
        if filter == UNFILTERED && count > 0 {
            let tree = reading.frontier.as_ref().ok_or(Fault::Selection(count))?;
            if (tree.size(), tree.root()) != self.checkpoint.head() {
                return Err(Fault::Short(tree.size()));
            }
        }
        if reading.contents.text(self.checkpoint.root, filter) != self.contents.text {
            return Err(Fault::Selection(count));
        }
        Ok(Verified {
            count,
            first,
            is_archiving_attested: false,
            size,
            filter: (filter != UNFILTERED).then(|| filter.to_owned()),
        })
    }

    /// `root` is what the records showed the root to be at the size of `earlier`, if they did.
    fn check_grew_from(&self, earlier: &Checkpoint, root: Option<Hash>) -> Result<(), Fault> {
        let (now, from) = (&self.checkpoint, earlier.size);
        let has_grown = match (root, self.line.consistency.iter().find(|proof| proof.from == from)) {
            _ if from > now.size => return Err(Fault::Shrunk { earlier: from, size: now.size }),
            _ if from == now.size => earlier.root == now.root,
            (Some(root), _) => root == earlier.root,
            (None, Some(proof)) => merkle::is_consistent(earlier.head(), now.head(), &proof.hashes),
            (None, None) => return Err(Fault::Unprovable(from)),
        };
        has_grown.then_some(()).ok_or(Fault::Rewritten(from))
    }
}

/// Only a `log.archive` record starts so, which spares parsing the others.
fn archived(record: &str) -> Option<u64> {
    record.strip_prefix(r#"{"agent":null,"archived":"#)?.split_once(',')?.0.parse().ok()
}
