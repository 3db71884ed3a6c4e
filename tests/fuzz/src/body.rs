//! A body in any format, charset and carrier. The first line is a protocol's number and the label.

use maskgate_wire::{Error, Protocol, Walk};

use crate::{
    laws::{Hesitant, Swap, WORD},
    visitor::{AWKWARD, Edits, MAX_DEPTH, PROTOCOLS, Witness, inspected_and_edited},
};

pub fn check(input: &[u8]) {
    let Some((number, label, body)) = crate::options(input) else { return };
    let protocol = PROTOCOLS[number % PROTOCOLS.len()];
    let mut idle = Hesitant(Swap(WORD, ""));
    assert!(Walk::new(&mut idle, &[protocol.marks()], MAX_DEPTH).reply(body, label).is_none());
    Walk::new(&mut Swap(WORD, AWKWARD), &[protocol.marks()], MAX_DEPTH).reply(body, label);
    inspected_and_edited(Edits::Spans, protocol, |walk| walk.body(body, label));
    if let Some(Ok(sent)) = masked(body, label, protocol).map(String::from_utf8) {
        assert_gone(&sent);
    }
}

/// In UTF-16, Shift JIS and their like, the bytes of [`WORD`] may be halves of other characters.
pub fn assert_gone(sent: &str) {
    let has_halves = || sent.contains(['\0', '\x1b']) || sent.to_ascii_lowercase().contains("jis?");
    assert!(!sent.contains(WORD) || has_halves(), "{sent:?}");
}

/// `body` as it leaves, unless it is refused. Whoever reads that finds no [`WORD`].
pub fn masked(body: &[u8], label: &str, protocol: Protocol) -> Option<Vec<u8>> {
    let Some(sent) = inspected_and_edited(Edits::Word, protocol, |walk| walk.body(body, label))? else {
        return Some(body.to_vec());
    };
    let (mut reader, sent_label) = (Witness::new(Edits::None), sent.content_type.as_deref().unwrap_or(label));
    let read = reader.walk(protocol, |walk| walk.body(&sent.bytes, sent_label));
    // A zip whose only Office part was dispensable is then no Office file, and text that opens with a mask is no JSON.
    let is_read = matches!(read, Ok(_) | Err(Error::Opaque { .. }))
        || sent.bytes.trim_ascii_start().starts_with(b"[MASK]");
    assert!(is_read, "{:?} in {}", read.err(), sent.bytes.escape_ascii());
    reader.assert_masked(protocol, |walk| walk.body(body, label));
    Some(sent.bytes)
}
