//! The places in a formula where data can stand.

use std::{iter, ops::Range};

use compact_str::CompactString;

use crate::escaping::{Escape, Escaping};

/// A shorter number in a formula is a factor or a row.
const MIN_DIGITS: usize = 7;
/// What stands between two literals that are joined.
const JOINT: &str = "\"&\"";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Token {
    /// What stands between double quotes.
    Literal,
    /// Between single quotes: the name of a sheet, or the names of two.
    QuotedSheet,
    /// Between brackets: the name of a table's column.
    Column,
    Sheet,
    /// The name of a range or a table.
    Name,
    Number,
}

pub(super) fn tokens(formula: &str) -> impl Iterator<Item = (Token, Range<usize>)> {
    let mut at = 0;
    let next = move || {
        let rest = &formula[at..];
        let first = rest.chars().next()?;
        let (token, inside) = match first {
            '"' => (Some(Token::Literal), 1..Token::Literal.end(rest, &['"'])),
            '\'' => (Some(Token::QuotedSheet), 1..Token::QuotedSheet.end(rest, &['\''])),
            '[' => (Some(Token::Column), 1..Token::Column.end(rest, &['[', ']'])),
            _ => word(rest),
        };
        let range = at + inside.start..at + inside.end;
        at = formula.len().min(range.end + usize::from(matches!(first, '"' | '\'')));
        Some(token.map(|token| (token, range)))
    };
    iter::from_fn(next).flatten()
}

fn word(rest: &str) -> (Option<Token>, Range<usize>) {
    let length = rest.find(|c: char| !c.is_alphanumeric() && !"_.$".contains(c)).unwrap_or(rest.len());
    let (word, after) = rest.split_at(length);
    let letters = word.trim_end_matches(|c: char| c.is_ascii_digit());
    let token = match after.chars().next() {
        Some(other) if word.is_empty() => return (None, 0..other.len_utf8()),
        Some('!') => Some(Token::Sheet),
        Some('(') => None,
        _ if word.starts_with(|c: char| c.is_ascii_digit()) => {
            (length >= MIN_DIGITS).then_some(Token::Number)
        }
        _ if word.contains('$')
            || (letters.len() <= 3 && letters.bytes().all(|byte| byte.is_ascii_uppercase())) =>
        {
            None
        }
        _ => Some(Token::Name),
    };
    (token, 0..length)
}

impl Token {
    /// Where the first of `closers` stands after the opening character, unless it is escaped.
    fn end(self, rest: &str, closers: &[char]) -> usize {
        let mut at = 1;
        while let Some(character) = rest[at..].chars().next() {
            at += match self.escape_at(&rest[at..]) {
                Some((length, _)) => length,
                None if closers.contains(&character) => break,
                None => character.len_utf8(),
            };
        }
        at
    }

    /// A joint reads as a zero-width space, through which a value is still found.
    fn escape_at(self, rest: &str) -> Option<(usize, char)> {
        match (self, rest.as_bytes()) {
            (Self::Literal, [b'"', b'"', ..]) => Some((2, '"')),
            (Self::Literal, _) if rest.starts_with(JOINT) => Some((JOINT.len(), '\u{200b}')),
            (Self::QuotedSheet, [b'\'', b'\'', ..]) => Some((2, '\'')),
            (Self::Column, &[b'\'', special @ (b'\'' | b'[' | b']' | b'#' | b'@'), ..]) => {
                Some((2, special.into()))
            }
            _ => None,
        }
    }
}

impl Escaping for Token {
    fn next_escape(&self, raw: &str, from: usize) -> Option<Escape> {
        memchr::memchr2_iter(b'"', b'\'', &raw.as_bytes()[from..]).find_map(|distance| {
            let start = from + distance;
            self.escape_at(&raw[start..]).map(|(length, character)| (start..start + length, character))
        })
    }

    fn escape(&self, text: &str) -> CompactString {
        let (special, sign) = match self {
            Self::Literal | Self::Number => ("\"", '"'),
            Self::QuotedSheet | Self::Sheet => ("'", '\''),
            Self::Column => ("'[]#@", '\''),
            Self::Name => return text.into(),
        };
        text.chars().flat_map(|c| special.contains(c).then_some(sign).into_iter().chain([c])).collect()
    }
}
