//! What a request carried that its reply may repeat: aliases, and values that are withheld from the agent.

use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use maskgate_rules::{Alias, Canonical, Decision, Filter, Known, KnownValues, Reach, TokenId, redaction};
use maskgate_schemas::{Action, Personal};
use maskgate_store::Entry;
use maskgate_vocab::Kind;

/// Past this many values, a WebSocket starts afresh with those of its last message.
const MAX_REMEMBERED: usize = 4096;
/// About how many forms and parts a value has.
const FORMS_PER_VALUE: usize = 3;

#[derive(Default)]
pub struct Carried {
    aliases: Vec<Arc<Entry>>,
    /// The agent's own mask, for each that was translated.
    stand_ins: HashMap<TokenId, Personal>,
    /// The withheld values that left in clear, each with the agent's mask.
    uncovered: Vec<(Known, Personal)>,
    /// The store's, when the request was decided.
    pub(super) erasure_revision: i64,
    swaps: OnceLock<Swaps>,
}

/// What takes the place of a value in a reply.
#[derive(Clone)]
pub struct Swap {
    pub with: Personal,
    /// If it restores an alias, the form of that whole alias. If not, it hides a withheld value.
    pub alias: Option<Canonical>,
}

pub(super) struct Swaps {
    pub(super) filter: Filter,
    pub(super) by_form: HashMap<Canonical, Vec<(Known, Swap)>>,
}

impl Carried {
    /// `earlier` are withheld values that other exchanges may have uncovered.
    pub fn of(
        decision: &Decision,
        entries: Vec<Option<Arc<Entry>>>,
        earlier: Vec<(Known, Personal)>,
        erasure_revision: i64,
    ) -> Self {
        let mut carried = Self { erasure_revision, ..Self::default() };
        for (one, entry) in decision.replacements().iter().zip(entries) {
            if let Some(withheld) = &one.withheld {
                carried.stand_ins.extend(entry.as_ref().map(|entry| (entry.token, withheld.mask.clone())));
                let value = Known::masked(one.kind, withheld.value.clone());
                carried
                    .uncovered
                    .extend((one.action == Action::Clear).then(|| (value, withheld.mask.clone())));
            }
            carried.aliases.extend(entry.filter(|entry| entry.alias.is_some()));
        }
        carried.uncovered.extend(earlier);
        carried.aliases.sort_unstable_by_key(|entry| entry.token);
        carried.aliases.dedup_by_key(|entry| entry.token);
        carried
    }

    /// The agent gets back what it sent: the value, or its own mask of it.
    pub(super) fn restored<'a>(&'a self, entry: &'a Entry) -> &'a Personal {
        self.stand_ins.get(&entry.token).unwrap_or_else(|| entry.for_the_agent())
    }

    pub(super) fn swaps(&self) -> &Swaps {
        self.swaps.get_or_init(|| {
            let room = FORMS_PER_VALUE * (self.aliases.len() + self.uncovered.len());
            let by_form = HashMap::with_capacity_and_hasher(room, Default::default());
            let mut swaps = Swaps { filter: Filter::with_capacity(room), by_form };
            self.aliases.iter().for_each(|entry| swaps.add_alias(entry, self.restored(entry)));
            self.add_parts(&mut swaps);
            self.uncovered.iter().for_each(|(value, mask)| swaps.add_uncovered(value, mask));
            swaps
        })
    }

    /// Takes in what the earlier messages on a WebSocket carried.
    pub fn absorb(&mut self, mut earlier: Self) {
        if self.aliases.is_empty() && self.stand_ins.is_empty() && self.uncovered.is_empty() {
            *self = earlier;
        } else if earlier.aliases.len() + earlier.stand_ins.len() + earlier.uncovered.len() < MAX_REMEMBERED {
            earlier
                .aliases
                .retain(|entry| self.aliases.binary_search_by_key(&entry.token, |own| own.token).is_err());
            earlier.uncovered.retain(|(old, _)| self.uncovered.iter().all(|(own, _)| own.value != old.value));
            earlier.stand_ins.extend(self.stand_ins.drain());
            self.aliases.append(&mut earlier.aliases);
            self.aliases.sort_unstable_by_key(|entry| entry.token);
            self.uncovered.append(&mut earlier.uncovered);
            (self.stand_ins, self.erasure_revision) = (earlier.stand_ins, earlier.erasure_revision);
        }
    }

    /// A part of two aliases is left alone.
    fn add_parts(&self, swaps: &mut Swaps) {
        let mut parts = HashMap::<&str, Option<(Kind, Swap)>>::default();
        for entry in &self.aliases {
            let (Some(alias), whole) = (&entry.alias, self.restored(entry)) else { continue };
            for (part, real) in alias.parts(entry.kind, entry.value.reveal()) {
                let swap = Swap {
                    with: if *whole == entry.value { real.into() } else { whole.clone() },
                    alias: Some(alias.form.clone()),
                };
                parts
                    .entry(part)
                    .and_modify(|other| _ = other.take_if(|(_, other)| other.with != swap.with))
                    .or_insert(Some((entry.kind, swap)));
            }
        }
        for (part, (kind, swap)) in parts.into_iter().filter_map(|(part, found)| Some((part, found?))) {
            swaps.add(Canonical::of(part), kind, part, swap);
        }
    }
}

impl Swaps {
    fn add_alias(&mut self, entry: &Entry, restored: &Personal) {
        let Some(Alias { text, form: whole }) = entry.alias.as_deref() else { return };
        let swap = || Swap { with: restored.clone(), alias: Some(whole.clone()) };
        // The store's filter has the alias itself.
        self.by_form
            .entry(whole.clone())
            .or_insert_with(|| Vec::with_capacity(1))
            .push((Known::masked(entry.kind, text.clone()), swap()));
        if entry.kind == "phone" {
            let others = Canonical::forms(entry.kind, text.reveal()).into_iter().filter(|form| form != whole);
            others.for_each(|form| self.add(form, entry.kind, text.reveal(), swap()));
        }
    }

    /// The recipient may repeat the value in another form, or only a part of it.
    fn add_uncovered(&mut self, Known { kind, value, .. }: &Known, mask: &Personal) {
        for form in Canonical::forms(*kind, value.reveal()) {
            self.add(form, *kind, value.reveal(), Swap { with: mask.clone(), alias: None });
        }
        for part in KnownValues::parts_of(*kind, value.reveal()) {
            let form = Canonical::of(part);
            // Words such as `Street` say nothing.
            if *kind == "person"
                || form.reach() == Reach::Everywhere
                || (part.len() > 3 && part.contains(char::is_numeric))
            {
                self.add(form, *kind, part, Swap { with: redaction(*kind).as_str().into(), alias: None });
            }
        }
    }

    fn add(&mut self, form: Canonical, kind: Kind, sought: &str, swap: Swap) {
        if form.reach() != Reach::Nowhere {
            self.filter.insert(&form);
            self.by_form
                .entry(form)
                .or_insert_with(|| Vec::with_capacity(1))
                .push((Known::masked(kind, sought.into()), swap));
        }
    }
}
