//! Masks that already stand in a request: the recipient's own aliases, and the agent's masks from masked replies.

use std::ops::Range;

use jiff::Timestamp;
use maskgate_rules::{Canonical, Findings, Known, KnownValues, Lookout, Spot, Texts, Withheld, redaction};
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
    if admitted.has_own_masks {
        refuse_dead_masks(facts, caller, admitted, findings.texts(), &masks, now).await?;
    }
    let spelt = lookout.forms().to_vec();
    name_owners(facts, admitted, &mut masks, now).await?;
    findings.leave_aliases(aliases.iter().map(|(range, value)| (range.clone(), value)));
    if admitted.alias_scope.is_some() {
        findings.add_parts_of_names();
    }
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
    let sought: Vec<Vec<_>> = sought.collect();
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
    let by_alias: Vec<Vec<_>> = by_token.drain(tokens.len()..).map(sought).collect();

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

/// A mask that is not translated would overwrite a source's record, or stand where a real value is needed.
async fn refuse_dead_masks(
    facts: &Facts<'_>,
    caller: &Caller,
    admitted: &Admitted,
    texts: &Texts,
    live: &[Withheld],
    now: Timestamp,
) -> Result<(), Refusal> {
    let (needs, overwrites) =
        (&caller.recipient.consent.needs, caller.replaces && caller.recipient.reply_persona.is_some());
    if needs.is_empty() && !overwrites {
        return Ok(());
    }
    let (spotter, text) = (&facts.policy.rules.spotter, texts.get(&(0..texts.end())));
    let mut left = spotter.spots(text);
    left.retain(|spot| live.binary_search_by_key(&spot.range.start, |mask| mask.range.start).is_err());
    let own = facts.snapshot.entries(&admitted.scope, left.iter().map(|spot| spot.id), now).await?;
    let is_harmful = |spot: &Spot| needs.contains(&spot.kind) || (overwrites && !own.contains_key(&spot.id));
    match left.iter().any(is_harmful) || (overwrites && spotter.count_without_id(text) > 0) {
        true => Err(Refusal::DeadMask(caller.recipient.name().clone())),
        false => Ok(()),
    }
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

/// The named subject's values that the recipient may have been given, and that are withheld from the agent in
/// some form or part. Each comes with what the agent should see in its place.
pub async fn subjects_withheld(
    facts: &Facts<'_>,
    caller: &Caller,
    admitted: &Admitted,
    now: Timestamp,
) -> Result<Vec<(Known, Personal)>, Refusal> {
    let accepts = &caller.recipient.consent.accepts;
    let subject = admitted.subject.iter().filter(|_| admitted.has_own_masks && !accepts.is_empty());
    let mut withheld = Vec::new();
    for known in subject
        .flat_map(|subject| subject.values.registered())
        .filter(|known| accepts.contains(&known.kind))
        .collect::<Vec<_>>()
    {
        let (kind, value) = (known.kind, known.value.reveal());
        let mut forms = Canonical::forms(kind, value);
        let wholes = forms.len();
        forms.extend(KnownValues::parts_of(kind, value).into_iter().map(Canonical::of));
        let found = facts.snapshot.withheld_values(&admitted.scope, &forms, now).await?;
        if let Some(first) = found.iter().position(|entries| !entries.is_empty()) {
            let mask =
                if first < wholes { found[first][0].entry.mask() } else { redaction(kind).as_str().into() };
            withheld.push((known.clone(), mask));
        }
    }
    Ok(withheld)
}
