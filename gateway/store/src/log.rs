//! The attestation log: signing and appending records, and finding them again.

use jiff::{SignedDuration, Timestamp};
use maskgate_schemas::{Attestation, AttestationFilter, Event, Listing, OperatorName, Record, Verdict};
use rusqlite::{Row, params_from_iter, types::Value};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{
    Error, Store,
    database::{Queries, bytes},
    page,
    writer::Transaction,
};

const SELECT: &str = "SELECT record, key_id, hmac FROM attestations";
pub(crate) const MENTIONS: &str = "id IN (SELECT id FROM mentions WHERE pseudonym = ?)";
/// A record's id and its time are read from the clock separately, and are never further apart than this.
const CLOCK_SLACK: SignedDuration = SignedDuration::from_secs(60);

/// Proof that a record is on disk. Only the store makes one.
#[derive(Debug, Clone, Copy)]
pub struct Attested(Uuid);

/// Who does an act, and under which policy.
#[derive(Clone, Serialize, Deserialize)]
pub struct Actor {
    pub operator: Option<OperatorName>,
    /// On the consent page, the record of the link that led there.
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
    pub(crate) fn record(&self, event: Event) -> Record {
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
        let (keys, text) = (&self.shared.keys, serde_json::to_string(&record)?);
        self.run(
            "INSERT INTO attestations (id, time, event, agent, recipient, verdict, record, key_id, hmac)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (
                record.id.as_bytes(),
                micros,
                record.event.as_str(),
                record.agent.as_ref().map(|name| name.as_str()),
                record.recipient.as_ref().map(|name| name.as_str()),
                record.verdict.map(Verdict::as_str),
                &text,
                &keys.audit_id,
                keys.audit.sign(text.as_bytes()),
            ),
        )?;
        let mut parties: Vec<_> = record.parties().collect();
        parties.sort_unstable();
        parties.dedup();
        for pseudonym in parties {
            self.run("INSERT INTO mentions VALUES (?, ?)", (pseudonym.as_str(), record.id.as_bytes()))?;
        }
        Ok(Attested(record.id))
    }
}

impl Store {
    /// Appends a record that no decision depends on.
    pub async fn append(&self, record: Record) -> Result<Attested, Error> {
        self.write(move |tx| tx.append(record)).await
    }

    /// Attests that the configuration was edited, and makes every gateway on this state load it again.
    pub async fn change_policy(&self, actor: Actor) -> Result<Attested, Error> {
        self.write(move |tx| {
            tx.facts.policy = tx.advance();
            tx.append(actor.record(Event::PolicyChange))
        })
        .await
    }

    /// The key that checks a record's `hmac`, and could forge one.
    pub fn audit_key(&self) -> &[u8; 32] {
        &self.shared.keys.audit_secret
    }

    /// Whether `attestation` bears this state's signature.
    pub fn verifies(&self, attestation: &Attestation) -> bool {
        hex::encode(self.shared.keys.audit.sign(attestation.record.get().as_bytes())) == attestation.hmac
    }

    pub async fn attestation(&self, id: Uuid) -> Result<Option<Attestation>, Error> {
        self.browse(move |connection, _| {
            connection.one(&format!("{SELECT} WHERE id = ?"), [id.as_bytes()], from_row)
        })
        .await
    }

    pub async fn attestations(&self, filter: AttestationFilter) -> Result<Listing<Attestation>, Error> {
        let (clauses, values): (Vec<_>, Vec<_>) = conditions(&filter)?.into_iter().unzip();
        let sql = format!("{SELECT} WHERE {} ORDER BY id", clauses.join(" AND "));
        self.browse(move |connection, _| {
            let mut statement = connection.prepare(&sql)?;
            let attestations = statement.query_and_then(params_from_iter(values), from_row)?;
            page(attestations, filter.limit, |last| {
                last.parse().map(|record| record.id.to_string()).unwrap_or_default()
            })
        })
        .await
    }
}

fn conditions(filter: &AttestationFilter) -> Result<Vec<(&'static str, Value)>, Error> {
    let after = filter.after.as_deref().map(Uuid::parse_str).transpose().map_err(|_| Error::Cursor)?;
    // Ids start with the time, so their index serves a range of times too.
    let id_near = |time: Timestamp, slack: SignedDuration| {
        let millis = (i128::from(time.as_millisecond()) + slack.as_millis()).max(0);
        Uuid::from_u128(millis.cast_unsigned() << 80)
    };
    let first = after.max(filter.since.map(|since| id_near(since, -CLOCK_SLACK))).unwrap_or_default();
    let id = |id: Uuid| Value::Blob(id.as_bytes().to_vec());
    let text = |text: &str| Value::Text(text.to_owned());
    let verdict = if filter.verdict == Some(Verdict::Forwarded) {
        "verdict = ?"
    } else {
        "verdict = ? AND verdict <> 'forwarded'"
    };
    let conditions = [
        ("id > ?", Some(id(first))),
        ("id < ?", filter.until.map(|until| id(id_near(until, CLOCK_SLACK)))),
        ("time >= ?", filter.since.map(|since| since.as_microsecond().into())),
        ("time < ?", filter.until.map(|until| until.as_microsecond().into())),
        ("agent = ?", filter.agent.as_ref().map(|agent| text(agent.as_str()))),
        ("recipient = ?", filter.recipient.as_ref().map(|recipient| text(recipient.as_str()))),
        (MENTIONS, filter.subject.as_ref().map(|subject| text(subject.as_str()))),
        ("event = ?", filter.event.map(|event| text(event.as_str()))),
        (verdict, filter.verdict.map(|verdict| text(verdict.as_str()))),
    ];
    Ok(conditions.into_iter().filter_map(|(clause, value)| Some((clause, value?))).collect())
}

fn from_row(row: &Row<'_>) -> Result<Attestation, Error> {
    Ok(Attestation {
        record: serde_json::from_slice(bytes(row, 0)?)?,
        key_id: row.get(1)?,
        hmac: hex::encode(bytes(row, 2)?),
    })
}
