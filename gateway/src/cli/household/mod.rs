//! `maskgate household`

mod conformance;

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, anyhow};
use clap::Subcommand;
use maskgate_schemas::{
    Purpose, RecipientName,
    household::{ConstraintRequest, EraseRequest, EraseScope, Facet},
};
use maskgate_vocab::RecipientRole;
use serde::de::DeserializeOwned;

use super::{Places, output};
use crate::quote;

const MAX_FILE_BYTES: u64 = 8 << 20;

#[derive(Subcommand)]
pub enum Command {
    /// Print the facets, grants, incidents and erasures, as JSON
    Context,
    /// Add or replace the facets in a JSON list, all or none
    Put { file: PathBuf },
    /// Print what a recipient may have, and what is withheld from it, as JSON
    Derive {
        #[arg(long)]
        role: RecipientRole,
        #[arg(long)]
        purpose: Purpose,
        #[arg(long)]
        recipient: Option<RecipientName>,
    },
    /// Erase, and print the line that this adds to the home's log
    Erase {
        /// all, facets, incidents, family or facet
        scope: EraseScope,
        /// A family, a facet's id or type, or an incident's id
        target: Option<String>,
    },
    /// Run a file of `disclosure_policy` vectors. This needs no state
    Conformance { file: PathBuf },
}

impl Command {
    pub async fn run(self, places: &Places) -> anyhow::Result<()> {
        let existing = async || {
            places.require_state()?;
            places.acts().await
        };
        match self {
            Self::Context => output::json(&existing().await?.household_context().await?)?,
            Self::Put { file } => {
                let facets: Vec<Facet> = read(&file)?;
                let count = facets.len();
                places.acts().await?.put_facets(facets, None).await?;
                output::line(format_args!("Facets saved: {count}"))?;
            }
            Self::Derive { role, purpose, recipient } => {
                let request = ConstraintRequest { recipient_role: role, purpose, recipient };
                output::json(&existing().await?.derive(request, None).await?)?;
            }
            Self::Erase { scope, target } => {
                let erasing = EraseRequest { scope, target }.try_into()?;
                output::json(&existing().await?.erase_in_household(erasing, None).await?)?;
            }
            Self::Conformance { file } => conformance::run(read(&file)?)?,
        }
        Ok(())
    }
}

fn read<T: DeserializeOwned>(file: &Path) -> anyhow::Result<T> {
    let parse = || {
        anyhow::ensure!(
            fs::metadata(file)?.len() <= MAX_FILE_BYTES,
            "it has over {} MiB",
            MAX_FILE_BYTES >> 20
        );
        let bytes = fs::read(file)?;
        let (text, _, is_broken) = encoding_rs::UTF_8.decode(&bytes);
        anyhow::ensure!(!is_broken, "it is not UTF-8");
        serde_json::from_str(&text).map_err(|error| anyhow!(quote::without_values(error)))
    };
    parse().with_context(|| format!("cannot read {}", file.display()))
}
