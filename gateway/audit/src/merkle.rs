//! The Merkle tree of RFC 9162, section 2.1.

use std::ops::Range;

use maskgate_schemas::Hash;
use sha2::{Digest, Sha256};

/// Knows the root of each perfect subtree, and so can prove anything about the tree.
pub trait Tree {
    type Error;

    /// The root of the `index`th subtree of `1 << level` leaves.
    fn perfect(&mut self, level: u32, index: u64) -> Result<Hash, Self::Error>;

    /// `leaves` is a whole tree or one of its subtrees.
    fn root(&mut self, leaves: Range<u64>) -> Result<Hash, Self::Error> {
        match leaves.end - leaves.start {
            0 => Ok(Frontier::default().root()),
            count if count.is_power_of_two() => self.perfect(count.ilog2(), leaves.start / count),
            _ => {
                let (left, right) = split(&leaves);
                Ok(node(&self.root(left)?, &self.root(right)?))
            }
        }
    }

    fn inclusion(&mut self, index: u64, leaves: Range<u64>) -> Result<Vec<Hash>, Self::Error> {
        siblings(index, leaves).into_iter().map(|sibling| self.root(sibling)).collect()
    }

    fn consistency(&mut self, from: u64, size: u64) -> Result<Vec<Hash>, Self::Error> {
        let (shared, siblings) = junction(from, size);
        shared.into_iter().chain(siblings).map(|subtree| self.root(subtree)).collect()
    }
}

/// The roots of a tree's perfect subtrees, largest first. That is all it takes to append to it.
#[derive(Default)]
pub struct Frontier {
    size: u64,
    roots: Vec<Hash>,
}

/// What an inclusion proof says of the tree.
pub struct Path {
    pub root: Hash,
    /// The leaves before the one proved.
    pub before: Frontier,
    /// The roots of the subtrees after it, the nearest last.
    pub after: Vec<Hash>,
}

/// The hash of the entry that is `parts` joined.
pub fn leaf(parts: &[&str]) -> Hash {
    Hash(parts.iter().fold(Sha256::new_with_prefix([0]), Sha256::chain_update).finalize().into())
}

pub fn node(left: &Hash, right: &Hash) -> Hash {
    Hash(Sha256::new_with_prefix([1]).chain_update(left.0).chain_update(right.0).finalize().into())
}

/// Follows an inclusion proof, if it has the length that `index` and `size` call for.
pub fn climb(index: u64, size: u64, leaf: Hash, proof: &[Hash]) -> Option<Path> {
    let siblings = Some(siblings(index, 0..size)).filter(|all| index < size && all.len() == proof.len())?;
    let mut path =
        Path { root: leaf, before: Frontier { size: index, roots: Vec::new() }, after: Vec::new() };
    for (sibling, hash) in siblings.iter().zip(proof) {
        let (root, side) = match sibling.start < index {
            true => (node(hash, &path.root), &mut path.before.roots),
            false => (node(&path.root, hash), &mut path.after),
        };
        side.insert(0, *hash);
        path.root = root;
    }
    Some(path)
}

/// Whether `proof` shows that the `old` tree is the start of the `new` one. Each is a size and a root.
pub fn is_consistent((from, old): (u64, Hash), (size, new): (u64, Hash), proof: &[Hash]) -> bool {
    let (shared, siblings) = junction(from, size);
    let Some((start, rest)) = shared.map_or(Some((&old, proof)), |_| proof.split_first()) else {
        return false;
    };
    let roots = siblings.iter().zip(rest).fold((*start, *start), |(old, new), (sibling, hash)| {
        if sibling.start < from { (node(hash, &old), node(hash, &new)) } else { (old, node(&new, hash)) }
    });
    (1..=size).contains(&from) && siblings.len() == rest.len() && roots == (old, new)
}

impl Frontier {
    pub fn size(&self) -> u64 {
        self.size
    }

    pub fn push(&mut self, leaf: Hash) {
        let merged = self.roots.len() - self.size.trailing_ones() as usize;
        let root = self.roots.drain(merged..).rfold(leaf, |right, left| node(&left, &right));
        self.roots.push(root);
        self.size += 1;
    }

    pub fn root(&self) -> Hash {
        let root = self.roots.iter().rev().copied().reduce(|right, left| node(&left, &right));
        root.unwrap_or_else(|| Hash(Sha256::digest([]).into()))
    }
}

impl FromIterator<Hash> for Frontier {
    fn from_iter<I: IntoIterator<Item = Hash>>(leaves: I) -> Self {
        let mut frontier = Self::default();
        leaves.into_iter().for_each(|leaf| frontier.push(leaf));
        frontier
    }
}

fn split(leaves: &Range<u64>) -> (Range<u64>, Range<u64>) {
    let middle = leaves.start + (1 << (leaves.end - leaves.start - 1).ilog2());
    (leaves.start..middle, middle..leaves.end)
}

/// The subtrees beside the way from leaf `index` up to the root of `leaves`.
fn siblings(index: u64, leaves: Range<u64>) -> Vec<Range<u64>> {
    descend(index, leaves, |subtree| subtree.end - subtree.start <= 1).1
}

/// The last subtree that two trees share, unless that is all of the smaller, and the subtrees beside the way
/// up from it.
fn junction(from: u64, size: u64) -> (Option<Range<u64>>, Vec<Range<u64>>) {
    let (shared, siblings) =
        descend(from.saturating_sub(1), 0..size, |subtree| from == 0 || subtree.end <= from);
    (Some(shared).filter(|shared| shared.start > 0), siblings)
}

fn descend(
    index: u64,
    mut subtree: Range<u64>,
    is_goal: impl Fn(&Range<u64>) -> bool,
) -> (Range<u64>, Vec<Range<u64>>) {
    let mut siblings = Vec::new();
    while !is_goal(&subtree) {
        let (left, right) = split(&subtree);
        let sibling;
        (subtree, sibling) = if index < left.end { (left, right) } else { (right, left) };
        siblings.push(sibling);
    }
    siblings.reverse();
    (subtree, siblings)
}
