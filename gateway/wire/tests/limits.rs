//! A stream's memory stays bounded, whatever its events open.

use maskgate_wire::{Edit, Place, Stream, Strictness, Visitor, Walk};
use serde_json::json;

const MAX_CHANNELS: usize = 256;

/// Holds back all that it is shown.
struct Undecided;

impl Visitor for Undecided {
    fn text(&mut self, _: &str, _: &Place<'_>) -> Vec<Edit> {
        Vec::new()
    }

    fn undecided_from(&self, _: &str) -> usize {
        0
    }
}

/// How many deltas are still held after `events` that each open `channels` new ones.
fn held(mut stream: Stream, events: usize, channels: usize, padding: usize) -> Option<usize> {
    for event in 0..events {
        let choices = (0..channels).map(|index| json!({"index": event * channels + index, "text": "@"}));
        let event = json!({"choices": Vec::from_iter(choices), "padding": " ".repeat(padding)});
        stream.push(format!("data: {event}\n\n").as_bytes());
        stream.commit(stream.advance(&mut Walk::new(&mut Undecided, &[], 8)).ok()?);
    }
    stream.stop_waiting();
    Some(events * channels - stream.take().into_iter().flatten().filter(|&byte| byte == b'@').count())
}

fn stream() -> Stream {
    Stream::new("text/event-stream", usize::MAX)
}

#[test]
fn events_that_open_many_channels_end_as_many() {
    assert_eq!(held(stream(), 20, 32, 0), Some(MAX_CHANNELS));
    assert_eq!(held(stream().for_values(Strictness::Lenient), 20, 32, 0), Some(MAX_CHANNELS));
}

#[test]
fn a_long_event_is_not_copied_for_each_of_many_channels() {
    assert_eq!((held(stream(), 1, 4, 1 << 20), held(stream(), 1, 200, 1 << 20)), (Some(4), Some(0)));
}

#[test]
fn values_are_sought_across_a_long_event_or_else_the_stream_fails() {
    let for_values = || stream().for_values(Strictness::Lenient);
    assert_eq!((held(for_values(), 1, 200, 1 << 20), held(for_values(), 1, 600, 0)), (Some(200), None));
}

#[test]
fn a_crowded_event_of_an_unknown_protocol_fails_the_stream_too() {
    let mut stream = stream().for_values(Strictness::Lenient);
    stream.push(
        format!("data: {}\n\n", json!({"text": "@", "choices": vec![json!({"index": 1}); 600]})).as_bytes(),
    );
    assert!(stream.advance(&mut Walk::new(&mut Undecided, &[], 8)).is_err());
}
