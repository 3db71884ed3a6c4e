//! The Merkle tree as it is stored.
//!
//! A tile holds up to 32 hashes. Those of tier 0 are leaves, and each hash of a higher tier is the root of one
//! full tile of the tier below. So a proof reads a few tiles, and a transaction rewrites about one.

use foldhash::HashMap;
use maskgate_audit::{
    Position,
    merkle::{Frontier, Tree},
};
use maskgate_schemas::Hash;

use crate::{
    Error,
    database::{Connection, Row, bytes},
};

/// How many levels of the tree one tier spans.
const HEIGHT: u32 = 5;
const WIDTH: u64 = 1 << HEIGHT;
/// A tile's id is its tier above this many bits, and below them its log and its place in the tier, as a [`Position`].
const TIER_SHIFT: u32 = 56;
const MAX_CACHED_TILES: usize = 256;

/// Reads the tree. It only grows, so what is read needs no transaction to hold for an earlier size.
pub(super) struct Tiles<'a> {
    connection: &'a Connection,
    log: u16,
    cached: HashMap<u64, Vec<Hash>>,
}

/// Adds `leaves` to the tree that ends at `start`.
pub(super) fn append(connection: &Connection, start: Position, leaves: Vec<Hash>) -> Result<(), Error> {
    let (Position { log, index: mut start }, mut added, mut tier) = (start, leaves, 0);
    while !added.is_empty() {
        let first = id(log, tier, start / WIDTH);
        let hashes = [tile(connection, first)?, added].concat();
        let bytes = |tile: &[Hash]| tile.iter().flat_map(|hash| hash.0).collect::<Vec<u8>>();
        let rows: Vec<_> = (first..).zip(hashes.chunks(WIDTH as usize).map(bytes)).collect();
        connection.run_each(
            "INSERT INTO tiles VALUES (?, ?) ON CONFLICT (id) DO UPDATE SET hashes = excluded.hashes",
            &rows,
        )?;
        (added, start, tier) = (
            hashes.as_chunks::<{ WIDTH as usize }>().0.iter().map(|tile| root(tile)).collect(),
            start / WIDTH,
            tier + 1,
        );
    }
    Ok(())
}

impl<'a> Tiles<'a> {
    pub(super) fn new(connection: &'a Connection, log: u16) -> Self {
        Self { connection, log, cached: HashMap::default() }
    }
}

impl Tree for Tiles<'_> {
    type Error = Error;

    fn perfect(&mut self, level: u32, index: u64) -> Result<Hash, Error> {
        let (count, first) = (1 << (level % HEIGHT), index << (level % HEIGHT));
        let id = id(self.log, level / HEIGHT, first / WIDTH);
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

fn id(log: u16, tier: u32, index: u64) -> u64 {
    u64::from(tier) << TIER_SHIFT | Position { log, index }.number()
}

fn tile(connection: &Connection, id: u64) -> Result<Vec<Hash>, Error> {
    let hashes = |row: &Row<'_>| Ok(bytes(row, 0)?.as_chunks().0.iter().copied().map(Hash).collect());
    Ok(connection.one("SELECT hashes FROM tiles WHERE id = ?", [id], hashes)?.unwrap_or_default())
}

fn root(hashes: &[Hash]) -> Hash {
    hashes.iter().copied().collect::<Frontier>().root()
}
