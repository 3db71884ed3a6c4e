//! Gives each value that an exchange masks its entry. One that was stored today costs no read and no write.

use std::sync::Arc;

use foldhash::HashMap;
use jiff::Timestamp;
use maskgate_rules::{Alias, Canonical, Decision, Reach, Replacement, TokenId};
use maskgate_schemas::{Action, Personal};
use maskgate_vocab::Kind;
use smallvec::SmallVec;

use crate::{
    Entry, Error, Pending, Scope, Snapshot, aliases,
    entry::{COLUMNS, Class},
    entry_cache::{BATCH, CacheKey},
    vault::{self, FOR_EVER, NewRow},
};

/// Where an exchange's masks belong, and what its text is like.
pub struct Minting<'a> {
    pub scope: &'a Arc<Scope>,
    /// Without one, each alias falls back to a token.
    pub alias_scope: Option<&'a Arc<Scope>>,
    /// The forms in the text that may be stored aliases.
    pub spelt: &'a [Canonical],
    /// Where JSON numbers start in the text, in order, if their masks should remember that.
    pub numbers: &'a [usize],
    pub now: Timestamp,
}

pub struct Minted {
    /// One for each replacement, unless its value leaves in clear.
    pub entries: Vec<Option<Arc<Entry>>>,
    pub pending: Pending,
}

/// A value that is about to be masked.
pub(crate) struct ToMask<'a> {
    pub(crate) kind: Kind,
    pub(crate) value: &'a str,
    class: Class,
    stand_in: Option<&'a Personal>,
    is_composite: bool,
    is_number: bool,
}

pub(crate) struct Minter<'a> {
    pub(crate) snapshot: &'a Snapshot<'a>,
    pub(crate) minting: &'a Minting<'a>,
    new_entries: HashMap<(i64, TokenId), Arc<Entry>>,
    pub(crate) rows: Vec<NewRow>,
}

impl Snapshot<'_> {
    /// Where no alias is free, `decision` is changed to give a token.
    pub async fn mint(&self, minting: &Minting<'_>, decision: &mut Decision) -> Result<Minted, Error> {
        let mut minter =
            Minter { snapshot: self, minting, new_entries: HashMap::default(), rows: Vec::new() };
        let (mut entries, today) = (aliases::assign(&mut minter, decision)?, vault::day(minting.now));
        decision.fall_back(|index, one| one.action == Action::Alias && entries[index].is_none());
        let replacements = entries.iter_mut().zip(decision.replacements());
        let mut open =
            replacements.filter(|(entry, one)| entry.is_none() && one.action != Action::Clear).peekable();
        while open.peek().is_some() {
            let batch: SmallVec<_, BATCH> = open
                .by_ref()
                .take(BATCH)
                .map(|(entry, one)| (entry, minter.to_mask(decision, one)))
                .collect();
            let keys = batch.iter().map(|(_, value)| value.key(minting.scope));
            let cached =
                self.caches.entries.get_batch(keys, |index, entry| batch[index].1.is_in(entry, today));
            for ((entry, value), cached) in batch.into_iter().zip(cached) {
                *entry = match cached {
                    None => minter.uncached(minting.scope, &value, |_| Ok(None))?,
                    cached => cached,
                };
            }
        }
        Ok(Minted { entries, pending: Pending::new(minter.rows) })
    }
}

impl ToMask<'_> {
    pub(crate) fn key(&self, scope: &Scope) -> CacheKey {
        CacheKey::of_value(scope, self.class, self.kind, self.value)
    }

    /// Whether `entry` masks this value with nothing to write.
    fn is_in(&self, entry: &Entry, today: i64) -> bool {
        entry.holds(self.kind, self.value)
            && entry.used >= today
            && (entry.stand_in.is_none() || self.stand_in.is_some())
    }
}

impl Minter<'_> {
    pub(crate) fn to_mask<'d>(&self, decision: &'d Decision, replacement: &'d Replacement) -> ToMask<'d> {
        ToMask {
            kind: replacement.kind,
            value: decision.value(replacement),
            class: match replacement.action {
                Action::Token => Class::Token,
                Action::Alias => Class::Alias,
                _ => Class::OneWay,
            },
            stand_in: replacement.withheld.as_ref().map(|withheld| &withheld.mask),
            is_composite: replacement.is_composite,
            is_number: self.minting.numbers.binary_search(&replacement.range.start).is_ok(),
        }
    }

    /// Returns `None` if the value needs an alias, has none, and `new_alias` finds none either.
    pub(crate) fn entry(
        &mut self,
        scope: &Arc<Scope>,
        value: &ToMask<'_>,
        new_alias: impl FnOnce(&ToMask<'_>) -> Result<Option<Alias>, Error>,
    ) -> Result<Option<Arc<Entry>>, Error> {
        let (cached, today) =
            (self.snapshot.caches.entries.get(&value.key(scope)), vault::day(self.minting.now));
        match cached.filter(|entry| value.is_in(entry, today)) {
            None => self.uncached(scope, value, new_alias),
            cached => Ok(cached),
        }
    }

    fn uncached(
        &mut self,
        scope: &Arc<Scope>,
        value: &ToMask<'_>,
        new_alias: impl FnOnce(&ToMask<'_>) -> Result<Option<Alias>, Error>,
    ) -> Result<Option<Arc<Entry>>, Error> {
        let minted = value.class.id(scope.mask_key.token_id(value.kind, value.value));
        if let Some(entry) = self.new_entries.get(&(scope.id, minted)) {
            return entry.holds(value.kind, value.value).then(|| Some(entry.clone())).ok_or(Error::Collision);
        }
        let Some(row) = self.new_row(scope, minted, value, new_alias)? else { return Ok(None) };
        let entry = self.new_entries.entry((scope.id, minted)).or_insert(row.entry.clone()).clone();
        self.rows.extend((value.class != Class::OneWay || row.reach != Reach::Nowhere).then_some(row));
        Ok(Some(entry))
    }

    fn new_row(
        &self,
        scope: &Arc<Scope>,
        minted: TokenId,
        value: &ToMask<'_>,
        new_alias: impl FnOnce(&ToMask<'_>) -> Result<Option<Alias>, Error>,
    ) -> Result<Option<NewRow>, Error> {
        let (form, is_alias) = (Canonical::of(value.value), value.class == Class::Alias);
        // A token follows from its value alone, unless erasure has replaced the scope's key.
        let may_differ = scope.was_rekeyed || is_alias || value.stand_in.is_some();
        let earlier = if may_differ { self.earlier(scope, &form, value)? } else { None };
        let alias = match &earlier {
            Some(earlier) => earlier.alias.clone(),
            None => new_alias(value)?.map(Box::new),
        };
        let is_supplied = earlier.as_ref().is_some_and(|earlier| earlier.stand_in.is_none());
        let entry = Entry {
            token: earlier.map_or(minted, |earlier| earlier.token),
            kind: value.kind,
            value: value.value.into(),
            alias,
            stand_in: value.stand_in.filter(|_| !is_supplied).cloned(),
            is_number: value.is_number,
            used: if is_alias && !scope.is_agents { FOR_EVER } else { vault::day(self.minting.now) },
        };
        let has_mask = entry.alias.is_some() || !is_alias;
        Ok(has_mask.then(|| NewRow {
            scope: scope.clone(),
            entry: Arc::new(entry),
            reach: if value.kind == Kind::topic() { Reach::Nowhere } else { form.reach() },
            form,
            is_composite: value.is_composite,
        }))
    }

    fn earlier(&self, scope: &Scope, form: &Canonical, value: &ToMask<'_>) -> Result<Option<Entry>, Error> {
        let sql = format!(
            "SELECT {COLUMNS} FROM entries INDEXED BY entries_by_digest WHERE digest = ? AND agent = ? AND scope = ?"
        );
        let alike = self.snapshot.read(|connection, keys| {
            connection.all(&sql, (vault::digest(keys, form), scope.agent.as_str(), scope.id), |row| {
                Entry::from_row(row, &scope.seal_key)
            })
        })?;
        Ok(alike
            .into_iter()
            .find(|entry| entry.holds(value.kind, value.value) && entry.class() == value.class))
    }
}
