//! C2SP signed notes, with Ed25519.

use std::{fmt, str::FromStr};

use aws_lc_rs::signature::{ED25519, Ed25519KeyPair, KeyPair, UnparsedPublicKey};
use base64::{Engine, prelude::BASE64_STANDARD};
use sha2::{Digest, Sha256};

use crate::Fault;

/// The signature type of Ed25519.
const ALGORITHM: u8 = 1;
const SIGNATURE_START: &str = "\u{2014} ";
const HANDOVER: &str = "maskgate.handover.v1";

pub struct Signer {
    pair: Ed25519KeyPair,
    pub public: PublicKey,
}

/// A note's verifier key. Its name is the origin of the log.
#[derive(Clone, PartialEq, Eq)]
pub struct PublicKey {
    pub(crate) name: String,
    key: [u8; 32],
}

#[derive(Clone, Default)]
pub(crate) struct Note {
    /// Whole lines.
    pub(crate) text: String,
    /// Each is a key's name, a space and base64.
    signatures: Vec<String>,
}

impl Signer {
    pub fn new(name: &str, seed: &[u8; 32]) -> Option<Self> {
        let pair = Ed25519KeyPair::from_seed_unchecked(seed).ok()?;
        let key = pair.public_key().as_ref().try_into().ok()?;
        Some(Self { pair, public: PublicKey { name: name.to_owned(), key } })
    }

    /// A note in which this key and `next` vouch for each other.
    pub fn hand_over(&self, next: &Self) -> String {
        let text = format!("{HANDOVER}\n{}\n{}\n", self.public, next.public);
        self.sign(&text) + &next.signature_line(&text)
    }

    pub(crate) fn sign(&self, text: &str) -> String {
        format!("{text}\n{}", self.signature_line(text))
    }

    fn signature_line(&self, text: &str) -> String {
        let signature = [&self.public.id(), self.pair.sign(text.as_bytes()).as_ref()].concat();
        format!("{SIGNATURE_START}{} {}\n", self.public.name, BASE64_STANDARD.encode(signature))
    }
}

impl PublicKey {
    /// The keys that `handovers` tie to this one: those before it, and it with those after it.
    pub(crate) fn lineage(&self, handovers: &[String]) -> (Vec<Self>, Vec<Self>) {
        let pairs: Vec<_> = handovers.iter().filter_map(|note| handover(note)).collect();
        let (mut earlier, mut later) = (vec![self.clone()], vec![self.clone()]);
        for (old, new) in pairs.iter().rev() {
            earlier.extend(earlier.contains(new).then(|| old.clone()));
        }
        for (old, new) in &pairs {
            later.extend(later.contains(old).then(|| new.clone()));
        }
        (earlier.split_off(1), later)
    }

    fn id(&self) -> [u8; 4] {
        let digest = Sha256::digest([self.name.as_bytes(), &[b'\n', ALGORITHM], &self.key].concat());
        std::array::from_fn(|index| digest[index])
    }

    fn made(&self, signature: &str, text: &str) -> Option<()> {
        let encoded = signature.strip_prefix(&self.name)?.strip_prefix(' ')?;
        let bytes = BASE64_STANDARD.decode(encoded).ok()?;
        UnparsedPublicKey::new(&ED25519, self.key)
            .verify(text.as_bytes(), bytes.strip_prefix(&self.id())?)
            .ok()
    }
}

/// The old key and the new one, if both signed.
fn handover(note: &str) -> Option<(PublicKey, PublicKey)> {
    let note = Note::all(note).pop()?;
    let [HANDOVER, old, new] = note.text.lines().collect::<Vec<_>>()[..] else { return None };
    let keys = [old.parse().ok()?, new.parse().ok()?];
    keys.iter().all(|key| note.is_signed_by(key)).then(|| keys.into())
}

impl Note {
    /// Reads notes that follow one another. Their texts hold no empty line.
    pub(crate) fn all(notes: &str) -> Vec<Self> {
        let mut all: Vec<Self> = Vec::new();
        for line in notes.lines().map(str::trim).filter(|line| !line.is_empty()) {
            match (line.strip_prefix(SIGNATURE_START), all.last_mut()) {
                (Some(signature), Some(note)) => note.signatures.push(signature.to_owned()),
                (None, Some(note)) if note.signatures.is_empty() => note.text.extend([line, "\n"]),
                _ => all.push(Self { text: format!("{line}\n"), signatures: Vec::new() }),
            }
        }
        all
    }

    pub(crate) fn is_signed_by(&self, key: &PublicKey) -> bool {
        self.signatures.iter().any(|signature| key.made(signature, &self.text).is_some())
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let key = BASE64_STANDARD.encode([&[ALGORITHM], &self.key[..]].concat());
        write!(formatter, "{}+{}+{key}", self.name, hex::encode(self.id()))
    }
}

impl FromStr for PublicKey {
    type Err = Fault;

    fn from_str(text: &str) -> Result<Self, Fault> {
        let parse = || {
            let [name, id, key] = text.trim().splitn(3, '+').collect::<Vec<_>>()[..] else { return None };
            let key = BASE64_STANDARD.decode(key).ok()?.strip_prefix(&[ALGORITHM])?.try_into().ok()?;
            Some(Self { name: name.to_owned(), key })
                .filter(|key| hex::encode(key.id()).eq_ignore_ascii_case(id))
        };
        parse().ok_or(Fault::NoPublicKey)
    }
}
