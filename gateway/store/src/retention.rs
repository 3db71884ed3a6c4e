//! The retention audit: it applies the topic policy to what is stored, and counts what it did.

use jiff::{SignedDuration, Timestamp};
use maskgate_schemas::{AuditAction, AuditResult, AuditVersion, Event, Record, RetentionAudit, TopicPolicy};
use maskgate_vocab::{Kind, Topic};
use uuid::Uuid;

use crate::{
    Actor, Error, Store,
    conversations::{decayed_until, purge_forgotten},
    database::{Lock, bytes},
    vault::{self, LIFETIME_DAYS},
};

const STALE_AFTER: SignedDuration = SignedDuration::from_hours(48);
const MAX_LISTED: u32 = 100;

impl Store {
    /// Of several nodes that find an audit due, one runs it.
    pub async fn audit_if_due(
        &self,
        policy: &TopicPolicy,
        now: Timestamp,
        actor: Actor,
    ) -> Result<(), Error> {
        let interval = SignedDuration::from_hours(24 * i64::from(policy.retention_audit.interval_days));
        if self.unaudited_for(now).await? >= interval
            && let Some(_alone) = self.shared.database.try_alone(Lock::Audit)?
            && self.unaudited_for(now).await? >= interval
        {
            self.audit(policy, now, actor).await?;
        }
        Ok(())
    }

    /// A crash part of the way leaves no audit, so the next one is due at once and does the rest.
    pub async fn audit(
        &self,
        policy: &TopicPolicy,
        now: Timestamp,
        actor: Actor,
    ) -> Result<RetentionAudit, Error> {
        let mut results = Vec::new();
        for &action in
            AuditAction::ALL.iter().filter(|action| policy.retention_audit.actions.contains(action))
        {
            let count = match action {
                AuditAction::Expire => self.expire_masks(policy, now).await?,
                AuditAction::Decay => self.decay(policy, now).await?,
                AuditAction::Purge => self.purge_all_forgotten(&actor).await?,
                AuditAction::Report => self.count_topics().await?,
            };
            results.push(AuditResult { action, count: count as u64 });
        }
        let (id, policy_version) = (Uuid::now_v7(), policy.version);
        let audit = RetentionAudit { id, policy_version, ran_at: now, results, schema: AuditVersion::V1 };
        self.write(move |tx| {
            let row = (now.as_second(), serde_json::to_string(&audit)?);
            tx.run("INSERT INTO audits (time, document) VALUES (?, ?)", row)?;
            tx.append(Record {
                audit: Some(Box::new(audit.clone())),
                ..actor.record(Event::RetentionAudit)
            })?;
            Ok(audit)
        })
        .await
    }

    /// The latest first.
    pub async fn audits(&self) -> Result<Vec<RetentionAudit>, Error> {
        let sql = "SELECT document FROM audits WHERE document IS NOT NULL ORDER BY id DESC LIMIT ?";
        self.browse(|connection, _| {
            connection.all(sql, [MAX_LISTED], |row| Ok(serde_json::from_slice(bytes(row, 0)?)?))
        })
        .await
    }

    /// The time since the last audit or, before the first, since the state was made.
    async fn unaudited_for(&self, now: Timestamp) -> Result<SignedDuration, Error> {
        let sql = "SELECT time FROM audits ORDER BY id DESC LIMIT 1";
        let last = self.browse(|connection, _| connection.one(sql, [], |row| row.get::<i64>(0))).await?;
        Ok(SignedDuration::from_secs(now.as_second() - last.ok_or(Error::Damaged)?))
    }

    pub async fn is_audit_stale(&self, now: Timestamp) -> Result<bool, Error> {
        Ok(self.unaudited_for(now).await? > STALE_AFTER)
    }

    /// A token of a topic's kind lives no longer than the topic's context.
    async fn expire_masks(&self, policy: &TopicPolicy, now: Timestamp) -> Result<usize, Error> {
        let mut expired = self.sweep(now).await?;
        for kind in Kind::built_in() {
            let rules = policy
                .topics
                .iter()
                .filter(|rule| kind == Kind::topic() || Topic::of_finding(kind) == Some(rule.topic));
            if let Some(days) =
                rules.map(|rule| i64::from(rule.decay_days)).min().filter(|&days| days < LIFETIME_DAYS)
            {
                expired += self.expire(Some(kind), vault::day(now) - days).await?;
            }
        }
        Ok(expired)
    }

    async fn decay(&self, policy: &TopicPolicy, now: Timestamp) -> Result<usize, Error> {
        let mut decayed = 0;
        for topic in Topic::ALL {
            let params = (topic.as_str(), decayed_until(topic, policy, now));
            decayed += self
                .write(move |tx| tx.run("DELETE FROM topics WHERE topic = ? AND seen <= ?", params))
                .await?;
        }
        Ok(decayed)
    }

    async fn purge_all_forgotten(&self, actor: &Actor) -> Result<usize, Error> {
        let mut purged = 0;
        loop {
            let actor = actor.clone();
            let Some(pointers) = self.write(move |tx| purge_forgotten(tx, &actor)).await? else {
                return Ok(purged);
            };
            self.remove_files(pointers).await?;
            purged += 1;
        }
    }

    async fn count_topics(&self) -> Result<usize, Error> {
        let count = self.browse(|connection, _| {
            connection.one("SELECT count(*) FROM topics", [], |row| row.get::<u32>(0))
        });
        Ok(count.await?.unwrap_or(0) as usize)
    }
}
