//! Finds a household's free text in other text, whatever its case, spacing and punctuation.

use std::collections::BTreeSet;

use aho_corasick::AhoCorasick;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Item, Kept};
use crate::Canonical;

const MIN_CHARS: usize = 20;
/// A text with fewer bytes of letters and digits than this would turn up by chance.
const MIN_BYTES: usize = 10;
/// A longer one is known by its start.
const MAX_BYTES: usize = 64;
/// The fields whose values are ids and fixed words.
const NOT_FREE: [&str; 5] = ["id", "facet", "subject", "category", "actor"];

pub(super) struct Passages {
    forms: Vec<Vec<u8>>,
    finder: Option<AhoCorasick>,
}

impl Passages {
    pub(super) fn new(kept: &[Kept]) -> Self {
        let mut forms = BTreeSet::new();
        for kept in kept {
            let document = match &kept.item {
                Item::Facet(facet) => json!(facet),
                Item::Incident(incident) => json!(incident),
                Item::Erasure(_) => continue,
            };
            let fields = document.as_object().into_iter().flatten();
            for (name, field) in fields.filter(|(name, _)| !NOT_FREE.contains(&name.as_str())) {
                collect(field, if name == "source" { &NOT_FREE } else { &[] }, &mut forms);
            }
        }
        let forms: Vec<_> = forms.into_iter().collect();
        Self { finder: AhoCorasick::new(&forms).ok(), forms }
    }

    /// The passages that stand in `texts`. Without a finder, any may.
    pub(super) fn found_in(&self, texts: [&str; 2]) -> BTreeSet<&[u8]> {
        let mut found = BTreeSet::new();
        for text in texts.into_iter().filter(|_| !self.forms.is_empty()).map(Canonical::of) {
            match &self.finder {
                Some(finder) => found.extend(
                    finder.find_overlapping_iter(text.as_bytes()).map(|hit| hit.pattern().as_usize()),
                ),
                None => found.extend(0..self.forms.len()),
            }
        }
        found.into_iter().map(|index| &self.forms[index][..]).collect()
    }
}

/// Adds each text in `value`, and each of its sentences.
fn collect(value: &Value, skipped: &[&str], forms: &mut BTreeSet<Vec<u8>>) {
    match value {
        Value::String(text) if !text.starts_with("cw.") && text.parse::<Timestamp>().is_err() => {
            let sentences =
                text.split(['!', '?', ';', '\n', '؟', '؛', '。']).flat_map(|part| part.split(". "));
            let long =
                sentences.chain([text.as_str()]).filter(|part| part.trim().chars().count() >= MIN_CHARS);
            let starts =
                long.map(|part| Canonical::of(part).as_bytes().iter().copied().take(MAX_BYTES).collect());
            forms.extend(starts.filter(|form: &Vec<u8>| form.len() >= MIN_BYTES));
        }
        Value::Array(values) => values.iter().for_each(|value| collect(value, skipped, forms)),
        Value::Object(fields) => {
            let free = fields.iter().filter(|(name, _)| !skipped.contains(&name.as_str()));
            free.for_each(|(_, value)| collect(value, &[], forms));
        }
        _ => {}
    }
}
