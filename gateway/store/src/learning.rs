//! Keeps this process's filters up with the database, whoever writes to it.

use std::{
    cell::RefCell,
    collections::VecDeque,
    sync::atomic::{AtomicU64, Ordering::SeqCst},
    thread,
};

use maskgate_audit::Position;
use maskgate_rules::{Canonical, Filter, Lookout, Reach, Texts};
use parking_lot::Mutex;

use crate::{
    Entry, Error, Shared, Use,
    crypto::Digest,
    database::{Connection, parsed},
    known,
    log::Log,
    scopes,
    snapshot::Facts,
    vault::NewRow,
    writer::Transaction,
};

const MIN_FILTER_ROOM: usize = 1 << 16;
const NEAR_STAMPS: usize = 1 << 16;
/// How many rows one read takes.
const STEP: u64 = 10_000;
/// A thread is worth its own connection for this many reads.
const STEPS_OF_THREAD: usize = 4;
const MAX_THREADS: usize = 8;
/// An exchange that has missed more than this many readings, or a larger one than this, is simply decided again.
const MAX_READINGS: usize = 32;
const MAX_VALUES: usize = 4096;

/// What a text is searched with before anything is looked up. Only the writer and its threads add to them.
pub struct Filters {
    /// Every value that is looked for everywhere.
    pub known: Filter,
    pub aliases: Filter,
    /// Those of `known` that are withheld from some agent.
    pub withheld: Filter,
    /// Each counts the near values of the parties whose digests lead to it.
    near: Box<[AtomicU64]>,
}

/// How much of the database the filters hold.
#[derive(Clone, Default)]
pub(crate) struct Learner {
    logs: Vec<Log>,
    last_registered: i64,
    sequence: Option<i64>,
}

/// What a transaction's own entries teach. Absent in a process that decides no exchanges.
pub(crate) struct Lessons(Option<RefCell<Vec<Digest>>>);

/// The values that other processes have stored lately, a filter for each reading.
#[derive(Default)]
pub(crate) struct News {
    count: AtomicU64,
    latest: Mutex<VecDeque<Option<Filter>>>,
}

impl Learner {
    pub(crate) fn is_new(&self) -> bool {
        self.logs.is_empty()
    }

    /// That happens when a database fails over to a replica that was behind.
    pub(crate) fn is_ahead_of(&self, logs: &[Log], facts: Facts) -> bool {
        let is_lost =
            |(number, known): (usize, &Log)| logs.get(number).map_or(0, |log| log.entries) < known.entries;
        self.sequence > Some(facts.sequence) || self.logs.iter().enumerate().any(is_lost)
    }

    pub(crate) fn catch_up(
        &mut self,
        connection: &Connection,
        shared: &Shared,
        logs: &[Log],
        facts: Facts,
    ) -> Result<(), Error> {
        let mut steps = Vec::new();
        for (log, stored) in (0..).zip(logs) {
            let known = self.logs.get(usize::from(log)).map_or(0, |log| log.entries);
            for start in (known..stored.entries).step_by(STEP as usize) {
                let end = stored.entries.min(start + STEP);
                steps.push([start, end].map(|index| Position { log, index }.number()));
            }
        }
        let new = learn_steps(connection, shared, &steps)?;
        self.learn_registered(connection, shared, facts)?;
        logs.clone_into(&mut self.logs);
        if !new.is_empty() {
            shared.news.add(&new);
        }
        Ok(())
    }

    /// For a transaction that is about to commit. Its entries were learnt as they were written.
    pub(crate) fn add_own(&mut self, tx: &Transaction<'_>) -> Result<(), Error> {
        tx.growth.apply_to(&mut self.logs);
        self.learn_registered(tx, tx.shared, tx.facts)
    }

    /// Values are registered by one transaction at a time, which advances the sequence.
    fn learn_registered(
        &mut self,
        connection: &Connection,
        shared: &Shared,
        facts: Facts,
    ) -> Result<(), Error> {
        let sql = known::registered_where("registered.id > ? ORDER BY registered.id LIMIT ?");
        while self.sequence != Some(facts.sequence) {
            let ids = connection.all(&sql, (self.last_registered, STEP), |row| {
                let known = known::registered(row, &shared.keys)?;
                let forms = Canonical::forms(known.kind, known.value.reveal());
                forms
                    .iter()
                    .filter(|form| form.reach() == Reach::Everywhere)
                    .for_each(|form| shared.filters.known.insert_marked(form));
                row.get(5)
            })?;
            self.last_registered = ids.last().copied().unwrap_or(self.last_registered);
            self.sequence = (ids.len() < STEP as usize).then_some(facts.sequence);
        }
        Ok(())
    }
}

/// Shares many `steps` among the cores, since a start waits for them. Returns what [`learn_entries`] adds.
fn learn_steps(
    connection: &Connection,
    shared: &Shared,
    steps: &[[u64; 2]],
) -> Result<Vec<Canonical>, Error> {
    let learn = |connection: &Connection, steps: &[[u64; 2]]| {
        let mut new = Vec::new();
        steps.iter().try_for_each(|&ids| learn_entries(connection, shared, ids, &mut new)).map(|()| new)
    };
    if steps.len() <= STEPS_OF_THREAD || shared.database.is_remote() {
        return learn(connection, steps);
    }
    let threads = thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
    thread::scope(|scope| {
        let shares = steps.chunks(steps.len().div_ceil(threads).max(STEPS_OF_THREAD));
        let running: Vec<_> =
            shares.map(|share| scope.spawn(move || learn(&shared.database.connect()?, share))).collect();
        let learnt = running.into_iter().map(|thread| thread.join().map_err(|_| Error::Stopped)?);
        Ok(learnt.collect::<Result<Vec<_>, _>>()?.concat())
    })
}

/// Adds to `new` the forms that an exchange should have looked for, until there are too many.
fn learn_entries(
    connection: &Connection,
    shared: &Shared,
    [start, end]: [u64; 2],
    new: &mut Vec<Canonical>,
) -> Result<(), Error> {
    let sql =
        known::entries_where("entries.id >= ? AND entries.id < ? AND (+reach > 0 OR +alias IS NOT NULL)");
    let (Shared { keys, filters, caches, .. }, mut last_key) = (shared, None);
    let learnt = connection.all(&sql, (start, end), |row| {
        let scope: i64 = row.get(0)?;
        let key = last_key
            .take()
            .filter(|&(last, _)| last == scope)
            .map_or_else(|| scopes::seal_key(row, 5, keys), |(_, key)| Ok(key))?;
        let (entry, reach) = (Entry::from_row(row, &key)?, row.get::<u8>(11)?);
        let form = Canonical::of(entry.value.reveal());
        filters.learn(&entry, (reach == Reach::Everywhere as u8).then_some(&form), row.get(9)?);
        if reach == Reach::Near as u8 {
            filters.stamp(row.get::<Option<Digest>>(12)?.into_iter().chain(row.get::<Option<Digest>>(13)?));
        }
        let cache_key = (parsed(row, 10)?, form);
        caches.load().known.remove(&cache_key);
        if new.len() <= MAX_VALUES {
            new.extend(entry.alias.map(|alias| alias.form).into_iter().chain([cache_key.1]));
        }
        last_key = Some((scope, key));
        Ok(())
    });
    learnt.map(drop)
}

impl Lessons {
    pub(crate) fn new(are_wanted: bool) -> Self {
        Self(are_wanted.then(RefCell::default))
    }

    /// A filter may hold a value too early, but whoever sees a new stamp must be able to read the value.
    pub(crate) fn take(&self, filters: &Filters, row: &NewRow) {
        let (Some(near), NewRow { scope, entry, form, .. }) = (&self.0, row) else { return };
        filters.learn(entry, (row.reach == Reach::Everywhere).then_some(form), scope.is_agents);
        if row.reach == Reach::Near {
            near.borrow_mut()
                .extend(scope.subject.iter().chain(&scope.conversation).map(|party| party.digest));
        }
    }

    /// Once the transaction has committed.
    pub(crate) fn publish(&self, filters: &Filters) {
        self.0.iter().for_each(|near| filters.stamp(near.take().into_iter()));
    }
}

impl News {
    pub(crate) fn count(&self) -> u64 {
        self.count.load(SeqCst)
    }

    /// Whether `texts` may hold a value that was learnt after the first `seen` readings.
    pub(crate) fn concerns(&self, seen: u64, texts: Option<&Texts>) -> bool {
        let missed = (self.count() - seen) as usize;
        if missed == 0 {
            return false;
        }
        let latest = self.latest.lock();
        let filters: Vec<_> = latest.iter().take(missed).flatten().collect();
        filters.len() < missed || texts.is_none_or(|texts| !Lookout::new(texts, &filters).forms().is_empty())
    }

    fn add(&self, forms: &[Canonical]) {
        let filter = (forms.len() <= MAX_VALUES).then(|| Filter::with_capacity(forms.len()));
        filter.iter().for_each(|filter| forms.iter().for_each(|form| filter.insert(form)));
        let mut latest = self.latest.lock();
        latest.push_front(filter);
        latest.truncate(MAX_READINGS);
        self.count.fetch_add(1, SeqCst);
    }
}

impl Filters {
    pub(crate) fn for_use(connection: &Connection, purpose: Use) -> Result<Self, Error> {
        let with_room = |count: &str| {
            let count =
                (purpose == Use::Exchanges).then(|| connection.one(count, [], |row| row.get::<usize>(0)));
            let room = count.transpose()?.flatten().map_or(0, |count| (count / 2 * 3).max(MIN_FILTER_ROOM));
            Ok::<_, Error>(Filter::with_capacity(room))
        };
        Ok(Self {
            known: with_room("SELECT (SELECT count(*) FROM entries) + (SELECT count(*) FROM registered)")?,
            aliases: with_room("SELECT count(*) FROM entries WHERE alias IS NOT NULL")?,
            withheld: with_room("SELECT count(*) FROM entries WHERE origin = 2")?,
            near: std::iter::repeat_with(AtomicU64::default).take(NEAR_STAMPS).collect(),
        })
    }

    /// Changes whenever one of `parties` gets a new near value.
    pub(crate) fn near_stamp(&self, parties: impl Iterator<Item = Digest>) -> u64 {
        parties.map(|party| self.counter(party).load(SeqCst)).sum()
    }

    fn stamp(&self, parties: impl Iterator<Item = Digest>) {
        parties.for_each(|party| _ = self.counter(party).fetch_add(1, SeqCst));
    }

    fn counter(&self, [first, second, ..]: Digest) -> &AtomicU64 {
        &self.near[usize::from(u16::from_le_bytes([first, second])) % NEAR_STAMPS]
    }

    /// `far` is the entry's form, if that is looked for everywhere.
    fn learn(&self, entry: &Entry, far: Option<&Canonical>, is_withheld: bool) {
        far.iter().for_each(|form| learn(&self.known, form));
        far.iter().filter(|_| is_withheld).for_each(|form| learn(&self.withheld, form));
        entry.alias.iter().for_each(|alias| learn(&self.aliases, &alias.form));
    }
}

fn learn(filter: &Filter, form: &Canonical) {
    if !filter.may_hold(form) {
        filter.insert(form);
    }
}
