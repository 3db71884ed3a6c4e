//! Common English words.

use std::cmp::Ordering;

/// One lower-case word a line, in byte order. `NOTICE` gives the source.
const WORDS: &str = include_str!("../dictionary.txt");

/// Whether `word`, in lower case, is a common word. The list is searched in place, so it costs nothing at
/// start-up.
pub fn is_dictionary_word(word: &str) -> bool {
    let mut rest = WORDS;
    while !rest.is_empty() {
        let start = rest[..rest.len() / 2].rfind('\n').map_or(0, |newline| newline + 1);
        let (line, after) = rest[start..].split_once('\n').unwrap_or((&rest[start..], ""));
        match word.cmp(line) {
            Ordering::Equal => return true,
            Ordering::Less => rest = &rest[..start],
            Ordering::Greater => rest = after,
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_every_listed_word_and_no_name() {
        assert!(WORDS.lines().all(is_dictionary_word));
        assert!(is_dictionary_word("will"));
        assert!(!is_dictionary_word("zebediah") && !is_dictionary_word(""));
    }
}
