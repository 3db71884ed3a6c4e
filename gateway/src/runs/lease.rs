//! A file that counts only while its process lives. The system drops its lock however that process ends.

use std::{
    fs::{self, DirBuilder, File, TryLockError},
    io::{self, Write},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use uuid::Uuid;

pub struct Lease {
    path: PathBuf,
    _locked: File,
}

impl Lease {
    pub(super) fn take(folder: &Path, id: Uuid, content: &[u8]) -> io::Result<Self> {
        create(folder)?;
        // It gets its name only once it is locked and written, so nobody takes it for a dead one.
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.as_file().try_lock()?;
        file.write_all(content)?;
        let path = folder.join(id.to_string());
        Ok(Self { _locked: file.persist(&path)?, path })
    }

    pub(super) fn is_held(folder: &Path, id: Uuid) -> bool {
        File::open(folder.join(id.to_string()))
            .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    /// The content of each lease in `folder` that is held, in order of id. The others are removed.
    pub(super) fn held(folder: &Path) -> io::Result<Vec<Vec<u8>>> {
        create(folder)?;
        let mut ids: Vec<Uuid> = fs::read_dir(folder)?
            .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
            .collect();
        ids.sort();
        let content = |id: Uuid| match (folder.join(id.to_string()), Self::is_held(folder, id)) {
            (path, true) => fs::read(path).ok(),
            (path, false) => fs::remove_file(path).ok().and(None),
        };
        Ok(ids.into_iter().filter_map(content).collect())
    }

    pub(super) fn give_up(&self) -> io::Result<()> {
        fs::remove_file(&self.path)
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        // Without its lock it counts for nothing, whether or not this works.
        _ = self.give_up();
    }
}

fn create(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)
}
