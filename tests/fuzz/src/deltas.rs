//! A model's text, cut at each `|` into the deltas of a protocol. The first line is that protocol's number.

use maskgate_wire::{Stream, Strictness, Walk};
use serde_json::{Deserializer, Value, json};

use crate::{
    json::is_valid,
    laws::drained,
    spot::{Restorer, has_glued_token, restored},
    stream::MAX_READS,
};

/// An event around a delta, and the pointer to that delta.
type Shape = (fn(&str) -> Value, &'static str);

const SHAPES: [Shape; 5] = [
    (|text| json!({"choices": [{"index": 0, "delta": {"content": text}}]}), "/choices/0/delta/content"),
    (|text| json!({"type": "response.output_text.delta", "output_index": 1, "delta": text}), "/delta"),
    (
        |text| json!({"type": "content_block_delta", "index": 2, "delta": {"partial_json": text}}),
        "/delta/partial_json",
    ),
    (
        |text| json!({"candidates": [{"content": {"parts": [{"text": text}]}}]}),
        "/candidates/0/content/parts/0/text",
    ),
    (
        |text| json!({"result": {"artifact": {"artifactId": "a", "parts": [{"text": text}]}}}),
        "/result/artifact/parts/0/text",
    ),
];
/// A label, and what stands before, between and after the events.
const FRAMES: [[&str; 4]; 3] = [
    ["text/event-stream", "data: ", "\r\n\r\ndata: ", "\r\n\r\n"],
    ["application/x-ndjson", "", "\n", "\n"],
    ["application/json", "[", ",", "]"],
];
/// Only Gemini streams an array.
const GEMINI: usize = 3;

pub fn check(input: &[u8]) {
    let Some((number, _, text)) = crate::options(input) else { return };
    let Ok(cut) = str::from_utf8(text) else { return };
    let whole = cut.replace('|', "");
    // Base64 is joined only for a visitor that holds it back, and this one does not.
    if Walk::hides_text(whole.replace(['_', '\\'], " ").as_bytes(), "") || has_glued_token(&whole) {
        return;
    }
    let expected = joined(number, &[&whole], None);
    if !whole.trim_start().starts_with(['{', '[']) {
        assert_eq!(expected, restored(&whole));
    }
    assert!(is_valid(expected.as_bytes()) || !is_valid(whole.as_bytes()) || !whole.starts_with(['{', '[']));
    for strictness in [None, Some(Strictness::Lenient)] {
        assert_eq!(joined(number, &Vec::from_iter(cut.split('|')), strictness), expected);
    }
}

/// What a client makes of the restored stream of `pieces`.
fn joined(number: usize, pieces: &[&str], strictness: Option<Strictness>) -> String {
    let (shape, frame) = (number % SHAPES.len(), number / SHAPES.len());
    let frames = if shape == GEMINI { &FRAMES[..] } else { &FRAMES[..2] };
    let ((event, pointer), [label, before, between, after]) = (SHAPES[shape], frames[frame % frames.len()]);
    let events = Vec::from_iter(pieces.iter().map(|piece| event(piece).to_string()));
    let sent = [before, &events.join(between), after].concat();

    let stream = strictness.into_iter().fold(Stream::new(label, usize::MAX), Stream::for_values);
    let read = (1 + number).max(sent.len() / MAX_READS);
    let received = String::from_utf8(drained(stream, Restorer, sent.as_bytes(), read)).unwrap();
    let documents: String = received.lines().map(|line| line.trim_start_matches("data: ")).collect();
    let documents = Deserializer::from_str(&documents).into_iter::<Value>().map(Result::unwrap);
    let events = documents.flat_map(|one| if let Value::Array(events) = one { events } else { vec![one] });
    events.map(|event| event.pointer(pointer).and_then(Value::as_str).unwrap().to_owned()).collect()
}
