//! Scopes: who sends to whom, about whom, with the keys that make and seal their masks.

use std::sync::Arc;

use maskgate_rules::MaskKey;
use maskgate_schemas::{AgentName, Personal, Pseudonym, RecipientName};

use crate::{
    Error, Snapshot,
    crypto::{Digest, MacKey, SealKey, Secret},
    database::{Claim, Connection, Row, bytes},
    keys::Keys,
    parties::{Party, Sort},
    writer::Transaction,
};

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct ScopeName {
    pub agent: AgentName,
    pub recipient: RecipientName,
    pub subject: Option<Personal>,
    pub conversation: Option<Personal>,
    /// Whether its masks are the agent's, for values that came from the recipient.
    pub is_agents: bool,
}

pub struct Scope {
    pub(crate) id: i64,
    pub(crate) agent: AgentName,
    pub(crate) recipient: RecipientName,
    pub(crate) is_agents: bool,
    pub(crate) subject: Option<Party>,
    pub(crate) conversation: Option<Party>,
    pub(crate) seal_key: SealKey,
    pub(crate) mask_key: MaskKey,
    /// Keys the digest of an observed body that is nobody's in particular.
    salt: MacKey,
    /// If so, stored masks may come from an earlier key than `mask_key`.
    pub(crate) was_rekeyed: bool,
}

/// What a scope and its parties are looked up by.
#[derive(Clone, Copy)]
struct Digests {
    scope: Digest,
    subject: Option<Digest>,
    conversation: Option<Digest>,
}

impl Snapshot<'_> {
    /// The scope with this name. The first exchange in a scope waits for its keys to be stored.
    pub async fn scope(&self, name: &ScopeName) -> Result<Arc<Scope>, Error> {
        if let Some(scope) = self.caches.scopes.get(name) {
            return Ok(scope);
        }
        let digests = Digests::of(name, self.keys());
        let scope = match self.read(|connection, keys| find(connection, keys, name, digests))? {
            Some(scope) => Arc::new(scope),
            None => {
                let (name, Digests { scope, subject, conversation }) = (name.clone(), digests);
                let claim = Claim::on([Some(scope), subject, conversation].into_iter().flatten());
                Arc::new(match name.is_agents {
                    // Every process must learn that this agent has masks of its own.
                    true => {
                        self.store
                            .write(move |tx| create(tx, &name, digests).inspect(|_| _ = tx.advance()))
                            .await?
                    }
                    false => self.store.write_beside(claim, move |tx| create(tx, &name, digests)).await?,
                })
            }
        };
        self.caches.scopes.insert(name.clone(), scope.clone());
        Ok(scope)
    }

    /// Whether `scope`, which may come from an earlier snapshot, has been erased.
    pub async fn has_erased(&self, scope: &Scope) -> Result<bool, Error> {
        Ok(self
            .read(|connection, _| {
                connection.one("SELECT 1 FROM scopes WHERE id = ?", [scope.id], |_| Ok(()))
            })?
            .is_none())
    }

    /// A digest of `body` that nobody can test a guess against once `owner`, or else the scope's subject, is erased.
    pub async fn salted_digest(
        &self,
        scope: &Scope,
        owner: Option<&Pseudonym>,
        body: &[u8],
    ) -> Result<[u8; 32], Error> {
        let Some(owner) = owner.or(scope.subject()) else { return Ok(scope.salt.sign(body)) };
        let salt = match scope.subject.as_ref().filter(|subject| subject.pseudonym == *owner) {
            Some(subject) => Some(subject.salt()),
            None => {
                self.read(|connection, keys| Party::named(connection, keys, owner))?.map(|owner| owner.salt())
            }
        };
        salt.map(|salt| salt.sign(body)).ok_or(Error::Stale)
    }
}

impl ScopeName {
    /// Where the scope's aliases are. Partners store those, so they outlast a conversation.
    #[must_use]
    pub fn for_aliases(&self) -> Self {
        Self { conversation: None, ..self.clone() }
    }

    /// Where the masks of the recipient's replies are. The agent may use those under any subject.
    #[must_use]
    pub fn for_replies(&self) -> Self {
        Self { subject: None, conversation: None, is_agents: true, ..self.clone() }
    }
}

impl Scope {
    pub fn subject(&self) -> Option<&Pseudonym> {
        self.subject.as_ref().map(|party| &party.pseudonym)
    }

    pub fn conversation(&self) -> Option<&Pseudonym> {
        self.conversation.as_ref().map(|party| &party.pseudonym)
    }

    pub(crate) fn subject_digest(&self) -> Option<Digest> {
        self.subject.as_ref().map(|party| party.digest)
    }
}

impl Digests {
    fn of(name: &ScopeName, keys: &Keys) -> Self {
        let subject = name.subject.as_ref().map(|id| Sort::Subject.digest(keys, id));
        let conversation = name.conversation.as_ref().map(|id| Sort::Conversation.digest(keys, id));
        let (agent, recipient) = (name.agent.as_str().as_bytes(), name.recipient.as_str().as_bytes());
        let parties = [subject.as_slice().as_flattened(), conversation.as_slice().as_flattened()];
        Self {
            scope: keys.digest(&[
                if name.is_agents { b"agent" } else { b"scope" },
                agent,
                recipient,
                parties[0],
                parties[1],
            ]),
            subject,
            conversation,
        }
    }
}

/// Opens the seal key in the columns `scopes.digest, scopes.seal_key`, of which the first is `column`.
pub(crate) fn seal_key(row: &Row<'_>, column: usize, keys: &Keys) -> Result<SealKey, Error> {
    SealKey::new(&keys.unwrap(bytes(row, column)?, bytes(row, column + 1)?)?)
}

fn find(
    connection: &Connection,
    keys: &Keys,
    name: &ScopeName,
    digests: Digests,
) -> Result<Option<Scope>, Error> {
    let party =
        |digest: Option<Digest>| digest.map_or(Ok(None), |digest| Party::find(connection, keys, digest));
    let (subject, conversation) = (party(digests.subject)?, party(digests.conversation)?);
    if subject.is_some() != digests.subject.is_some()
        || conversation.is_some() != digests.conversation.is_some()
    {
        return Ok(None);
    }
    let sql = "SELECT digest, seal_key, mask_key, id, generation > 0 FROM scopes WHERE digest = ?";
    connection.one(sql, [digests.scope], |row| {
        let secret = keys.unwrap(&digests.scope, bytes(row, 2)?)?;
        let (seal_key, mask_key) = (seal_key(row, 0, keys)?, MaskKey::new(&secret));
        let salt = MacKey::new(&Secret::new(MacKey::new(&secret).sign(b"salt")));
        Ok(Scope {
            id: row.get(3)?,
            agent: name.agent.clone(),
            recipient: name.recipient.clone(),
            is_agents: name.is_agents,
            subject,
            conversation,
            seal_key,
            mask_key,
            salt,
            was_rekeyed: row.get(4)?,
        })
    })
}

fn create(tx: &Transaction<'_>, name: &ScopeName, digests: Digests) -> Result<Scope, Error> {
    for (sort, digest) in [(Sort::Subject, digests.subject), (Sort::Conversation, digests.conversation)] {
        digest.map(|digest| Party::find_or_create(tx, sort, digest)).transpose()?;
    }
    let new_key = || tx.shared.keys.wrap_new(&digests.scope);
    tx.run(
        "INSERT INTO scopes (digest, agent, recipient, subject, conversation, is_agents, seal_key, mask_key)
         VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (digest) DO NOTHING",
        (
            digests.scope,
            name.agent.as_str(),
            name.recipient.as_str(),
            digests.subject,
            digests.conversation,
            name.is_agents,
            new_key()?,
            new_key()?,
        ),
    )?;
    find(tx, &tx.shared.keys, name, digests)?.ok_or(Error::Damaged)
}
