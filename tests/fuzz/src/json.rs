//! The JSON reader, against serde_json.

use maskgate_wire::{Carriers, Protocol, Role, Walk};
use serde::de::IgnoredAny;
use serde_json::{Deserializer, Value};

use crate::{
    laws::{Swap, WORD},
    visitor::{AWKWARD, Edits, MAX_DEPTH, Witness, inspected_and_edited},
};

const LABEL: &str = "application/json";

pub fn check(input: &[u8]) {
    let Ok(text) = str::from_utf8(input) else { return };
    let mut witness = Witness::new(Edits::None);
    witness.carriers = Carriers::Absent;
    match witness.walk(Protocol::Plain, |walk| walk.body(input, LABEL)) {
        Err(error) => return assert!(error.is_limit() || !is_valid(input), "{error}"),
        Ok(_) if text.starts_with(['{', '[']) && !is_lenient(text) => {
            assert!(Deserializer::from_str(text).into_iter::<IgnoredAny>().all(|one| one.is_ok()));
        }
        Ok(_) => {}
    }
    if is_valid(input) {
        let edited = inspected_and_edited(Edits::Spans, Protocol::Plain, |walk| walk.body(input, LABEL));
        assert!(edited.flatten().is_none_or(|edited| is_valid(&edited.bytes)));
    }
    let Ok(value) = serde_json::from_str::<Value>(text) else { return };
    let mut shown = Vec::from_iter(witness.pieces.iter().filter(|(role, _)| *role != Role::Number));
    shown.sort_by_key(|(_, piece)| piece);
    let is_shown = |text: &str| shown.binary_search_by_key(&text, |(_, piece)| piece).is_ok();
    assert_eq!(strings(&value).into_iter().find(|text| !is_shown(text) && !text.contains(['{', '['])), None);
    // Restoring writes the word without escapes.
    if !text.contains(['\\', '😀']) {
        crate::laws::assert_same(&swapped(&swapped(input, Swap(WORD, AWKWARD)), Swap(AWKWARD, WORD)), input);
    }
}

fn swapped(json: &[u8], mut swap: Swap) -> Vec<u8> {
    let mut walk = Walk::new(&mut swap, &[], MAX_DEPTH);
    walk.carriers = Carriers::Absent;
    walk.body(json, LABEL).unwrap().map_or_else(|| json.to_vec(), |body| body.bytes)
}

pub fn is_valid(json: &[u8]) -> bool {
    serde_json::from_slice::<IgnoredAny>(json).is_ok()
}

/// Whether `text` may have what the reader takes beyond RFC 8259.
fn is_lenient(text: &str) -> bool {
    text.contains(char::is_control) || text.contains("NaN") || text.contains("Infinity")
}

fn strings(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(strings).collect(),
        Value::Object(fields) => {
            fields.keys().map(String::as_str).chain(fields.values().flat_map(strings)).collect()
        }
        _ => Vec::new(),
    }
}
