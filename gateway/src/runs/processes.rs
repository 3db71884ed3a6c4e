//! Who listens on a port, as Linux's `/proc` tells it. Elsewhere the answer is always no.

use std::{collections::HashSet, fs, iter, path::PathBuf};

const LISTENING: &str = "0A";
const MAX_GENERATIONS: usize = 256;

/// Whether something listens on `port`, and each such socket is held by a descendant of `ancestor`.
pub(super) fn only_descendants_listen(ancestor: u32, port: u16) -> bool {
    let mut sockets: HashSet<PathBuf> =
        ["/proc/net/tcp", "/proc/net/tcp6"].iter().flat_map(|table| listeners(table, port)).collect();
    if sockets.is_empty() {
        return false;
    }
    let processes = fs::read_dir("/proc")
        .into_iter()
        .flatten()
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    let descends = |&process: &u32| {
        iter::successors(parent(process), |&process| parent(process))
            .take(MAX_GENERATIONS)
            .any(|up| up == ancestor)
    };
    for process in processes.filter(descends) {
        let descriptors = fs::read_dir(format!("/proc/{process}/fd")).into_iter().flatten();
        descriptors
            .filter_map(|entry| fs::read_link(entry.ok()?.path()).ok())
            .for_each(|target| _ = sockets.remove(&target));
    }
    sockets.is_empty()
}

/// The sockets in `table` that listen on `port`, named as a descriptor's link names them.
fn listeners(table: &str, port: u16) -> Vec<PathBuf> {
    let socket = |line: &str| match line.split_ascii_whitespace().collect::<Vec<_>>()[..] {
        [_, local, _, LISTENING, _, _, _, _, _, inode, ..] if local.ends_with(&format!(":{port:04X}")) => {
            Some(format!("socket:[{inode}]").into())
        }
        _ => None,
    };
    fs::read_to_string(table).unwrap_or_default().lines().filter_map(socket).collect()
}

fn parent(process: u32) -> Option<u32> {
    let status = fs::read_to_string(format!("/proc/{process}/stat")).ok()?;
    // The name in brackets may hold spaces. After it come the state and the parent.
    status.rsplit_once(')')?.1.split_ascii_whitespace().nth(1)?.parse().ok()
}
