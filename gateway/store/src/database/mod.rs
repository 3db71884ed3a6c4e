//! One way to ask either database. Statements are written in the SQL that both know, with `?` for parameters.

mod locks;
pub(crate) mod postgres;
pub(crate) mod sqlite;
mod values;

use std::time::Duration;

use maskgate_schemas::Listing;
use parking_lot::{Condvar, Mutex};
use rusqlite::types::{Value, ValueRef};

pub(crate) use self::{
    locks::{Claim, Guard, LOCK_PATIENCE, LOCK_RETRY, Lock},
    values::{Param, Params, Row, bytes, parsed},
};
use crate::{Error, page_size};

/// Format `n` is what the first `n` of these make. A released one never changes.
const MIGRATIONS: [Migration; 1] = [Migration {
    shared: include_str!("../../migrations/1.sql"),
    sqlite: include_str!("../../migrations/1.sqlite.sql"),
    postgres: include_str!("../../migrations/1.postgres.sql"),
}];
/// How many connections for reading a process keeps. On PostgreSQL it opens no more.
const READERS: usize = 12;
const SCAN_ROWS: usize = 1000;
const READER_PATIENCE: Duration = Duration::from_secs(10);

struct Migration {
    shared: &'static str,
    sqlite: &'static str,
    postgres: &'static str,
}

pub(crate) struct Database {
    pub(crate) engine: Engine,
    readers: Mutex<Readers>,
    returned: Condvar,
}

pub(crate) enum Engine {
    Sqlite(sqlite::Files),
    Postgres(postgres::Server),
}

#[derive(Default)]
struct Readers {
    idle: Vec<Connection>,
    lent: usize,
}

pub(crate) enum Connection {
    Sqlite(rusqlite::Connection),
    Postgres(Box<postgres::Session>),
}

/// Sees each row, and says whether to go on.
type Visit<'a> = &'a mut dyn FnMut(&Row<'_>) -> Result<bool, Error>;

impl Database {
    pub(crate) fn new(engine: Engine) -> Self {
        Self { engine, readers: Mutex::default(), returned: Condvar::new() }
    }

    /// Whether other machines may use it too.
    pub(crate) fn is_remote(&self) -> bool {
        matches!(self.engine, Engine::Postgres(_))
    }

    pub(crate) fn connect(&self) -> Result<Connection, Error> {
        match &self.engine {
            Engine::Sqlite(files) => files.connect().map(Connection::Sqlite),
            Engine::Postgres(server) => Ok(Connection::Postgres(Box::new(server.session()?))),
        }
    }

    /// Each statement sees all that was committed before it, and is committed by itself.
    pub(crate) fn read<T>(&self, read: impl FnOnce(&Connection) -> Result<T, Error>) -> Result<T, Error> {
        if self.is_remote() { tokio::task::block_in_place(|| self.lend(read)) } else { self.lend(read) }
    }

    fn lend<T>(&self, read: impl FnOnce(&Connection) -> Result<T, Error>) -> Result<T, Error> {
        let mut readers = self.readers.lock();
        let is_full = |readers: &mut Readers| self.is_remote() && readers.lent >= READERS;
        if self.returned.wait_while_for(&mut readers, is_full, READER_PATIENCE).timed_out() {
            return Err(Error::Database("every connection to it is busy".into()));
        }
        let connection = readers.idle.pop().map_or_else(|| self.connect(), Ok)?;
        readers.lent += 1;
        drop(readers);
        let result = read(&connection);
        let mut readers = self.readers.lock();
        readers.lent -= 1;
        if readers.idle.len() < READERS {
            readers.idle.push(connection);
        }
        self.returned.notify_one();
        result
    }
}

impl Connection {
    /// Returns how many rows it changed.
    pub(crate) fn run(&self, sql: &str, params: impl Params) -> Result<usize, Error> {
        Ok(self.run_each(sql, &[params])?.into_iter().sum())
    }

    /// Runs one statement for each of `rows`, without waiting in between.
    pub(crate) fn run_each(&self, sql: &str, rows: &[impl Params]) -> Result<Vec<usize>, Error> {
        let mut rows = rows.iter().map(Params::list);
        match self {
            _ if rows.len() == 0 => Ok(Vec::new()),
            Self::Sqlite(connection) => sqlite::run_each(connection, sql, &mut rows),
            Self::Postgres(session) => session.run_each(sql, &rows.collect::<Vec<_>>()),
        }
    }

    pub(crate) fn one<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnOnce(&Row<'_>) -> Result<T, Error>,
    ) -> Result<Option<T>, Error> {
        let (mut read, mut first) = (Some(read), None);
        self.visit(sql, &params.list(), true, &mut |row| {
            first = read.take().map(|read| read(row)).transpose()?;
            Ok(false)
        })?;
        Ok(first)
    }

    pub(crate) fn all<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row<'_>) -> Result<T, Error>,
    ) -> Result<Vec<T>, Error> {
        self.collect(sql, &params.list(), read)
    }

    /// One page of what `sql` selects in order. `cursor` gives the place after an item.
    pub(crate) fn page<T>(
        &self,
        sql: &str,
        params: impl Params,
        limit: Option<u32>,
        read: impl FnMut(&Row<'_>) -> Result<T, Error>,
        cursor: impl Fn(&T) -> String,
    ) -> Result<Listing<T>, Error> {
        let (limit, one_more, mut params) = (page_size(limit) as usize, page_size(limit) + 1, params.list());
        let sql = format!("{sql} LIMIT ?{}", params.len() + 1);
        params.push(one_more.value());
        let mut items = self.collect(&sql, &params, read)?;
        let has_more = items.len() > limit;
        items.truncate(limit);
        Ok(Listing { next: items.last().filter(|_| has_more).map(cursor), items })
    }

    /// Starts a transaction once `claim` is free, and returns the number of the log that it may append to.
    pub(crate) fn begin(&self, claim: &Claim) -> Result<u16, Error> {
        match self {
            Self::Sqlite(_) => self.run("BEGIN IMMEDIATE", []).map(|_| 0),
            Self::Postgres(session) => session.begin(claim),
        }
    }

    /// Starts a transaction that sees the database as it is at its first read, and holds up no writer.
    pub(crate) fn begin_reading(&self) -> Result<(), Error> {
        match self {
            Self::Sqlite(_) => self.run("BEGIN", []).map(drop),
            Self::Postgres(session) => session.begin_reading(),
        }
    }

    /// Shows `each` all rows of `table`, some at a time. It must run in a transaction.
    pub(crate) fn scan(
        &self,
        table: &str,
        mut each: impl FnMut(Vec<Vec<Value>>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        if let Self::Postgres(_) = self {
            self.run(&format!("DECLARE all_{table} CURSOR FOR SELECT * FROM {table}"), [])?;
            let fetch = || self.all(&format!("FETCH {SCAN_ROWS} FROM all_{table}"), [], |row| row.values());
            let batches =
                std::iter::repeat_with(fetch).take_while(|rows| !rows.as_ref().is_ok_and(Vec::is_empty));
            return { batches }.try_for_each(|rows| each(rows?));
        }
        let mut rows = Vec::new();
        self.visit(&format!("SELECT * FROM {table}"), &[], false, &mut |row| {
            rows.push(row.values()?);
            if rows.len() == SCAN_ROWS { each(std::mem::take(&mut rows)).map(|()| true) } else { Ok(true) }
        })?;
        each(rows)
    }

    /// Returns once the transaction is on disk.
    pub(crate) fn commit(&self) -> Result<(), Error> {
        match self {
            Self::Sqlite(_) => self.run("COMMIT", []).map(drop),
            Self::Postgres(session) => session.end("COMMIT"),
        }
    }

    /// Ends any transaction.
    pub(crate) fn roll_back(&self) -> Result<(), Error> {
        match self {
            Self::Sqlite(connection) if connection.is_autocommit() => Ok(()),
            Self::Sqlite(_) => self.run("ROLLBACK", []).map(drop),
            // A session that cannot be told has been closed, which comes to the same.
            Self::Postgres(session) => session.end("ROLLBACK").or(Ok(())),
        }
    }

    fn collect<T>(
        &self,
        sql: &str,
        params: &[ValueRef<'_>],
        mut read: impl FnMut(&Row<'_>) -> Result<T, Error>,
    ) -> Result<Vec<T>, Error> {
        let mut all = Vec::new();
        self.visit(sql, params, false, &mut |row| read(row).map(|item| all.push(item)).map(|()| true))?;
        Ok(all)
    }

    fn visit(
        &self,
        sql: &str,
        params: &[ValueRef<'_>],
        only_first: bool,
        visit: Visit<'_>,
    ) -> Result<(), Error> {
        match self {
            Self::Sqlite(connection) => sqlite::visit(connection, sql, params, visit),
            Self::Postgres(session)
                if only_first && sql.starts_with("SELECT") && !sql.contains(" LIMIT ") =>
            {
                session.visit(&format!("{sql} LIMIT 1"), params, visit)
            }
            Self::Postgres(session) => session.visit(sql, params, visit),
        }
    }
}

/// The migrations that a database of this `format` lacks, each with the format that it makes.
fn migrations_after(format: u32) -> Result<impl Iterator<Item = (u32, &'static Migration)>, Error> {
    Ok((format + 1..).zip(MIGRATIONS.get(format as usize..).ok_or(Error::Newer(format))?))
}
