//! `maskgate store`

use std::{
    fs::File,
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
};

use anyhow::{Context, ensure};
use clap::{ArgGroup, Subcommand};
use maskgate_audit::Checkpoint;
use maskgate_store::{Replayed, Restoring, Store, Use, write_private};

use super::{Places, audit::Files, output};
use crate::config::{self, Secrets, store::MASTER_KEY};

#[derive(Subcommand)]
pub enum Command {
    /// Copy the state as it is at one moment, while gateways go on running
    Backup {
        /// A new folder
        folder: PathBuf,
    },
    /// Make a state from a backup, where there is none
    #[command(group = ArgGroup::new("later").args(["log", "lose_later_erasures"]).required(true))]
    Restore {
        folder: PathBuf,
        /// A later export, after any archives. Its erasures and withdrawals are done again, and its log goes on
        #[arg(long, value_name = "FILE")]
        log: Vec<PathBuf>,
        /// There is no later export. All that was erased or withdrawn since the backup comes back
        #[arg(long)]
        lose_later_erasures: bool,
    },
    /// Move the state folder's SQLite database into the PostgreSQL that the configuration names
    Move,
}

impl Command {
    pub async fn run(self, places: &Places) -> anyhow::Result<()> {
        match self {
            Self::Backup { folder } => backup(places, &folder).await,
            Self::Restore { folder, log, .. } => {
                restore(places, &folder, log).await.context("nothing was restored")
            }
            Self::Move => move_to_postgres(places).await.context("nothing was moved"),
        }
    }
}

async fn backup(places: &Places, folder: &Path) -> anyhow::Result<()> {
    places.require_state()?;
    let has_key = places.store().await?.copy_to_folder(folder)?;
    copy_callers_keys(&places.state()?, folder)?;
    let key = if has_key {
        "It holds the master key, so guard it".into()
    } else {
        format!("It opens only with this {MASTER_KEY}")
    };
    Ok(output::line(format_args!("Backed up to {}. {key}", folder.display()))?)
}

async fn restore(places: &Places, backup: &Path, paths: Vec<PathBuf>) -> anyhow::Result<()> {
    let (state, postgres) = (places.state()?, places.postgres()?);
    let policy = config::load(&places.config()?, Secrets::Optional)?;
    let mut restoring = Restoring::start(backup, &state, postgres.as_ref()).await?;
    if !paths.is_empty() {
        let backed_up = Checkpoint::all(&restoring.store.checkpoint(None).await?.1)?;
        let files = Files { paths: paths.clone(), public_key: Some(restoring.store.public_key()?) };
        let verified = files.read(backed_up, |_| Ok(()))?;
        ensure!(verified.filter.is_none(), "this export is filtered, and so may leave out an erasure");
        for path in &paths {
            for line in BufReader::new(File::open(path)?).lines() {
                if let Ok(line) = serde_json::from_str(line?.trim_start_matches('\u{feff}')) {
                    restoring.take(&line).await?;
                }
            }
        }
        ensure!(
            restoring.size() == verified.size(),
            "the export lacks records that follow the backup; give the archives too"
        );
    }
    let policy = policy.published(&restoring.store)?;
    let (sharing, actor) = (policy.topics.topic_scoping.cross_surface_sharing, policy.actor(None));
    let Replayed { records, acts, unknown_subjects, keys } =
        restoring.finish(&state, postgres.as_ref(), sharing, policy.signed(), actor).await?;
    copy_callers_keys(backup, &state)?;
    if backup.join("keys").exists() {
        eprintln!(
            "maskgate: the files in `keys` are the backup's. Replace again any key that was replaced since"
        );
    }
    output::line(format_args!(
        "Restored, with {records} later records. Erasures and withdrawals done again: {acts}"
    ))?;
    if unknown_subjects > 0 {
        output::line(format_args!(
            "Erased subjects with values that are newer than the backup: {unknown_subjects}. So every token was dropped, \
             and an alias of such a value may be left"
        ))?;
    }
    if !keys.is_empty() {
        output::line(format_args!(
            "These keys were newer than the backup, and are new again: {}",
            output::joined(keys)
        ))?;
    }
    Ok(())
}

async fn move_to_postgres(places: &Places) -> anyhow::Result<()> {
    let (state, postgres) =
        (places.state()?, places.postgres()?.context("the configuration has no `[store]` to move to")?);
    let file = state.join("maskgate.db");
    ensure!(file.exists(), "there is no state in {}; name it with --state", state.display());
    Store::open(&state, None, Use::Commands).await?.move_to(&postgres)?;
    Ok(output::line(format_args!(
        "Moved to PostgreSQL. No erasure reaches {}, master.key or quarantine any more, so delete them once you are sure",
        file.display()
    ))?)
}

/// The key files that `agent add` and a first start made, unless `to` has its own.
fn copy_callers_keys(from: &Path, to: &Path) -> anyhow::Result<()> {
    for file in std::fs::read_dir(from.join("keys")).into_iter().flatten() {
        let file = file?;
        let copy = to.join("keys").join(file.file_name());
        if !copy.exists() {
            write_private(&copy, &std::fs::read(file.path())?)?;
        }
    }
    Ok(())
}
