//! The logs' sizes, and what one transaction adds to its own.

use std::cell::{Cell, RefCell};

use maskgate_audit::Position;
use maskgate_schemas::{Record, Verdict};

use super::tree;
use crate::{Error, database::Connection};

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Log {
    pub(crate) size: u64,
    /// How many vault entries its writers have numbered.
    pub(crate) entries: u64,
    pub(crate) archived: u64,
}

pub(crate) struct Growth {
    number: u16,
    /// Whether there are other logs.
    pub(super) has_others: bool,
    before: Log,
    records: RefCell<Vec<Signed>>,
    entries: Cell<u64>,
}

pub(crate) struct Signed {
    pub(crate) record: Record,
    /// The record in its RFC 8785 form.
    pub(crate) text: String,
    pub(crate) key_id: String,
    pub(crate) hmac: [u8; 32],
}

impl Log {
    /// By number, as they were at one moment. There is at least one.
    pub(crate) fn all(connection: &Connection) -> Result<Vec<Self>, Error> {
        let mut logs = vec![Self::default()];
        connection.all("SELECT number, size, entries, archived FROM logs", [], |row| {
            *slot(&mut logs, row.get(0)?) =
                Self { size: row.get(1)?, entries: row.get(2)?, archived: row.get(3)? };
            Ok(())
        })?;
        Ok(logs)
    }
}

impl Growth {
    pub(crate) fn of(number: u16, logs: &[Log]) -> Self {
        let before = logs.get(usize::from(number)).copied().unwrap_or_default();
        Self {
            number,
            has_others: logs.len() > 1,
            before,
            records: RefCell::default(),
            entries: Cell::new(before.entries),
        }
    }

    pub(crate) fn push(&self, signed: Signed) {
        self.records.borrow_mut().push(signed);
    }

    /// The id of a new vault entry. Those of one log rise in the order of their commits, so others can follow them.
    pub(crate) fn next_entry(&self) -> u64 {
        Position { log: self.number, index: self.entries.replace(self.entries.get() + 1) }.number()
    }

    pub(crate) fn apply_to(&self, logs: &mut Vec<Log>) {
        *slot(logs, self.number) = self.after();
    }

    /// Returns whether there were any records.
    pub(crate) fn write(&self, connection: &Connection) -> Result<bool, Error> {
        let (records, after) = (self.records.borrow(), self.after());
        let start = Position { log: self.number, index: self.before.size };
        insert(connection, start, &records)?;
        let leaf = |one: &Signed| maskgate_audit::leaf(&one.text, &one.key_id, &hex::encode(one.hmac));
        tree::append(connection, start, records.iter().map(leaf).collect())?;
        if after != self.before {
            let sql = "INSERT INTO logs (number, size, entries) VALUES (?, ?, ?)
                       ON CONFLICT (number) DO UPDATE SET size = excluded.size, entries = excluded.entries";
            connection.run(sql, (self.number, after.size, after.entries))?;
        }
        Ok(!records.is_empty())
    }

    fn after(&self) -> Log {
        Log {
            size: self.before.size + self.records.borrow().len() as u64,
            entries: self.entries.get(),
            ..self.before
        }
    }
}

fn insert(connection: &Connection, start: Position, records: &[Signed]) -> Result<(), Error> {
    let (mut rows, mut mentions, mut sequels) = (Vec::with_capacity(records.len()), Vec::new(), Vec::new());
    for (position, Signed { record, text, key_id, hmac }) in (start.number()..).zip(records) {
        let (id, time, event) = (record.id.as_bytes(), record.time.as_microsecond(), record.event.as_str());
        let agent = record.agent.as_ref().map(|name| name.as_str());
        let recipient = record.recipient.as_ref().map(|name| name.as_str());
        rows.push((
            position,
            id,
            time,
            event,
            agent,
            recipient,
            record.verdict.map(Verdict::as_str),
            text,
            key_id,
            hmac,
        ));
        mentions.extend(record.parties().map(|party| (party.as_str(), id)));
        sequels.extend(record.follows().map(|exchange| (exchange.into_bytes(), id)));
    }
    mentions.sort_unstable();
    mentions.dedup();
    connection.run_each("INSERT INTO attestations VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", &rows)?;
    connection.run_each("INSERT INTO mentions VALUES (?, ?)", &mentions)?;
    connection.run_each("INSERT INTO sequels VALUES (?, ?) ON CONFLICT DO NOTHING", &sequels).map(drop)
}

fn slot(logs: &mut Vec<Log>, number: u16) -> &mut Log {
    logs.resize(logs.len().max(usize::from(number) + 1), Log::default());
    &mut logs[usize::from(number)]
}
