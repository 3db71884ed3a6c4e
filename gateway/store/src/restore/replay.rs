//! Does again, in a backup, what later records made final. Where a record does not say enough, more is erased.

use std::collections::{BTreeMap, BTreeSet};

use maskgate_rules::Canonical;
use maskgate_schemas::{Control, Event, GrantId, Personal, Pseudonym, Record, Sharing};

use crate::{
    Actor, Error, Selection,
    conversations::control_again,
    crypto::Digest,
    erasure::{Shredder, bury, subject_grave, value_grave},
    grants, known,
    parties::Party,
    subjects, withdrawals,
    writer::Transaction,
};

const FINAL: [Event; 9] = [
    Event::GrantWithdraw,
    Event::ConsentWithdraw,
    Event::HoldDeny,
    Event::SubjectErase,
    Event::ConversationErase,
    Event::ValueErase,
    Event::HouseholdErase,
    Event::QuarantinePurge,
    Event::PrivacyControl,
];

/// What matters in the records that came after the backup.
#[derive(Default)]
pub(super) struct Later {
    acts: Vec<Record>,
    subjects: BTreeMap<Pseudonym, Doings>,
}

#[derive(Default)]
struct Doings {
    has_new_values: bool,
    grants: Vec<GrantId>,
    conversations: BTreeSet<Pseudonym>,
}

struct Replay<'a, 't> {
    tx: &'a mut Transaction<'t>,
    later: &'a Later,
    sharing: Sharing,
    actor: &'a Actor,
    /// The conversations that may have been given new pseudonyms, which the backup cannot know.
    unlinked: BTreeSet<Digest>,
    unknown_subjects: u64,
}

impl Later {
    pub(super) fn take(&mut self, record: &Record) {
        if FINAL.contains(&record.event) || record.event == Event::KeyRotate {
            self.acts.push(record.clone());
        }
        if let Some(subject) = &record.subject {
            let doings = self.subjects.entry(subject.clone()).or_default();
            doings.has_new_values |= record.event == Event::SubjectRegister;
            doings.grants.extend(record.grant.as_ref().map(|grant| grant.id.clone()));
            doings.conversations.extend(record.conversation.clone());
        }
    }

    pub(super) fn acts(&self, event: Event) -> impl Iterator<Item = &Record> {
        self.acts.iter().filter(move |act| act.event == event)
    }

    pub(super) fn count(&self) -> u64 {
        self.acts.iter().filter(|act| FINAL.contains(&act.event)).count() as u64
    }

    /// Returns how many erased subjects had values that the backup does not know as theirs.
    pub(super) fn replay(
        mut self,
        tx: &mut Transaction<'_>,
        sharing: Sharing,
        actor: &Actor,
    ) -> Result<u64, Error> {
        self.acts.sort_by_key(|act| (act.sequence, act.time));
        let mut replay =
            Replay { tx, later: &self, sharing, actor, unlinked: BTreeSet::new(), unknown_subjects: 0 };
        self.acts.iter().try_for_each(|act| replay.act(act))?;
        let unknown_subjects = replay.unknown_subjects;
        erase_values(tx, self.acts(Event::ValueErase).flat_map(digests).collect())?;
        if unknown_subjects > 0 {
            // Any token may be of their values. A value that is sent again gets a new one.
            tx.run("DELETE FROM entries WHERE alias IS NULL", [])?;
        }
        // A mask that was made and erased after the backup would come back under its scope's old key.
        let erasures =
            [Event::SubjectErase, Event::ConversationErase, Event::ValueErase, Event::PrivacyControl];
        if self.acts.iter().any(|act| erasures.contains(&act.event)) {
            Shredder::of_all_scopes(tx)?.rekey()?;
        }
        // Any of these may have been used since.
        tx.run("UPDATE reviews SET state = 'expired' WHERE state IN ('open', 'approved')", [])?;
        tx.run("UPDATE blobs SET identity = NULL WHERE pointer IN (SELECT pointer FROM reviews)", [])?;
        tx.run("DELETE FROM links", [])?;
        tx.facts.erased = tx.advance();
        tx.append(actor.record(Event::StoreRestore)).map(|_| unknown_subjects)
    }
}

impl Replay<'_, '_> {
    fn act(&mut self, act: &Record) -> Result<(), Error> {
        let subject = self.digest(act.subject.as_ref())?;
        match act.event {
            Event::SubjectErase => self.erase_subject(act, subject),
            Event::ConversationErase | Event::PrivacyControl => self.in_conversations(act, subject),
            Event::GrantWithdraw => self.withdraw(act),
            Event::ConsentWithdraw | Event::HoldDeny => {
                let recipient = act.recipient.clone().map(|name| (name, act.role.clone()));
                let selection = Selection { recipient, purpose: act.purpose.clone(), kinds: Vec::new() };
                subject.map_or(Ok(()), |subject| withdrawals::note(self.tx, subject, &selection, act.time))
            }
            Event::HouseholdErase => {
                let rows: Vec<_> = digests(act).map(|row| [row]).collect();
                self.tx.run_each("DELETE FROM household WHERE digest = ?", &rows).map(drop)
            }
            Event::QuarantinePurge => {
                let pointers: Vec<_> = act.pointers.iter().map(|pointer| [pointer.as_str()]).collect();
                self.tx.run_each("DELETE FROM blobs WHERE pointer = ?", &pointers).map(drop)
            }
            _ => Ok(()),
        }
    }

    fn erase_subject(&mut self, act: &Record, subject: Option<Digest>) -> Result<(), Error> {
        let (tx, keys) = (&*self.tx, &self.tx.shared.keys);
        let doings =
            act.subject.as_ref().and_then(|name| self.later.subjects.get(name)).ok_or(Error::Damaged)?;
        self.unknown_subjects += u64::from(doings.has_new_values);
        for name in &doings.conversations {
            self.unlinked.extend(self.digest(Some(name))?);
        }
        if let Some(subject) = subject {
            subjects::find(tx, keys, subject)?
                .map(|(_, profile)| bury(tx, subject_grave(keys, &profile.id)))
                .transpose()?;
            self.unlinked.extend(Party::conversations_of(tx, subject)?);
            Shredder::new(tx).subject(subject)?;
        }
        doings.grants.iter().try_for_each(|id| retire(tx, id))
    }

    fn in_conversations(&mut self, act: &Record, subject: Option<Digest>) -> Result<(), Error> {
        let conversations: Vec<_> = match (&act.conversation, self.digest(act.conversation.as_ref())?) {
            (None, _) if subject.is_some() != act.subject.is_some() => Vec::new(),
            (Some(_), None) => self.unlinked.iter().copied().map(Some).collect(),
            (_, known) => vec![known],
        };
        for conversation in conversations {
            match (act.event, conversation) {
                (Event::ConversationErase, Some(digest)) => {
                    Shredder::new(self.tx).conversation(digest).map(drop)?
                }
                _ => control_again(self.tx, act, [conversation, subject], self.sharing)?,
            }
            self.unlinked.extend(conversation.filter(|_| act.control == Some(Control::Forget)));
        }
        Ok(())
    }

    fn withdraw(&mut self, act: &Record) -> Result<(), Error> {
        let id = &act.grant.as_ref().ok_or(Error::Damaged)?.id;
        match grants::find(self.tx, &self.tx.shared.keys, id)? {
            Some((party, mut grant)) => grants::end(self.tx, &party, &mut grant, act.time, self.actor),
            None => retire(self.tx, id),
        }
    }

    fn digest(&self, name: Option<&Pseudonym>) -> Result<Option<Digest>, Error> {
        let party = name.map(|name| Party::named(self.tx, &self.tx.shared.keys, name)).transpose()?;
        Ok(party.flatten().map(|party| party.digest))
    }
}

/// Whoever sends this grant again must not bring it back.
fn retire(tx: &Transaction<'_>, id: &GrantId) -> Result<(), Error> {
    tx.run("INSERT INTO erased_grants VALUES (?) ON CONFLICT DO NOTHING", [id.as_str()]).map(drop)
}

/// A record has only a value's graves, so every stored value is tried against them.
fn erase_values(tx: &Transaction<'_>, graves: BTreeSet<Digest>) -> Result<(), Error> {
    if graves.is_empty() {
        return Ok(());
    }
    let (keys, mut found) = (&tx.shared.keys, BTreeSet::new());
    let mut test = |value: &Personal| {
        found.extend(
            graves.contains(&value_grave(keys, &Canonical::of(value.reveal()))).then(|| value.clone()),
        )
    };
    tx.all(&known::entries_where("TRUE"), [], |row| known::entry(row, keys).map(|entry| test(&entry.value)))?;
    tx.all("SELECT digest FROM parties WHERE sealed IS NOT NULL", [], |row| {
        let (_, profile) = subjects::find(tx, keys, row.get(0)?)?.ok_or(Error::Damaged)?;
        profile.all_values().for_each(|(_, value)| test(value));
        Ok(())
    })?;
    found.iter().try_for_each(|value| Shredder::new(tx).value(value).map(drop))?;
    graves.into_iter().try_for_each(|grave| bury(tx, grave))
}

fn digests(act: &Record) -> impl Iterator<Item = Digest> {
    act.erased.iter().filter_map(|digest| hex::decode(digest).ok()?.try_into().ok())
}
