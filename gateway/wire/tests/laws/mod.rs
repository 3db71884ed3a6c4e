//! What must hold for any stream. The property tests and `tests/fuzz` both check it.

use maskgate_wire::{Edit, Place, Stream, Strictness, Visitor, Walk};

pub const WORD: &str = "~SECRET~";

/// Starts that are held back, and then prove to be no mask, must leave no trace.
pub fn passes_as_it_came(label: &str, bytes: &[u8], read: usize) {
    for pass in [streamed, screened] {
        assert_same(&pass(Hesitant(Swap("[SECRET~ is no mask", "")), label, bytes, read), bytes);
    }
}

pub fn is_screened(label: &str, bytes: &[u8], read: usize) {
    let output = screened(Swap(WORD, "[MASK]"), label, bytes, read);
    let output = String::from_utf8_lossy(&output);
    assert!(!output.contains(WORD), "{output:?}");
}

pub fn is_restored_alike(label: &str, bytes: &[u8], read: usize) {
    let restore = |read| streamed(Swap(WORD, "a\"b"), label, bytes, read);
    assert_same(&restore(read), &restore(usize::MAX));
}

#[track_caller]
pub fn assert_same(left: &[u8], right: &[u8]) {
    assert!(left == right, "\n{}\nis not\n{}", left.escape_ascii(), right.escape_ascii());
}

/// Swaps one word for another.
pub struct Swap(pub &'static str, pub &'static str);

impl Visitor for Swap {
    fn text(&mut self, text: &str, _: &Place<'_>) -> Vec<Edit> {
        text.match_indices(self.0).map(|(at, word)| Edit::new(at..at + word.len(), self.1)).collect()
    }

    fn undecided_from(&self, text: &str) -> usize {
        let settled = text.match_indices(self.0).last().map_or(0, |(at, word)| at + word.len());
        (settled..text.len())
            .find(|&at| text.get(at..).is_some_and(|tail| self.0.starts_with(tail)))
            .unwrap_or(text.len())
    }
}

/// Holds back what a swap would, and then leaves it.
pub struct Hesitant(pub Swap);

impl Visitor for Hesitant {
    fn text(&mut self, _: &str, _: &Place<'_>) -> Vec<Edit> {
        Vec::new()
    }

    fn undecided_from(&self, text: &str) -> usize {
        self.0.undecided_from(text)
    }
}

pub fn streamed(visitor: impl Visitor, label: &str, bytes: &[u8], read: usize) -> Vec<u8> {
    drained(Stream::new(label, 1 << 20), visitor, bytes, read)
}

pub fn screened(visitor: impl Visitor, label: &str, bytes: &[u8], read: usize) -> Vec<u8> {
    drained(Stream::new(label, 1 << 20).for_values(Strictness::Lenient), visitor, bytes, read)
}

pub fn drained(mut stream: Stream, mut visitor: impl Visitor, bytes: &[u8], read: usize) -> Vec<u8> {
    let mut output = Vec::new();
    for chunk in bytes.chunks(read).map(Some).chain([None]) {
        match chunk {
            Some(chunk) => stream.push(chunk),
            None => stream.end(),
        }
        stream.commit(stream.advance(&mut Walk::new(&mut visitor, &[], 128)).unwrap());
        output.extend(stream.take().unwrap_or_default());
    }
    output
}
