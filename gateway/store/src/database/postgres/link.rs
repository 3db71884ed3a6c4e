//! One connection to PostgreSQL, and the settings that every one has.

use std::{cell::RefCell, net::IpAddr, time::Duration};

use foldhash::HashMap;
use tokio::task::AbortHandle;
use tokio_postgres::{
    Client, Config, Statement,
    config::{Host, SslMode},
    error::Severity,
};

use super::{Settings, dialect};
use crate::Error;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
const MAX_STATEMENTS: usize = 512;

pub(super) struct Link {
    pub(super) client: Client,
    statements: RefCell<HashMap<String, Statement>>,
    driver: AbortHandle,
}

/// Certificates are always verified. Unless `url` says otherwise, only a database on this machine needs none.
pub(super) fn config(url: &str) -> Result<Config, Error> {
    let url =
        url.replace("sslmode=verify-full", "sslmode=require").replace("sslmode=verify-ca", "sslmode=require");
    let mut config: Config = url.parse()?;
    let is_local = |host: &Host| match host {
        Host::Tcp(name) => {
            name == "localhost" || name.parse().is_ok_and(|address: IpAddr| address.is_loopback())
        }
        Host::Unix(_) => true,
    };
    if config.get_ssl_mode() == SslMode::Prefer {
        let are_local =
            config.get_hosts().iter().all(is_local) && config.get_hostaddrs().iter().all(IpAddr::is_loopback);
        config.ssl_mode(if are_local { SslMode::Disable } else { SslMode::Require });
    }
    if config.get_connect_timeout().is_none() {
        config.connect_timeout(CONNECT_TIMEOUT);
    }
    if config.get_application_name().is_none() {
        config.application_name("maskgate");
    }
    Ok(config)
}

pub(super) fn is_lost(error: &tokio_postgres::Error) -> bool {
    error.as_db_error().is_none_or(|error| error.parsed_severity() != Some(Severity::Error))
}

impl Link {
    pub(super) async fn open(Settings { config, tls, purpose }: &Settings) -> Result<Self, Error> {
        let (client, connection) = config.connect(tls.clone()).await?;
        let link =
            Self { client, statements: RefCell::default(), driver: tokio::spawn(connection).abort_handle() };
        // A node that hangs or vanishes must let go of its locks, and no commit may be answered before it is synced.
        let settings = format!(
            "SET lock_timeout = {}; SET idle_in_transaction_session_timeout = {}; SET tcp_keepalives_idle = 30;
             SELECT set_config('synchronous_commit', 'on', FALSE) WHERE current_setting('synchronous_commit') = 'off'",
            purpose.patience_ms(), 5 * purpose.patience_ms()
        );
        link.client.batch_execute(&settings).await?;
        Ok(link)
    }

    pub(super) async fn prepare(&self, sql: &str) -> Result<Statement, tokio_postgres::Error> {
        if let Some(statement) = self.statements.borrow().get(sql) {
            return Ok(statement.clone());
        }
        let statement = self.client.prepare(&dialect::statement(sql)).await?;
        let mut statements = self.statements.borrow_mut();
        if statements.len() == MAX_STATEMENTS {
            statements.clear();
        }
        statements.insert(sql.to_owned(), statement.clone());
        Ok(statement)
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.driver.abort();
    }
}
