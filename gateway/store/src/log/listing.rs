//! Finding records again.

use jiff::{SignedDuration, Timestamp};
use maskgate_schemas::{Attestation, AttestationFilter, Listing, Verdict};
use rusqlite::types::Value;
use uuid::Uuid;

use crate::{
    Error, Store,
    database::{Row, bytes},
};

pub(super) const SELECT: &str = "SELECT record, key_id, hmac, position FROM attestations";
pub(crate) const MENTIONS: &str = "id IN (SELECT id FROM mentions WHERE pseudonym = ?)";
/// A record's id and its time are read from the clock separately, and are never further apart than this.
const CLOCK_SLACK: SignedDuration = SignedDuration::from_secs(60);

impl Store {
    pub async fn attestation(&self, id: Uuid) -> Result<Option<Attestation>, Error> {
        self.browse(move |connection, _| {
            connection.one(&format!("{SELECT} WHERE id = ?"), [id.as_bytes()], from_row)
        })
        .await
    }

    pub async fn attestations(&self, filter: AttestationFilter) -> Result<Listing<Attestation>, Error> {
        let (condition, values) = condition(&filter)?;
        let order = if filter.newest_first { "DESC" } else { "ASC" };
        let sql = format!("{SELECT} WHERE {condition} ORDER BY id {order}");
        self.browse(move |connection, _| {
            let id =
                |last: &Attestation| last.parse().map(|record| record.id.to_string()).unwrap_or_default();
            connection.page(&sql, values, filter.limit, from_row, id)
        })
        .await
    }
}

/// An SQL condition, and its parameters.
pub(super) fn condition(filter: &AttestationFilter) -> Result<(String, Vec<Value>), Error> {
    let cursor = filter.after.as_deref().map(Uuid::parse_str).transpose().map_err(|_| Error::Cursor)?;
    let (after, before) = if filter.newest_first { (None, cursor) } else { (cursor, None) };
    // Ids start with the time, so their index serves a range of times too.
    let id_near = |time: Timestamp, slack: SignedDuration| {
        let millis = (i128::from(time.as_millisecond()) + slack.as_millis()).max(0);
        Uuid::from_u128(millis.cast_unsigned() << 80)
    };
    let first = after.max(filter.since.map(|since| id_near(since, -CLOCK_SLACK))).unwrap_or_default();
    let last = before.into_iter().chain(filter.until.map(|until| id_near(until, CLOCK_SLACK))).min();
    let id = |id: Uuid| Value::Blob(id.as_bytes().to_vec());
    let text = |text: &str| Value::Text(text.to_owned());
    let verdict = if filter.verdict == Some(Verdict::Forwarded) {
        "verdict = ?"
    } else {
        "verdict = ? AND verdict <> 'forwarded'"
    };
    let conditions = [
        ("id > ?", Some(id(first))),
        ("id < ?", last.map(id)),
        ("time >= ?", filter.since.map(|since| since.as_microsecond().into())),
        ("time < ?", filter.until.map(|until| until.as_microsecond().into())),
        ("agent = ?", filter.agent.as_ref().map(|agent| text(agent.as_str()))),
        ("recipient = ?", filter.recipient.as_ref().map(|recipient| text(recipient.as_str()))),
        (MENTIONS, filter.subject.as_ref().map(|subject| text(subject.as_str()))),
        ("id IN (SELECT id FROM sequels WHERE exchange = ?)", filter.exchange.map(id)),
        ("event = ?", filter.event.map(|event| text(event.as_str()))),
        (verdict, filter.verdict.map(|verdict| text(verdict.as_str()))),
    ];
    let given = conditions.into_iter().filter_map(|(clause, value)| Some((clause, value?)));
    let (clauses, values): (Vec<_>, _) = given.unzip();
    Ok((clauses.join(" AND "), values))
}

pub(super) fn from_row(row: &Row<'_>) -> Result<Attestation, Error> {
    Ok(Attestation {
        record: serde_json::from_slice(bytes(row, 0)?)?,
        key_id: row.get(1)?,
        hmac: hex::encode(bytes(row, 2)?),
    })
}
