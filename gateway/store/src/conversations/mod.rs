//! What a conversation has brought up, and which agents share that.

mod controls;

use std::sync::Arc;

use jiff::Timestamp;
use maskgate_schemas::{
    AgentName, Control, Controls, DEFAULT_CONVERSATION, Event, Personal, Pseudonym, Record, Sharing,
    TopicNotice, TopicPolicy,
};
use maskgate_vocab::{Topic, Topics};

pub(crate) use self::controls::{control_again, purge_forgotten};
use crate::{
    Attempt, Attested, Error, Pending, Scope, Snapshot, Store,
    crypto::Digest,
    database::{Claim, Connection, Row, parsed},
    keys::Keys,
    parties::{Party, Sort},
    vault::DAY_SECONDS,
    writer::Transaction,
};

const UNNAMED: Digest = [0; 16];
/// A topic that keeps coming up is written down again this often.
const REFRESH_SECONDS: i64 = 60 * 60;
const MAX_ID_BYTES: usize = 128;

/// A conversation as an agent names it. Without an id, it is the default one of the agent and the subject.
pub struct Conversation {
    pub agent: AgentName,
    pub subject: Option<Personal>,
    pub id: Option<Personal>,
}

#[derive(Default)]
pub struct Context {
    pub controls: Controls,
    /// The latest first. They may have decayed.
    raised: Vec<Raised>,
}

#[derive(Clone, Copy)]
struct Raised {
    topic: Topic,
    shown: i64,
    seen: i64,
}

/// The topics that an exchange brings up, to be stored with its record.
pub struct Raising {
    pub topics: Topics,
    pub policy: Arc<TopicPolicy>,
    pub now: Timestamp,
}

#[derive(Clone)]
struct Place {
    conversation: Digest,
    subject: Digest,
    agent: AgentName,
    sharing: Sharing,
}

impl Snapshot<'_> {
    /// Its controls are current. Its topics may lack those that another scope has raised since.
    pub async fn context(&self, scope: &Scope, policy: &TopicPolicy) -> Result<Arc<Context>, Error> {
        match self.caches.contexts.get(&scope.id) {
            Some(context) => Ok(context),
            None => self.fresh_context(scope, policy).await,
        }
    }

    pub async fn fresh_context(&self, scope: &Scope, policy: &TopicPolicy) -> Result<Arc<Context>, Error> {
        let context = self.read(|connection, _| Context::read(connection, &[Place::of(scope, policy)]))?;
        let context = Arc::new(context);
        self.caches.contexts.insert(scope.id, context.clone());
        Ok(context)
    }

    /// Like [`Self::attest`], and in the same sync. Also returns the topics whose notices were raised.
    pub async fn attest_raising(
        &self,
        record: Record,
        scope: &Scope,
        pending: Pending,
        raising: Raising,
        attempt: Attempt,
    ) -> Result<(Attested, Topics), Error> {
        let (place, check) = (Place::of(scope, &raising.policy), self.check(scope.subject_digest()));
        let raised = self.write_entries(
            pending,
            Claim::on([if place.conversation == UNNAMED { place.subject } else { place.conversation }]),
            check,
            attempt,
            move |tx| {
                let Record { agent, conversation, policy, run, subject, .. } = record.clone();
                let attested = tx.append(record)?;
                let (event, exchange) = (Event::PrivacyNotice, Some(attested.id()));
                let notice = Record {
                    agent,
                    conversation,
                    event,
                    exchange,
                    policy,
                    run,
                    subject,
                    ..Record::default()
                };
                Ok((attested, raising.write(tx, &place, &notice)?))
            },
        );
        let raised = raised.await?;
        self.caches.contexts.remove(&scope.id);
        Ok(raised)
    }
}

impl Store {
    /// Those of the topics that have neither decayed nor been dismissed, oldest first.
    pub async fn notices(
        &self,
        conversation: Conversation,
        policy: Arc<TopicPolicy>,
        now: Timestamp,
    ) -> Result<Vec<TopicNotice>, Error> {
        self.browse(move |connection, keys| {
            let places = conversation.places(connection, keys, &policy)?;
            let (context, id) =
                (Context::read(connection, &places)?, conversation.shown_id(connection, keys)?);
            let shown = Topic::ALL.into_iter().filter(|topic| !context.controls.dismissed.contains(topic));
            let mut live: Vec<_> = shown.filter_map(|topic| context.live(topic, &policy, now)).collect();
            live.sort_by_key(|raised| raised.shown);
            let time = |second| Timestamp::from_second(second).or(Err(Error::Damaged));
            live.into_iter().map(|raised| Ok(policy.notice(raised.topic, &id, time(raised.shown)?))).collect()
        })
        .await
    }
}

impl Context {
    /// Those that have not decayed.
    pub fn topics(&self, policy: &TopicPolicy, now: Timestamp) -> Topics {
        Topic::ALL.into_iter().filter(|&topic| self.live(topic, policy, now).is_some()).collect()
    }

    /// Those that need not be written down again yet.
    pub fn recent(&self, now: Timestamp) -> Topics {
        let is_recent = |raised: &&Raised| raised.seen + REFRESH_SECONDS > now.as_second();
        self.raised.iter().filter(is_recent).map(|raised| raised.topic).collect()
    }

    fn live(&self, topic: Topic, policy: &TopicPolicy, now: Timestamp) -> Option<Raised> {
        let latest = self.raised.iter().copied().find(|raised| raised.topic == topic);
        latest.filter(|raised| raised.seen > decayed_until(topic, policy, now))
    }

    fn read(connection: &Connection, places: &[Place]) -> Result<Self, Error> {
        let mut context = Self::default();
        for place in places {
            let (visible, params) = place.visible();
            let sql = format!("SELECT topic, shown, seen FROM topics WHERE {visible}");
            context.raised.extend(connection.all(&sql, params, |row| {
                Ok(Raised {
                    topic: topic(row, 0)?.ok_or(Error::Damaged)?,
                    shown: row.get(1)?,
                    seen: row.get(2)?,
                })
            })?);
            let sql = format!("SELECT control, topic FROM controls WHERE {visible}");
            for used in connection.all(&sql, params, |row| Ok((parsed(row, 0)?, topic(row, 1)?)))? {
                match used {
                    (Control::Private, _) => context.controls.private = true,
                    (Control::NoMemory, _) => context.controls.memory_disabled = true,
                    (Control::Dismiss, topic) => context.controls.dismissed.extend(topic),
                    (Control::Forget, _) => {}
                }
            }
        }
        context.controls.dismissed = Topics::from_iter(context.controls.dismissed).iter().collect();
        context.raised.sort_by_key(|raised| -raised.seen);
        Ok(context)
    }
}

impl Raising {
    /// Appends a `record` for each topic that is new to the conversation and not dismissed, and returns those.
    fn write(&self, tx: &Transaction<'_>, place: &Place, record: &Record) -> Result<Topics, Error> {
        let (context, second) = (Context::read(tx, std::slice::from_ref(place))?, self.now.as_second());
        let id = record.conversation.as_ref().map_or(DEFAULT_CONVERSATION, Pseudonym::as_str);
        let new = self.topics.without(context.topics(&self.policy, self.now));
        let noticed = new.without(context.controls.dismissed.iter().copied().collect());
        for topic in self.topics.iter() {
            let shown = context.live(topic, &self.policy, self.now).map_or(second, |raised| raised.shown);
            let row =
                (place.conversation, place.subject, place.agent.as_str(), topic.as_str(), shown, second);
            let sql = "INSERT INTO topics VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (conversation, subject, agent, topic)
                       DO UPDATE SET shown = excluded.shown, seen = excluded.seen";
            tx.run(sql, row)?;
        }
        for topic in noticed.iter() {
            let notice = self.policy.notice(topic, id, Timestamp::from_second(second).unwrap_or(self.now));
            tx.append(Record { notice: Some(Box::new(notice)), ..record.clone() })?;
        }
        Ok(noticed)
    }
}

impl Conversation {
    fn places(
        &self,
        connection: &Connection,
        keys: &Keys,
        policy: &TopicPolicy,
    ) -> Result<Vec<Place>, Error> {
        let digest =
            |sort: Sort, id: &Option<Personal>| id.as_ref().map_or(UNNAMED, |id| sort.digest(keys, id));
        let (conversation, subject) =
            (digest(Sort::Conversation, &self.id), digest(Sort::Subject, &self.subject));
        let sharing = policy.topic_scoping.cross_surface_sharing;
        Place { conversation, subject, agent: self.agent.clone(), sharing }.with_others(connection)
    }

    fn shown_id(&self, connection: &Connection, keys: &Keys) -> Result<String, Error> {
        let Some(id) = &self.id else { return Ok(DEFAULT_CONVERSATION.to_owned()) };
        let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"._:-".contains(&byte);
        if id.reveal().len() <= MAX_ID_BYTES && id.reveal().bytes().all(is_allowed) {
            return Ok(id.reveal().to_owned());
        }
        let party = Party::find(connection, keys, Sort::Conversation.digest(keys, id))?;
        Ok(party.map(|party| party.pseudonym.to_string()).unwrap_or_default())
    }
}

impl Place {
    fn of(scope: &Scope, policy: &TopicPolicy) -> Self {
        Self {
            conversation: scope.conversation.as_ref().map_or(UNNAMED, |party| party.digest),
            subject: scope.subject_digest().unwrap_or(UNNAMED),
            agent: scope.agent.clone(),
            sharing: policy.topic_scoping.cross_surface_sharing,
        }
    }

    /// A named conversation also has one without a subject, and one for each subject that its agent has named in it.
    fn with_others(self, connection: &Connection) -> Result<Vec<Self>, Error> {
        let sql = "SELECT DISTINCT subject FROM scopes WHERE conversation = ? AND agent = ? AND subject IS NOT NULL";
        let mut subjects = connection.all(sql, (self.conversation, self.agent.as_str()), |row| row.get(0))?;
        subjects.extend((self.conversation != UNNAMED).then_some(UNNAMED));
        subjects.push(self.subject);
        subjects.sort_unstable();
        subjects.dedup();
        Ok(subjects.into_iter().map(|subject| Self { subject, ..self.clone() }).collect())
    }

    /// The condition on the rows that belong here, and its parameters.
    fn visible(&self) -> (&'static str, (Digest, Digest, &str, bool)) {
        let is_named = self.conversation != UNNAMED;
        let is_shared = is_named && self.subject != UNNAMED && self.sharing == Sharing::SameOwner;
        let condition = match is_named {
            true => "conversation = ?1 AND (agent = ?3 OR (?4 AND subject = ?2))",
            false => "conversation = ?1 AND subject = ?2 AND (agent = ?3 OR ?4)",
        };
        (condition, (self.conversation, self.subject, self.agent.as_str(), is_shared))
    }
}

/// `topic` has decayed if it last came up at this second or before.
pub(crate) fn decayed_until(topic: Topic, policy: &TopicPolicy, now: Timestamp) -> i64 {
    now.as_second() - policy.rule(topic).map_or(0, |rule| i64::from(rule.decay_days)) * DAY_SECONDS
}

fn topic(row: &Row<'_>, column: usize) -> Result<Option<Topic>, Error> {
    Ok(Topic::named(&row.get::<String>(column)?))
}
