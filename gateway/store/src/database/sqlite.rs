//! The SQLite file of a single machine.

use std::{
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::Duration,
};

use rusqlite::{Connection, OpenFlags, TransactionBehavior, params_from_iter, types::ValueRef};

use super::{Row, Visit, migrations_after};
use crate::{Error, Use};

const BUSY_TIMEOUT: Duration = Duration::from_secs(3);

pub(crate) struct Files {
    /// The database and its write-ahead log, each with the inode that it had when opened.
    paths: [(PathBuf, u64); 2],
    /// SQLite deletes that log when the last connection closes.
    _keeps_log: parking_lot::Mutex<Connection>,
}

impl Files {
    pub(crate) fn open(path: PathBuf) -> Result<Self, Error> {
        let mut connection = connect(&path)?;
        connection.pragma_update(None, "journal_mode", "wal")?;
        migrate(&mut connection)?;
        // SQLite puts its log beside the file that a link leads to.
        let log = PathBuf::from(format!("{}-wal", connection.path().unwrap_or_default()));
        let with_inode =
            |path: PathBuf| fs::metadata(&path).map_err(Error::file(&path)).map(|file| (path, file.ino()));
        Ok(Self { paths: [with_inode(path)?, with_inode(log)?], _keeps_log: connection.into() })
    }

    pub(super) fn connect(&self) -> Result<Connection, Error> {
        connect(&self.paths[0].0)
    }

    /// The folder of the quarantine's files.
    pub(crate) fn blobs(&self) -> PathBuf {
        self.beside("quarantine")
    }

    pub(super) fn beside(&self, name: &str) -> PathBuf {
        self.paths[0].0.with_file_name(name)
    }

    /// A commit is seen only once it is synced, except one that SQLite recovers from a process that was killed.
    pub(crate) fn sync_recovered(&self) -> Result<(), Error> {
        let (log, _) = &self.paths[1];
        fs::File::open(log).and_then(|file| file.sync_data()).map_err(Error::file(log))
    }

    /// SQLite goes on writing to a deleted file, and those records would be lost with the process.
    pub(crate) fn check(&self) -> Result<(), Error> {
        let is_gone =
            |(path, inode): &&(PathBuf, u64)| !fs::metadata(path).is_ok_and(|file| file.ino() == *inode);
        self.paths.iter().find(is_gone).map_or(Ok(()), |(path, _)| Err(Error::Replaced(path.clone())))
    }
}

pub(crate) fn prepare_writer(connection: &mut Connection, purpose: Use) -> Result<(), Error> {
    if purpose == Use::Exchanges {
        return Ok(connection.busy_handler(Some(wait::<{ Use::Exchanges.patience_ms() }>))?);
    }
    connection.busy_handler(Some(wait::<{ Use::Commands.patience_ms() }>))?;
    // An import touches pages all over the indexes. With these it reads and copies each less often.
    Ok(connection.execute_batch("PRAGMA cache_size = -524288; PRAGMA wal_autocheckpoint = 65536;")?)
}

pub(super) fn run_each(
    connection: &Connection,
    sql: &str,
    rows: &mut dyn Iterator<Item = Vec<ValueRef<'_>>>,
) -> Result<Vec<usize>, Error> {
    let mut statement = connection.prepare_cached(sql)?;
    rows.map(|params| Ok(statement.execute(params_from_iter(params))?)).collect()
}

pub(super) fn visit(
    connection: &Connection,
    sql: &str,
    params: &[ValueRef<'_>],
    visit: Visit<'_>,
) -> Result<(), Error> {
    let mut statement = connection.prepare_cached(sql)?;
    let mut rows = statement.query(params_from_iter(params))?;
    while let Some(row) = rows.next()?
        && visit(&Row::Sqlite(row))?
    {}
    Ok(())
}

/// SQLite's own waits grow long, and would miss the gaps between the transactions of an import.
fn wait<const MILLISECONDS: i32>(waited: i32) -> bool {
    std::thread::sleep(Duration::from_millis(1));
    waited < MILLISECONDS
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
         PRAGMA cache_size = -16384; PRAGMA foreign_keys = ON;",
    )?;
    Ok(connection)
}

fn migrate(connection: &mut Connection) -> Result<(), Error> {
    let format: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    for (step, migration) in migrations_after(format)? {
        let tx = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        tx.execute_batch(&migration.shared.replace(" BOOLEAN", " INTEGER"))?;
        tx.execute_batch(migration.sqlite)?;
        tx.pragma_update(None, "user_version", step)?;
        tx.commit()?;
    }
    Ok(())
}
