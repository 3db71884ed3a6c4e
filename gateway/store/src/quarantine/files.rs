//! The files of blobs. A file is a row of sealed chunks. The last is short, if need be empty, so a cut file does
//! not open.

use std::{
    ops::Range,
    sync::Arc,
    time::{Duration, Instant},
};

use maskgate_schemas::Pointer;

use super::shelf::{Shelf, Unnamed};
use crate::{
    Error,
    crypto::{SEAL_OVERHEAD, SealKey, Secret},
};

const CHUNK_BYTES: usize = 64 << 10;
pub(super) const SEALED_BYTES: usize = CHUNK_BYTES + SEAL_OVERHEAD;
/// An exchange's sync may have to wait for one of these, so each has only this many chunks.
pub(super) const CHUNKS_PER_SYNC: usize = 16;
/// After each sync, the disk is left to exchanges for this many times as long, up to a limit.
const REST_FACTOR: u32 = 3;
const MAX_REST: Duration = Duration::from_millis(50);
const EXTRACTED: &str = ".text";

/// One of a blob's files: its bytes, or the text that was extracted from them.
#[derive(Clone)]
pub struct Content {
    shelf: Shelf,
    /// Each chunk is bound to it.
    name: String,
    key: Arc<SealKey>,
}

/// A file that is being written.
pub struct Draft {
    content: Content,
    file: Arc<Unnamed>,
    unsealed: Vec<u8>,
    unwritten: Vec<Vec<u8>>,
    /// How many chunks are written.
    written: usize,
}

impl Content {
    pub(super) fn new(shelf: &Shelf, pointer: &Pointer, key: &Secret) -> Result<Self, Error> {
        Ok(Self { shelf: shelf.clone(), name: pointer.to_string(), key: Arc::new(SealKey::new(key)?) })
    }

    pub fn extracted(&self) -> Self {
        Self { name: format!("{}{EXTRACTED}", self.name), ..self.clone() }
    }

    pub fn is_extracted(&self) -> bool {
        self.name.ends_with(EXTRACTED)
    }

    pub fn exists(&self) -> Result<bool, Error> {
        self.shelf.has(&self.name)
    }

    pub fn draft(&self) -> Result<Draft, Error> {
        let file = Arc::new(self.shelf.start()?);
        Ok(Draft { content: self.clone(), file, unsealed: Vec::new(), unwritten: Vec::new(), written: 0 })
    }

    /// Blocks while it reads as much of `range` as there is.
    pub fn read(&self, range: Range<usize>) -> Result<Vec<u8>, Error> {
        let (first, end, mut plain) =
            (range.start / CHUNK_BYTES, range.end.div_ceil(CHUNK_BYTES), Vec::new());
        self.shelf.read(&self.name, first..end, &mut |number, sealed| {
            self.key.open(&self.place(number), sealed).map(|chunk| plain.extend_from_slice(&chunk))
        })?;
        plain.drain(..plain.len().min(range.start - first * CHUNK_BYTES));
        plain.truncate(range.len());
        Ok(plain)
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    fn place(&self, number: usize) -> Vec<u8> {
        [self.name.as_bytes(), &(number as u64).to_be_bytes()].concat()
    }
}

impl Draft {
    pub async fn write(&mut self, mut bytes: &[u8]) -> Result<(), Error> {
        while let Some((filling, rest)) = bytes.split_at_checked(CHUNK_BYTES - self.unsealed.len()) {
            self.unsealed.extend_from_slice(filling);
            self.seal()?;
            if self.unwritten.len() == CHUNKS_PER_SYNC {
                let start = Instant::now();
                self.sync(None).await?;
                tokio::time::sleep(MAX_REST.min(start.elapsed() * REST_FACTOR)).await;
            }
            tokio::task::yield_now().await;
            bytes = rest;
        }
        self.unsealed.extend_from_slice(bytes);
        Ok(())
    }

    /// Puts the file, synced, under its name.
    pub async fn finish(mut self) -> Result<Content, Error> {
        self.seal()?;
        self.sync(Some(self.content.name.clone())).await.map(|()| self.content)
    }

    fn seal(&mut self) -> Result<(), Error> {
        let place = self.content.place(self.written + self.unwritten.len());
        self.unwritten.push(self.content.key.seal(&place, &self.unsealed)?);
        self.unsealed.clear();
        Ok(())
    }

    async fn sync(&mut self, name: Option<String>) -> Result<(), Error> {
        let (file, first, chunks) = (self.file.clone(), self.written, std::mem::take(&mut self.unwritten));
        self.written += chunks.len();
        let sync =
            move || file.append(first, &chunks).and_then(|()| name.map_or(Ok(()), |name| file.name(&name)));
        tokio::task::spawn_blocking(sync).await.map_err(|_| Error::Stopped)?
    }
}

/// A file that stays behind is unreadable without its row, and is swept later.
pub(crate) fn remove(shelf: &Shelf, pointers: &[Pointer]) {
    for name in pointers.iter().flat_map(|pointer| [format!("{pointer}{EXTRACTED}"), pointer.to_string()]) {
        if let Err(error) = shelf.remove(&name) {
            tracing::warn!(%error, "the file of a purged blob stays for now");
        }
    }
}
