//! The controls that a notice offers.

use std::sync::Arc;

use jiff::Timestamp;
use maskgate_schemas::{
    AgentName, Control, ControlRequest, Controls, Event, Pointer, Record, Sharing, TopicPolicy,
};
use maskgate_vocab::Topic;

use super::{Context, Conversation, Place, UNNAMED};
use crate::{
    Actor, Attested, Error, Store,
    crypto::Digest,
    database::{Queries, parsed},
    erasure::{self, Shredder},
    parties::{Party, Sort},
    quarantine,
    writer::Transaction,
};

/// Scopes as [`Place::visible`] expects them.
const SCOPES: &str =
    "SELECT id FROM (SELECT id, agent, coalesce(subject, zeroblob(16)) AS subject, ?1 AS conversation
    FROM scopes WHERE conversation IS nullif(?1, zeroblob(16)) AND NOT is_agents)";

impl Store {
    /// It holds on every node once this returns. `record` gets the control and the parties' pseudonyms.
    pub async fn control(
        &self,
        conversation: Conversation,
        ControlRequest { control, topic }: ControlRequest,
        policy: Arc<TopicPolicy>,
        record: Record,
    ) -> Result<(Controls, Attested), Error> {
        self.write(move |tx| {
            let places = conversation.places(tx, &tx.shared.keys, &policy)?;
            let topics: Vec<_> = match (control, topic) {
                (Control::Dismiss, None) => {
                    Context::read(tx, &places)?.topics(&policy, Timestamp::now()).iter().collect()
                }
                (Control::Dismiss, Some(topic)) => vec![topic],
                _ => Vec::new(),
            };
            let names =
                topics.iter().copied().map(Topic::as_str).chain((control != Control::Dismiss).then_some(""));
            for name in names {
                places.iter().try_for_each(|place| place.note(tx, control, name))?;
            }
            let sequence = tx.advance();
            if control == Control::Forget {
                forget(tx, &places)?;
                tx.facts.erased = sequence;
            }
            let pseudonym = |sort: Sort, id: Option<_>| {
                let party = id.map(|id| Party::find_or_create(tx, sort, sort.digest(&tx.shared.keys, &id)));
                Ok::<_, Error>(party.transpose()?.map(|party| party.pseudonym))
            };
            let attested = tx.append(Record {
                control: Some(control),
                conversation: pseudonym(Sort::Conversation, conversation.id)?,
                event: Event::PrivacyControl,
                subject: pseudonym(Sort::Subject, conversation.subject)?,
                topics,
                ..record
            })?;
            Ok((Context::read(tx, &places)?.controls, attested))
        })
        .await
    }
}

impl Place {
    fn note(&self, tx: &Transaction<'_>, control: Control, topic: &str) -> Result<(), Error> {
        let sql = "INSERT OR REPLACE INTO controls VALUES (?, ?, ?, ?, ?, (SELECT coalesce(max(id), 0) FROM blobs))";
        tx.run(sql, (self.conversation, self.subject, self.agent.as_str(), control.as_str(), topic)).map(drop)
    }
}

/// Aliases stay, because a partner may have stored them. They belong to no conversation.
fn forget(tx: &Transaction<'_>, places: &[Place]) -> Result<(), Error> {
    let mut shredder = Shredder::new(tx);
    for place in places {
        let (visible, params) = place.visible();
        shredder.entries(&format!("scope IN ({SCOPES} WHERE {visible}) AND alias IS NULL"), params)?;
        shredder.entries(&format!("{} AND agent = ?2", erasure::ONLY_CONVERSATIONS), (params.0, params.2))?;
        tx.run(&format!("DELETE FROM topics WHERE {visible}"), params)?;
    }
    shredder.rekey()
}

/// Purges what is left of one forgotten conversation, if there is one, and returns the pointers of its blobs.
pub(crate) fn purge_forgotten(
    tx: &mut Transaction<'_>,
    actor: &Actor,
) -> Result<Option<Vec<Pointer>>, Error> {
    let sql = "SELECT conversation, subject, agent, last_blob FROM controls WHERE control = ? LIMIT 1";
    let first = tx.one(sql, [Control::Forget.as_str()], |row| {
        Ok((row.get::<_, Digest>(0)?, row.get::<_, Digest>(1)?, parsed::<AgentName>(row, 2)?, row.get(3)?))
    })?;
    let Some((conversation, subject, agent, last_blob)) = first else { return Ok(None) };
    let place = Place { conversation, subject, agent, sharing: Sharing::Never };
    let (visible, params) = place.visible();
    tx.run(&format!("DELETE FROM controls WHERE {visible} AND control = '{}'", Control::Forget), params)?;
    // A scope in which the conversation has gone on is needed still.
    let is_empty = "NOT EXISTS (SELECT 1 FROM entries WHERE scope = scopes.id)";
    tx.run(&format!("DELETE FROM scopes WHERE id IN ({SCOPES} WHERE {visible}) AND {is_empty}"), params)?;
    tx.facts.erased = tx.advance();
    if conversation == UNNAMED {
        return Ok(Some(Vec::new()));
    }
    tx.run(
        &format!(
            "{} digest = ?1 AND NOT EXISTS (SELECT 1 FROM scopes WHERE conversation = ?1)",
            erasure::UNLINK
        ),
        [conversation],
    )?;
    quarantine::delete_agents(tx, conversation, &place.agent, last_blob, actor).map(Some)
}
