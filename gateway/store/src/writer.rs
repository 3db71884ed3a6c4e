//! The one writer: it gathers jobs, runs them in one transaction, syncs, and only then answers.

use std::{
    ops::Deref,
    sync::Arc,
    time::{Duration, Instant},
};

use tokio::sync::{mpsc, oneshot};

use crate::{
    Error, Shared, Use,
    database::{Claim, Connection, Engine},
    learning::{Learner, Lessons},
    log::{Growth, Log},
    snapshot::{Caches, Facts},
};

/// Callers wait while this many jobs are queued.
const MAX_QUEUED: usize = 4096;
const MAX_BATCH: usize = 512;
const TRUNCATE_RETRY: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub(crate) struct Writer(mpsc::Sender<Job>);

pub(crate) struct Transaction<'a> {
    connection: &'a Connection,
    pub(crate) shared: &'a Shared,
    /// The facts, with the changes of this batch's jobs so far.
    pub(crate) facts: Facts,
    pub(crate) growth: Growth,
    pub(crate) lessons: Lessons,
}

/// Runs in a transaction. Its error, if any, ends the whole batch.
type Job = Box<dyn Work>;

trait Work: Send {
    fn claim(&self) -> &Claim;
    fn run(&mut self, tx: &mut Transaction<'_>) -> Result<(), Error>;
    fn answer(self: Box<Self>, committed: Result<(), Error>);
}

struct Task<F, T> {
    claim: Claim,
    job: Option<F>,
    result: Result<T, Error>,
    caller: oneshot::Sender<Result<T, Error>>,
}

struct Session {
    connection: Connection,
    shared: Arc<Shared>,
    /// Absent in a process that decides no exchanges.
    learner: Option<Learner>,
    /// When to try to empty the write-ahead log, which holds pages as they were before an erasure or a rotation.
    truncate_at: Option<Instant>,
}

impl Writer {
    pub(crate) fn start(connection: Connection, shared: Arc<Shared>, purpose: Use) -> Self {
        let (sender, receiver) = mpsc::channel(MAX_QUEUED);
        let learner = (purpose == Use::Exchanges).then(Learner::default);
        tokio::spawn(gather(receiver, Session { connection, shared, learner, truncate_at: None }));
        Self(sender)
    }

    /// Returns once what `job` wrote is on disk.
    pub(crate) async fn submit<T: Send + 'static>(
        &self,
        claim: Claim,
        job: impl FnOnce(&mut Transaction<'_>) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let (caller, answer) = oneshot::channel();
        let task = Task { claim, job: Some(job), result: Err(Error::Stopped), caller };
        self.0.send(Box::new(task)).await.map_err(|_| Error::Stopped)?;
        answer.await.map_err(|_| Error::Stopped)?
    }
}

async fn gather(mut queue: mpsc::Receiver<Job>, mut session: Session) {
    let mut batch = Vec::new();
    while queue.recv_many(&mut batch, MAX_BATCH).await > 0 {
        // Every exchange that is ready to run gets to join. A lone one finds none, and waits for nothing.
        tokio::task::yield_now().await;
        while batch.len() < MAX_BATCH && !queue.is_empty() {
            queue.recv_many(&mut batch, MAX_BATCH).await;
            tokio::task::yield_now().await;
        }
        let commit = tokio::task::spawn_blocking(move || (session.commit(&mut batch), session, batch));
        let committed;
        (committed, session, batch) = match commit.await {
            Ok(returned) => returned,
            Err(error) => return tracing::error!(%error, "the store's writer stopped"),
        };
        batch.drain(..).for_each(|job| job.answer(committed.clone()));
    }
}

impl Session {
    fn commit(&mut self, batch: &mut [Job]) -> Result<(), Error> {
        let outcome = self.transact(batch);
        if let Err(error) = &outcome {
            tracing::error!(%error, "the store failed");
            self.connection.roll_back()?;
        }
        outcome
    }

    fn transact(&mut self, batch: &mut [Job]) -> Result<(), Error> {
        let (connection, shared) = (&self.connection, &*self.shared);
        if let Some(learner) = self.learner.as_mut().filter(|learner| learner.is_new()) {
            // Reading the whole vault takes long, and other nodes would wait for a transaction.
            let facts = Facts::read(connection)?;
            learner.catch_up(connection, shared, &Log::all(connection)?, facts)?;
        }
        let log = connection.begin(&Claim::joined(batch.iter().map(|job| job.claim())))?;
        let (before, logs) = (Facts::read(connection)?, Log::all(connection)?);
        if before.keys != shared.keys.current().ring.revision {
            shared.keys.replace(shared.master.open_ring(connection)?.1)?;
        }
        if let Some(learner) = &mut self.learner {
            if learner.is_ahead_of(&logs, before) {
                *learner = Learner::default();
                shared.caches.store(Arc::new(Caches::new(Facts::LOST)));
                return Err(Error::Database("it has lost transactions that it had committed".into()));
            }
            learner.catch_up(connection, shared, &logs, before)?;
        }
        let (growth, lessons) = (Growth::of(log, &logs), Lessons::new(self.learner.is_some()));
        let mut tx = Transaction { connection, shared, facts: before, growth, lessons };
        batch.iter_mut().try_for_each(|job| job.run(&mut tx))?;
        let policies = if tx.growth.write(connection)? { shared.policies.write(connection)? } else { 0 };
        if tx.facts != before {
            tx.facts.write(connection)?;
        }
        let mut learnt = self.learner.clone();
        learnt.as_mut().map(|learner| learner.add_own(&tx)).transpose()?;
        // A crash before this returns leaves all of the batch or none of it, and no caller has been answered.
        connection.commit()?;
        self.learner = learnt;
        tx.lessons.publish(&shared.filters);
        shared.policies.forget(policies);
        let caches = shared.caches.load();
        if tx.facts != caches.facts {
            shared.caches.store(Arc::new(caches.after(tx.facts)));
        }
        let Engine::Sqlite(files) = &shared.database.engine else { return Ok(()) };
        files.check()?;
        // Another process's erasure counts too, as that process may have ended before it could do this.
        if (tx.facts.erased, tx.facts.keys) != (caches.facts.erased, caches.facts.keys) {
            self.truncate_at = Some(Instant::now());
        }
        self.truncate()
    }

    fn truncate(&mut self) -> Result<(), Error> {
        if self.truncate_at.is_some_and(|time| time <= Instant::now()) {
            let is_busy =
                self.connection.one("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))? != Some(false);
            self.truncate_at = is_busy.then(|| Instant::now() + TRUNCATE_RETRY);
            if is_busy {
                tracing::warn!(
                    "a reader of the database keeps erased pages in its write-ahead log; trying again later"
                );
            }
        }
        Ok(())
    }
}

impl<F: FnOnce(&mut Transaction<'_>) -> Result<T, Error> + Send, T: Send> Work for Task<F, T> {
    fn claim(&self) -> &Claim {
        &self.claim
    }

    fn run(&mut self, tx: &mut Transaction<'_>) -> Result<(), Error> {
        if let Some(job) = self.job.take() {
            self.result = job(tx);
        }
        self.result
            .as_ref()
            .err()
            .filter(|error| !error.spares_others())
            .map_or(Ok(()), |error| Err(error.clone()))
    }

    fn answer(self: Box<Self>, committed: Result<(), Error>) {
        // A caller that has gone away needs no answer.
        _ = self.caller.send(committed.and(self.result));
    }
}

impl Transaction<'_> {
    /// Makes every exchange that was decided before now stale.
    pub(crate) fn advance(&mut self) -> i64 {
        self.facts.sequence += 1;
        self.facts.sequence
    }
}

impl Deref for Transaction<'_> {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        self.connection
    }
}
