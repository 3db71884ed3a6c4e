//! Choices that follow from a keyed digest.

use sha2::{Digest, Sha256};

pub(super) struct Dice(pub(super) [u8; 32]);

impl Dice {
    pub(super) fn below(&mut self, bound: usize) -> usize {
        self.0 = Sha256::digest(self.0).into();
        (self.0[..8].iter().fold(0, |bits, &byte| bits << 8 | u64::from(byte)) % bound as u64) as usize
    }

    /// One of the words of `list`.
    pub(super) fn pick(&mut self, list: &'static str) -> &'static str {
        let mut words = list.split_whitespace();
        words.nth(self.below(words.clone().count())).unwrap_or_default()
    }

    /// One of the `count` characters from `first` on.
    pub(super) fn character(&mut self, first: u8, count: usize) -> char {
        char::from(first + self.below(count) as u8)
    }

    /// `pattern` with a digit for each `#`.
    pub(super) fn fill(&mut self, pattern: &str) -> String {
        pattern.chars().map(|c| if c == '#' { self.character(b'0', 10) } else { c }).collect()
    }
}
