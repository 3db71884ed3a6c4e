//! Handing out keys, and replacing them while gateways run.

use maskgate_schemas::{Event, KeyName, RecipientName, Record};

use crate::{Actor, Error, HmacKey, Shared, Store, crypto::new_secret, folder, home::Master, keys::Ring};

impl Store {
    /// The key with this id, or else the current one. It checks a record's `hmac`, and could forge one.
    pub fn audit_key(&self, id: Option<&str>) -> Option<HmacKey> {
        let current = self.shared.keys.current();
        current.ring.hmac.iter().rev().cloned().map(HmacKey::new).find(|key| id.is_none_or(|id| key.id == id))
    }

    /// The key that signs requests to `recipient`.
    pub fn recipient_key(&self, recipient: &RecipientName) -> HmacKey {
        self.shared.keys.current().ring.recipient_key(recipient)
    }

    pub fn public_key(&self) -> Result<maskgate_audit::PublicKey, Error> {
        Ok(self.shared.keys.current().ring.signer()?.public)
    }

    /// Replaces `keys`, all or none. Every gateway uses the new ones from its next record on. The recipients
    /// that are `signed` for keep their keys, unless one is the `recipient`.
    pub async fn rotate(
        &self,
        keys: Vec<KeyName>,
        recipient: Option<RecipientName>,
        signed: Vec<RecipientName>,
        actor: Actor,
    ) -> Result<(), Error> {
        let Shared { database, master, .. } = &*self.shared;
        let _only_process = match master {
            Master::InFolder(folder) => Some(folder::lock(folder)?),
            Master::Given { .. } => None,
        };
        database.read(|connection| master.settle(connection))?;
        let successor =
            keys.contains(&KeyName::Master).then(|| database.read(|connection| master.successor(connection)));
        let successor = successor.transpose()?;
        // A crash before this commits leaves the old keys. After it, the next process to open finishes the job.
        self.write(move |tx| {
            let (in_use, mut ring) = tx.shared.master.open_ring(tx)?;
            if keys.contains(&KeyName::Master) {
                ring.renew_recipients(signed)?;
            }
            keys.iter().try_for_each(|&key| replace(&mut ring, key, recipient.as_ref()))?;
            tx.facts.keys = tx.advance();
            ring.revision = tx.facts.keys;
            ring.write(tx, &successor.unwrap_or(in_use))?;
            tx.append(Record { keys, recipient, ..actor.record(Event::KeyRotate) })
        })
        .await?;
        database.read(|connection| master.settle(connection))?;
        self.check_writable().await
    }

    pub(crate) fn has_signed(&self, message: &[u8], key_id: &str, hmac: &str) -> bool {
        self.audit_key(Some(key_id)).is_some_and(|key| hex::encode(key.sign(message)) == hmac)
    }
}

fn replace(ring: &mut Ring, key: KeyName, recipient: Option<&RecipientName>) -> Result<(), Error> {
    let new = new_secret()?;
    match key {
        KeyName::Master => ring.wrapping.push(new),
        KeyName::Hmac => ring.hmac.push(new),
        KeyName::Checkpoint => {
            let old = ring.signer()?;
            ring.checkpoint = new;
            ring.handovers.push(old.hand_over(&ring.signer()?));
        }
        KeyName::Recipient => ring.rotated.extend(recipient.map(|name| (name.clone(), new))),
    }
    Ok(())
}
