//! Masks that already stand in a request: the recipient's own aliases, and the agent's masks from masked replies.

use std::ops::Range;

use jiff::Timestamp;
use maskgate_rules::{Canonical, Findings, Known, Lookout, Texts, Withheld};
use maskgate_schemas::Personal;
use maskgate_store::WithheldEntry;

use super::{Admitted, Caller, Refusal};
use crate::gateway::Facts;

/// Returns the forms in the text that may be stored aliases.
pub async fn recognise(
    facts: &Facts<'_>,
    caller: &Caller,
    admitted: &Admitted,
    findings: &mut Findings,
    now: Timestamp,
) -> Result<Vec<Canonical>, Refusal> {
    if admitted.alias_scope.is_none() && !admitted.has_own_masks {
        return Ok(Vec::new());
    }
    let lookout = Lookout::new(findings.texts(), &[&facts.snapshot.filters().aliases]);
    let aliases = recipients_aliases(facts, admitted, &lookout, now).await?;
    let mut masks = if admitted.has_own_masks {
        agents_masks(facts, caller, admitted, findings.texts(), &lookout, now).await?
    } else {
        Vec::new()
    };
    let spelt = lookout.forms().to_vec();
    name_owners(facts, admitted, &mut masks, now).await?;
    findings.leave_aliases(aliases.iter().map(|(range, value)| (range.clone(), value)));
    findings.translate(masks);
    Ok(spelt)
}

/// Each alias with its value, unless it could well be a real value or is known to be one.
async fn recipients_aliases(
    facts: &Facts<'_>,
    admitted: &Admitted,
    lookout: &Lookout<'_>,
    now: Timestamp,
) -> Result<Vec<(Range<usize>, Personal)>, Refusal> {
    let Some(scope) = admitted.alias_scope.as_ref().filter(|_| !lookout.forms().is_empty()) else {
        return Ok(Vec::new());
    };
    let (stored, real) = (
        facts.snapshot.aliased(scope, lookout.forms()).await?,
        facts.snapshot.known(scope, lookout.forms(), now).await?,
    );
    let sought = stored.into_iter().zip(real).map(|(entries, real)| {
        let staying = entries.into_iter().filter_map(|entry| {
            let alias = entry.alias.filter(|alias| alias.is_distinctive() && real.is_empty())?;
            Some((Known::masked(entry.kind, alias.text), entry.value))
        });
        staying.collect()
    });
    let sought: Vec<_> = sought.collect();
    Ok(lookout.resolve(&sought).into_iter().map(|(range, (_, value))| (range, value.clone())).collect())
}

async fn agents_masks(
    facts: &Facts<'_>,
    caller: &Caller,
    admitted: &Admitted,
    texts: &Texts,
    lookout: &Lookout<'_>,
    now: Timestamp,
) -> Result<Vec<Withheld>, Refusal> {
    let spots = facts.policy.rules.spotter.spots(texts.get(&(0..texts.end())));
    let mut tokens: Vec<_> = spots.iter().map(|spot| spot.id).collect();
    tokens.sort_unstable();
    tokens.dedup();
    let mut by_token = facts.snapshot.withheld_behind(&admitted.scope, &tokens, lookout.forms(), now).await?;
    let sought = |found: Vec<WithheldEntry>| {
        found.into_iter().map(|one| (Known::masked(one.entry.kind, one.entry.mask()), one)).collect()
    };
    let by_alias: Vec<_> = by_token.drain(tokens.len()..).map(sought).collect();

    let tokens = spots.into_iter().filter_map(|spot| {
        let found = &by_token[tokens.binary_search(&spot.id).ok()?];
        Some((spot.range, found.iter().find(|one| one.entry.kind == spot.kind)?))
    });
    let aliases = lookout.resolve(&by_alias).into_iter().map(|(range, (_, one))| (range, one));
    let masks = tokens.chain(aliases).map(|(range, WithheldEntry { entry, source, .. })| Withheld {
        range,
        kind: entry.kind,
        value: entry.value.clone(),
        owner: None,
        mask: entry.mask(),
        is_returning: source == caller.recipient.name() && caller.recipient.reply_persona.is_some(),
        is_number: entry.is_number,
    });
    let mut masks: Vec<_> = masks.collect();
    masks.sort_by_key(|mask| mask.range.start);
    masks.dedup_by(|later, first| later.range.start < first.range.end);
    Ok(masks)
}

/// Each value has the owner that it would have as a field of the request.
async fn name_owners(
    facts: &Facts<'_>,
    admitted: &Admitted,
    masks: &mut [Withheld],
    now: Timestamp,
) -> Result<(), Refusal> {
    if masks.is_empty() {
        return Ok(());
    }
    let (mut values, mut start) = (Texts::default(), 0);
    masks.iter().for_each(|mask| values.push_value(mask.value.reveal(), "", Some(mask.kind)));
    let findings = admitted.findings(&facts.snapshot, facts.policy.rules.inspect(values), now).await?;
    for mask in masks {
        let range = start..start + mask.value.reveal().len();
        (mask.owner, start) = (findings.owner(&range, mask.kind).cloned(), range.end + 1);
    }
    Ok(())
}
