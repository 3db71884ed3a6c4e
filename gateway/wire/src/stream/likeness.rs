//! Nearly every event of a stream is the one before it with another delta. Such an event needs no walk.

use std::sync::Arc;

/// What a provider changes from event to event, beside the delta. Letters and digits there mean nothing.
const NOISE: [&[u8]; 2] = [b"\"obfuscation\":", b"\"sequence_number\":"];

/// An event with one delta, cut at that delta's quotes.
#[derive(Clone)]
pub(super) struct Likeness {
    raw: Arc<[u8]>,
    delta: (usize, usize),
    /// Where the delta's channel is among the open ones.
    pub(super) channel: usize,
}

impl Likeness {
    /// Fails unless `delta` stands in `raw` just once, so that there is no doubt where.
    pub(super) fn new(raw: &str, delta: &str, channel: usize) -> Option<Self> {
        let quoted = format!("\"{delta}\"");
        let start = raw
            .find(&quoted)
            .filter(|&start| raw.rfind(&quoted) == Some(start) && !delta.contains(['"', '\\']))?;
        let is_value = raw[..start].trim_end().ends_with("\":");
        is_value.then(|| Self {
            raw: raw.as_bytes().into(),
            delta: (start + 1, start + 1 + delta.len()),
            channel,
        })
    }

    /// The delta of `event`, still escaped, if the event is like this one in all else.
    pub(super) fn delta_of<'e>(&self, event: &'e [u8]) -> Option<&'e str> {
        let rest = after(&self.raw[..self.delta.0], event)?;
        let mut length = 0;
        while *rest.get(length)? != b'"' {
            length += match rest[length] {
                b'\\' => 2,
                b'\n' | b'\r' => return None,
                _ => 1,
            };
        }
        after(&self.raw[self.delta.1..], &rest[length..])?
            .is_empty()
            .then(|| str::from_utf8(&rest[..length]).ok())?
    }
}

/// What follows `model` in `event`, if that starts with it but for noise and padding.
fn after<'e>(model: &[u8], mut event: &'e [u8]) -> Option<&'e [u8]> {
    let mut at = 0;
    loop {
        if let Some(rest) = event.strip_prefix(&model[at..]) {
            return Some(rest);
        }
        let same = model[at..].iter().zip(event).take_while(|(a, b)| a == b).count();
        (at, event) = (at + same, &event[same..]);
        let key =
            model[..at].iter().rposition(|byte| !byte.is_ascii_alphanumeric() && !b"\" ".contains(byte));
        let is_noise = NOISE.iter().any(|noise| model[..key.map_or(0, |colon| colon + 1)].ends_with(noise));
        // Anthropic pads an event with spaces before its last brace.
        let is_padding = model[at..].trim_ascii() == b"}";
        let varies =
            |byte: &&u8| (is_noise && byte.is_ascii_alphanumeric()) || (is_padding && **byte == b' ');
        let (in_model, in_event) =
            (model[at..].iter().take_while(varies).count(), event.iter().take_while(varies).count());
        if in_model + in_event == 0 {
            return None;
        }
        (at, event) = (at + in_model, &event[in_event..]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_delta_noise_and_padding_may_differ() {
        let event = |number: &str, index: u8, delta: &str, padding: &str| {
            format!(
                "data: {{\"sequence_number\":{number},\"index\":{index},\"delta\":\"{delta}\",\"obfuscation\":\"x{number}\"{padding}}}\n\n"
            )
        };
        let likeness = Likeness::new(&event("9", 0, "one", " "), "one", 0).unwrap();
        assert_eq!(likeness.delta_of(event("10", 0, "a \\\"b", "   ").as_bytes()), Some("a \\\"b"));
        assert_eq!(likeness.delta_of(event("10", 1, "two", " ").as_bytes()), None);
        assert_eq!(likeness.delta_of(event("1_0", 0, "two", " ").as_bytes()), None);
        assert_eq!(likeness.delta_of(event("10", 0, "a\",\"type\":\"b", " ").as_bytes()), None);
    }
}
