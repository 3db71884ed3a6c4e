//! The attestation log: signing records, and appending them as the leaves of a Merkle tree.

mod extract;
mod growth;
mod listing;
mod proofs;
mod tree;

use jiff::Timestamp;
use maskgate_schemas::{Attestation, Event, OperatorName, Record};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

pub use self::extract::Extract;
pub(crate) use self::{
    growth::{Growth, Log, Signed},
    listing::MENTIONS,
};
use crate::{Error, Store, database::Claim, writer::Transaction};

/// Proof that a record is on disk. Only the store makes one.
#[derive(Debug, Clone, Copy)]
pub struct Attested(Uuid);

/// Who does an act, and under which policy.
#[derive(Clone, Serialize, Deserialize)]
pub struct Actor {
    pub operator: Option<OperatorName>,
    /// On the consent  the record of the link that led there.
    pub link: Option<Uuid>,
    pub policy: String,
    /// Whether the policy has a webhook.
    pub notifies: bool,
}

impl Attested {
    pub fn id(self) -> Uuid {
        self.0
    }
}

impl Actor {
    pub fn record(&self, event: Event) -> Record {
        Record {
            event,
            operator: self.operator.clone(),
            link: self.link,
            policy: self.policy.clone(),
            ..Record::default()
        }
    }
}

impl Transaction<'_> {
    /// Gives `record` its id and time, signs it and appends it.
    pub(crate) fn append(&self, mut record: Record) -> Result<Attested, Error> {
        let micros = Timestamp::now().as_microsecond();
        (record.id, record.time) = (Uuid::now_v7(), Timestamp::from_microsecond(micros).unwrap_or_default());
        record.sequence = (self.shared.database.is_remote() || self.growth.has_others)
            .then_some(self.facts.sequence.cast_unsigned());
        let (id, keys, text) = (record.id, self.shared.keys.current(), serde_json::to_string(&record)?);
        self.growth.push(Signed {
            hmac: keys.hmac.sign(text.as_bytes()),
            key_id: keys.hmac.id.clone(),
            record,
            text,
        });
        Ok(Attested(id))
    }
}

impl Store {
    /// Appends a record that no decision depends on.
    pub async fn append(&self, record: Record) -> Result<Attested, Error> {
        self.write_beside(Claim::NOTHING, move |tx| tx.append(record)).await
    }

    /// Attests that the configuration was edited, and makes every gateway on this state load it again.
    pub async fn change_policy(&self, actor: Actor) -> Result<Attested, Error> {
        self.write(move |tx| {
            tx.facts.policy = tx.advance();
            tx.append(actor.record(Event::PolicyChange))
        })
        .await
    }

    /// Whether `attestation` bears this state's signature.
    pub fn verifies(&self, attestation: &Attestation) -> bool {
        self.has_signed(attestation.record.get().as_bytes(), &attestation.key_id, &attestation.hmac)
    }
}
