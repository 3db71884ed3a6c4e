//! Sealing and keyed digests.

use aws_lc_rs::aead::{AES_256_GCM_SIV, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use hmac::{Hmac, KeyInit, Mac};
use maskgate_schemas::Personal;
use serde::{Serialize, de::DeserializeOwned};
use sha2::Sha256;
use zeroize::Zeroizing;

use crate::Error;

/// The first byte of everything sealed. It stands for AES-256-GCM-SIV with a random nonce.
const ALGORITHM: u8 = 1;
/// That byte, the nonce and the tag.
pub(crate) const SEAL_OVERHEAD: usize = 1 + NONCE_LEN + 16;

pub type Secret = Zeroizing<[u8; 32]>;
pub(crate) type Digest = [u8; 16];

pub(crate) struct SealKey(LessSafeKey);

#[derive(Clone)]
pub(crate) struct MacKey(Hmac<Sha256>);

impl SealKey {
    pub(crate) fn new(secret: &Secret) -> Result<Self, Error> {
        UnboundKey::new(&AES_256_GCM_SIV, &secret[..])
            .map(|key| Self(LessSafeKey::new(key)))
            .map_err(|_| Error::Damaged)
    }

    /// `place` names the row, so that sealed bytes moved to another do not open.
    pub(crate) fn seal(&self, place: &[u8], plain: &[u8]) -> Result<Vec<u8>, Error> {
        let nonce = random::<NONCE_LEN>()?;
        let mut sealed = plain.to_vec();
        self.0
            .seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::from(place), &mut sealed)
            .map_err(|_| Error::Damaged)?;
        Ok([&[ALGORITHM], &nonce[..], &sealed].concat())
    }

    pub(crate) fn open(&self, place: &[u8], sealed: &[u8]) -> Result<Zeroizing<Vec<u8>>, Error> {
        let (nonce, rest) =
            sealed.strip_prefix(&[ALGORITHM]).and_then(<[u8]>::split_first_chunk).ok_or(Error::Damaged)?;
        let mut plain = Zeroizing::new(rest.to_vec());
        let opened = self.0.open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::from(place), &mut plain);
        let length = opened.map_err(|_| Error::Damaged)?.len();
        plain.truncate(length);
        Ok(plain)
    }

    pub(crate) fn open_value(&self, place: &[u8], sealed: &[u8]) -> Result<Personal, Error> {
        str::from_utf8(&self.open(place, sealed)?).map(Personal::from).map_err(|_| Error::Damaged)
    }

    pub(crate) fn seal_json(&self, place: &[u8], document: &impl Serialize) -> Result<Vec<u8>, Error> {
        self.seal(place, &Zeroizing::new(serde_json::to_vec(document)?))
    }

    pub(crate) fn open_json<T: DeserializeOwned>(&self, place: &[u8], sealed: &[u8]) -> Result<T, Error> {
        Ok(serde_json::from_slice(&self.open(place, sealed)?)?)
    }
}

impl MacKey {
    pub(crate) fn new(secret: &Secret) -> Self {
        // HMAC pads a key to its block with zeros. Doing that here makes the call infallible.
        let mut block = Zeroizing::new([0; 64]);
        block[..32].copy_from_slice(&secret[..]);
        Self(Hmac::new((&*block).into()))
    }

    pub(crate) fn sign(&self, message: &[u8]) -> [u8; 32] {
        self.0.clone().chain_update(message).finalize().into_bytes().into()
    }

    /// Signs `parts` so that no two lists of them are signed alike.
    pub(crate) fn sign_parts(&self, parts: &[&[u8]]) -> [u8; 32] {
        let add = |mac: Hmac<_>, part: &&[u8]| {
            mac.chain_update((part.len() as u64).to_be_bytes()).chain_update(part)
        };
        parts.iter().fold(self.0.clone(), add).finalize().into_bytes().into()
    }
}

pub(crate) fn random<const N: usize>() -> Result<[u8; N], Error> {
    let mut bytes = [0; N];
    aws_lc_rs::rand::fill(&mut bytes).map_err(|_| Error::Random)?;
    Ok(bytes)
}

pub(crate) fn new_secret() -> Result<Secret, Error> {
    random().map(Secret::new)
}
