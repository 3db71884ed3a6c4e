//! The Merkle tree as it is stored.
//!
//! A tile holds up to 32 hashes. Those of tier 0 are leaves, and each hash of a higher tier is the root of one
//! full tile of the tier below. So a proof reads a few tiles, and a transaction rewrites about one.

use std::cell::RefCell;

use foldhash::HashMap;
use maskgate_audit::merkle::{Frontier, Tree};
use maskgate_schemas::Hash;
use rusqlite::Connection;

use crate::{
    Error,
    database::{Queries, bytes},
};

/// How many levels of the tree one tier spans.
const HEIGHT: u32 = 5;
const WIDTH: u64 = 1 << HEIGHT;
/// A tile's id is its tier above this many bits, and its place in the tier below them.
const TIER_SHIFT: u32 = 56;
const MAX_CACHED_TILES: usize = 256;

/// The leaves that a transaction adds, and the size of the tree before them.
#[derive(Default)]
pub(crate) struct Growth(RefCell<(u64, Vec<Hash>)>);

/// Reads the tree. It only grows, so what is read needs no transaction to hold for an earlier size.
pub(super) struct Tiles<'a> {
    connection: &'a Connection,
    cached: HashMap<u64, Vec<Hash>>,
}

impl Growth {
    /// Returns the index of `leaf`.
    pub(super) fn push(&self, connection: &Connection, leaf: Hash) -> Result<u64, Error> {
        let (start, leaves) = &mut *self.0.borrow_mut();
        if leaves.is_empty() {
            *start = size(connection)?;
        }
        leaves.push(leaf);
        Ok(*start + leaves.len() as u64 - 1)
    }

    /// Returns whether there was anything to write.
    pub(crate) fn write(&self, connection: &Connection) -> Result<bool, Error> {
        let ((mut start, mut added), mut tier) = (self.0.take(), 0);
        while !added.is_empty() {
            let first = id(tier, start / WIDTH);
            let hashes = [tile(connection, first)?, added].concat();
            for (id, tile) in (first..).zip(hashes.chunks(WIDTH as usize)) {
                let bytes: Vec<u8> = tile.iter().flat_map(|hash| hash.0).collect();
                let sql =
                    "INSERT INTO tiles VALUES (?, ?) ON CONFLICT (id) DO UPDATE SET hashes = excluded.hashes";
                connection.run(sql, (id, bytes))?;
            }
            (added, start, tier) =
                (hashes.chunks_exact(WIDTH as usize).map(root).collect(), start / WIDTH, tier + 1);
        }
        Ok(tier > 0)
    }
}

impl<'a> Tiles<'a> {
    pub(super) fn new(connection: &'a Connection) -> Self {
        Self { connection, cached: HashMap::default() }
    }
}

impl Tree for Tiles<'_> {
    type Error = Error;

    fn perfect(&mut self, level: u32, index: u64) -> Result<Hash, Error> {
        let (count, first) = (1 << (level % HEIGHT), index << (level % HEIGHT));
        let id = id(level / HEIGHT, first / WIDTH);
        if !self.cached.contains_key(&id) {
            if self.cached.len() == MAX_CACHED_TILES {
                self.cached.clear();
            }
            self.cached.insert(id, tile(self.connection, id)?);
        }
        let start = (first % WIDTH) as usize;
        self.cached.get(&id).and_then(|tile| tile.get(start..start + count)).map(root).ok_or(Error::Damaged)
    }
}

pub(super) fn size(connection: &Connection) -> Result<u64, Error> {
    let sql = "SELECT id * ? + length(hashes) / 32 FROM tiles WHERE id < ? ORDER BY id DESC";
    Ok(connection.one(sql, (WIDTH, id(1, 0)), |row| Ok(row.get(0)?))?.unwrap_or(0))
}

fn id(tier: u32, place: u64) -> u64 {
    u64::from(tier) << TIER_SHIFT | place
}

fn tile(connection: &Connection, id: u64) -> Result<Vec<Hash>, Error> {
    let hashes =
        |row: &rusqlite::Row<'_>| Ok(bytes(row, 0)?.as_chunks().0.iter().copied().map(Hash).collect());
    Ok(connection.one("SELECT hashes FROM tiles WHERE id = ?", [id], hashes)?.unwrap_or_default())
}

fn root(hashes: &[Hash]) -> Hash {
    hashes.iter().copied().collect::<Frontier>().root()
}
