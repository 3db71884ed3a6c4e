//! The files of blobs. They are kept out of the database, so that a large one holds up no exchange's record.
//!
//! A file is a row of sealed chunks. The last is short, if need be empty, so a cut file does not open.

use std::{
    fs::{self, DirBuilder, File},
    io::{self, Write},
    ops::Range,
    os::unix::fs::{DirBuilderExt, FileExt},
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant},
};

use maskgate_schemas::Pointer;
use tempfile::NamedTempFile;

use crate::{
    Error,
    crypto::{SEAL_OVERHEAD, SealKey, Secret},
};

const CHUNK_BYTES: usize = 64 << 10;
const SEALED_BYTES: usize = CHUNK_BYTES + SEAL_OVERHEAD;
/// A sync of the database may have to wait for what else is unsynced, so that is kept to this many chunks.
const CHUNKS_PER_SYNC: usize = 16;
/// After each sync, the disk is left to exchanges for this many times as long, up to a limit.
const REST_FACTOR: u32 = 3;
const MAX_REST: Duration = Duration::from_millis(50);

/// One of a blob's files: its bytes, or the text that was extracted from them.
#[derive(Clone)]
pub struct Content {
    path: PathBuf,
    /// The file's name, which each chunk is bound to.
    name: String,
    key: Arc<SealKey>,
}

/// A file that is being written. Dropping it deletes it.
pub struct Draft {
    content: Content,
    file: NamedTempFile,
    unsealed: Vec<u8>,
    chunks: usize,
}

impl Content {
    pub(super) fn new(folder: &Path, pointer: &Pointer, key: &Secret) -> Result<Self, Error> {
        Ok(Self {
            path: folder.join(pointer.as_str()),
            name: pointer.to_string(),
            key: Arc::new(SealKey::new(key)?),
        })
    }

    pub fn extracted(&self) -> Self {
        Self {
            path: self.path.with_extension("text"),
            name: format!("{}.text", self.name),
            key: self.key.clone(),
        }
    }

    pub fn is_extracted(&self) -> bool {
        self.path.extension().is_some()
    }

    pub fn exists(&self) -> bool {
        self.path.exists()
    }

    pub fn draft(&self) -> Result<Draft, Error> {
        let folder = self.path.with_file_name("");
        let file = DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&folder)
            .and_then(|()| NamedTempFile::new_in(&folder));
        Ok(Draft {
            content: self.clone(),
            file: file.map_err(Error::file(folder))?,
            unsealed: Vec::new(),
            chunks: 0,
        })
    }

    /// Blocks while it reads as much of `range` as there is.
    pub fn read(&self, range: Range<usize>) -> Result<Vec<u8>, Error> {
        let (file, mut sealed, mut plain) = (self.open()?, vec![0; SEALED_BYTES], Vec::new());
        let length = file.metadata().map_err(Error::file(&self.path))?.len() as usize;
        let first = range.start / CHUNK_BYTES;
        for number in first..range.end.div_ceil(CHUNK_BYTES).min(length / SEALED_BYTES + 1) {
            let chunk = &mut sealed[..SEALED_BYTES.min(length - number * SEALED_BYTES)];
            file.read_exact_at(chunk, (number * SEALED_BYTES) as u64).map_err(Error::file(&self.path))?;
            plain.extend_from_slice(&self.key.open(&self.place(number), chunk)?);
        }
        plain.drain(..plain.len().min(range.start - first * CHUNK_BYTES));
        plain.truncate(range.len());
        Ok(plain)
    }

    pub(crate) fn open(&self) -> Result<File, Error> {
        File::open(&self.path).map_err(Error::file(&self.path))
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
            if self.chunks.is_multiple_of(CHUNKS_PER_SYNC) {
                let start = Instant::now();
                self.sync(self.file.path()).await?;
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
        self.sync(self.file.path()).await?;
        self.file.disable_cleanup(true);
        fs::rename(self.file.path(), &self.content.path).map_err(Error::file(&self.content.path))?;
        self.sync(&self.content.path.with_file_name("")).await.map(|()| self.content)
    }

    fn seal(&mut self) -> Result<(), Error> {
        let sealed = self.content.key.seal(&self.content.place(self.chunks), &self.unsealed)?;
        self.unsealed.clear();
        self.chunks += 1;
        self.file.write_all(&sealed).map_err(Error::file(&self.content.path))
    }

    async fn sync(&self, path: &Path) -> Result<(), Error> {
        let path = path.to_owned();
        let sync = move || File::open(&path).and_then(|file| file.sync_data()).map_err(Error::file(path));
        tokio::task::spawn_blocking(sync).await.map_err(|_| Error::Stopped)?
    }
}

/// A file that stays behind is unreadable without its row, and is swept later.
pub(crate) fn remove(folder: &Path, pointers: &[Pointer]) {
    for path in pointers.iter().map(|pointer| folder.join(pointer.as_str())) {
        for removed in [fs::remove_file(path.with_extension("text")), fs::remove_file(path)] {
            if let Some(error) = removed.err().filter(|error| error.kind() != io::ErrorKind::NotFound) {
                tracing::warn!(%error, "the file of a purged blob stays for now");
            }
        }
    }
}
