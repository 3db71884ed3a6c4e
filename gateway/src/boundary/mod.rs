//! Boundary manifests: a reviewed statement of what may cross, which the configuration can be held to.

mod describe;
mod fingerprint;

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, bail, ensure};
use jiff::{Timestamp, tz::TimeZone};
use maskgate_schemas::{ExternalBoundary, Manifest, RecipientName};

pub use self::describe::{describe, is_exported, outdated};
use crate::{
    config::{self, Secrets},
    policy::{Handling, Policy, Recipient},
};

const VERSION: u32 = 3;

/// Where a manifest is, and the files that it governs.
#[derive(Default)]
pub struct Tree {
    pub manifest: PathBuf,
    /// The default is the manifest's folder.
    pub root: Option<PathBuf>,
    pub shared_root: Option<PathBuf>,
}

/// A policy to serve exchanges under. Other commands load one unchecked, so that no withdrawal waits for a review.
pub fn load_covered(path: &Path, secrets: Secrets) -> anyhow::Result<Policy> {
    let policy = config::load(path, secrets)?;
    Ok(Policy { confirmed: check(&policy)?, ..policy })
}

/// Fails unless the policy's manifest, if it names one, has every recipient and a current review. Returns the
/// recipients whose boundaries require confirmation.
pub fn check(policy: &Policy) -> anyhow::Result<Vec<RecipientName>> {
    let Some(tree) = Tree::of(policy) else { return Ok(Vec::new()) };
    let (manifest, mut confirmed) = (tree.read()?, Vec::new());
    for recipient in &policy.recipients {
        if tree.boundary(&manifest, recipient)?.requires_confirmation {
            let name = recipient.name();
            ensure!(
                recipient.handling == Handling::Mask,
                "`{name}` requires confirmation, and is only observed or tunnelled"
            );
            confirmed.push(name.clone());
        }
    }
    tree.check_review(&manifest).map(|()| confirmed)
}

/// Fails if an edit adds a recipient that the manifest lacks.
pub fn check_edit(new: &Policy, old: &Policy) -> anyhow::Result<()> {
    let Some(tree) = Tree::of(new) else { return Ok(()) };
    let mut added = new.recipients.iter().filter(|one| old.recipient(one.name().as_str()).is_none());
    added.try_for_each(|recipient| tree.boundary(&tree.read()?, recipient).map(drop))
}

impl Tree {
    pub fn of(policy: &Policy) -> Option<Self> {
        policy.boundary.clone().map(|manifest| Self { manifest, ..Self::default() })
    }

    pub fn read(&self) -> anyhow::Result<Manifest> {
        let name = self.manifest.display();
        let text =
            fs::read_to_string(&self.manifest).with_context(|| format!("cannot read the manifest {name}"))?;
        let manifest = serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(Into::into);
        manifest.and_then(valid).with_context(|| format!("{name} is no valid manifest"))
    }

    pub fn check_review(&self, manifest: &Manifest) -> anyhow::Result<()> {
        let (name, review) = (self.manifest.display(), &manifest.review);
        ensure!(
            self.fingerprint(manifest)?.eq_ignore_ascii_case(&review.source_fingerprint),
            "the review in {name} is stale: a governed file has changed since {}; look the change over, and run \
             `maskgate boundary review`",
            review.reviewed_at
        );
        Ok(())
    }

    /// Dates the review today, for the governed files as they are now.
    pub fn renew(&self, mut manifest: Manifest, reviewer: Option<String>) -> anyhow::Result<Manifest> {
        manifest.review.source_fingerprint = self.fingerprint(&manifest)?;
        manifest.review.reviewed_at = TimeZone::UTC.to_datetime(Timestamp::now()).date();
        manifest.review.reviewed_by = reviewer.unwrap_or(manifest.review.reviewed_by);
        valid(manifest)
    }

    fn boundary<'m>(
        &self,
        manifest: &'m Manifest,
        recipient: &Recipient,
    ) -> anyhow::Result<&'m ExternalBoundary> {
        let (name, path) = (recipient.name(), self.manifest.display());
        manifest.external_boundaries.iter().find(|boundary| boundary.id == name.as_str()).with_context(|| {
            format!(
                "the manifest {path} has no external boundary with the id `{name}`; add one. If it was exported, \
                 declare the recipient by hand and export it again"
            )
        })
    }
}

fn valid(manifest: Manifest) -> anyhow::Result<Manifest> {
    let Manifest { external_boundaries: boundaries, security_controls: controls, review, .. } = &manifest;
    let classes = &manifest.model_context.classes;
    ensure!(
        manifest.schema_version == VERSION,
        "`schema_version` is {}, not {VERSION}",
        manifest.schema_version
    );
    ensure!(!manifest.governed_paths.is_empty(), "`governed_paths` is empty, so the review covers nothing");
    ensure!(!review.reviewed_by.trim().is_empty(), "`reviewed_by` is empty");
    ensure!(
        hex::decode(&review.source_fingerprint).is_ok_and(|digest| digest.len() == 32),
        "`source_fingerprint` is not 64 hex digits"
    );
    unique("runtime_profiles", &manifest.runtime_profiles)?;
    unique("classes", classes.iter().map(|class| &class.id))?;
    unique("external_boundaries", boundaries.iter().map(|boundary| &boundary.id))?;
    unique("security_controls", controls.iter().map(|control| &control.id))?;
    let profiles = classes.iter().map(|class| (&class.id, &class.runtime_profiles));
    for (id, own) in profiles.chain(boundaries.iter().map(|one| (&one.id, &one.runtime_profiles))) {
        if let Some(unknown) = own.iter().find(|profile| !manifest.runtime_profiles.contains(profile)) {
            bail!(
                "{id:?} has the runtime profile {unknown:?}, which is not among the manifest's `runtime_profiles`"
            );
        }
    }
    for ExternalBoundary { id, controls, optional, requires_confirmation, .. } in boundaries {
        ensure!(controls.iter().any(|control| !control.trim().is_empty()), "{id:?} has no `controls`");
        ensure!(
            *optional || !requires_confirmation,
            "{id:?} has `requires_confirmation`, so it must be `optional`"
        );
    }
    Ok(manifest)
}

fn unique<'a>(list: &str, ids: impl IntoIterator<Item = &'a String>) -> anyhow::Result<()> {
    let mut seen = BTreeSet::new();
    match ids.into_iter().find(|id| id.is_empty() || !seen.insert(*id)) {
        Some(id) => bail!("`{list}` has the id {id:?}, which is empty or comes twice"),
        None => Ok(()),
    }
}
