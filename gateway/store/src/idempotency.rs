//! Idempotency keys. No answer is stored, since a repeat must not bring back what was withdrawn or erased.

use jiff::{SignedDuration, Timestamp};
use maskgate_schemas::Personal;
use serde::Serialize;

use crate::{
    Actor, Error,
    crypto::{Digest, random},
    writer::Transaction,
};

pub(crate) const KEY_LIFETIME: SignedDuration = SignedDuration::from_hours(24);

/// Who does an act and when, and the key that makes it happen once.
pub struct Call {
    pub actor: Actor,
    pub now: Timestamp,
    pub idempotency_key: Option<Personal>,
}

pub(crate) struct Turn {
    pub(crate) is_repeat: bool,
    /// These two are the same in each repeat.
    pub(crate) time: Timestamp,
    pub(crate) seed: Digest,
    /// The digests of the key and of its request.
    claim: Option<(Digest, Digest)>,
}

impl Call {
    /// A key is its operator's own, for one `act`. It is used up only by [`Turn::finish`].
    pub(crate) fn turn(
        &self,
        tx: &Transaction<'_>,
        act: &str,
        request: &impl Serialize,
    ) -> Result<Turn, Error> {
        let (keys, second) = (&tx.shared.keys, self.now.as_second());
        let mut turn = Turn { is_repeat: false, time: time(second)?, seed: random()?, claim: None };
        let Some(key) = &self.idempotency_key else { return Ok(turn) };
        let key = keys.digest(&[b"idempotency", &serde_json::to_vec(&(&self.actor.operator, act, key))?]);
        let request = keys.digest(&[b"request", &key, &serde_json::to_vec(request)?]);
        let sql = "SELECT request, time FROM idempotency WHERE digest = ? AND time > ?";
        let oldest = second - KEY_LIFETIME.as_secs();
        match tx.one(sql, (key, oldest), |row| Ok((row.get::<Digest>(0)?, row.get(1)?)))? {
            Some((first, _)) if first != request => return Err(Error::KeyReused),
            Some((_, second)) => (turn.is_repeat, turn.time) = (true, time(second)?),
            None => turn.claim = Some((key, request)),
        }
        turn.seed = keys.digest(&[b"seed", &request, &turn.time.as_second().to_be_bytes()]);
        Ok(turn)
    }
}

impl Turn {
    pub(crate) fn finish(&self, tx: &Transaction<'_>) -> Result<(), Error> {
        let Some((key, request)) = self.claim else { return Ok(()) };
        let sql = "INSERT INTO idempotency VALUES (?, ?, ?)
                   ON CONFLICT (digest) DO UPDATE SET request = excluded.request, time = excluded.time";
        tx.run(sql, (key, request, self.time.as_second())).map(drop)
    }
}

fn time(second: i64) -> Result<Timestamp, Error> {
    Timestamp::from_second(second).map_err(|_| Error::Damaged)
}
