//! Masks a page of a blob for the agent, by the same walk and detectors as any reply.

use jiff::Timestamp;
use maskgate_rules::{Decision, Findings, Permit, Persona, Texts};
use maskgate_schemas::{Action, Event, Personal, Record};
use maskgate_store::{Attested, Snapshot};
use maskgate_wire::{Edit, Protocol, Visitor, Walk, splice};

use super::{Denied, access::Allowed, pages::Page};
use crate::{
    exchange::{Admitted, Refusal},
    own_routes::Call,
    pieces::{Gatherer, Masker, Patch},
    policy::Fields,
    reply::mint_own,
};

pub struct Masked {
    pub text: String,
    pub decision: Decision,
    /// One for each of the decision's replacements.
    pub masks: Vec<String>,
    pub attested: Attested,
}

/// Every finding gets `action`. The masks are on disk with a record before this returns.
pub async fn mask(allowed: &Allowed<'_>, page: &mut Page, action: Action) -> Result<Masked, Refusal> {
    let mut decision = decide(allowed, page, action).await?;
    let record = Record { event: Event::TransformOutput, ..allowed.record.clone() };
    let Allowed { snapshot, scope, admitted, .. } = allowed;
    let (patches, attested) = mint_own(snapshot, scope, admitted, &mut decision, (&[], &[]), record).await?;
    let masks = patches.iter().map(|patch| patch.with.to_string()).collect();
    let fields = fields(allowed);
    let mut masker = Masker::new(&fields, patches);
    let parts = page.parts.iter().map(|part| walk(allowed, &fields, &mut masker, part, &page.label));
    let text = page.join(&parts.collect::<Result<Vec<_>, _>>()?);
    (masker.offset == decision.texts().end())
        .then_some(Masked { text, decision, masks, attested })
        .ok_or(Denied::Output.into())
}

/// Files inside the page's text are first replaced by a note. From here on, erasing the owner of a value in it takes
/// the blob along.
pub async fn decide(allowed: &Allowed<'_>, page: &mut Page, action: Action) -> Result<Decision, Refusal> {
    let fields = fields(allowed);
    let gather = |page: &Page| {
        let mut gatherer = Gatherer::new(&fields, page.parts.iter().map(String::len).sum());
        page.parts
            .iter()
            .try_for_each(|part| walk(allowed, &fields, &mut gatherer, part, &page.label).map(drop))?;
        Ok::<_, Denied>(gatherer.texts)
    };
    let texts =
        gather(page).or_else(|_| without_files(allowed, &fields, page).and_then(|()| gather(page)))?;
    let findings = findings(allowed.call, &allowed.snapshot, &allowed.admitted, texts).await?;
    let decision = all_get(action, findings)?;
    let owners = decision.tallies().iter().flat_map(|tally| tally.owners().cloned());
    allowed.call.gateway.store.tie_blob(&allowed.stored, owners.collect()).await?;
    Ok(decision)
}

/// An agent's own words, as a record may hold them.
pub async fn for_the_record(
    call: &Call,
    snapshot: &Snapshot<'_>,
    admitted: &Admitted,
    ids: &[(&str, &'static str)],
    text: Option<&Personal>,
) -> Result<Option<String>, Refusal> {
    let Some(text) = text.map(Personal::reveal) else { return Ok(None) };
    let decision = all_get(Action::Redact, findings(call, snapshot, admitted, Texts::of(text)).await?)?;
    let patches = Patch::all(&decision, &vec![None; decision.replacements().len()]);
    let found = patches.into_iter().map(|patch| Edit::new(patch.range, patch.with));
    let mut edits: Vec<_> =
        ids.iter().flat_map(|(id, mask)| in_place_of(id, mask, text)).chain(found).collect();
    edits.sort_by_key(|edit| (edit.range.start, std::cmp::Reverse(edit.range.end)));
    edits.dedup_by(|later, first| {
        let overlaps = later.range.start < first.range.end;
        first.range.end = first.range.end.max(if overlaps { later.range.end } else { 0 });
        overlaps
    });
    let masked = splice(text, &edits);
    // A token would lead from the record to the vault.
    let spots = call.policy.rules.spotter.spots(&masked);
    let tokens: Vec<_> =
        spots.into_iter().map(|spot| Edit::new(spot.range, maskgate_rules::redaction(spot.kind))).collect();
    Ok(Some(splice(&masked, &tokens)))
}

pub async fn findings(
    call: &Call,
    snapshot: &Snapshot<'_>,
    admitted: &Admitted,
    texts: Texts,
) -> Result<Findings, Refusal> {
    admitted.findings(snapshot, call.policy.rules.inspect(texts), Timestamp::now()).await
}

/// An edit for each place where `id` stands in `text` as a word of its own.
fn in_place_of(id: &str, mask: &'static str, text: &str) -> Vec<Edit> {
    let (id, text) = (id.trim().to_ascii_lowercase(), text.to_ascii_lowercase());
    let is_word = |c: char| c.is_ascii_alphanumeric();
    let places = text.match_indices(&id).map(|(at, _)| at..at + id.len());
    places
        .filter(|at| {
            !at.is_empty() && !text[..at.start].ends_with(is_word) && !text[at.end..].starts_with(is_word)
        })
        .map(|at| Edit::new(at, mask))
        .collect()
}

fn all_get(action: Action, findings: Findings) -> Result<Decision, Refusal> {
    findings.decide(&Persona::uniform(action), &Permit::for_nobody()).or(Err(Denied::Output.into()))
}

/// The rules of the blob's source that give a field a kind. None lets anything out unread.
fn fields(allowed: &Allowed<'_>) -> Fields {
    let source = allowed.stored.blob.metadata.source.as_ref();
    source
        .and_then(|name| allowed.call.policy.recipient(name.as_str()))
        .map(|source| source.fields.masking())
        .unwrap_or_default()
}

fn walk(
    allowed: &Allowed<'_>,
    fields: &Fields,
    visitor: &mut dyn Visitor,
    text: &str,
    label: &str,
) -> Result<String, Denied> {
    let marks = [&fields.marks];
    let mut walk = Walk::new(visitor, &marks, allowed.call.policy.limits.depth);
    walk.decodes_words = true;
    Ok(walk
        .body(text.as_bytes(), label)
        .map_err(unreadable)?
        .map_or_else(|| text.to_owned(), |body| String::from_utf8_lossy(&body.bytes).into_owned()))
}

fn without_files(
    allowed: &Allowed<'_>,
    fields: &Fields,
    Page { parts, label, .. }: &mut Page,
) -> Result<(), Denied> {
    let (marks, depth, mut visitor) =
        ([&fields.marks], allowed.call.policy.limits.depth, Masker::new(fields, Vec::new()));
    for part in parts {
        let files =
            Walk::new(&mut visitor, &marks, depth).attachments(part.as_bytes(), label, Protocol::Plain);
        let note = |file: maskgate_wire::Attachment| {
            let note = format!("[{} removed]", file.media_type);
            (file, note)
        };
        let notes: Vec<_> = files.map_err(unreadable)?.into_iter().map(note).collect();
        let replaced =
            Walk::new(&mut visitor, &marks, depth).replace(part.as_bytes(), label, Protocol::Plain, &notes);
        *part = String::from_utf8_lossy(&replaced.map_err(unreadable)?.bytes).into_owned();
    }
    Ok(())
}

/// A position would tell of the blob's size.
fn unreadable(cause: maskgate_wire::Error) -> Denied {
    Denied::Unreadable(match cause {
        maskgate_wire::Error::Malformed { format, .. } => format!("it is not valid {format}"),
        maskgate_wire::Error::NotText { .. } => "it is not text".into(),
        other => other.to_string(),
    })
}
