//! Where the files of blobs lie. They never pass through the writer, so a large one holds up no exchange's record.

use std::{
    fs::{self, DirBuilder, File},
    io::{self, Write},
    ops::Range,
    os::unix::fs::{DirBuilderExt, FileExt},
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use jiff::Timestamp;
use tempfile::NamedTempFile;

use super::files::{CHUNKS_PER_SYNC, SEALED_BYTES};
use crate::{
    Error,
    database::{Connection, Database, Engine, bytes},
};

/// A file without a blob that is younger than this may be about to get one.
const UPLOAD_TIME: Duration = Duration::from_secs(60 * 60);

#[derive(Clone)]
pub(crate) enum Shelf {
    Folder(PathBuf),
    Table(Arc<Database>),
}

/// A file that is being written. If it gets no name, it is deleted at once from a folder, and swept from a table.
pub(super) enum Unnamed {
    File(NamedTempFile),
    Row(Arc<Database>, i64),
}

/// Sees each chunk, with its number.
type Visit<'a> = &'a mut dyn FnMut(usize, &[u8]) -> Result<(), Error>;

impl Shelf {
    pub(crate) fn of(database: &Arc<Database>) -> Self {
        match &database.engine {
            Engine::Sqlite(files) => Self::Folder(files.blobs()),
            Engine::Postgres(_) => Self::Table(database.clone()),
        }
    }

    pub(super) fn start(&self) -> Result<Unnamed, Error> {
        match self {
            Self::Folder(folder) => {
                let made = DirBuilder::new().recursive(true).mode(0o700).create(folder);
                made.and_then(|()| NamedTempFile::new_in(folder))
                    .map(Unnamed::File)
                    .map_err(Error::file(folder))
            }
            Self::Table(database) => {
                let (sql, now) =
                    ("INSERT INTO files (created) VALUES (?) RETURNING id", Timestamp::now().as_second());
                let id = database.read(|connection| connection.one(sql, [now], |row| row.get(0)))?;
                Ok(Unnamed::Row(database.clone(), id.ok_or(Error::Damaged)?))
            }
        }
    }

    pub(super) fn has(&self, name: &str) -> Result<bool, Error> {
        match self {
            Self::Folder(folder) => folder.join(name).try_exists().map_err(Error::file(folder)),
            Self::Table(database) => database.read(|connection| {
                Ok(connection.one("SELECT 1 FROM files WHERE name = ?", [name], |_| Ok(()))?.is_some())
            }),
        }
    }

    /// Visits as many of `chunks` as the file has. Where it ends after a full one, an empty one follows.
    pub(super) fn read(&self, name: &str, chunks: Range<usize>, visit: Visit<'_>) -> Result<(), Error> {
        match self {
            Self::Folder(folder) => {
                let (path, mut sealed) = (folder.join(name), vec![0; SEALED_BYTES]);
                let file = File::open(&path).map_err(Error::file(&path))?;
                let length = file.metadata().map_err(Error::file(&path))?.len() as usize;
                (chunks.start..chunks.end.min(length / SEALED_BYTES + 1)).try_for_each(|number| {
                    let chunk = &mut sealed[..SEALED_BYTES.min(length - number * SEALED_BYTES)];
                    file.read_exact_at(chunk, (number * SEALED_BYTES) as u64).map_err(Error::file(&path))?;
                    visit(number, chunk)
                })
            }
            Self::Table(database) => database.read(|connection| read_rows(connection, name, chunks, visit)),
        }
    }

    /// Returns whether the file was there to be copied.
    pub(crate) fn copy(&self, name: &str, to: &Self) -> Result<bool, Error> {
        let (copy, mut chunks, mut written) = (to.start()?, Vec::new(), 0);
        let read = self.read(name, 0..usize::MAX, &mut |_, sealed| {
            chunks.push(sealed.to_vec());
            if chunks.len() == CHUNKS_PER_SYNC {
                copy.append(written, &std::mem::take(&mut chunks))?;
                written += CHUNKS_PER_SYNC;
            }
            Ok(())
        });
        match read {
            Err(_) if !self.has(name)? => Ok(false),
            read => read
                .and_then(|()| copy.append(written, &chunks))
                .and_then(|()| copy.name(name))
                .map(|()| true),
        }
    }

    pub(super) fn remove(&self, name: &str) -> Result<(), Error> {
        match self {
            Self::Folder(folder) => match fs::remove_file(folder.join(name)) {
                Err(error) if error.kind() != io::ErrorKind::NotFound => Err(Error::file(folder)(error)),
                _ => Ok(()),
            },
            Self::Table(database) => database
                .read(|connection| connection.run("DELETE FROM files WHERE name = ?", [name]).map(drop)),
        }
    }

    pub(crate) fn sweep(&self, connection: &Connection) -> Result<(), Error> {
        let Self::Folder(folder) = self else {
            let sql = "DELETE FROM files WHERE created < ?
                       AND NOT EXISTS (SELECT 1 FROM blobs WHERE pointer = split_part(name, '.', 1))";
            return connection
                .run(sql, [Timestamp::now().as_second() - UPLOAD_TIME.as_secs() as i64])
                .map(drop);
        };
        for file in fs::read_dir(folder).into_iter().flatten().flatten() {
            let (path, age) =
                (file.path(), file.metadata().and_then(|file| file.modified()).map(|time| time.elapsed()));
            let pointer = path.file_stem().unwrap_or_default().to_string_lossy();
            if matches!(age, Ok(Ok(age)) if age > UPLOAD_TIME)
                && connection.one("SELECT 1 FROM blobs WHERE pointer = ?", [pointer], |_| Ok(()))?.is_none()
            {
                fs::remove_file(&path).map_err(Error::file(&path))?;
            }
        }
        Ok(())
    }
}

impl Unnamed {
    /// Blocks until `chunks`, which are numbered from `first`, are on disk.
    pub(super) fn append(&self, first: usize, chunks: &[Vec<u8>]) -> Result<(), Error> {
        match self {
            Self::File(file) => {
                let written = chunks.iter().try_for_each(|chunk| file.as_file().write_all(chunk));
                written.and_then(|()| file.as_file().sync_data()).map_err(Error::file(file.path()))
            }
            Self::Row(database, id) => {
                let rows: Vec<_> = (first..).zip(chunks).map(|(number, chunk)| (id, number, chunk)).collect();
                database.read(|connection| {
                    connection.run_each("INSERT INTO chunks VALUES (?, ?, ?)", &rows).map(drop)
                })
            }
        }
    }

    /// Two nodes may extract the same text at once, and either's file will do.
    pub(super) fn name(&self, name: &str) -> Result<(), Error> {
        match self {
            Self::File(file) => {
                let (path, folder) = (file.path().with_file_name(name), file.path().with_file_name(""));
                fs::rename(file.path(), &path)
                    .and_then(|()| File::open(folder)?.sync_data())
                    .map_err(Error::file(path))
            }
            Self::Row(database, id) => {
                let named = database
                    .read(|connection| connection.run("UPDATE files SET name = ? WHERE id = ?", (name, id)));
                if named.is_err() && Shelf::Table(database.clone()).has(name)? {
                    Ok(())
                } else {
                    named.map(drop)
                }
            }
        }
    }
}

fn read_rows(
    connection: &Connection,
    name: &str,
    chunks: Range<usize>,
    visit: Visit<'_>,
) -> Result<(), Error> {
    let sql = "SELECT id, (SELECT count(*) FROM chunks WHERE file = id AND length(sealed) = ?) FROM files WHERE name = ?";
    let found =
        connection.one(sql, (SEALED_BYTES, name), |row| Ok((row.get::<i64>(0)?, row.get::<usize>(1)?)))?;
    let (file, full) = found.ok_or_else(|| Error::Missing(name.into()))?;
    (chunks.start..chunks.end.min(full + 1)).try_for_each(|number| {
        let sql = "SELECT sealed FROM chunks WHERE file = ? AND number = ?";
        connection.one(sql, (file, number), |row| visit(number, bytes(row, 0)?))?.ok_or(Error::Damaged)
    })
}
