//! Where the configuration and the state are.

use std::{path::PathBuf, sync::Arc};

use anyhow::{Context, bail};
use clap::Args;
use directories::ProjectDirs;
use maskgate_schemas::AttestationFilter;
use maskgate_store::{Postgres, Store, Use};

use crate::{
    acts::Acts,
    config::{self, Secrets},
    policy::Policy,
};

#[derive(Args)]
pub struct Places {
    /// The configuration file [default: maskgate/maskgate.toml in the platform's configuration folder]
    #[arg(long, global = true, env = "MASKGATE_CONFIG", value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// The folder of keys, vault and attestations [default: maskgate/state in the platform's data folder]
    #[arg(long, global = true, env = "MASKGATE_STATE", value_name = "FOLDER")]
    pub state: Option<PathBuf>,
}

impl Places {
    pub fn config(&self) -> anyhow::Result<PathBuf> {
        self.config.clone().map_or_else(|| Ok(usual()?.config_dir().join("maskgate.toml")), Ok)
    }

    pub fn state(&self) -> anyhow::Result<PathBuf> {
        self.state.clone().map_or_else(|| Ok(usual()?.data_local_dir().join("state")), Ok)
    }

    /// For a command that would seem to succeed on a new state, if its path was mistyped.
    pub fn require_state(&self) -> anyhow::Result<()> {
        let state = self.state()?;
        let has_files = std::fs::read_dir(&state).is_ok_and(|mut files| files.next().is_some());
        anyhow::ensure!(
            has_files || self.postgres()?.is_some(),
            "there is no state in {}; name it with --state, or let `maskgate serve` make one",
            state.display()
        );
        Ok(())
    }

    pub async fn store(&self) -> anyhow::Result<Store> {
        self.open(Use::Commands).await
    }

    pub async fn open(&self, purpose: Use) -> anyhow::Result<Store> {
        let (state, postgres) = (self.state()?, self.postgres()?);
        let place = if postgres.is_some() { "PostgreSQL".into() } else { state.display().to_string() };
        if purpose == Use::Commands && postgres.is_none() && !state.exists() {
            eprintln!("maskgate: making a new state in {place}");
        }
        Store::open(&state, postgres, purpose)
            .await
            .with_context(|| format!("cannot open the state in {place}"))
    }

    pub fn postgres(&self) -> anyhow::Result<Option<Postgres>> {
        self.config().map_or(Ok(None), |path| config::store::postgres(&path))
    }

    /// Writes the first configuration if there is none, and returns whether it did.
    pub async fn ensure_config(&self, store: &Store) -> anyhow::Result<bool> {
        let path = self.config()?;
        if path.try_exists()? {
            return Ok(false);
        }
        // A mistyped path must not put a state that is in use under the first configuration.
        if !store
            .attestations(AttestationFilter { limit: Some(1), ..Default::default() })
            .await?
            .items
            .is_empty()
        {
            bail!(
                "{} does not exist, though the state has records; name the configuration with --config",
                path.display()
            );
        }
        config::write_first(&path, &self.state()?)?;
        Ok(true)
    }

    pub async fn acts(&self) -> anyhow::Result<Acts> {
        let store = self.store().await?;
        self.ensure_config(&store).await?;
        Ok(Acts {
            policy: Arc::new(config::load(&self.config()?, Secrets::Optional)?.published(&store)?),
            store,
            operator: None,
        })
    }

    /// The policy, without touching the disk. Before a first start, that is the defaults.
    pub fn policy_or_defaults(&self) -> anyhow::Result<Policy> {
        match self.config() {
            Ok(path) if self.config.is_some() || path.exists() => config::load(&path, Secrets::Optional),
            _ => config::compile("", "".as_ref(), Secrets::Optional),
        }
    }
}

fn usual() -> anyhow::Result<ProjectDirs> {
    ProjectDirs::from("", "", "maskgate").context("this user has no home folder; give --config and --state")
}
