//! What each capability makes of a blob.

use foldhash::HashSet;
use http::{Response, StatusCode};
use maskgate_rules::{Spotter, redaction};
use maskgate_schemas::{
    Action, Capability, Class, Entity, Event, Output, Record, Redaction, TransformCall, Transformed, Verdict,
};
use maskgate_store::{Attempt, Attested, Pending};

use super::{
    Denied,
    access::Allowed,
    masking::{self, Masked},
    pages::{Cursor, Pages},
    release, summary, verifier,
};
use crate::{body::Body, exchange::Refusal, own_routes, work::apart};

pub async fn run(
    allowed: Allowed<'_>,
    capability: Capability,
    request: &TransformCall,
) -> Result<Response<Body>, Refusal> {
    let after = request.after.as_deref();
    let (output, next, attested) = match capability {
        Capability::RedactMessage => apart(paged(&allowed, after, Action::Redact, redacted)).await?,
        Capability::ExtractEntities => apart(paged(&allowed, after, Action::Token, entities)).await?,
        Capability::SummarizeMessage => {
            apart(paged(&allowed, after, Action::Token, |masked, _| summary::of(&masked.text))).await?
        }
        Capability::AttachmentText => {
            let text = |masked: Masked, media_type: &str| Output::Text {
                text: masked.text,
                mime_type: media_type.into(),
            };
            apart(paged(&allowed, after, Action::Token, text)).await?
        }
        Capability::VerifyRedaction => {
            let issues = verifier::flaws(&allowed, request).await?;
            (
                Output::Verified { ok: issues.is_empty(), issues },
                None,
                attest_output(&allowed, Vec::new()).await?,
            )
        }
        Capability::Declassify | Capability::RawExport => {
            return release::ask(&allowed, capability, request).await;
        }
        Capability::Review => return Err(Denied::Capability(capability).into()),
    };
    fits_schema(&output, &allowed.call.policy.rules.spotter).then_some(()).ok_or(Denied::Output)?;
    Ok(own_routes::json(
        StatusCode::OK,
        &Transformed { class: Class::Redacted, output, next },
        Some(attested),
    ))
}

pub fn output_class(capability: Capability, input: Class) -> Class {
    match capability {
        Capability::Declassify => Class::Public,
        Capability::RawExport | Capability::Review => input,
        _ => Class::Redacted,
    }
}

/// For an output that has no masks in it.
pub async fn attest_output(allowed: &Allowed<'_>, uninspected: Vec<String>) -> Result<Attested, Refusal> {
    let record = Record {
        event: Event::TransformOutput,
        uninspected,
        verdict: Some(Verdict::Forwarded),
        ..allowed.record.clone()
    };
    Ok(allowed.snapshot.attest(record.into(), None, Pending::default(), Attempt::Again).await?)
}

async fn paged(
    allowed: &Allowed<'_>,
    after: Option<&str>,
    action: Action,
    shape: fn(Masked, &str) -> Output,
) -> Result<(Output, Option<String>, Attested), Refusal> {
    let pages = Pages::of(allowed).await?;
    let mut page = pages.page(after.map_or(Ok(Cursor::default()), |after| pages.unseal(after))?)?;
    let masked = masking::mask(allowed, &mut page, action).await?;
    let (next, attested) = (page.next.map(|cursor| pages.seal(&cursor)).transpose()?, masked.attested);
    Ok((shape(masked, pages.media_type()), next, attested))
}

/// The spans are in the output, since those in the source would give away how long each value is.
fn redacted(Masked { text, decision, .. }: Masked, _: &str) -> Output {
    let (kinds, mut redactions) =
        (HashSet::from_iter(decision.replacements().iter().map(|one| one.kind)), Vec::new());
    for kind in kinds {
        let mask = redaction(kind);
        redactions.extend(
            text.match_indices(mask.as_str())
                .map(|(at, _)| Redaction { span: [at, at + mask.len()], r#type: kind }),
        );
    }
    redactions.sort_by_key(|redaction| redaction.span);
    Output::Redacted { redacted_text: text, redactions }
}

fn entities(Masked { decision, masks, .. }: Masked, _: &str) -> Output {
    let mut seen = HashSet::default();
    let distinct = decision.replacements().iter().zip(masks).filter(|(_, mask)| seen.insert(mask.clone()));
    Output::Entities { entities: distinct.map(|(one, value)| Entity { r#type: one.kind, value }).collect() }
}

/// What the types of an output cannot say.
fn fits_schema(output: &Output, spotter: &Spotter) -> bool {
    match output {
        Output::Redacted { redacted_text, redactions } => redactions.iter().all(|Redaction { span: [start, end], r#type }| {
            redacted_text.get(*start..*end) == Some(&redaction(*r#type))
        }),
        Output::Entities { entities } => entities.iter().all(|Entity { value, .. }| {
            matches!(&spotter.spots(value)[..], [spot] if spot.range == (0..value.len()))
        }),
        Output::Summary { summary, .. } => summary.chars().count() <= summary::MAX_CHARS,
        Output::Verified { ok, issues } => *ok == issues.is_empty(),
        Output::Text { .. } | Output::Public { .. } => true,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entity_that_is_not_a_token_does_not_fit() {
        let email = "email".parse().unwrap();
        let fits = |value: &str| {
            let entities = vec![Entity { r#type: email, value: value.into() }];
            fits_schema(&Output::Entities { entities }, &Spotter::new(&[email]))
        };
        assert!(fits("[EMAIL_04nsr1080161]"));
        assert!(!fits("qt@example.test") && !fits("[EMAIL_04nsr1080161] qt@example.test"));
    }
}
