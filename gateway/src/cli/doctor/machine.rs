//! The checks that concern the machine: file modes, disk space, descriptors and roots.

use std::{os::unix::fs::MetadataExt, path::Path};

use anyhow::ensure;
use rustix::process::{Resource, getrlimit};
use walkdir::WalkDir;

use super::{Finding, fine, warning};

const MIN_FREE_MIB: u64 = 64;
const LOW_FREE_MIB: u64 = 1024;
/// A stream needs two.
const FEW_DESCRIPTORS: u64 = 4096;

/// Whoever can write the configuration can declare a recipient.
pub fn modes(state: &Path, config: &Path) -> Finding {
    let mode = |path: &Path| path.metadata().map_or(0, |metadata| metadata.mode());
    ensure!(mode(config) & 0o002 == 0, "anyone can write {0}; run `chmod o-w {0}`", config.display());
    let keys = WalkDir::new(state.join("keys")).into_iter().flatten().map(walkdir::DirEntry::into_path);
    match [state.join("master.key")]
        .into_iter()
        .chain(keys)
        .find(|path| path.is_file() && mode(path) & 0o077 != 0)
    {
        Some(path) => warning(format!("{0} is open to others; run `chmod go= {0}`", path.display())),
        None => fine("the state's keys are their owner's alone"),
    }
}

pub fn disk(state: &Path) -> Finding {
    let volume = rustix::fs::statvfs(state)?;
    let free = volume.f_bavail.saturating_mul(volume.f_frsize) >> 20;
    let found = format!("{free} MiB are free");
    ensure!(free >= MIN_FREE_MIB, "{found}, and exchanges are refused when none are; make room");
    if free < LOW_FREE_MIB { warning(format!("only {found}; make room")) } else { fine(found) }
}

/// The gateway raises its own limit to the hard one.
pub fn descriptors() -> Finding {
    match getrlimit(Resource::Nofile).maximum {
        Some(limit) if limit < FEW_DESCRIPTORS => {
            warning(format!("{limit} allow only about {} streams; raise `ulimit -Hn`", limit / 2))
        }
        Some(limit) => fine(format!("up to {limit}")),
        None => fine("no limit"),
    }
}

pub fn roots() -> Finding {
    match maskgate_certs::root_bundle([].into_iter()).matches("BEGIN CERTIFICATE").count() {
        0 => warning(
            "this machine trusts no CA, so https recipients need a `ca_file`; install ca-certificates",
        ),
        count => fine(format!("this machine trusts {count} CAs")),
    }
}
