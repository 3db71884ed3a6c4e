//! Makes masks.

use compact_str::CompactString;
use hmac::{Hmac, KeyInit, Mac};
use maskgate_vocab::Kind;
use sha2::Sha256;

/// Crockford's base 32: it needs no escaping anywhere, and reads the same in either case.
const ALPHABET: &[u8; 32] = b"0123456789abcdefghjkmnpqrstvwxyz";
pub(super) const ID_LENGTH: usize = 12;

/// A scope's key for making masks.
#[derive(Clone)]
pub struct MaskKey(Hmac<Sha256>);

/// The 60 keyed bits of a token.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TokenId(pub i64);

/// `[EMAIL]`
pub fn redaction(kind: Kind) -> CompactString {
    bracketed(kind, &[])
}

impl MaskKey {
    pub fn new(key: &[u8; 32]) -> Self {
        let mut block = [0; 64];
        block[..32].copy_from_slice(key);
        Self(Hmac::new(&block.into()))
    }

    /// The same for one kind and exact value on every request, restart and node.
    pub fn token_id(&self, kind: Kind, value: &str) -> TokenId {
        let digest = self.digest(kind.as_str(), value);
        TokenId(
            digest[..8].iter().fold(0, |bits, &byte| bits << 8 | i64::from(byte))
                & ((1 << (5 * ID_LENGTH)) - 1),
        )
    }

    /// `domain` holds no zero byte.
    pub(super) fn digest(&self, domain: &str, value: impl AsRef<[u8]>) -> [u8; 32] {
        self.0
            .clone()
            .chain_update(domain)
            .chain_update([0])
            .chain_update(value)
            .finalize()
            .into_bytes()
            .into()
    }
}

impl TokenId {
    /// `[EMAIL_7k3x9q2m4d1f]`
    pub fn token(self, kind: Kind) -> CompactString {
        let mut suffix = [b'_'; ID_LENGTH + 1];
        for (index, byte) in suffix[1..].iter_mut().rev().enumerate() {
            *byte = ALPHABET[(self.0 >> (5 * index) & 31) as usize];
        }
        bracketed(kind, &suffix)
    }

    /// Appends one character of an id, in either case.
    pub(super) fn push(self, character: u8) -> Option<Self> {
        let digit = memchr::memchr(character.to_ascii_lowercase(), ALPHABET)?;
        Some(Self(self.0 << 5 | digit as i64))
    }
}

fn bracketed(kind: Kind, suffix: &[u8]) -> CompactString {
    let (mut mask, name) = ([b'['; Kind::MAX_LENGTH + ID_LENGTH + 3], kind.as_str().as_bytes());
    let length = name.len() + suffix.len() + 2;
    mask[1..][..name.len()].copy_from_slice(name);
    mask.make_ascii_uppercase();
    mask[1 + name.len()..length - 1].copy_from_slice(suffix);
    mask[length - 1] = b']';
    str::from_utf8(&mask[..length]).unwrap_or_default().into()
}
