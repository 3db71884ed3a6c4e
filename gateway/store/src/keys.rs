//! The keys of a whole state. The master key seals only their ring, so rotating it rewrites one row.

use std::{collections::BTreeMap, sync::Arc};

use arc_swap::ArcSwap;
use maskgate_audit::Signer;
use maskgate_schemas::RecipientName;
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use crate::{
    Error,
    crypto::{Digest, MacKey, SealKey, Secret, new_secret, random},
    database::{Connection, Row, bytes},
};

const RING: &str = "ring";

pub(crate) struct Keys {
    /// Never rotated, since every look-up goes by its digests.
    index: MacKey,
    current: ArcSwap<Current>,
}

/// The keys as they are stored.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Ring {
    /// The sequence at the last rotation.
    pub(crate) revision: i64,
    origin: String,
    index: Secret,
    /// Oldest first. The last wraps new keys, so an old master key and a copy of its ring open none of those.
    pub(crate) wrapping: Vec<Secret>,
    /// Oldest first.
    pub(crate) hmac: Vec<Secret>,
    pub(crate) checkpoint: Secret,
    pub(crate) handovers: Vec<String>,
    /// A recipient's key is derived from the first until a rotation, and is then in the second.
    recipients: Secret,
    pub(crate) rotated: BTreeMap<RecipientName, Secret>,
}

/// A ring, ready for use.
pub(crate) struct Current {
    pub(crate) ring: Ring,
    wrapping: Vec<SealKey>,
    pub(crate) hmac: HmacKey,
}

/// An HMAC-SHA256 key that somebody outside is given.
pub struct HmacKey {
    pub id: String,
    secret: Secret,
    key: MacKey,
}

impl Keys {
    pub(crate) fn new(ring: Ring) -> Result<Self, Error> {
        Ok(Self { index: MacKey::new(&ring.index), current: ArcSwap::from_pointee(Current::new(ring)?) })
    }

    pub(crate) fn current(&self) -> Arc<Current> {
        self.current.load_full()
    }

    pub(crate) fn replace(&self, ring: Ring) -> Result<(), Error> {
        Current::new(ring).map(|current| self.current.store(Arc::new(current)))
    }

    /// What a value or id is looked up by. The first of `parts` says what sort of thing it is.
    pub(crate) fn digest(&self, parts: &[&[u8]]) -> Digest {
        let digest = self.index.sign_parts(parts);
        std::array::from_fn(|index| digest[index])
    }

    /// Seals under the newest wrapping key, whose number comes first.
    pub(crate) fn seal(&self, place: &[u8], plain: &[u8]) -> Result<Vec<u8>, Error> {
        let current = self.current.load();
        let (newest, earlier) = current.wrapping.split_last().ok_or(Error::Damaged)?;
        Ok([&(earlier.len() as u32).to_be_bytes()[..], &newest.seal(place, plain)?].concat())
    }

    /// Fails with [`Error::Stale`] on what another process sealed after a rotation that this one has yet to see.
    pub(crate) fn open(&self, place: &[u8], sealed: &[u8]) -> Result<Zeroizing<Vec<u8>>, Error> {
        let (number, rest) = sealed.split_first_chunk().ok_or(Error::Damaged)?;
        self.current
            .load()
            .wrapping
            .get(u32::from_be_bytes(*number) as usize)
            .ok_or(Error::Stale)?
            .open(place, rest)
    }

    pub(crate) fn is_newest(&self, sealed: &[u8]) -> bool {
        sealed.starts_with(&(self.current.load().wrapping.len() as u32 - 1).to_be_bytes())
    }

    /// Makes a random key and returns it sealed.
    pub(crate) fn wrap_new(&self, place: &[u8]) -> Result<Vec<u8>, Error> {
        self.seal(place, &new_secret()?[..])
    }

    pub(crate) fn unwrap(&self, place: &[u8], sealed: &[u8]) -> Result<Secret, Error> {
        self.open(place, sealed)?[..].try_into().map(Secret::new).map_err(|_| Error::Damaged)
    }
}

impl Ring {
    pub(crate) fn new() -> Result<Self, Error> {
        Ok(Self {
            revision: 0,
            origin: format!("maskgate/{}", hex::encode(random::<8>()?)),
            index: new_secret()?,
            wrapping: vec![new_secret()?],
            hmac: vec![new_secret()?],
            checkpoint: new_secret()?,
            handovers: Vec::new(),
            recipients: new_secret()?,
            rotated: BTreeMap::new(),
        })
    }

    pub(crate) fn read(connection: &Connection, master: &Secret) -> Result<Self, Error> {
        let open = |row: &Row<'_>| SealKey::new(master)?.open_json(RING.as_bytes(), bytes(row, 0)?);
        connection.one("SELECT sealed FROM secrets WHERE name = ?", [RING], open)?.ok_or(Error::Damaged)
    }

    pub(crate) fn exists(connection: &Connection) -> Result<bool, Error> {
        Ok(connection.one("SELECT 1 FROM secrets WHERE name = ?", [RING], |_| Ok(()))?.is_some())
    }

    pub(crate) fn write(&self, connection: &Connection, master: &Secret) -> Result<(), Error> {
        let sealed = SealKey::new(master)?.seal_json(RING.as_bytes(), self)?;
        connection
            .run(
                "INSERT INTO secrets VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET sealed = excluded.sealed",
                (RING, sealed),
            )
            .map(drop)
    }

    pub(crate) fn signer(&self) -> Result<Signer, Error> {
        Signer::new(&self.origin, &self.checkpoint).ok_or(Error::Damaged)
    }

    /// From now on no older copy of the ring has the key of a recipient that is not among `kept`.
    pub(crate) fn renew_recipients(&mut self, kept: Vec<RecipientName>) -> Result<(), Error> {
        self.rotated =
            kept.into_iter().map(|name| (name.clone(), self.recipient_key(&name).secret)).collect();
        new_secret().map(|secret| self.recipients = secret)
    }

    pub(crate) fn recipient_key(&self, recipient: &RecipientName) -> HmacKey {
        let derived = || Secret::new(MacKey::new(&self.recipients).sign(recipient.as_str().as_bytes()));
        HmacKey::new(self.rotated.get(recipient).cloned().unwrap_or_else(derived))
    }
}

impl Current {
    fn new(ring: Ring) -> Result<Self, Error> {
        let wrapping = ring.wrapping.iter().map(SealKey::new).collect::<Result<_, _>>()?;
        Ok(Self { hmac: HmacKey::new(ring.hmac.last().cloned().ok_or(Error::Damaged)?), wrapping, ring })
    }
}

impl HmacKey {
    pub(crate) fn new(secret: Secret) -> Self {
        let key = MacKey::new(&secret);
        Self { id: hex::encode(&key.sign(b"key id")[..8]), secret, key }
    }

    pub fn sign(&self, message: &[u8]) -> [u8; 32] {
        self.key.sign(message)
    }

    pub fn reveal(&self) -> &[u8; 32] {
        &self.secret
    }
}
