//! Phrases that match in any case style: `first name` is `first_name`, `firstName` and `FIRST-NAME`.

use foldhash::HashMap;
use smallvec::SmallVec;

use crate::text::{
    plain,
    words::{is_boundary, is_word_byte},
};

/// A phrase this long also counts as the end of a longer word, as in `dbpassword`. `bypass` is not `pass`.
const MIN_SUFFIX: usize = 8;
const MAX_SEPARATORS: usize = 2;

/// A trie of the phrases' letters and digits, last first, because a label says most at its end.
pub(super) struct Phrases<T> {
    /// Keyed by a node above a byte.
    edges: HashMap<u32, u32>,
    values: Vec<SmallVec<[T; 1]>>,
}

impl<'a, T> FromIterator<(&'a str, T)> for Phrases<T> {
    fn from_iter<I: IntoIterator<Item = (&'a str, T)>>(phrases: I) -> Self {
        let (mut edges, mut values) = (HashMap::default(), vec![SmallVec::new()]);
        for (phrase, value) in phrases {
            let node =
                plain(phrase).bytes().rev().filter(|&byte| is_word_byte(byte)).fold(0, |node, byte| {
                    *edges.entry(edge(node, byte)).or_insert_with(|| {
                        values.push(SmallVec::new());
                        values.len() as u32 - 1
                    })
                });
            values[node as usize].push(value);
        }
        Self { edges, values }
    }
}

impl<T> Phrases<T> {
    /// Each phrase that `text` ends in, with where it starts, shortest first.
    pub(super) fn ending<'a>(&'a self, text: &[u8]) -> impl Iterator<Item = (usize, &'a T)> {
        self.suffixes(text).filter(|&(start, _)| opens_part(text, start) || text.len() - start >= MIN_SUFFIX)
    }

    /// Visits each phrase anywhere in `text`.
    pub(super) fn within(&self, text: &[u8], mut visit: impl FnMut(&T)) {
        for end in 1..=text.len() {
            let is_inside_word =
                text[end - 1].is_ascii_lowercase() && text.get(end).is_some_and(u8::is_ascii_lowercase);
            if !is_inside_word && is_word_byte(text[end - 1]) && opens_part(text, end) {
                self.ending(&text[..end]).for_each(|(_, value)| visit(value));
            }
        }
    }

    /// As [`Self::ending`], but a phrase may start in the middle of a word.
    pub(super) fn suffixes<'a>(&'a self, text: &[u8]) -> impl Iterator<Item = (usize, &'a T)> {
        let (mut node, mut at) = (0, text.len());
        let steps = std::iter::from_fn(move || {
            let is_separator =
                |byte: &&u8| node != 0 && matches!(byte, b' ' | b'_' | b'-' | b'.' | b'\'' | b'[' | b']');
            at -= text[..at].iter().rev().take(MAX_SEPARATORS).take_while(is_separator).count();
            at = at.checked_sub(1)?;
            node = *self.edges.get(&edge(node, text[at]))?;
            Some((at, node))
        });
        steps.flat_map(|(start, node)| self.values[node as usize].iter().map(move |value| (start, value)))
    }
}

fn edge(node: u32, byte: u8) -> u32 {
    node << 8 | u32::from(byte.to_ascii_lowercase())
}

/// Whether `at` lies between two words, or between two parts of a name such as `userIDNumber2`.
fn opens_part(text: &[u8], at: usize) -> bool {
    is_boundary(text, at)
        || matches!(
            text[at - 1..],
            [b'a'..=b'z' | b'0'..=b'9', b'A'..=b'Z', ..]
                | [b'A'..=b'Z', b'A'..=b'Z', b'a'..=b'z', ..]
                | [b'A'..=b'z', b'0'..=b'9', ..]
        )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_phrase_matches_in_every_case_style_but_not_inside_a_word() {
        let phrases: Phrases<()> = [("first name", ()), ("pass", ())].into_iter().collect();
        let ends = |text: &str| phrases.ending(text.as_bytes()).next().is_some();
        assert!(
            ["first_name", "userFirstName", "FIRST-NAME", "my First Name", "DBPass"].into_iter().all(ends)
        );
        assert!(!["bypass", "name", "first_names", ""].into_iter().any(ends));
    }
}
