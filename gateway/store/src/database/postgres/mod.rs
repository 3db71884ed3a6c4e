//! A PostgreSQL database that many nodes share. A session blocks like SQLite does, and reconnects by itself.

mod dialect;
mod link;

use std::{
    cell::{Cell, RefCell},
    sync::Arc,
    time::Duration,
};

use futures_util::{TryStreamExt, future::try_join_all};
use rusqlite::types::ValueRef;
use tokio::runtime::{self, Runtime};
use tokio_postgres::{Config, SimpleQueryMessage};
use tokio_postgres_rustls::MakeRustlsConnect;

use self::link::Link;
use super::{Claim, Row, Visit, migrations_after, values::Wire};
use crate::{Error, Use};

/// How long a gateway waits for any answer. A command may ask for more work, and waits longer.
const EXCHANGE_TIMEOUT: Duration = Duration::from_secs(10);
const COMMAND_TIMEOUT: Duration = Duration::from_secs(600);

#[derive(Clone)]
pub(crate) struct Server(Arc<Settings>);

struct Settings {
    config: Config,
    tls: MakeRustlsConnect,
    purpose: Use,
}

pub(crate) struct Session {
    server: Server,
    /// Drives the link on the caller's thread, so that a statement wakes no other.
    runtime: Option<Runtime>,
    link: RefCell<Option<Link>>,
    in_transaction: Cell<bool>,
    /// The log that it last appended to.
    log: Cell<u16>,
}

impl Server {
    pub(crate) fn new(url: &str, tls: rustls::ClientConfig, purpose: Use) -> Result<Self, Error> {
        Ok(Self(Arc::new(Settings { config: link::config(url)?, tls: MakeRustlsConnect::new(tls), purpose })))
    }

    pub(crate) fn session(&self) -> Result<Session, Error> {
        let runtime = runtime::Builder::new_current_thread().enable_all().build();
        Ok(Session {
            server: self.clone(),
            runtime: Some(runtime.map_err(|error| Error::Database(error.to_string().into()))?),
            link: RefCell::default(),
            in_transaction: Cell::default(),
            log: Cell::default(),
        })
    }

    /// Brings the tables up to date. Of several nodes that start at once, one does and the others wait.
    pub(crate) fn migrate(&self) -> Result<(), Error> {
        let session = self.session()?;
        let exists = "SELECT 1 FROM pg_tables WHERE schemaname = current_schema() AND tablename = 'format'";
        let format = || match session.script(exists)? {
            Some(_) => session
                .script("SELECT number FROM format")?
                .and_then(|text| text.parse().ok())
                .ok_or(Error::Damaged),
            None => Ok(0),
        };
        if migrations_after(format()?)?.next().is_none() {
            return Ok(());
        }
        session.open(&Claim::All, "SET LOCAL lock_timeout = 0;")?;
        for (step, migration) in migrations_after(format()?)? {
            let (shared, own) = (dialect::schema(migration.shared), migration.postgres);
            session.script(&format!("{shared}{own} UPDATE format SET number = {step}"))?;
        }
        session.end("COMMIT")
    }
}

impl Session {
    pub(super) fn run_each(&self, sql: &str, rows: &[Vec<ValueRef<'_>>]) -> Result<Vec<usize>, Error> {
        let counts = self.call(async |link| {
            let statement = link.prepare(sql).await?;
            try_join_all(
                rows.iter()
                    .map(|params| link.client.execute_raw(&statement, params.iter().copied().map(Wire))),
            )
            .await
        });
        Ok(counts?.into_iter().map(|count| count as usize).collect())
    }

    pub(super) fn visit(&self, sql: &str, params: &[ValueRef<'_>], visit: Visit<'_>) -> Result<(), Error> {
        let rows: Vec<_> = self.call(async |link| {
            let statement = link.prepare(sql).await?;
            link.client.query_raw(&statement, params.iter().copied().map(Wire)).await?.try_collect().await
        })?;
        let mut outcomes = rows.iter().map(|row| visit(&Row::Postgres(row)));
        outcomes.find(|outcome| !matches!(outcome, Ok(true))).transpose().map(drop)
    }

    /// A log is its session's for as long as that lasts. A new session takes the first that is free.
    pub(super) fn begin(&self, claim: &Claim) -> Result<u16, Error> {
        let take = |log: u16| format!("SELECT pg_try_advisory_lock({});", dialect::lock("log", log));
        let is_taken = |answer: Option<String>| answer.as_deref() == Some("t");
        if !is_taken(self.open(claim, &take(self.log.get()))?) {
            let mut tries = (0..=u16::MAX)
                .map(|log| self.script(&take(log)).map(|answer| is_taken(answer).then_some(log)));
            self.log.set(tries.find_map(Result::transpose).ok_or(Error::Stopped)??);
        }
        Ok(self.log.get())
    }

    pub(super) fn begin_reading(&self) -> Result<(), Error> {
        let begun = self.script("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL idle_in_transaction_session_timeout = 0");
        self.in_transaction.set(true);
        begun.map(drop)
    }

    pub(super) fn end(&self, verb: &str) -> Result<(), Error> {
        let ended = if self.in_transaction.get() { self.script(verb).map(drop) } else { Ok(()) };
        self.in_transaction.set(false);
        ended
    }

    pub(super) fn try_lock(&self, (name, key): (&str, i32), is_shared: bool) -> Result<bool, Error> {
        let (mode, lock) = (if is_shared { "_shared" } else { "" }, dialect::lock(name, key));
        Ok(self.script(&format!("SELECT pg_try_advisory_lock{mode}({lock})"))?.as_deref() == Some("t"))
    }

    /// Each later statement sees what was committed while this one waited.
    fn open(&self, claim: &Claim, first: &str) -> Result<Option<String>, Error> {
        let all = dialect::lock("all", 0);
        let locks = match claim {
            Claim::All => format!("SELECT pg_advisory_xact_lock({all});"),
            Claim::Keys(keys) => {
                keys.iter().fold(format!("SELECT pg_advisory_xact_lock_shared({all});"), |locks, key| {
                    locks + &format!("SELECT pg_advisory_xact_lock({});", dialect::lock("key", key))
                })
            }
        };
        let answer = self.script(&format!("BEGIN ISOLATION LEVEL READ COMMITTED; {first} {locks}"));
        self.in_transaction.set(true);
        answer
    }

    /// Runs statements that have no parameters, and returns the first value that any gives.
    fn script(&self, sql: &str) -> Result<Option<String>, Error> {
        let messages = self.call(async |link| link.client.simple_query(sql).await)?;
        Ok(messages.iter().find_map(|message| match message {
            SimpleQueryMessage::Row(row) => row.get(0).map(Into::into),
            _ => None,
        }))
    }

    /// A link that was idle may have been closed long ago, so outside a transaction `work` gets a second try.
    fn call<T>(&self, work: impl AsyncFn(&Link) -> Result<T, tokio_postgres::Error>) -> Result<T, Error> {
        let (runtime, settings) = (self.runtime.as_ref().ok_or(Error::Stopped)?, &*self.server.0);
        let (idle, may_connect) = (self.link.take(), !self.in_transaction.get());
        let attempt = async {
            if let Some(link) = idle {
                match work(&link).await {
                    Err(error) if link::is_lost(&error) && may_connect => {}
                    outcome => return Ok((link, outcome)),
                }
            }
            let link = may_connect
                .then(|| Link::open(settings))
                .ok_or(Error::Database("the connection was lost".into()))?
                .await?;
            let outcome = work(&link).await;
            Ok::<_, Error>((link, outcome))
        };
        let limit = if settings.purpose == Use::Exchanges { EXCHANGE_TIMEOUT } else { COMMAND_TIMEOUT };
        let timed = tokio::task::block_in_place(|| {
            runtime.block_on(async { tokio::time::timeout(limit, attempt).await })
        });
        let (link, outcome) = timed.or(Err(Error::Database("it did not answer in time".into())))??;
        self.link.replace((!outcome.as_ref().is_err_and(link::is_lost)).then_some(link));
        Ok(outcome?)
    }
}

impl Drop for Session {
    /// A plain drop would panic inside another runtime.
    fn drop(&mut self) {
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}
