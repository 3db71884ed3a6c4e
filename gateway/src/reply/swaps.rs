//! Finds the aliases in a reply, and the values in it that are withheld from the agent.

use std::borrow::Cow;

use jiff::Timestamp;
use maskgate_rules::{Canonical, Known, Lookout, Texts, TokenId, as_spelt, redaction};
use maskgate_store::{Entry, Snapshot, WithheldEntry};

use super::{Restorer, carried::Swap};
use crate::{exchange::Refusal, pieces::Patch};

#[derive(Default)]
pub(super) struct Swapped {
    /// Each with whether it restores an alias.
    pub(super) patches: Vec<(Patch, bool)>,
    /// Whether any of them puts in a mask of the agent's.
    pub(super) has_own_masks: bool,
    /// The forms in the text that may be stored aliases.
    pub(super) spelt: Vec<Canonical>,
}

pub(super) async fn find(restorer: &Restorer, texts: &Texts, now: Timestamp) -> Result<Swapped, Refusal> {
    let mut filters = restorer.filters();
    // A new mask of the agent's must not be one that stands in the text.
    filters.extend(
        restorer
            .reply_persona()
            .filter(|persona| persona.has_aliases())
            .map(|_| &restorer.gateway.store.filters().aliases),
    );
    let lookout = Lookout::new(texts, &filters);
    if lookout.forms().is_empty() {
        return Ok(Swapped::default());
    }
    let (snapshot, mut sought) = (restorer.gateway.store.fresh_snapshot().await?, Vec::new());
    for form in lookout.forms() {
        let carried = carried(restorer, &snapshot, form).await?;
        // A part of a withheld value may be withheld by itself too, and then has a mask of its own.
        let is_settled = carried
            .iter()
            .any(|(known, swap)| swap.alias.is_some() || swap.with.reveal() != redaction(known.kind));
        sought.push(match is_settled {
            true => carried,
            false => [&stored(restorer, &snapshot, form, now).await?[..], &carried].concat().into(),
        });
    }
    let patches = lookout.resolve(&sought).into_iter().map(|(range, (known, swap))| {
        let with = as_spelt(swap.with.reveal(), texts.get(&range), known.value.reveal()).into();
        (Patch { range, with, token: TokenId(0), is_number: false }, swap.alias.is_some())
    });
    let patches: Vec<_> = patches.collect();
    Ok(Swapped {
        has_own_masks: restorer.guards() && !patches.is_empty(),
        patches,
        spelt: lookout.forms().to_vec(),
    })
}

async fn carried<'r>(
    restorer: &'r Restorer,
    snapshot: &Snapshot<'_>,
    form: &Canonical,
) -> Result<Cow<'r, [(Known, Swap)]>, Refusal> {
    let masks = &restorer.masks;
    let swaps = masks.carried.swaps().by_form.get(form).map_or(&[][..], Vec::as_slice);
    let has_erasures = snapshot.erasure_revision() != masks.carried.erasure_revision;
    let Some(scope) = masks.alias_scope.as_ref().filter(|_| has_erasures) else { return Ok(swaps.into()) };
    // An erasure stops a reply that is under way.
    let aliases: Vec<_> = swaps.iter().filter_map(|(_, swap)| swap.alias.clone()).collect();
    let mut stored = snapshot.aliased(scope, &aliases).await?.into_iter();
    let live = swaps
        .iter()
        .filter(|(_, swap)| swap.alias.is_none() || stored.next().is_some_and(|entries| !entries.is_empty()));
    Ok(live.cloned().collect())
}

async fn stored(
    restorer: &Restorer,
    snapshot: &Snapshot<'_>,
    form: &Canonical,
    now: Timestamp,
) -> Result<Vec<(Known, Swap)>, Refusal> {
    let (masks, forms, mut swaps) = (&restorer.masks, std::slice::from_ref(form), Vec::new());
    if restorer.guards() {
        let hide = |WithheldEntry { entry, .. }| {
            (Known::masked(entry.kind, entry.value.clone()), Swap { with: entry.mask(), alias: None })
        };
        swaps.extend(
            snapshot.withheld_values(&masks.scope, forms, now).await?.into_iter().flatten().map(hide),
        );
    }
    if let Some(scope) = &masks.alias_scope {
        let restore = |entry: Entry| {
            let alias = entry
                .alias
                .as_ref()
                .filter(|alias| scope.subject().is_some() || !alias.could_occur_by_chance(entry.kind))?;
            Some((
                Known::masked(entry.kind, alias.text.clone()),
                Swap { with: entry.for_the_agent().clone(), alias: Some(form.clone()) },
            ))
        };
        swaps.extend(snapshot.aliased(scope, forms).await?.into_iter().flatten().filter_map(restore));
    }
    Ok(swaps)
}
