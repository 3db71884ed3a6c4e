//! Subjects and the values that are registered as theirs.

use std::{collections::BTreeMap, sync::Arc};

use maskgate_rules::{Canonical, KnownValues, Subject};
use maskgate_schemas::{Event, Listing, Page, Personal, Record, Registration, SubjectSummary};
use maskgate_vocab::Kind;
use serde::{Deserialize, Serialize};

use crate::{
    Actor, Error, Scope, Snapshot, Store,
    crypto::{Digest, SealKey},
    database::{Connection, Row, bytes},
    grants,
    keys::Keys,
    parties::{self, Party, Sort},
    vault,
    writer::Transaction,
};

pub(crate) type Values = BTreeMap<Kind, Vec<Personal>>;

/// What is sealed in a registered subject's row.
#[derive(Serialize, Deserialize)]
pub(crate) struct Profile {
    pub(crate) id: Personal,
    pub(crate) values: Values,
    pub(crate) former_values: Values,
}

impl Store {
    /// Replaces the values that are registered as this subject's.
    pub async fn register(
        &self,
        id: Personal,
        registration: Registration,
        actor: Actor,
    ) -> Result<SubjectSummary, Error> {
        self.write(move |tx| {
            let (party, mut profile) = find_or_create(tx, &id)?;
            profile.register(tx, &party, registration.values, &actor)?;
            Ok(SubjectSummary { id, pseudonym: party.pseudonym })
        })
        .await
    }

    /// Adds to them in one transaction, so that no other change falls between. They may come to `limit`.
    pub async fn add_values(
        &self,
        id: Personal,
        added: Registration,
        limit: usize,
        actor: Actor,
    ) -> Result<SubjectSummary, Error> {
        self.write(move |tx| {
            let (party, mut profile) = find_or_create(tx, &id)?;
            let mut values = profile.values.clone();
            for (kind, value) in each(&added.values) {
                let present = values.entry(kind).or_default();
                present.extend((!present.contains(value)).then(|| value.clone()));
            }
            (each(&values).count() <= limit).then_some(()).ok_or(Error::TooManyValues(limit))?;
            profile.register(tx, &party, values, &actor)?;
            Ok(SubjectSummary { id, pseudonym: party.pseudonym })
        })
        .await
    }

    pub async fn is_registered(&self, id: Personal) -> Result<bool, Error> {
        self.browse(move |connection, keys| {
            Ok(find(connection, keys, Sort::Subject.digest(keys, &id))?.is_some())
        })
        .await
    }

    /// The registered subjects, in order of pseudonym.
    pub async fn subjects(&self, Page { after, limit }: Page) -> Result<Listing<SubjectSummary>, Error> {
        self.browse(move |connection, keys| {
            let summary = |(party, profile): (Party, Profile)| SubjectSummary {
                id: profile.id,
                pseudonym: party.pseudonym,
            };
            let (sql, after) = (select("pseudonym > ? ORDER BY pseudonym"), after.max(Some("sub_".into())));
            connection.page(
                &sql,
                [after],
                limit,
                |row| from_row(row, keys).map(summary),
                |last| last.pseudonym.to_string(),
            )
        })
        .await
    }
}

impl Snapshot<'_> {
    /// The values and grants of the subject that `scope` names.
    pub async fn subject(&self, scope: &Scope) -> Result<Option<Arc<Subject>>, Error> {
        let Some(party) = &scope.subject else { return Ok(None) };
        let read = |connection: &Connection, keys: &Keys| {
            let profile = find(connection, keys, party.digest)?.map(|(_, profile)| profile);
            let values = profile.iter().flat_map(|profile| each(&profile.values));
            let grants = profile
                .as_ref()
                .map_or(Ok(Vec::new()), |profile| grants::of_subject(connection, party, &profile.id))?;
            Ok(Arc::new(Subject {
                pseudonym: party.pseudonym.clone(),
                is_registered: profile.is_some(),
                values: KnownValues::of_subject(&party.pseudonym, values),
                grants: grants
                    .into_iter()
                    .filter(|grant| grant.withdrawn_at.is_none())
                    .map(|grant| grant.terms)
                    .collect(),
            }))
        };
        self.caches.subjects.get_or_insert_with(&party.digest, || self.read(read)).map(Some)
    }
}

impl Transaction<'_> {
    /// Notes that this subject's values or grants changed.
    pub(crate) fn revise(&mut self, party: &Party) -> Result<(), Error> {
        let sequence = self.advance();
        self.run("UPDATE parties SET revision = ? WHERE digest = ?", (sequence, party.digest)).map(drop)
    }
}

impl Profile {
    pub(crate) fn new(id: &Personal) -> Self {
        Self { id: id.clone(), values: Values::new(), former_values: Values::new() }
    }

    /// Present values, and former ones.
    pub(crate) fn all_values(&self) -> impl Iterator<Item = (Kind, &Personal)> {
        each(&self.values).chain(each(&self.former_values))
    }

    pub(crate) fn register(
        &mut self,
        tx: &mut Transaction<'_>,
        party: &Party,
        values: Values,
        actor: &Actor,
    ) -> Result<(), Error> {
        if self.values != values {
            self.replace_values(values);
            self.save(tx, party)?;
        }
        tx.revise(party)?;
        tx.append(Record { subject: Some(party.pseudonym.clone()), ..actor.record(Event::SubjectRegister) })
            .map(drop)
    }

    fn replace_values(&mut self, values: Values) {
        for (kind, old) in std::mem::replace(&mut self.values, values) {
            self.former_values.entry(kind).or_default().extend(old);
        }
        self.former_values.retain(|kind, former| {
            former.sort();
            former.dedup();
            former.retain(|value| !self.values.get(kind).is_some_and(|present| present.contains(value)));
            !former.is_empty()
        });
    }

    pub(crate) fn save(&self, tx: &Transaction<'_>, party: &Party) -> Result<(), Error> {
        let key = party.seal_key()?;
        tx.run(
            "UPDATE parties SET sealed = ? WHERE digest = ?",
            (key.seal_json(&party.digest, self)?, party.digest),
        )?;
        self.index(tx, party.digest, &key)
    }

    /// Files the values under each of their forms, so that they are found whomever an exchange names.
    fn index(&self, tx: &Transaction<'_>, subject: Digest, key: &SealKey) -> Result<(), Error> {
        tx.run("DELETE FROM registered WHERE subject = ?", [subject])?;
        tx.run("DELETE FROM former WHERE subject = ?", [subject])?;
        for (kind, value) in each(&self.values) {
            let sealed = key.seal(kind.as_str().as_bytes(), value.reveal().as_bytes())?;
            for digest in digests(&tx.shared.keys, kind, value) {
                tx.run(
                    "INSERT INTO registered (digest, subject, kind, sealed) VALUES (?, ?, ?, ?)",
                    (digest, subject, kind.as_str(), &sealed),
                )?;
            }
        }
        let mut former =
            each(&self.former_values).flat_map(|(kind, value)| digests(&tx.shared.keys, kind, value));
        former.try_for_each(|digest| {
            tx.run("INSERT INTO former VALUES (?, ?) ON CONFLICT DO NOTHING", (digest, subject)).map(drop)
        })
    }
}

pub(crate) fn digests(keys: &Keys, kind: Kind, value: &Personal) -> impl Iterator<Item = Digest> {
    Canonical::forms(kind, value.reveal()).into_iter().map(|form| vault::digest(keys, &form))
}

pub(crate) fn find(
    connection: &Connection,
    keys: &Keys,
    digest: Digest,
) -> Result<Option<(Party, Profile)>, Error> {
    connection.one(&select("digest = ?"), [digest], |row| from_row(row, keys))
}

/// A subject that is new is registered without values.
pub(crate) fn find_or_create(tx: &Transaction<'_>, id: &Personal) -> Result<(Party, Profile), Error> {
    let digest = Sort::Subject.digest(&tx.shared.keys, id);
    if let Some(found) = find(tx, &tx.shared.keys, digest)? {
        return Ok(found);
    }
    let party = Party::find_or_create(tx, Sort::Subject, digest)?;
    let profile = Profile::new(id);
    profile.save(tx, &party)?;
    Ok((party, profile))
}

fn select(condition: &str) -> String {
    format!("SELECT {}, sealed FROM parties WHERE sealed IS NOT NULL AND {condition}", parties::COLUMNS)
}

fn from_row(row: &Row<'_>, keys: &Keys) -> Result<(Party, Profile), Error> {
    let party = Party::from_row(row, keys)?;
    let profile = party.seal_key()?.open_json(&party.digest, bytes(row, 3)?)?;
    Ok((party, profile))
}

fn each(values: &Values) -> impl Iterator<Item = (Kind, &Personal)> {
    values.iter().flat_map(|(&kind, values)| values.iter().map(move |value| (kind, value)))
}
