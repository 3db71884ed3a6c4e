//! Subjects and the values that are registered as theirs.

use std::{collections::BTreeMap, sync::Arc};

use maskgate_rules::{Canonical, KnownValues, Subject};
use maskgate_schemas::{Event, Listing, Page, Personal, Record, Registration, SubjectExport, SubjectSummary};
use maskgate_vocab::Kind;
use rusqlite::{Connection, Row};
use serde::{Deserialize, Serialize};

use crate::{
    Actor, Error, Scope, Snapshot, Store,
    crypto::{Digest, Keys},
    database::{Queries, bytes},
    grants, page,
    parties::{self, Party, Sort},
    vault,
    writer::Transaction,
};

type Values = BTreeMap<Kind, Vec<Personal>>;

/// What is sealed in a registered subject's row.
#[derive(Serialize, Deserialize)]
pub(crate) struct Profile {
    pub(crate) id: Personal,
    values: Values,
    former_values: Values,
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
            if profile.values != registration.values {
                profile.replace_values(registration.values);
                profile.save(tx, &party)?;
                index(tx, &party, &profile.values)?;
            }
            tx.revise(&party)?;
            tx.append(Record {
                subject: Some(party.pseudonym.clone()),
                ..actor.record(Event::SubjectRegister)
            })?;
            Ok(SubjectSummary { id, pseudonym: party.pseudonym })
        })
        .await
    }

    pub async fn export(&self, id: Personal) -> Result<Option<SubjectExport>, Error> {
        self.browse(move |connection, keys| {
            let Some((party, profile)) = find(connection, keys, Sort::Subject.digest(keys, &id))? else {
                return Ok(None);
            };
            let grants = grants::of_subject(connection, party.digest, &id)?;
            let summary = SubjectSummary { id, pseudonym: party.pseudonym };
            Ok(Some(SubjectExport {
                summary,
                values: profile.values,
                former_values: profile.former_values,
                grants,
            }))
        })
        .await
    }

    /// The registered subjects, in order of pseudonym.
    pub async fn subjects(&self, Page { after, limit }: Page) -> Result<Listing<SubjectSummary>, Error> {
        self.browse(move |connection, keys| {
            let mut statement =
                connection.prepare(&select("pseudonym > max(?, 'sub_') ORDER BY pseudonym"))?;
            let subjects = statement.query_and_then([after.unwrap_or_default()], |row| {
                from_row(row, keys)
                    .map(|(party, profile)| SubjectSummary { id: profile.id, pseudonym: party.pseudonym })
            })?;
            page(subjects, limit, |subject| subject.pseudonym.to_string())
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
            let grants = profile.as_ref().map_or(Ok(Vec::new()), |profile| {
                grants::of_subject(connection, party.digest, &profile.id)
            })?;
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
    /// Present values, and former ones.
    pub(crate) fn all_values(&self) -> impl Iterator<Item = (Kind, &Personal)> {
        each(&self.values).chain(each(&self.former_values))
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

    fn save(&self, tx: &Transaction<'_>, party: &Party) -> Result<(), Error> {
        let sealed = party.seal_key()?.seal(&party.digest, &serde_json::to_vec(self)?)?;
        tx.run("UPDATE parties SET sealed = ? WHERE digest = ?", (sealed, party.digest)).map(drop)
    }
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
    let profile = Profile { id: id.clone(), values: Values::new(), former_values: Values::new() };
    profile.save(tx, &party)?;
    Ok((party, profile))
}

fn select(condition: &str) -> String {
    format!("SELECT {}, sealed FROM parties WHERE sealed IS NOT NULL AND {condition}", parties::COLUMNS)
}

fn from_row(row: &Row<'_>, keys: &Keys) -> Result<(Party, Profile), Error> {
    let party = Party::from_row(row, keys)?;
    let profile = serde_json::from_slice(&party.seal_key()?.open(&party.digest, bytes(row, 3)?)?)?;
    Ok((party, profile))
}

/// Files `values` under each of their forms, so that they are found whomever an exchange names.
fn index(tx: &Transaction<'_>, party: &Party, values: &Values) -> Result<(), Error> {
    tx.run("DELETE FROM registered WHERE subject = ?", [party.digest])?;
    let key = party.seal_key()?;
    for (kind, value) in each(values) {
        for form in Canonical::forms(kind, value.reveal()) {
            let sealed = key.seal(kind.as_str().as_bytes(), value.reveal().as_bytes())?;
            let row = (vault::digest(&tx.shared.keys, &form), party.digest, kind.as_str(), sealed);
            tx.run("INSERT INTO registered (digest, subject, kind, sealed) VALUES (?, ?, ?, ?)", row)?;
        }
    }
    Ok(())
}

fn each(values: &Values) -> impl Iterator<Item = (Kind, &Personal)> {
    values.iter().flat_map(|(&kind, values)| values.iter().map(move |value| (kind, value)))
}
