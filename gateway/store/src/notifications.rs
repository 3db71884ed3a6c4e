//! Webhooks that wait for delivery. Each is queued in the transaction of the change that it tells of.

use jiff::Timestamp;
use maskgate_schemas::{News, Notification};
use uuid::Uuid;

use crate::{Error, Store, parties::Party, writer::Transaction};

/// With waits that double from a second to an hour, these span three days.
const MAX_ATTEMPTS: u32 = 84;
const MAX_WAIT_SECONDS: i64 = 60 * 60;
/// For this long, no other process sends a webhook that one has claimed.
const CLAIM_SECONDS: i64 = 30;
const MAX_AT_ONCE: u32 = 16;

pub struct Delivery {
    /// The same on every attempt.
    pub id: Uuid,
    pub notification: Notification,
}

impl Store {
    /// Claims the oldest webhooks that are due.
    pub async fn due_deliveries(&self, now: Timestamp) -> Result<Vec<Delivery>, Error> {
        let now = now.as_second();
        let any = "SELECT 1 FROM notifications WHERE due <= ?";
        if self.browse(move |connection, _| connection.one(any, [now], |_| Ok(()))).await?.is_none() {
            return Ok(Vec::new());
        }
        self.write(move |tx| {
            let sql = format!(
                "{} WHERE due <= ? ORDER BY due, id LIMIT ?",
                Party::with_rows_of("notifications", "id")
            );
            let due = tx.all(&sql, (now, MAX_AT_ONCE), |row| {
                Ok(Delivery {
                    id: Uuid::from_bytes(row.get(3)?),
                    notification: Party::open_row(row, &tx.shared.keys)?.1,
                })
            })?;
            let claim = |delivery: &Delivery| {
                tx.run(
                    "UPDATE notifications SET due = ? WHERE id = ?",
                    (now + CLAIM_SECONDS, delivery.id.as_bytes()),
                )
            };
            due.iter().try_for_each(|delivery| claim(delivery).map(drop)).map(|()| due)
        })
        .await
    }

    /// Returns whether the webhook will be sent again.
    pub async fn settle_delivery(&self, id: Uuid, has_arrived: bool, now: Timestamp) -> Result<bool, Error> {
        self.write(move |tx| {
            let delete = "DELETE FROM notifications WHERE id = ? AND (? OR attempts + 1 >= ?)";
            tx.run(delete, (id.as_bytes(), has_arrived, MAX_ATTEMPTS))?;
            let attempts =
                tx.one("SELECT attempts FROM notifications WHERE id = ?", [id.as_bytes()], |row| row.get(0))?;
            let due = now.as_second() + 2_i64.saturating_pow(attempts.unwrap_or(0)).min(MAX_WAIT_SECONDS);
            let postpone = "UPDATE notifications SET due = ?, attempts = attempts + 1 WHERE id = ?";
            Ok(tx.run(postpone, (due, id.as_bytes()))? > 0)
        })
        .await
    }
}

/// `news` is absent where there is no webhook.
pub(crate) fn queue(tx: &Transaction<'_>, party: &Party, news: Option<News>) -> Result<(), Error> {
    let Some(news) = news else { return Ok(()) };
    let (id, timestamp) = (Uuid::now_v7(), Timestamp::now());
    let sealed = party.seal_key()?.seal_json(id.as_bytes(), &Notification { timestamp, news })?;
    let row = (id.as_bytes(), party.digest, timestamp.as_second(), sealed);
    tx.run("INSERT INTO notifications (id, subject, due, sealed) VALUES (?, ?, ?, ?)", row).map(drop)
}
