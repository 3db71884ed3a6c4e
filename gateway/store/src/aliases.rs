//! Chooses aliases that are free, and finds the values behind them again.

use std::{
    collections::hash_map::Entry::Vacant,
    sync::Arc,
    time::{Duration, Instant},
};

use foldhash::{HashMap, HashSet};
use maskgate_rules::{Alias, Canonical, Decision, Face, Filter, Lookout, Replacement};
use maskgate_schemas::{Action, Personal, Pseudonym};
use maskgate_vocab::Kind;
use quick_cache::sync::Cache;

use crate::{
    Entry, Error, Scope, Snapshot,
    crypto::Digest,
    database::Connection,
    keys::Keys,
    known,
    minting::{Minter, ToMask},
    parties::Party,
    subjects,
};

/// Longer than it takes to store an alias that was chosen.
const CLAIM: Duration = Duration::from_secs(2);

/// For a scope and an alias, the form of the value that it was last chosen for, and when.
pub(crate) type Claims = Cache<(i64, Personal), (Canonical, Instant)>;

/// What choosing a new alias needs to know of the exchange.
struct Chooser<'a> {
    snapshot: &'a Snapshot<'a>,
    scope: &'a Scope,
    real: HashSet<Canonical>,
    /// The named subject's comes first, then other subjects', and then those of other whole names.
    faces: Vec<Face>,
    by_owner: HashMap<Pseudonym, usize>,
    by_word: HashMap<Canonical, usize>,
    /// The new aliases, each with the form of its value.
    chosen: HashMap<Canonical, Vec<(Alias, Canonical)>>,
}

/// The entry of each replacement that gets an alias.
pub(crate) fn assign(minter: &mut Minter<'_>, decision: &Decision) -> Result<Vec<Option<Arc<Entry>>>, Error> {
    let mut entries = vec![None; decision.replacements().len()];
    let Some(scope) = minter.minting.alias_scope else { return Ok(entries) };
    let (snapshot, mut chooser) = (minter.snapshot, None);
    let (without_alias, replacements) =
        (&snapshot.caches.without_alias, entries.iter_mut().zip(decision.replacements()));
    for (entry, one) in replacements.filter(|(_, one)| one.action == Action::Alias) {
        let value = minter.to_mask(decision, one);
        let key = value.key(scope);
        if without_alias.contains_key(&key) {
            continue;
        }
        *entry = minter.entry(scope, &value, |value| {
            let ready = chooser.take().map_or_else(|| Chooser::new(snapshot, scope, decision), Ok)?;
            chooser.insert(ready).choose(value, one)
        })?;
        if entry.is_none() {
            without_alias.insert(key, ());
        }
    }
    // An alias that the text already has would stand for two things in the reply.
    let new = chooser.map(|chooser| chooser.in_text(decision)).unwrap_or_default();
    let withheld: Vec<_> = decision
        .replacements()
        .iter()
        .filter_map(|one| Some(Canonical::of(one.withheld.as_ref()?.value.reveal())))
        .collect();
    let real: HashSet<_> = minter.minting.spelt.iter().chain(&new).chain(&withheld).collect();
    let is_real = |entry: &Entry| entry.alias.as_ref().is_some_and(|alias| real.contains(&alias.form));
    minter.rows.retain(|row| !is_real(&row.entry));
    entries.iter_mut().for_each(|entry| _ = entry.take_if(|entry| is_real(entry)));
    Ok(entries)
}

impl Snapshot<'_> {
    /// For each of `forms`, the entries of `scope` whose alias has that form.
    pub async fn aliased(&self, scope: &Scope, forms: &[Canonical]) -> Result<Vec<Vec<Entry>>, Error> {
        self.read(|connection, keys| {
            forms.iter().map(|form| holders(connection, keys, digest(keys, scope, form))).collect()
        })
    }
}

impl<'a> Chooser<'a> {
    fn new(snapshot: &'a Snapshot<'a>, scope: &'a Scope, decision: &Decision) -> Result<Self, Error> {
        let real = decision.replacements().iter().map(|one| Canonical::of(decision.value(one))).collect();
        let (mut faces, mut by_owner, mut by_word) = (Vec::new(), HashMap::default(), HashMap::default());
        let owners = decision.tallies().iter().filter_map(|tally| tally.owner.as_ref());
        for owner in scope.subject().into_iter().chain(owners) {
            if let Vacant(slot) = by_owner.entry(owner.clone()) {
                slot.insert(faces.len());
                faces.push(snapshot.read(|connection, keys| face(connection, keys, owner))?);
            }
        }
        let names = decision
            .replacements()
            .iter()
            .filter(|one| one.kind == "person" && one.owner.is_none())
            .map(|one| decision.value(one));
        faces.extend(names.filter(|name| Face::words(name).nth(1).is_some()).map(Face::of_name));
        for (index, face) in faces.iter().enumerate().rev() {
            by_word.extend(
                face.names.iter().flat_map(|name| Face::words(name.reveal())).map(|word| (word, index)),
            );
        }
        Ok(Self { snapshot, scope, real, faces, by_owner, by_word, chosen: HashMap::default() })
    }

    fn choose(&mut self, value: &ToMask<'_>, replacement: &Replacement) -> Result<Option<Alias>, Error> {
        let owned = replacement.owner.as_ref().and_then(|owner| self.by_owner.get(owner));
        let face =
            owned.or_else(|| self.face_of_words(value.kind, value.value)).map(|&index| &self.faces[index]);
        let form = Canonical::of(value.value);
        // The agent's masks are translated wherever it writes them, so they must not pass for anything else.
        let is_usable = |alias: &Alias| {
            !self.real.contains(&alias.form) && (alias.is_distinctive() || !self.scope.is_agents)
        };
        let mut found = None;
        for alias in self.scope.mask_key.aliases(value.kind, value.value, face).filter(is_usable) {
            let is_taken = self
                .chosen
                .get(&alias.form)
                .into_iter()
                .flatten()
                .any(|other| clash((&other.0, &other.1), (&alias, &form)));
            if !is_taken
                && self
                    .snapshot
                    .read(|connection, keys| is_free(connection, keys, self.scope, &alias, &form))?
                && self.claim(&alias, &form)
            {
                found = Some(alias);
                break;
            }
        }
        Ok(found
            .inspect(|alias| self.chosen.entry(alias.form.clone()).or_default().push((alias.clone(), form))))
    }

    /// Fails if an exchange that is under way has chosen `alias` for another value. In a small range, two that
    /// only found that out from the writer could go on colliding.
    fn claim(&self, alias: &Alias, form: &Canonical) -> bool {
        let (claims, key) = (&self.snapshot.caches.claims, (self.scope.id, alias.text.clone()));
        let is_anothers =
            claims.get(&key).is_some_and(|(other, since)| other != *form && since.elapsed() < CLAIM);
        if !is_anothers {
            claims.insert(key, (form.clone(), Instant::now()));
        }
        !is_anothers
    }

    /// A name all of whose words are in one person's is a part of theirs.
    fn face_of_words(&self, kind: Kind, name: &str) -> Option<&usize> {
        let words = Face::words(name).filter(|word| kind == "person" && word.as_bytes().len() > 1);
        let mut faces = words.map(|word| self.by_word.get(&word));
        faces.next()?.filter(|first| faces.all(|other| other == Some(first)))
    }

    /// The forms in the text that may be new aliases.
    fn in_text(self, decision: &Decision) -> Vec<Canonical> {
        let filter = Filter::with_capacity(self.chosen.len());
        self.chosen.keys().for_each(|form| filter.insert(form));
        Lookout::new(decision.texts(), &[&filter]).forms().to_vec()
    }
}

/// Whether `alias` can stand for a value of this `form`.
pub(crate) fn is_free(
    connection: &Connection,
    keys: &Keys,
    scope: &Scope,
    alias: &Alias,
    form: &Canonical,
) -> Result<bool, Error> {
    let digest = digest(keys, scope, &alias.form);
    let is_retired = connection.one("SELECT 1 FROM retired WHERE alias = ?", [digest], |_| Ok(()))?.is_some();
    // Some ranges are small, and two recipients with one alias for a value could join their records on it.
    let elsewhere = "SELECT 1 FROM entries JOIN scopes ON scopes.id = scope
                     WHERE pairing = ? AND (recipient, is_agents) <> (?, ?)";
    let is_joinable = connection
        .one(elsewhere, (pairing(keys, alias, form), scope.recipient.as_str(), scope.is_agents), |_| Ok(()))?
        .is_some();
    let is_in_the_way = |entry: &Entry| {
        entry
            .alias
            .as_ref()
            .is_some_and(|other| clash((other, &Canonical::of(entry.value.reveal())), (alias, form)))
    };
    Ok(!is_retired && !is_joinable && !holders(connection, keys, digest)?.iter().any(is_in_the_way))
}

/// Two spellings of one value may have two spellings of one alias, and nothing else may share its form.
fn clash(one: (&Alias, &Canonical), other: (&Alias, &Canonical)) -> bool {
    one.0 == other.0 || one.1 != other.1
}

/// All of an agent's own masks must differ, whichever source they came from.
pub(crate) fn digest(keys: &Keys, scope: &Scope, form: &Canonical) -> Digest {
    match scope.is_agents {
        true => agents_digest(keys, scope, form),
        false => keys.digest(&[b"alias", &scope.id.to_be_bytes(), form.as_bytes()]),
    }
}

pub(crate) fn agents_digest(keys: &Keys, scope: &Scope, form: &Canonical) -> Digest {
    keys.digest(&[b"agent's alias", scope.agent.as_str().as_bytes(), form.as_bytes()])
}

pub(crate) fn pairing(keys: &Keys, alias: &Alias, form: &Canonical) -> Digest {
    keys.digest(&[b"pairing", alias.form.as_bytes(), form.as_bytes()])
}

fn holders(connection: &Connection, keys: &Keys, digest: Digest) -> Result<Vec<Entry>, Error> {
    connection.all(&known::entries_where("alias = ?"), [digest], |row| known::entry(row, keys))
}

fn face(connection: &Connection, keys: &Keys, owner: &Pseudonym) -> Result<Face, Error> {
    let party = Party::named(connection, keys, owner)?.ok_or(Error::Stale)?;
    let profile = subjects::find(connection, keys, party.digest)?.map(|(_, profile)| profile);
    let names = profile.into_iter().flat_map(|profile| profile.values).find(|(kind, _)| *kind == "person");
    Ok(Face::of_subject(owner, names.map(|(_, names)| names).unwrap_or_default()))
}
