//! `maskgate boundary`

use std::{
    fs,
    path::{self, PathBuf},
};

use anyhow::{Context, bail};
use clap::{Args, Subcommand};
use maskgate_schemas::Manifest;

use super::{Places, output};
use crate::{
    boundary::{self, Tree},
    policy::Policy,
};

#[derive(Subcommand)]
pub enum Command {
    /// Write a manifest from the configuration
    Export {
        /// In the configuration's folder or one above it [default: its `boundary`, or else standard output]
        #[arg(long, value_name = "FILE")]
        out: Option<PathBuf>,
        /// Who has reviewed it
        #[arg(long, value_name = "NAME")]
        by: Option<String>,
    },
    /// Validate a manifest, and fail if a governed file has changed since its review
    Check {
        #[command(flatten)]
        location: Location,
        /// Only validate it, as for one whose files are not at hand
        #[arg(long)]
        no_fingerprint: bool,
    },
    /// Renew a manifest's review for the governed files as they are now
    Review {
        #[command(flatten)]
        location: Location,
        /// Who has reviewed it [default: whoever did last]
        #[arg(long, value_name = "NAME")]
        by: Option<String>,
    },
}

#[derive(Args)]
pub struct Location {
    /// [default: the configuration's `boundary`]
    file: Option<PathBuf>,
    /// Where the governed paths start [default: the manifest's folder]
    #[arg(long, value_name = "FOLDER")]
    root: Option<PathBuf>,
    /// Where the governed shared paths start
    #[arg(long, value_name = "FOLDER")]
    shared_root: Option<PathBuf>,
}

impl Command {
    pub async fn run(self, places: &Places) -> anyhow::Result<()> {
        match self {
            Self::Export { out, by } => export(places, out, by).await,
            Self::Check { location, no_fingerprint } => {
                let tree = location.tree(places)?;
                let manifest = tree.read()?;
                output::line(format_args!("{} is valid", tree.manifest.display()))?;
                if !no_fingerprint {
                    tree.check_review(&manifest)?;
                    output::line(format_args!("Its review of {} is current", manifest.review.reviewed_at))?;
                }
                Ok(())
            }
            Self::Review { location, by } => {
                let tree = location.tree(places)?;
                let (manifest, policy) = (tree.read()?, governed_policy(places, &tree));
                if let Some(name) = policy.as_ref().and_then(|policy| boundary::outdated(&manifest, policy)) {
                    bail!("it no longer says what is in force for `{name}`; run `maskgate boundary export`");
                }
                save(places, &tree, &tree.renew(manifest, by)?).await
            }
        }
    }
}

impl Location {
    fn tree(self, places: &Places) -> anyhow::Result<Tree> {
        let configured = || {
            places
                .policy_or_defaults()?
                .boundary
                .context("name a manifest; the configuration has no `boundary`")
        };
        Ok(Tree {
            manifest: self.file.map_or_else(configured, Ok)?,
            root: self.root,
            shared_root: self.shared_root,
        })
    }
}

async fn export(places: &Places, out: Option<PathBuf>, reviewer: Option<String>) -> anyhow::Result<()> {
    let (policy, config) = (places.acts().await?.policy, path::absolute(places.config()?)?);
    let out = out.or_else(|| policy.boundary.clone());
    let tree = Tree { manifest: out.clone().unwrap_or(config.with_file_name("-")), ..Tree::default() };
    let config = fs::canonicalize(config.with_file_name("."))?.join(config.file_name().unwrap_or_default());
    let governed = config.strip_prefix(tree.root()?).ok().context(
        "a manifest governs only files in or under its own folder; write it beside the configuration, or above it",
    )?;
    let mut manifest = boundary::describe(&policy, governed.to_string_lossy().into());
    if fs::metadata(&tree.manifest).is_ok_and(|file| file.len() > 0) {
        let earlier = tree.read().ok().filter(boundary::is_exported);
        keep_additions(
            &mut manifest,
            earlier.with_context(|| {
                format!(
                    "{} is no exported manifest, so it is not overwritten; name another file",
                    tree.manifest.display()
                )
            })?,
        );
    }
    let manifest = tree.renew(manifest, reviewer)?;
    if out.is_some() { save(places, &tree, &manifest).await } else { Ok(output::json(&manifest)?) }
}

/// What a user may have added to the `earlier` export, and what makes it stricter.
fn keep_additions(manifest: &mut Manifest, earlier: Manifest) {
    let governed = earlier.governed_paths.into_iter().filter(|path| !manifest.governed_paths.contains(path));
    manifest.governed_paths.extend(governed.collect::<Vec<_>>());
    for confirmed in earlier.external_boundaries.iter().filter(|boundary| boundary.requires_confirmation) {
        let same = manifest.external_boundaries.iter_mut().filter(|boundary| boundary.id == confirmed.id);
        same.for_each(|boundary| (boundary.optional, boundary.requires_confirmation) = (true, true));
    }
}

/// Has running gateways load their configuration again, if it is held to this manifest.
async fn save(places: &Places, tree: &Tree, manifest: &Manifest) -> anyhow::Result<()> {
    let text = serde_json::to_string_pretty(manifest)? + "\n";
    output::replace(&tree.manifest, |file| Ok(std::io::Write::write_all(file, text.as_bytes())?))?;
    let is_this = |path: PathBuf| fs::canonicalize(path).ok() == fs::canonicalize(&tree.manifest).ok();
    if places.policy_or_defaults().is_ok_and(|policy| policy.boundary.is_some_and(is_this)) {
        let acts = places.acts().await?;
        acts.store.change_policy(acts.actor()).await?;
    }
    Ok(output::line(format_args!(
        "Wrote {}, with a review of {}",
        tree.manifest.display(),
        manifest.review.reviewed_at
    ))?)
}

/// The policy of the configuration, if that is under the manifest's root.
fn governed_policy(places: &Places, tree: &Tree) -> Option<Policy> {
    let is_under = fs::canonicalize(places.config().ok()?).ok()?.starts_with(tree.root().ok()?);
    places.policy_or_defaults().ok().filter(|_| is_under)
}
