//! Where a state lives: in a folder with its master key, or in PostgreSQL with a key that each node is given.

use std::path::{Path, PathBuf};

use zeroize::Zeroizing;

use crate::{
    Error, Use,
    crypto::Secret,
    database::{Claim, Connection, Database, Engine, postgres::Server},
    folder::{self, KeyFiles},
    keys::Ring,
};

pub struct Postgres {
    pub url: Zeroizing<String>,
    pub tls: rustls::ClientConfig,
    pub master_key: Secret,
    /// The one that a rotation puts in its place.
    pub next_master_key: Option<Secret>,
}

pub(crate) enum Master {
    InFolder(PathBuf),
    Given { current: Secret, next: Option<Secret> },
}

/// Makes the state if there is none.
pub(crate) fn open(
    folder: &Path,
    postgres: Option<Postgres>,
    purpose: Use,
) -> Result<(Database, Master, Ring), Error> {
    let Some(postgres) = postgres else {
        return folder::open(folder)
            .map(|(database, ring)| (database, Master::InFolder(folder.into()), ring));
    };
    let (database, master) = (postgres.database(purpose)?, postgres.master());
    if !database.read(Ring::exists)? {
        create(folder, &database.connect()?, &postgres.master_key)?;
    }
    let (_, ring) = database.read(|connection| master.open_ring(connection))?;
    Ok((database, master, ring))
}

fn create(folder: &Path, connection: &Connection, master: &Secret) -> Result<(), Error> {
    (!folder::has_state(folder)).then_some(()).ok_or_else(|| Error::Unmoved(folder.into()))?;
    connection.begin(&Claim::All)?;
    if !Ring::exists(connection)? {
        // Beside any record, a missing ring is damage.
        connection.one("SELECT 1 FROM logs", [], |_| Err::<(), _>(Error::Damaged))?;
        Ring::new()?.write(connection, master)?;
    }
    connection.commit()
}

impl Postgres {
    /// With its tables, which may be empty.
    pub(crate) fn database(&self, purpose: Use) -> Result<Database, Error> {
        let server = Server::new(&self.url, self.tls.clone(), purpose)?;
        server.migrate().map(|()| Database::new(Engine::Postgres(server)))
    }

    pub(crate) fn master(&self) -> Master {
        Master::Given { current: self.master_key.clone(), next: self.next_master_key.clone() }
    }
}

impl Master {
    /// The ring, and the key that opens it.
    pub(crate) fn open_ring(&self, connection: &Connection) -> Result<(Secret, Ring), Error> {
        let open = |key: &Secret| Ring::read(connection, key).map(|ring| (key.clone(), ring));
        match self {
            Self::InFolder(folder) => KeyFiles::open_ring(folder, connection),
            Self::Given { current, next } => {
                open(current).or_else(|error| next.as_ref().map_or(Err(error), open))
            }
        }
    }

    /// Finishes or abandons any rotation. A folder must be locked.
    pub(crate) fn settle(&self, connection: &Connection) -> Result<(), Error> {
        match self {
            Self::InFolder(folder) => KeyFiles::settle(folder, connection).map(drop),
            Self::Given { .. } => Ok(()),
        }
    }

    /// The key that is to replace the one in use.
    pub(crate) fn successor(&self, connection: &Connection) -> Result<Secret, Error> {
        match self {
            Self::InFolder(folder) => KeyFiles::prepare(folder),
            Self::Given { next, .. } => {
                let (in_use, _) = self.open_ring(connection)?;
                next.clone().filter(|next| *next != in_use).ok_or(Error::NoNextKey)
            }
        }
    }
}
