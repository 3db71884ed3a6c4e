//! C2SP checkpoints: a signed note with the origin, the size and the root.
//!
//! Where nodes have several logs, each one's head follows on a line of its own. The size is then their sum, and the
//! root that of a tree whose leaves are those lines.

use maskgate_schemas::{ExportEnd, Hash};

use crate::{
    Fault, PublicKey, Signer,
    merkle::{self, Frontier},
    note::Note,
};

/// A log's size and root.
pub type Head = (u64, Hash);

#[derive(Clone)]
pub struct Checkpoint {
    pub size: u64,
    pub root: Hash,
    /// One for each log, in order.
    pub heads: Vec<Head>,
    note: Note,
}

impl Signer {
    pub fn checkpoint(&self, heads: &[Head]) -> String {
        self.sign(&format!("{}\n{}", self.public.name, body(heads)))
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
        let (_, written) = note.text.split_once('\n')?;
        let mut lines = written.lines();
        let (size, root) = (lines.next()?.parse().ok()?, lines.next()?.parse().ok()?);
        let head = |line: &str| {
            let mut words = line.split(' ').skip(1);
            Some((words.next()?.parse().ok()?, words.next()?.parse().ok()?))
        };
        let mut heads = lines.map(head).collect::<Option<Vec<_>>>()?;
        heads.extend(heads.is_empty().then_some((size, root)));
        (body(&heads) == written).then_some(Self { size, root, heads, note })
    }

    /// A log that it does not list is empty.
    pub fn head(&self, log: u16) -> Head {
        self.heads.get(usize::from(log)).copied().unwrap_or_else(|| (0, Frontier::default().root()))
    }

    pub(crate) fn logs(&self) -> impl Iterator<Item = (u16, Head)> {
        (0..=u16::MAX).zip(self.heads.iter().copied())
    }

    pub fn is_signed_by(&self, key: &PublicKey) -> bool {
        self.note.text.lines().next() == Some(&key.name) && self.note.is_signed_by(key)
    }
}

/// The root that a checkpoint of these logs has.
pub(crate) fn root(heads: &[Head]) -> Hash {
    match heads {
        [(_, root)] => *root,
        _ => lines(heads).map(|line| merkle::leaf(&[&line])).collect::<Frontier>().root(),
    }
}

fn body(heads: &[Head]) -> String {
    let size = heads.iter().fold(0_u64, |sum, (size, _)| sum.saturating_add(*size));
    let listed: String = lines(heads).filter(|_| heads.len() > 1).map(|line| line + "\n").collect();
    format!("{size}\n{}\n{listed}", root(heads))
}

fn lines(heads: &[Head]) -> impl Iterator<Item = String> {
    heads.iter().enumerate().map(|(log, (size, root))| format!("{log} {size} {root}"))
}
