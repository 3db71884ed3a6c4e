//! Where a test's state lives: in a folder or, if `MASKGATE_TEST_POSTGRES` has a URL, in a new schema there.

use maskgate_store::{Postgres, Store, Use};
use rustls::{ClientConfig, RootCertStore, crypto::aws_lc_rs::default_provider};
use tempfile::TempDir;
use uuid::Uuid;

pub struct Home {
    pub folder: TempDir,
    url: Option<String>,
}

impl Home {
    pub async fn new() -> Self {
        let Ok(url) = std::env::var("MASKGATE_TEST_POSTGRES") else { return Self::on_sqlite() };
        let (client, connection) = tokio_postgres::connect(&url, tokio_postgres::NoTls).await.unwrap();
        tokio::spawn(connection);
        let schema = format!("s{}", Uuid::now_v7().simple());
        client.batch_execute(&format!("CREATE SCHEMA {schema}")).await.unwrap();
        Self { url: Some(format!("{url}?options=-csearch_path%3D{schema}")), ..Self::on_sqlite() }
    }

    /// For a test that looks at the files.
    pub fn on_sqlite() -> Self {
        Self { folder: TempDir::new().unwrap(), url: None }
    }

    pub async fn open(&self, purpose: Use) -> Store {
        let postgres = self.url.clone().map(|url| Postgres {
            url: url.into(),
            tls: ClientConfig::builder_with_provider(default_provider().into())
                .with_safe_default_protocol_versions()
                .unwrap()
                .with_root_certificates(RootCertStore::empty())
                .with_no_client_auth(),
            master_key: [7; 32].into(),
            next_master_key: None,
        });
        Store::open(self.folder.path(), postgres, purpose).await.unwrap()
    }
}
