//! Verifies an export, and the archives before it, with a public key and any earlier checkpoints.

use std::{
    borrow::Cow,
    collections::BTreeMap,
    io::{BufRead, Read},
    ops::Range,
};

use maskgate_schemas::{ExportLine, Hash, Record};

use crate::{
    Checkpoint, Fault, Position, PublicKey,
    ending::Ending,
    export::Contents,
    merkle::Frontier,
    reading::{Reading, spot},
};

/// Far more than the findings of the largest body take.
const MAX_LINE_BYTES: u64 = 256 << 20;

pub struct Verifier {
    /// Without one, signatures are not checked.
    key: Option<PublicKey>,
    /// The auditor's, and those of the files so far.
    earlier: Vec<Checkpoint>,
    /// The root at each of their heads, once the records have passed it.
    roots: BTreeMap<Position, Option<Hash>>,
    /// The endings of the files before the last.
    archives: Vec<Ending>,
    /// The counts, by log, that each `log.archive` record gives.
    archivings: Vec<Vec<u64>>,
    last: Option<(Verified, Ending)>,
}

/// What the files hold.
pub struct Verified {
    pub count: u64,
    /// For each log, the indexes that they span, unless they are filtered. Any records before those are archived.
    pub spans: Vec<Range<u64>>,
    /// Whether a record in them says that the records before their spans were archived.
    pub is_archiving_attested: bool,
    pub filter: Option<String>,
}

/// What the lines of one file have shown.
#[derive(Default)]
pub(crate) struct Lines {
    pub(crate) logs: BTreeMap<u16, Reading>,
    pub(crate) contents: Contents,
}

impl Verified {
    /// How many records the logs have.
    pub fn size(&self) -> u64 {
        self.spans.iter().map(|span| span.end).sum()
    }

    /// How many come before those in the files.
    pub fn archived(&self) -> u64 {
        self.spans.iter().map(|span| span.start).sum()
    }

    /// The first log that has records, and of which the files hold none.
    pub fn absent_log(&self) -> Option<usize> {
        self.spans.iter().position(|span| span.is_empty() && span.end > 0).filter(|_| self.spans.len() > 1)
    }

    /// Whether the spans start at these indexes. A log that is not listed starts at 0.
    fn starts_at(&self, indexes: &[u64]) -> bool {
        let mut logs = 0..indexes.len().max(self.spans.len());
        logs.all(|log| {
            self.spans.get(log).map_or(0, |span| span.start) == indexes.get(log).copied().unwrap_or(0)
        })
    }
}

impl Verifier {
    pub fn new(key: Option<PublicKey>, earlier: Vec<Checkpoint>) -> Self {
        let roots = earlier.iter().flat_map(unknown_roots).collect();
        Self { key, earlier, roots, archives: Vec::new(), archivings: Vec::new(), last: None }
    }

    /// Reads the next file. `each` sees every record, and must draw no conclusion unless [`Self::finish`] succeeds.
    pub fn read(
        &mut self,
        input: impl BufRead,
        each: impl FnMut(&str) -> serde_json::Result<()>,
    ) -> Result<(), Fault> {
        let before = self.last.take().map(|(verified, ending)| {
            unknown_roots(&ending.checkpoint)
                .for_each(|(position, _)| _ = self.roots.entry(position).or_default());
            self.earlier.push(ending.checkpoint.clone());
            self.archives.push(ending);
            verified
        });
        let (lines, ending) = self.lines(input, each)?;
        let mut verified =
            ending.confirm(&lines).map_err(|fault| self.check_signature(&ending).err().unwrap_or(fault))?;
        if let Some(before) = before {
            let ends: Vec<_> = before.spans.iter().map(|span| span.end).collect();
            if !verified.starts_at(&ends) || before.filter.is_some() || verified.filter.is_some() {
                return Err(Fault::Gap(before.size()));
            }
            verified
                .spans
                .iter_mut()
                .zip(before.spans)
                .for_each(|(span, earlier)| span.start = earlier.start);
            verified.count += before.count;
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
            ending.check_grew_from(earlier, |position| self.roots.get(&position).copied().flatten())?;
        }
        let is_archiving_attested = self.archivings.iter().any(|counts| verified.starts_at(counts));
        Ok(Verified { is_archiving_attested, ..verified })
    }

    fn lines(
        &mut self,
        mut input: impl BufRead,
        mut each: impl FnMut(&str) -> serde_json::Result<()>,
    ) -> Result<(Lines, Ending), Fault> {
        let (mut lines, mut ending, mut fault, mut buffer) = (Lines::default(), None, None, Vec::new());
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
                Ok(line) => (lines.take(&line, number, |tree| self.pass(line.log, tree)))
                    .inspect(|record| self.archivings.extend(archived(record)))
                    .and_then(|record| each(&record).map_err(|_| Fault::Malformed(number))),
                Err(_) => Ending::of(text).map(|found| ending = Some(found)).ok_or(Fault::Malformed(number)),
            };
            fault = fault.or(checked.err());
        }
        match (fault, ending) {
            (None, Some(ending)) => Ok((lines, ending)),
            // Lines are checked against the first, which only the checkpoint can show to be the bad one.
            (Some(fault), Some(ending)) => ending.check_firsts(&lines).and(Err(fault)),
            (fault, None) => Err(fault.unwrap_or(Fault::Unfinished(lines.contents.count))),
        }
    }

    fn pass(&mut self, log: u16, tree: &Frontier) {
        if let Some(root) = self.roots.get_mut(&Position { log, index: tree.size() }) {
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

impl Lines {
    /// Returns the record as the log holds it. `passing` sees its log's tree before and after it.
    fn take<'a>(
        &mut self,
        line: &ExportLine<'a>,
        number: u64,
        passing: impl FnMut(&Frontier),
    ) -> Result<Cow<'a, str>, Fault> {
        if self.contents.last.is_some_and(|last| line.log < last.log) {
            return Err(Fault::Misplaced(spot(line, number)));
        }
        let record = self.logs.entry(line.log).or_default().take(line, number, passing)?;
        self.contents.add(Position { log: line.log, index: line.index });
        Ok(record)
    }
}

fn unknown_roots(checkpoint: &Checkpoint) -> impl Iterator<Item = (Position, Option<Hash>)> {
    checkpoint.logs().map(|(log, (index, _))| (Position { log, index }, None))
}

/// Only a `log.archive` record starts so, which spares parsing the others.
fn archived(record: &str) -> Option<Vec<u64>> {
    let record = Some(record).filter(|record| record.starts_with(r#"{"agent":null,"archived":"#))?;
    let Record { archived, archived_by_log, .. } = serde_json::from_str(record).ok()?;
    Some(if archived_by_log.is_empty() { vec![archived?] } else { archived_by_log })
}
