//! The state folder: its master key and its database, which exist together or not at all.

use std::{
    fs::{self, DirBuilder, File, Permissions, TryLockError},
    io::{self, Write},
    os::unix::fs::{DirBuilderExt, PermissionsExt},
    path::Path,
    time::Instant,
};

use zeroize::Zeroizing;

use crate::{
    Error,
    crypto::{Secret, new_secret},
    database::{Connection, Database, Engine, LOCK_PATIENCE, LOCK_RETRY, sqlite::Files},
    keys::Ring,
};

pub(crate) const MASTER_KEY: &str = "master.key";
/// The master key while the state is being made. No record exists until it takes its real name.
const UNFINISHED_KEY: &str = "master.key.new";
/// The master key that a rotation is putting in place.
const NEXT_KEY: &str = "master.key.next";
pub(crate) const DATABASE: &str = "maskgate.db";

pub(crate) fn open(folder: &Path) -> Result<(Database, Ring), Error> {
    let _only_process = lock(folder)?;
    let (key_file, database_file) = (folder.join(MASTER_KEY), folder.join(DATABASE));
    let has_database = fs::metadata(&database_file).is_ok_and(|file| file.len() > 0);
    match (key_file.exists(), has_database) {
        (true, true) => check_log(folder)?,
        (true, false) => return Err(Error::Missing(database_file)),
        (false, true) if !folder.join(UNFINISHED_KEY).exists() => return Err(Error::Missing(key_file)),
        (false, _) => create(folder)?,
    }
    let database = database(folder)?;
    let (_, ring) = database.read(|connection| KeyFiles::settle(folder, connection))?;
    Ok((database, ring))
}

/// SQLite makes the index of its write-ahead log after the log, and removes it first. Without the log, it
/// would silently go back to an earlier state.
fn check_log(folder: &Path) -> Result<(), Error> {
    let [log, index] = ["wal", "shm"].map(|ending| folder.join(format!("{DATABASE}-{ending}")));
    if !log.exists() && index.exists() { Err(Error::Missing(log)) } else { Ok(()) }
}

pub(crate) fn database(folder: &Path) -> Result<Database, Error> {
    Ok(Database::new(Engine::Sqlite(Files::open(folder.join(DATABASE))?)))
}

pub(crate) fn new_database(folder: &Path) -> Result<Database, Error> {
    // SQLite gives its side files the mode of this one, and discards stale ones beside an empty database.
    write_private(&folder.join(DATABASE), b"").map_err(Error::file(folder))?;
    database(folder)
}

pub(crate) fn has_state(folder: &Path) -> bool {
    folder.join(DATABASE).exists()
}

/// The master key's file, and the one beside it during a rotation.
pub(crate) struct KeyFiles;

impl KeyFiles {
    pub(crate) fn prepare(folder: &Path) -> Result<Secret, Error> {
        new_key_file(&folder.join(NEXT_KEY))
    }

    /// Opens the ring with whichever file fits it. This needs no lock while `connection` is writing.
    pub(crate) fn open_ring(folder: &Path, connection: &Connection) -> Result<(Secret, Ring), Error> {
        // In this order, a rename between the two reads hides neither key.
        let open = |name| {
            read_key(&folder.join(name)).and_then(|key| Ring::read(connection, &key).map(|ring| (key, ring)))
        };
        open(NEXT_KEY).or_else(|_| open(MASTER_KEY))
    }

    /// Opens the ring, and finishes or abandons any rotation. The folder must be locked.
    pub(crate) fn settle(folder: &Path, connection: &Connection) -> Result<(Secret, Ring), Error> {
        let ((master, ring), next) = (Self::open_ring(folder, connection)?, folder.join(NEXT_KEY));
        match read_key(&next) {
            Ok(key) if key == master => rename(folder, &next)?,
            Ok(_) => {
                // A commit whose sync failed may still lie in the write-ahead log, where recovery from a crash
                // would find it, sealed under this key. Only a later commit makes sure that it never counts.
                ring.write(connection, &master)?;
                fs::remove_file(&next).map_err(Error::file(&next))?;
            }
            Err(_) => {}
        }
        Ok((master, ring))
    }
}

/// Replaces `path` with a file that only its owner can read. A crash leaves the old file or the new one.
pub fn write_private(path: &Path, content: &[u8]) -> io::Result<()> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(content)?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    File::open(folder)?.sync_all()
}

/// Blocks until no other process has `folder` locked, or patience runs out. The lock lasts as long as the file.
pub fn lock_folder(folder: &Path) -> Result<File, Error> {
    let (handle, start) = (File::open(folder).map_err(Error::file(folder))?, Instant::now());
    loop {
        match handle.try_lock() {
            Ok(()) => return Ok(handle),
            Err(TryLockError::Error(error)) => return Err(Error::file(folder)(error)),
            Err(_) if start.elapsed() > LOCK_PATIENCE => {
                return Err(Error::Locked(folder.display().to_string()));
            }
            Err(TryLockError::WouldBlock) => std::thread::sleep(LOCK_RETRY),
        }
    }
}

/// Locks the folder of a state, which it makes if need be.
pub(crate) fn lock(folder: &Path) -> Result<File, Error> {
    make_private(folder).map_err(Error::file(folder))?;
    lock_folder(folder)
}

fn make_private(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    // A folder that holds other files is not ours to close off. Our own files in it are private anyway.
    if fs::read_dir(folder)?.next().is_none() {
        fs::set_permissions(folder, Permissions::from_mode(0o700))?;
    }
    Ok(())
}

fn create(folder: &Path) -> Result<(), Error> {
    let unfinished = folder.join(UNFINISHED_KEY);
    let master = new_key_file(&unfinished)?;
    Ring::new()?.write(&new_database(folder)?.connect()?, &master)?;
    rename(folder, &unfinished)
}

fn new_key_file(path: &Path) -> Result<Secret, Error> {
    new_secret().and_then(|key| write_key(path, &key).map(|()| key))
}

pub(crate) fn write_key(path: &Path, key: &Secret) -> Result<(), Error> {
    write_private(path, Zeroizing::new(hex::encode(&key[..]) + "\n").as_bytes()).map_err(Error::file(path))
}

fn read_key(path: &Path) -> Result<Secret, Error> {
    let (mut key, text) = (Secret::default(), Zeroizing::new(fs::read(path).map_err(Error::file(path))?));
    hex::decode_to_slice(text.trim_ascii(), &mut key[..]).map(|()| key).map_err(|_| Error::Damaged)
}

fn rename(folder: &Path, key_file: &Path) -> Result<(), Error> {
    fs::rename(key_file, folder.join(MASTER_KEY))
        .and_then(|()| File::open(folder)?.sync_all())
        .map_err(Error::file(folder))
}
