//! Compares a text that may become public with its source: no identifier, no verbatim quote, and a length cap.

use foldhash::HashSet;
use maskgate_rules::{Canonical, Decision, Face, Texts, redaction};
use maskgate_schemas::{Action, Flaw, TransformCall};

use super::{
    Denied,
    access::Allowed,
    masking,
    pages::{Cursor, Pages},
};
use crate::{exchange::Refusal, work::apart};

/// This many words in a row are a quote, and so is all of a source that has fewer.
const QUOTE_WORDS: usize = 5;
/// A number of this many digits may be most of a phone number or a card's.
const IDENTIFYING_DIGITS: usize = 7;
/// From here on, scripts have no spaces between words, and each character counts as one.
const UNSPACED: char = '\u{2e80}';

pub async fn flaws(allowed: &Allowed<'_>, request: &TransformCall) -> Result<Vec<Flaw>, Refusal> {
    let (policy, text) = (&allowed.call.policy, request.text.as_ref().map_or("", |text| text.reveal()));
    if text.trim().is_empty() {
        return Err(Denied::Incomplete("text", policy.quarantine.public_chars).into());
    }
    // A long text could test a great many guesses at the source at once, so it is not compared.
    if text.chars().count() > policy.quarantine.public_chars {
        return Ok(vec![Flaw::TooLong]);
    }
    let findings =
        masking::findings(allowed.call, &allowed.snapshot, &allowed.admitted, Texts::of(text)).await?;
    let mut has_identifier = findings.outermost().next().is_some()
        || !policy.rules.spotter.spots(text).is_empty()
        || has_long_number(text);
    let bare =
        policy.kinds.iter().fold(text.to_owned(), |text, &kind| text.replace(redaction(kind).as_str(), " "));
    let (own, mut has_quote) = (words(&bare).collect::<Vec<_>>(), false);

    let (pages, mut cursor) = (apart(Pages::of(allowed)).await?, Some(Cursor::default()));
    while let Some(at) = cursor {
        let mut page = pages.page(at)?;
        let decision = apart(masking::decide(allowed, &mut page, Action::Redact)).await?;
        has_identifier |= shares_value(&bare, &decision);
        has_quote |= quotes(&own, &unmasked_words(&decision));
        cursor = page.next;
    }
    let flaws = [(has_identifier, Flaw::Identifier), (has_quote, Flaw::VerbatimQuote)];
    Ok(flaws.into_iter().filter_map(|(is_there, flaw)| is_there.then_some(flaw)).collect())
}

/// Whether `text` has a value of the source, or one word of a name in it, where no detector would notice.
fn shares_value(text: &str, source: &Decision) -> bool {
    let (whole, own) =
        (Canonical::of(text), HashSet::from_iter(words(text).map(|word| Canonical::of(&word))));
    source.replacements().iter().any(|one| {
        let (value, form) = (source.value(one), Canonical::of(source.value(one)));
        let is_long = form.as_bytes().len() > 5 || value.contains(|c| c >= UNSPACED);
        (if is_long { whole.contains(&form) } else { own.contains(&form) })
            || (one.kind == "person"
                && Face::words(value).any(|word| word.as_bytes().len() > 2 && own.contains(&word)))
    })
}

/// It is not compared with the source, or a value could be guessed a few digits at a time.
fn has_long_number(text: &str) -> bool {
    text.split(|c: char| !(c.is_numeric() || c.is_whitespace() || "-./()".contains(c)))
        .any(|number| number.chars().filter(|c| c.is_numeric()).count() >= IDENTIFYING_DIGITS)
}

fn quotes(own: &[String], source: &[String]) -> bool {
    let length = QUOTE_WORDS.min(source.len()).max(2);
    let runs: HashSet<_> = own.windows(length).collect();
    source.windows(length).any(|run| runs.contains(run))
}

/// Without the findings, so that a quote is one with or without them.
fn unmasked_words(source: &Decision) -> Vec<String> {
    let (texts, ranges) = (source.texts(), source.replacements().iter().map(|one| &one.range));
    let starts = std::iter::once(0).chain(ranges.clone().map(|range| range.end));
    let ends = ranges.map(|range| range.start).chain([texts.end()]);
    starts.zip(ends).flat_map(|(start, end)| words(texts.get(&(start..end)))).collect()
}

fn words(text: &str) -> impl Iterator<Item = String> {
    text.split(|c: char| !c.is_alphanumeric())
        .flat_map(|run| run.split_inclusive(|c| c >= UNSPACED))
        .map(|word| String::from_utf8_lossy(Canonical::of(word).as_bytes()).into_owned())
}
