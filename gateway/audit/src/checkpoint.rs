//! C2SP checkpoints: a signed note with the log's origin, its size and its root.

use maskgate_schemas::{ExportEnd, Hash};

use crate::{Fault, PublicKey, Signer, note::Note};

#[derive(Clone)]
pub struct Checkpoint {
    pub size: u64,
    pub root: Hash,
    note: Note,
}

impl Signer {
    pub fn checkpoint(&self, size: u64, root: Hash) -> String {
        self.sign(&format!("{}\n{size}\n{root}\n", self.public.name))
    }
}

impl Checkpoint {
    /// Reads one checkpoint, several in a row, or the last line of an export. Signatures are not yet checked.
    pub fn all(text: &str) -> Result<Vec<Self>, Fault> {
        let text = text.trim_start_matches('\u{feff}').trim_end();
        let end = text.lines().last().and_then(|line| serde_json::from_str::<ExportEnd>(line).ok());
        let notes = end.as_ref().map_or(text, |end| &end.checkpoint);
        let all = (1..)
            .zip(Note::all(notes))
            .map(|(number, note)| Self::of(note).ok_or(Fault::NoCheckpoint(number)));
        Some(all.collect::<Result<Vec<_>, _>>()?).filter(|all| !all.is_empty()).ok_or(Fault::NoCheckpoint(1))
    }

    pub(crate) fn of(note: Note) -> Option<Self> {
        let mut lines = note.text.lines().skip(1);
        Some(Self { size: lines.next()?.parse().ok()?, root: lines.next()?.parse().ok()?, note })
    }

    pub(crate) fn head(&self) -> (u64, Hash) {
        (self.size, self.root)
    }

    pub(crate) fn is_signed_by(&self, key: &PublicKey) -> bool {
        self.note.text.lines().next() == Some(&key.name) && self.note.is_signed_by(key)
    }
}
