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
    database::{Row, parsed},
    erasure::{self, Shredder},
    parties::{Party, Sort},
    quarantine,
    writer::Transaction,
};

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
            apply(tx, &places, control, &topics)?;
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

/// Uses the control of `record` again, in the conversation and for the subject that have these digests.
pub(crate) fn control_again(
    tx: &mut Transaction<'_>,
    record: &Record,
    parties: [Option<Digest>; 2],
    sharing: Sharing,
) -> Result<(), Error> {
    let (control, agent) = record.control.zip(record.agent.clone()).ok_or(Error::Damaged)?;
    let [conversation, subject] = parties.map(|digest| digest.unwrap_or(UNNAMED));
    let places = Place { conversation, subject, agent, sharing }.with_others(tx)?;
    apply(tx, &places, control, &record.topics)
}

fn apply(
    tx: &mut Transaction<'_>,
    places: &[Place],
    control: Control,
    dismissed: &[Topic],
) -> Result<(), Error> {
    for name in
        dismissed.iter().copied().map(Topic::as_str).chain((control != Control::Dismiss).then_some(""))
    {
        places.iter().try_for_each(|place| place.note(tx, control, name))?;
    }
    let sequence = tx.advance();
    if control == Control::Forget {
        forget(tx, places)?;
        tx.facts.erased = sequence;
    }
    Ok(())
}

impl Place {
    fn scopes(&self, tx: &Transaction<'_>) -> Result<Vec<i64>, Error> {
        let select = |condition: &str| format!("SELECT id FROM scopes WHERE NOT is_agents AND {condition}");
        let (agent, id) = (self.agent.as_str(), |row: &Row<'_>| row.get(0));
        match (self.conversation, self.subject) {
            (UNNAMED, UNNAMED) => {
                tx.all(&select("conversation IS NULL AND subject IS NULL AND agent = ?"), [agent], id)
            }
            (UNNAMED, subject) => {
                tx.all(&select("conversation IS NULL AND subject = ? AND agent = ?"), (subject, agent), id)
            }
            _ => tx.all(&select(self.visible().0), self.visible().1, id),
        }
    }

    fn note(&self, tx: &Transaction<'_>, control: Control, topic: &str) -> Result<(), Error> {
        let sql = "INSERT INTO controls VALUES (?, ?, ?, ?, ?, (SELECT coalesce(max(id), 0) FROM blobs))
                   ON CONFLICT (conversation, subject, agent, control, topic) DO UPDATE SET last_blob = excluded.last_blob";
        tx.run(sql, (self.conversation, self.subject, self.agent.as_str(), control.as_str(), topic)).map(drop)
    }
}

/// Aliases stay, because a partner may have stored them. They belong to no conversation.
fn forget(tx: &Transaction<'_>, places: &[Place]) -> Result<(), Error> {
    let mut shredder = Shredder::new(tx);
    for place in places {
        let (visible, params) = place.visible();
        for scope in place.scopes(tx)? {
            shredder.entries("scope = ? AND alias IS NULL", [scope])?;
        }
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
        Ok((row.get::<Digest>(0)?, row.get::<Digest>(1)?, parsed::<AgentName>(row, 2)?, row.get(3)?))
    })?;
    let Some((conversation, subject, agent, last_blob)) = first else { return Ok(None) };
    let place = Place { conversation, subject, agent, sharing: Sharing::Never };
    let (visible, params) = place.visible();
    tx.run(&format!("DELETE FROM controls WHERE {visible} AND control = '{}'", Control::Forget), params)?;
    // A scope in which the conversation has gone on is needed still.
    for scope in place.scopes(tx)? {
        tx.run(
            "DELETE FROM scopes WHERE id = ?1 AND NOT EXISTS (SELECT 1 FROM entries WHERE scope = ?1)",
            [scope],
        )?;
    }
    tx.facts.erased = tx.advance();
    if conversation == UNNAMED {
        return Ok(Some(Vec::new()));
    }
    if tx.one("SELECT 1 FROM scopes WHERE conversation = ?", [conversation], |_| Ok(()))?.is_none() {
        Party::unlink_conversation(tx, conversation)?;
    }
    quarantine::delete_agents(tx, conversation, &place.agent, last_blob, actor).map(Some)
}
