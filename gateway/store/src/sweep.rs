//! Deletes what has outlived its use.

use jiff::Timestamp;
use maskgate_vocab::Kind;

use crate::{
    Error, Store,
    idempotency::KEY_LIFETIME,
    vault::{DAY_SECONDS, LIFETIME_DAYS, oldest_live_day},
};

/// How many ids one transaction covers, so that exchanges get turns in between.
const STEP: i64 = 10_000;

impl Store {
    /// Returns how many vault entries were deleted.
    pub async fn sweep(&self, now: Timestamp) -> Result<usize, Error> {
        let swept = self.expire(None, oldest_live_day(now)).await?;
        for (sql, bound) in [
            ("DELETE FROM issued WHERE used < ?", oldest_live_day(now)),
            ("DELETE FROM idempotency WHERE time < ?", now.as_second() - KEY_LIFETIME.as_secs()),
            ("DELETE FROM links WHERE expires < ?", now.as_second()),
            ("DELETE FROM holds WHERE expires < ?", now.as_second() - LIFETIME_DAYS * DAY_SECONDS),
            ("DELETE FROM reviews WHERE expires < ?", now.as_second() - LIFETIME_DAYS * DAY_SECONDS),
        ] {
            self.write(move |tx| tx.run(sql, [bound])).await?;
        }
        self.sweep_files().await.map(|()| swept)
    }

    /// Deletes the files that a crash has left without a blob.
    pub async fn sweep_files(&self) -> Result<(), Error> {
        let shelf = self.shared.shelf.clone();
        self.browse(move |connection, _| shelf.sweep(connection)).await
    }

    /// Deletes the entries, of one kind or of all, that were last used before `day`, and returns their number.
    pub(crate) async fn expire(&self, kind: Option<Kind>, day: i64) -> Result<usize, Error> {
        const EXPIRED: &str = "used < ?1 AND kind = coalesce(?2, kind) AND id >= ?3";
        let (mut expired, mut from) = (0, 0);
        let next = |from: i64| {
            let sql = format!("SELECT id FROM entries WHERE {EXPIRED} ORDER BY id");
            self.browse(move |connection, _| {
                connection.one(&sql, (day, kind.as_ref().map(Kind::as_str), from), |row| row.get::<i64>(0))
            })
        };
        while let Some(first) = next(from).await? {
            from = first + STEP;
            let sql = format!("DELETE FROM entries WHERE {EXPIRED} AND id < ?4");
            expired += self
                .write(move |tx| tx.run(&sql, (day, kind.as_ref().map(Kind::as_str), first, from)))
                .await?;
        }
        Ok(expired)
    }
}
