//! One SHA-256 over the names and contents of the files that a manifest governs.

use std::{
    collections::BTreeMap,
    fs,
    path::{self, Component, Path, PathBuf},
};

use anyhow::{Context, ensure};
use maskgate_schemas::Manifest;
use sha2::{Digest, Sha256};
use walkdir::{DirEntry, WalkDir};

use super::Tree;

const SHARED_PREFIX: &str = "vera-shared/";

impl Tree {
    pub fn root(&self) -> anyhow::Result<PathBuf> {
        let beside = path::absolute(&self.manifest)?.with_file_name(".");
        canonical(self.root.as_ref().unwrap_or(&beside))
    }

    pub(super) fn fingerprint(&self, manifest: &Manifest) -> anyhow::Result<String> {
        let (root, mut files) = (self.root()?, BTreeMap::new());
        for path in &manifest.governed_paths {
            files.extend(governed(&root, path)?);
        }
        for path in &manifest.governed_shared_paths {
            let root = self
                .shared_root
                .as_ref()
                .context("it has `governed_shared_paths`; give their --shared-root")?;
            let shared = governed(&canonical(root)?, path)?.into_iter();
            files.extend(shared.map(|(name, file)| (format!("{SHARED_PREFIX}{name}"), file)));
        }
        // A manifest in a governed folder cannot hold a digest of itself.
        let (own, mut digest) = (fs::canonicalize(&self.manifest).ok(), Sha256::new());
        for (name, file) in files.iter().filter(|(_, file)| Some(*file) != own.as_ref()) {
            let content = fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
            digest.update((name.len() as u32).to_be_bytes());
            digest.update(name);
            digest.update((content.len() as u64).to_be_bytes());
            digest.update(content);
        }
        Ok(hex::encode(digest.finalize()))
    }
}

/// The files at or under `path`, each by its name from `root`.
fn governed(root: &Path, path: &str) -> anyhow::Result<Vec<(String, PathBuf)>> {
    let leaves = |path: &Path| format!("the governed path {path:?} leaves {}", root.display());
    let stays =
        Path::new(path).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
    ensure!(stays, leaves(path.as_ref()));
    let start: PathBuf = root.join(path).components().collect();
    ensure!(start.exists(), "the governed path {path:?} is not in {}", root.display());
    let mut files = Vec::new();
    for entry in WalkDir::new(start).follow_links(true).into_iter().filter_entry(|entry| !is_skipped(entry)) {
        let entry = entry?;
        let (name, real) = (entry.path().strip_prefix(root)?, canonical(entry.path())?);
        ensure!(real.starts_with(root), leaves(name));
        if entry.file_type().is_file() {
            files.push((
                name.to_str().with_context(|| format!("the name {name:?} is not UTF-8"))?.to_owned(),
                real,
            ));
        }
    }
    Ok(files)
}

fn is_skipped(entry: &DirEntry) -> bool {
    matches!(entry.file_name().to_str(), Some(".git" | "__pycache__"))
        || entry.path().extension().is_some_and(|extension| extension == "pyc" || extension == "pyo")
}

fn canonical(path: &Path) -> anyhow::Result<PathBuf> {
    fs::canonicalize(path).with_context(|| format!("cannot read {}", path.display()))
}
