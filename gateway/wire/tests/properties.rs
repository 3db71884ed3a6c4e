//! What must hold for any input, in every format.

#![expect(clippy::unwrap_used, reason = "a test's helpers fail by panicking")]

mod laws;

use maskgate_wire::{Protocol, Walk};
use proptest::{prelude::*, sample::select, test_runner::RngSeed};

use self::laws::{Swap, screened, streamed};

const LABELS: [&str; 12] = [
    "application/json",
    "application/x-ndjson",
    "application/x-www-form-urlencoded",
    "application/xml",
    "text/html",
    "text/csv",
    "text/plain",
    "text/plain; charset=iso-8859-1",
    "text/plain; charset=utf-16",
    "text/event-stream",
    "multipart/form-data; boundary=b",
    "",
];
const PROTOCOLS: [Protocol; 5] =
    [Protocol::Plain, Protocol::Chat, Protocol::Responses, Protocol::Anthropic, Protocol::Gemini];

/// Pieces of every format's syntax, so that random rows of them get deep into each reader.
const PIECES: &str = "{ } [ ] \" : , \\ \\\" \\u00e9 \\ud83d é 😀 ~SECRET~ ~SEC RET~ = & % %41 %C3%A9 + < > </ /> <a <b> </b> <script> </script> \
    <!-- --> <![CDATA[ ]]> <? ?> <!DOCTYPE &amp; &#64 &#x; ; \t ' \n \r\n \r data: data:text/csv;base64, flNFQ1JFVH4gYW5kIG1vcmU= \
    --b --b-- \r\n\r\n Content-Type: \"delta\": \"text\": \"choices\": \"type\": \"annotations\": \"citation\": \"artifacts\": 0 12 -1e5 true";

fn soup() -> impl Strategy<Value = String> {
    let pieces: Vec<_> = PIECES.split(' ').chain([" "]).collect();
    prop::collection::vec(select(pieces), 0..40).prop_map(|pieces| pieces.concat())
}

/// A chat stream whose two tool calls get `arguments` in interleaved pieces of `size` characters.
fn tool_calls(arguments: &str, size: usize) -> String {
    let characters: Vec<char> = arguments.chars().collect();
    let event = |choice: serde_json::Value| format!("data: {}\n\n", serde_json::json!({"choices": [choice]}));
    let deltas = characters.chunks(size).flat_map(|piece| {
        let call =
            |index| serde_json::json!({"index": index, "function": {"arguments": String::from_iter(piece)}});
        [0, 1].map(|index| event(serde_json::json!({"index": 0, "delta": {"tool_calls": [call(index)]}})))
    });
    deltas
        .chain([event(serde_json::json!({"index": 0, "delta": {}, "finish_reason": "tool_calls"}))])
        .collect()
}

fn joined_arguments(events: &str) -> [String; 2] {
    let mut joined = [String::new(), String::new()];
    for event in events.split_terminator("\n\n") {
        let event: serde_json::Value = serde_json::from_str(&event["data: ".len()..]).unwrap();
        let call = &event["choices"][0]["delta"]["tool_calls"][0];
        joined[call["index"].as_u64().unwrap_or(0) as usize] +=
            call["function"]["arguments"].as_str().unwrap_or_default();
    }
    joined
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 3000, failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_body_is_refused_or_leaves_without_the_word(text in soup(), label in select(&LABELS[..]), protocol in select(&PROTOCOLS[..])) {
        let marks = [protocol.marks()];
        if let Ok(masked) = Walk::new(&mut Swap("~SECRET~", "[MASK]"), &marks, 128).body(text.as_bytes(), label) {
            let sent = masked.map_or(text.clone(), |masked| String::from_utf8_lossy(&masked.bytes).into_owned());
            prop_assert!(!sent.contains("~SECRET~"), "{sent:?}");
        }
    }

    #[test]
    fn a_stream_without_the_word_passes_as_it_came(text in soup(), label in select(&LABELS[..7]), read in 1..20_usize) {
        for label in [label, "text/event-stream"] {
            laws::passes_as_it_came(label, text.as_bytes(), read);
        }
    }

    #[test]
    fn no_part_of_a_screened_stream_keeps_the_word(text in soup(), label in select(&LABELS[..7]), read in 1..20_usize) {
        for label in [label, "text/event-stream"] {
            laws::is_screened(label, text.as_bytes(), read);
        }
    }

    #[test]
    fn screening_edits_deltas_in_place(around in "[a-z \"\\\\\n~é]{0,8}", size in 1..12_usize, read in 1..200_usize) {
        let arguments = |word: &str| serde_json::json!({"plain": format!("{around}{word}{around}")}).to_string();
        let events = tool_calls(&arguments("~SECRET~"), size);
        let output = String::from_utf8(screened(Swap("~SECRET~", "a\"b"), "text/event-stream", events.as_bytes(), read))?;
        prop_assert_eq!(output.lines().count(), events.lines().count());
        prop_assert_eq!(joined_arguments(&output), [arguments("a\"b"), arguments("a\"b")]);
    }

    #[test]
    fn a_stream_is_restored_alike_however_it_is_read(text in soup(), label in select(&LABELS[..7]), read in 1..20_usize) {
        // Base64 is joined only for a visitor that holds it back, and this one does not.
        let text = text.replace("flNFQ1JFVH4g", "");
        for label in [label, "text/event-stream"] {
            laws::is_restored_alike(label, text.as_bytes(), read);
        }
    }

    #[test]
    fn interleaved_arguments_are_restored_at_every_depth(around in "[a-z \"\\\\\n~é]{0,8}", size in 1..12_usize) {
        let arguments = |word: &str| {
            let text = format!("{around}{word}{around}");
            serde_json::json!({"plain": text, "nested": serde_json::json!({"inner": text}).to_string()}).to_string()
        };
        let events = tool_calls(&arguments("~SECRET~").replace('T', "\\u0054"), size);
        let output = streamed(Swap("~SECRET~", "a\"\\\nb"), "text/event-stream", events.as_bytes(), 64);
        prop_assert_eq!(joined_arguments(&String::from_utf8(output)?), [arguments("a\"\\\nb"), arguments("a\"\\\nb")]);
    }
}
