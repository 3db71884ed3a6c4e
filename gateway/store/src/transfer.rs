//! Copies a whole state: into a backup, out of one, or from SQLite to PostgreSQL.

use std::{fs, path::Path, sync::Arc};

use crate::{
    Error, Postgres, Store, Use,
    crypto::Secret,
    database::{Claim, Connection, Database, Lock},
    folder::{self, DATABASE, MASTER_KEY},
    home::Master,
    keys::Ring,
    quarantine::Shelf,
};

/// Every table that both databases have, each after those that it refers to.
const TABLES: &str = "secrets facts parties registered former grants withdrawals erased_grants erased imports holds \
    household idempotency links notifications blobs blob_ties reviews items topics controls audits scopes entries \
    retired ties issued attestations mentions sequels tiles logs policies";
/// The columns that the database numbers.
const COUNTERS: [(&str, &str); 6] = [
    ("registered", "id"),
    ("imports", "id"),
    ("blobs", "id"),
    ("reviews", "number"),
    ("audits", "id"),
    ("scopes", "id"),
];
/// The name of a row among the secrets of a state that lives on elsewhere.
const MOVED: &str = "moved";
/// For a process that opened the state before it moved. Every act and exchange appends a record.
const REFUSE_RECORDS: &str = "CREATE TRIGGER moved BEFORE INSERT ON attestations
                              BEGIN SELECT RAISE(ABORT, 'the state has moved to PostgreSQL'); END";

impl Store {
    /// Blocks while it copies the state as it is at one moment, beside running gateways. A master key that is
    /// in a file is copied too, and the result says whether it was.
    pub fn copy_to_folder(&self, folder: &Path) -> Result<bool, Error> {
        let _only_process = folder::lock(folder)?;
        if folder::has_state(folder) || folder.join(MASTER_KEY).exists() {
            return Err(Error::Occupied(folder.display().to_string()));
        }
        let source = self.shared.database.connect()?;
        source.begin_reading()?;
        let (master, _) = self.shared.master.open_ring(&source)?;
        let copied = self.copy(&source, folder::new_database(folder)?, &master);
        copied.inspect_err(|_| _ = fs::remove_file(folder.join(DATABASE)))?;
        let has_file = matches!(self.shared.master, Master::InFolder(_));
        // Until it has its key, the copy does not open.
        has_file.then(|| folder::write_key(&folder.join(MASTER_KEY), &master)).transpose().map(|_| has_file)
    }

    /// Blocks while it copies a SQLite state, which never opens again.
    pub fn move_to(&self, postgres: &Postgres) -> Result<(), Error> {
        let _alone = self.shared.database.try_alone(Lock::Gateway)?.ok_or(Error::InUse)?;
        let source = self.shared.database.connect()?;
        source.begin(&Claim::All)?;
        let master = match &self.shared.master {
            Master::InFolder(_) => postgres.master_key.clone(),
            // Half way through a rotation, this is the next key.
            given => given.open_ring(&source)?.0,
        };
        self.copy(&source, postgres.database(Use::Commands)?, &master)?;
        source.run("INSERT INTO secrets VALUES (?, ?)", (MOVED, &[0_u8; 0][..]))?;
        source.run(REFUSE_RECORDS, [])?;
        source.commit()
    }

    /// It is one transaction, so a failure leaves no state there.
    fn copy(&self, source: &Connection, database: Database, master: &Secret) -> Result<(), Error> {
        let database = Arc::new(database);
        let target = database.connect()?;
        let check_empty =
            || (!Ring::exists(&target)?).then_some(()).ok_or(Error::Occupied("the database".into()));
        check_empty()?;
        let (shelf, mut purged) = (Shelf::of(&database), Vec::new());
        for pointer in source.all("SELECT pointer FROM blobs", [], |row| row.get::<String>(0))? {
            purged.extend((!self.shared.shelf.copy(&pointer, &shelf)?).then_some([pointer]));
        }
        target.begin(&Claim::All)?;
        check_empty()?;
        for table in TABLES.split_whitespace() {
            target.run(&format!("DELETE FROM {table}"), [])?;
            source.scan(table, |rows| {
                let marks = vec!["?"; rows.first().map_or(0, Vec::len)].join(", ");
                target.run_each(&format!("INSERT INTO {table} VALUES ({marks})"), &rows).map(drop)
            })?;
        }
        target.run_each("DELETE FROM blobs WHERE pointer = ?", &purged)?;
        for (table, column) in COUNTERS.into_iter().filter(|_| database.is_remote()) {
            let sql = format!(
                "SELECT setval(pg_get_serial_sequence('{table}', '{column}'), max({column})) FROM {table}"
            );
            target.one(&sql, [], |_| Ok(()))?;
        }
        self.shared.master.open_ring(source)?.1.write(&target, master)?;
        target.commit()
    }
}

pub(crate) fn check_unmoved(connection: &Connection) -> Result<(), Error> {
    connection.one("SELECT 1 FROM secrets WHERE name = ?", [MOVED], |_| Err::<(), _>(Error::Moved)).map(drop)
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_table_is_copied() {
        let schema = include_str!("../migrations/1.sql");
        let made = schema.split("CREATE TABLE ").skip(1).filter_map(|rest| rest.split(' ').next());
        assert_eq!(made.collect::<Vec<_>>(), super::TABLES.split_whitespace().collect::<Vec<_>>());
        assert_eq!(schema.matches("AUTOINCREMENT").count(), super::COUNTERS.len());
    }
}
