//! Any bytes as a stream. The first line is the size of a read, and the label.

use maskgate_wire::{Stream, Strictness, Walk, media_type_of};

use crate::{
    laws::{self, Swap, WORD},
    visitor::{AWKWARD, MAX_DEPTH},
};

/// So small that some events are past it.
const LIMIT: usize = 256;
/// Once more than this has waited, held text moves to a later event.
const MAX_WAITING_BYTES: usize = 16 << 10;
/// A long input comes in longer reads, as it would from a socket.
pub const MAX_READS: usize = 512;

pub fn check(input: &[u8]) {
    let Some((number, label, bytes)) = crate::options(input) else { return };
    let read = (1 + number).max(bytes.len() / MAX_READS);
    // Bytes that are not in their charset, or have two spellings there, do not come back as they were.
    if !label.to_ascii_lowercase().contains("charset")
        && !matches!(bytes, [0xff, 0xfe, ..] | [0xfe, 0xff, ..])
    {
        if bytes.len() < MAX_WAITING_BYTES {
            laws::passes_as_it_came(label, bytes, read);
        }
        // A reply that is binary, whatever its label says, passes unread. So does a PDF after other documents.
        if media_type_of(bytes, "") == "text/plain" && !bytes.array_windows().any(|five| five == b"%PDF-") {
            laws::is_screened(label, bytes, read);
        }
    }
    // Base64 is joined only for a visitor that holds it back, and these do not.
    if !Walk::hides_text(String::from_utf8_lossy(bytes).as_bytes(), "") {
        laws::is_restored_alike(label, bytes, read);
    }
    for strictness in [None, Some(Strictness::Lenient), Some(Strictness::Strict)] {
        let stream = Stream::new(label, LIMIT);
        let stream = strictness.into_iter().fold(stream, Stream::for_values);
        impatiently(stream, bytes, read);
    }
}

/// The recipient is so slow that every wait runs out. Nothing may wait once the stream has ended.
fn impatiently(mut stream: Stream, bytes: &[u8], read: usize) -> Option<()> {
    let advance = |stream: &mut Stream| {
        let progress = stream.advance(&mut Walk::new(&mut Swap(WORD, AWKWARD), &[], MAX_DEPTH)).ok()?;
        stream.commit(progress);
        stream.take();
        Some(())
    };
    for chunk in bytes.chunks(read) {
        stream.push(chunk);
        advance(&mut stream)?;
        if stream.patience().is_some() {
            stream.stop_waiting();
            advance(&mut stream)?;
        }
    }
    stream.end();
    advance(&mut stream)?;
    assert_eq!(stream.patience(), None);
    Some(())
}
