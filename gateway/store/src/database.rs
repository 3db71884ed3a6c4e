//! Connections to the SQLite file, and its migrations.

use std::{
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    str::FromStr,
    time::Duration,
};

use parking_lot::Mutex;
use rusqlite::{Connection, OpenFlags, OptionalExtension, Params, Row, TransactionBehavior};

use crate::Error;

/// Format `n` is what the first `n` of these make. A released one never changes.
const MIGRATIONS: [&str; 1] = [include_str!("../migrations/1.sql")];
const BUSY_TIMEOUT: Duration = Duration::from_secs(3);
const MAX_IDLE_READERS: usize = 16;

pub(crate) struct Database {
    /// The database and its write-ahead log, each with the inode that it had when opened.
    files: [(PathBuf, u64); 2],
    readers: Mutex<Vec<Connection>>,
}

impl Database {
    pub(crate) fn open(path: PathBuf) -> Result<Self, Error> {
        let mut connection = connect(&path)?;
        connection.pragma_update(None, "journal_mode", "wal")?;
        migrate(&mut connection)?;
        // SQLite puts its log beside the file that a link leads to.
        let log = PathBuf::from(format!("{}-wal", connection.path().unwrap_or_default()));
        let with_inode =
            |path: PathBuf| fs::metadata(&path).map_err(Error::file(&path)).map(|file| (path, file.ino()));
        Ok(Self { files: [with_inode(path)?, with_inode(log)?], readers: Mutex::new(vec![connection]) })
    }

    pub(crate) fn connect(&self) -> Result<Connection, Error> {
        connect(&self.files[0].0)
    }

    pub(crate) fn read<T>(&self, read: impl FnOnce(&Connection) -> Result<T, Error>) -> Result<T, Error> {
        let idle = self.readers.lock().pop();
        let connection = idle.map_or_else(|| self.connect(), Ok)?;
        let result = read(&connection);
        let mut readers = self.readers.lock();
        if readers.len() < MAX_IDLE_READERS {
            readers.push(connection);
        }
        result
    }

    /// A commit is seen only once it is synced, except one that SQLite recovers from a process that was killed.
    pub(crate) fn sync_recovered(&self) -> Result<(), Error> {
        let (log, _) = &self.files[1];
        fs::File::open(log).and_then(|file| file.sync_data()).map_err(Error::file(log))
    }

    /// SQLite goes on writing to a deleted file, and those records would be lost with the process.
    pub(crate) fn check_files(&self) -> Result<(), Error> {
        let is_gone =
            |(path, inode): &&(PathBuf, u64)| !fs::metadata(path).is_ok_and(|file| file.ino() == *inode);
        self.files.iter().find(is_gone).map_or(Ok(()), |(path, _)| Err(Error::Replaced(path.clone())))
    }
}

/// Cached statements whose rows may fail with the store's own errors.
pub(crate) trait Queries {
    fn run(&self, sql: &str, params: impl Params) -> Result<usize, Error>;

    fn one<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnOnce(&Row<'_>) -> Result<T, Error>,
    ) -> Result<Option<T>, Error>;

    fn all<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row<'_>) -> Result<T, Error>,
    ) -> Result<Vec<T>, Error>;
}

impl Queries for Connection {
    fn run(&self, sql: &str, params: impl Params) -> Result<usize, Error> {
        Ok(self.prepare_cached(sql)?.execute(params)?)
    }

    fn one<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnOnce(&Row<'_>) -> Result<T, Error>,
    ) -> Result<Option<T>, Error> {
        self.prepare_cached(sql)?.query_row(params, |row| Ok(read(row))).optional()?.transpose()
    }

    fn all<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row<'_>) -> Result<T, Error>,
    ) -> Result<Vec<T>, Error> {
        self.prepare_cached(sql)?.query_and_then(params, read)?.collect()
    }
}

/// SQLite's own waits grow long, and would miss the gaps between the transactions of an import.
pub(crate) fn wait<const MILLISECONDS: i32>(waited: i32) -> bool {
    std::thread::sleep(Duration::from_millis(1));
    waited < MILLISECONDS
}

pub(crate) fn bytes<'r>(row: &'r Row<'_>, column: usize) -> Result<&'r [u8], Error> {
    row.get_ref(column)?.as_bytes().map_err(|_| Error::Damaged)
}

pub(crate) fn parsed<T: FromStr>(row: &Row<'_>, column: usize) -> Result<T, Error> {
    row.get_ref(column)?.as_str().ok().and_then(|text| text.parse().ok()).ok_or(Error::Damaged)
}

fn connect(path: &Path) -> Result<Connection, Error> {
    let connection = Connection::open_with_flags(
        path,
        OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX,
    )?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    connection.set_prepared_statement_cache_capacity(128);
    connection.execute_batch(
        "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY;
         PRAGMA cache_size = -16384;",
    )?;
    Ok(connection)
}

fn migrate(connection: &mut Connection) -> Result<(), Error> {
    let format: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    for (step, sql) in (format + 1..).zip(MIGRATIONS.get(format as usize..).ok_or(Error::Newer(format))?) {
        let tx = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        tx.execute_batch(sql)?;
        tx.pragma_update(None, "user_version", step)?;
        tx.commit()?;
    }
    Ok(())
}
