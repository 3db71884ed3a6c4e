//! Checks the lines of one log in an export against one another, in constant memory.

use std::borrow::Cow;

use maskgate_schemas::{ExportLine, Hash, Record};

use crate::{
    Fault, Head, canonical,
    fault::Spot,
    leaf,
    merkle::{self, Frontier, Path},
};

#[derive(Default)]
pub(crate) struct Reading {
    /// The first record, and the size and root that its proof leads to. The checkpoint, which comes last, must
    /// sign these.
    pub(crate) first: Option<(Spot, Head)>,
    /// The tree up to the last record read, as long as none has been skipped.
    pub(crate) frontier: Option<Frontier>,
    /// The roots that the records to come must lead to, the next one last.
    expected: Vec<Hash>,
    next: u64,
}

impl Reading {
    /// Returns the record as the log holds it. `passing` sees the tree before and after it.
    pub(crate) fn take<'a>(
        &mut self,
        line: &ExportLine<'a>,
        number: u64,
        mut passing: impl FnMut(&Frontier),
    ) -> Result<Cow<'a, str>, Fault> {
        let spot = || spot(line, number);
        match line.size {
            _ if line.index < self.next => return Err(Fault::Misplaced(spot())),
            None if self.first.is_none() => return Err(Fault::Headless(spot())),
            None if line.index > self.next => {
                return Err(Fault::Missing { found: spot(), expected: self.next });
            }
            _ => {}
        }
        // Another program may have spaced the JSON anew. The first line has nothing to be tried against.
        let as_written = self.first.map(|_| Cow::from(line.record.get()));
        let tidied =
            std::iter::once_with(|| parsed(line).and(canonical(line.record.get()).ok()).map(Cow::from));
        let (record, leaf) = (as_written.into_iter().chain(tidied.flatten()))
            .map(|record| (leaf(&record, line.key_id, line.hmac), record))
            .find_map(|(leaf, record)| self.link(line, leaf, spot).map(|()| (record, leaf)))
            .ok_or_else(|| Fault::Changed(spot()))?;
        if let Some(frontier) = &mut self.frontier {
            passing(frontier);
            frontier.push(leaf);
            passing(frontier);
        }
        self.next = line.index + 1;
        Ok(record)
    }

    /// Fails if the first record does not lead to `signed`.
    pub(crate) fn check_first(&self, signed: Head) -> Result<(), Fault> {
        let wrong = self.first.filter(|(_, head)| *head != signed);
        wrong.map_or(Ok(()), |(spot, _)| Err(Fault::Changed(spot)))
    }

    /// Changes nothing unless `leaf` belongs where `line` says.
    fn link(&mut self, line: &ExportLine<'_>, leaf: Hash, spot: impl Fn() -> Spot) -> Option<()> {
        let Some(size) = line.size else {
            let root = line.proof.iter().fold(leaf, |left, right| merkle::node(&left, right));
            self.expected.pop_if(|expected| *expected == root)?;
            self.expected.extend(line.proof.iter().rev());
            return Some(());
        };
        let Path { root, before, after } = merkle::climb(line.index, size, leaf, &line.proof)?;
        match self.first {
            None => {
                (self.first, self.frontier, self.expected) =
                    (Some((spot(), (size, root))), Some(before), after)
            }
            Some((_, head)) if head == (size, root) => (self.frontier, self.expected) = (None, Vec::new()),
            Some(_) => return None,
        }
        Some(())
    }
}

pub(crate) fn spot(line: &ExportLine<'_>, number: u64) -> Spot {
    Spot { line: number, index: line.index, id: parsed(line).map(|record| record.id) }
}

/// Fails on a field that comes twice, which readers would not agree on.
fn parsed(line: &ExportLine<'_>) -> Option<Record> {
    serde_json::from_str(line.record.get()).ok()
}
