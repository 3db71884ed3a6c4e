//! The last line of an export, and whether the lines before it and earlier checkpoints agree with it.

use std::ops::Range;

use maskgate_schemas::{ExportEnd, Hash};

use crate::{
    Checkpoint, Fault, Head, Position, PublicKey, Verified,
    export::UNFILTERED,
    merkle::{self, Frontier},
    note::Note,
    verify::Lines,
};

pub(crate) struct Ending {
    pub(crate) checkpoint: Checkpoint,
    contents: Note,
    pub(crate) line: ExportEnd,
}

impl Ending {
    pub(crate) fn of(text: &[u8]) -> Option<Self> {
        let line: ExportEnd = serde_json::from_slice(text).ok()?;
        let only = |notes| <[Note; 1]>::try_from(Note::all(notes)).ok().map(|[note]| note);
        Some(Self {
            checkpoint: Checkpoint::of(only(&line.checkpoint)?)?,
            contents: only(&line.contents)?,
            line,
        })
    }

    pub(crate) fn is_signed_by_any(&self, keys: &[PublicKey]) -> bool {
        keys.iter().any(|key| self.checkpoint.is_signed_by(key) && self.contents.is_signed_by(key))
    }

    pub(crate) fn check_firsts(&self, lines: &Lines) -> Result<(), Fault> {
        lines.logs.iter().try_for_each(|(&log, reading)| reading.check_first(self.checkpoint.head(log)))
    }

    /// Checks that the records read are all that this ending stands for.
    pub(crate) fn confirm(&self, lines: &Lines) -> Result<Verified, Fault> {
        self.check_firsts(lines)?;
        let (count, filter) = (lines.contents.count, self.contents.text.lines().last().unwrap_or_default());
        let spans = self.checkpoint.logs().map(|(log, head)| {
            span(lines, log, head, filter == UNFILTERED).map_err(|fault| self.in_log(log, fault))
        });
        let verified = Verified {
            count,
            spans: spans.collect::<Result<_, _>>()?,
            is_archiving_attested: false,
            filter: (filter != UNFILTERED).then(|| filter.to_owned()),
        };
        match verified.absent_log().filter(|_| filter == UNFILTERED) {
            _ if lines.contents.text(self.checkpoint.root, filter) == self.contents.text => Ok(verified),
            Some(log) => Err(self.in_log(log as u16, Fault::Absent(verified.spans[log].end))),
            None => Err(Fault::Selection(count)),
        }
    }

    /// `root_at` says what the records showed a log's root to be at some size, if they did.
    pub(crate) fn check_grew_from(
        &self,
        earlier: &Checkpoint,
        root_at: impl Fn(Position) -> Option<Hash>,
    ) -> Result<(), Fault> {
        earlier.logs().try_for_each(|(log, head)| {
            let checked = self.check_log(log, head, root_at(Position { log, index: head.0 }));
            checked.map_err(|fault| {
                if earlier.heads.len() > 1 {
                    Fault::InLog(log, fault.into())
                } else {
                    self.in_log(log, fault)
                }
            })
        })
    }

    fn check_log(&self, log: u16, (from, old): Head, root: Option<Hash>) -> Result<(), Fault> {
        let (size, new) = self.checkpoint.head(log);
        let proof = self.line.consistency.iter().find(|proof| (proof.log, proof.from) == (log, from));
        let has_grown = match (root, proof) {
            _ if from > size => return Err(Fault::Shrunk { earlier: from, size }),
            _ if from == 0 => old == Frontier::default().root(),
            _ if from == size => old == new,
            (Some(root), _) => root == old,
            (None, Some(proof)) => merkle::is_consistent((from, old), (size, new), &proof.hashes),
            (None, None) => return Err(Fault::Unprovable(from)),
        };
        has_grown.then_some(()).ok_or(Fault::Rewritten(from))
    }

    fn in_log(&self, log: u16, fault: Fault) -> Fault {
        if self.checkpoint.heads.len() > 1 { Fault::InLog(log, fault.into()) } else { fault }
    }
}

/// From a log's first record in the file to its end. A run must reach that end.
fn span(lines: &Lines, log: u16, head: Head, is_run: bool) -> Result<Range<u64>, Fault> {
    let Some((reading, (first, _))) =
        lines.logs.get(&log).and_then(|reading| Some((reading, reading.first?)))
    else {
        return Ok(head.0..head.0);
    };
    match &reading.frontier {
        None if is_run => Err(Fault::Selection(lines.contents.count)),
        Some(tree) if is_run && (tree.size(), tree.root()) != head => Err(Fault::Short(tree.size())),
        _ => Ok(first.index..head.0),
    }
}
