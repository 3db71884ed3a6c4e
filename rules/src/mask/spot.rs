//! Spots tokens in text, as they were made or as a model or a server respelt them.
//!
//! A token may be in any letter case, and its brackets and underscores may be escaped for Markdown, HTML or
//! a URL. Without brackets, its kind must be in capitals. All 60 bits must be there: nothing is guessed.

use std::{borrow::Cow, fmt::Write, ops::Range};

use maskgate_vocab::Kind;

use super::{TokenId, make::ID_LENGTH, percent};

/// No spelling of a token is longer.
const MAX_TOKEN_BYTES: usize = 96;

/// Each way to escape a token's brackets: the openings, and the closings that may pair with them.
const BRACKETS: [(&[&str], &[&str], Dress); 4] = [
    (&["["], &["]"], Dress::Plain),
    (&["\\["], &["\\]", "]"], Dress::Markdown),
    (&["%5b"], &["%5d"], Dress::Percent),
    (&["&#91;", "&#x5b;", "&lsqb;", "&lbrack;"], &["&#93;", "&#x5d;", "&rsqb;", "&rbrack;"], Dress::Html),
];
const UNDERSCORES: [&str; 6] = ["_", "\\_", "%5f", "&#95;", "&#x5f;", "&lowbar;"];

pub struct Spotter {
    kinds: Vec<Kind>,
}

/// A token in some text.
pub struct Spot {
    pub range: Range<usize>,
    pub kind: Kind,
    pub id: TokenId,
    dress: Dress,
}

/// The escaping that a token was found in, which its value needs too.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Dress {
    Plain,
    Markdown,
    Percent,
    Html,
}

/// Why no token was read.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Miss {
    Wrong,
    /// The text ended where a token could still go on.
    Cut,
}

/// Text that is being read, and whether more of it may come.
#[derive(Clone, Copy)]
struct Reader<'a> {
    text: &'a [u8],
    is_whole: bool,
}

impl Spotter {
    pub fn new(kinds: &[Kind]) -> Self {
        Self { kinds: kinds.to_vec() }
    }

    /// Whether `raw` could hold a token under any escaping. It spares most replies a walk.
    pub fn may_hold_token(raw: &[u8]) -> bool {
        let opens_mask = |open: usize| raw.get(open + 1).is_some_and(u8::is_ascii_uppercase);
        memchr::memchr_iter(b'[', raw).any(opens_mask)
            || Reader { text: raw, is_whole: true }.before_ids().next().is_some()
            || memchr::memmem::find(raw, b"\\u00").is_some()
    }

    /// The tokens in `text`, in order.
    pub fn spots(&self, text: &str) -> Vec<Spot> {
        let reader = Reader { text: text.as_bytes(), is_whole: true };
        let mut spots: Vec<Spot> = Vec::new();
        // Ids are rare in text, so the search for a start begins only behind one.
        for at in reader.before_ids() {
            let done = spots.last().map_or(0, |spot| spot.range.end);
            if at >= done {
                let word = reader.text[done..at].iter().rev().take(MAX_TOKEN_BYTES);
                let earliest = at
                    - word
                        .take_while(|byte| byte.is_ascii_alphanumeric() || b"[\\%&#;_".contains(byte))
                        .count();
                spots.extend((earliest..at).find_map(|start| self.token(reader, start).ok()));
            }
        }
        spots
    }

    /// How many of `[EMAIL]` and its like `text` has. Each may be a token that lost its id.
    pub fn count_without_id(&self, text: &str) -> usize {
        let reader = Reader { text: text.as_bytes(), is_whole: true };
        memchr::memchr_iter(b'[', reader.text).filter(|&open| self.redaction(reader, open).is_some()).count()
    }

    /// Where the tail of `text` starts that more text could turn into a token, or into a different one.
    pub fn undecided_from(&self, text: &str) -> usize {
        let reader = Reader { text: text.as_bytes(), is_whole: false };
        let word = reader.text.iter().rev().take(MAX_TOKEN_BYTES).take_while(|byte| byte.is_ascii_graphic());
        let mut start = text.len() - word.count();
        while start < text.len() {
            start = match self.token(reader, start) {
                Ok(spot) => spot.range.end,
                Err(Miss::Wrong) => start + 1,
                Err(Miss::Cut) => break,
            };
        }
        start
    }

    /// Whether `range` lies within a token or a redaction, so that masking masked text changes nothing.
    pub(crate) fn is_inside_mask(&self, text: &str, range: &Range<usize>) -> bool {
        let reader = Reader { text: text.as_bytes(), is_whole: true };
        let word = reader.text[..=range.start].iter().rev().take(MAX_TOKEN_BYTES);
        let open = range
            .start
            .checked_sub(word.take_while(|&&byte| byte.is_ascii_alphanumeric() || byte == b'_').count());
        let Some(open) = open.filter(|&open| b"[%".contains(&reader.text[open])) else { return false };
        self.redaction(reader, open)
            .or_else(|| Some(self.token(reader, open).ok()?.range.end))
            .is_some_and(|end| range.end <= end)
    }

    /// Reads `[KIND]`, and returns where it ends.
    fn redaction(&self, reader: Reader<'_>, open: usize) -> Option<usize> {
        let start = reader.any(open, &["[", "%5b"]).ok()?;
        reader.byte(start).ok().filter(u8::is_ascii_uppercase)?;
        self.kinds
            .iter()
            .find_map(|&kind| reader.any(reader.label(start, kind, true).ok()?, &["]", "%5d"]).ok())
    }

    fn token(&self, reader: Reader<'_>, start: usize) -> Result<Spot, Miss> {
        let bracketed = first(BRACKETS.iter().map(|&(openings, closings, dress)| {
            let (kind, id, end) = self.core(reader, reader.any(start, openings)?, false)?;
            let range = start..reader.any(end, closings)?;
            // In `C:\Users\[PERSON_...]`, the one backslash is the path's.
            let is_path = dress == Dress::Markdown && !reader.text[start + 1..range.end].contains(&b'\\');
            if is_path { Err(Miss::Wrong) } else { Ok(Spot { range, kind, id, dress }) }
        }));
        if !matches!(bracketed, Err(Miss::Wrong)) || !reader.text[start].is_ascii_uppercase() {
            return bracketed;
        }
        if reader.text[..start].last().is_some_and(u8::is_ascii_alphanumeric) {
            return Err(Miss::Wrong);
        }
        let (kind, id, end) = self.core(reader, start, true)?;
        match reader.byte(end) {
            Ok(next) if next.is_ascii_alphanumeric() => Err(Miss::Wrong),
            Err(Miss::Cut) => Err(Miss::Cut),
            _ => Ok(Spot { range: start..end, kind, id, dress: Dress::Plain }),
        }
    }

    /// Reads `KIND_id`, and returns where it ends.
    fn core(&self, reader: Reader<'_>, at: usize, in_capitals: bool) -> Result<(Kind, TokenId, usize), Miss> {
        first(self.kinds.iter().map(|&kind| {
            let at = reader.any(reader.label(at, kind, in_capitals)?, &UNDERSCORES)?;
            Ok((kind, reader.id(at)?, at + ID_LENGTH))
        }))
    }
}

/// The first success, or else whether any attempt was only cut short.
fn first<T>(attempts: impl Iterator<Item = Result<T, Miss>>) -> Result<T, Miss> {
    let mut best = Miss::Wrong;
    for attempt in attempts {
        match attempt {
            Ok(found) => return Ok(found),
            Err(miss) => best = best.max(miss),
        }
    }
    Err(best)
}

impl Reader<'_> {
    /// Where an underscore stands before an id.
    fn before_ids(self) -> impl Iterator<Item = usize> {
        let has_id = move |&at: &usize| self.any(at, &UNDERSCORES).and_then(|at| self.id(at)).is_ok();
        memchr::memchr3_iter(b'_', b'%', b'&', self.text).filter(has_id)
    }

    fn byte(self, at: usize) -> Result<u8, Miss> {
        self.text.get(at).copied().ok_or(if self.is_whole { Miss::Wrong } else { Miss::Cut })
    }

    /// Reads one of `spellings`, in any case, and returns where it ends.
    fn any(self, at: usize, spellings: &[&str]) -> Result<usize, Miss> {
        first(spellings.iter().map(|spelling| {
            let step = |at, expected| {
                if self.byte(at)?.to_ascii_lowercase() == expected { Ok(at + 1) } else { Err(Miss::Wrong) }
            };
            spelling.bytes().try_fold(at, step)
        }))
    }

    fn label(self, at: usize, kind: Kind, in_capitals: bool) -> Result<usize, Miss> {
        kind.as_str().bytes().try_fold(at, |at, expected| match self.byte(at)? {
            _ if expected == b'_' => self.any(at, &UNDERSCORES),
            found if found == expected.to_ascii_uppercase() || (found == expected && !in_capitals) => {
                Ok(at + 1)
            }
            _ => Err(Miss::Wrong),
        })
    }

    fn id(self, at: usize) -> Result<TokenId, Miss> {
        (at..at + ID_LENGTH).try_fold(TokenId(0), |id, at| id.push(self.byte(at)?).ok_or(Miss::Wrong))
    }
}

impl Spot {
    /// `value`, escaped as the token was.
    pub fn dress<'v>(&self, value: &'v str) -> Cow<'v, str> {
        match self.dress {
            Dress::Plain => return Cow::Borrowed(value),
            Dress::Percent => return Cow::Owned(percent::encode(value)),
            Dress::Markdown | Dress::Html => {}
        }
        let mut dressed = String::with_capacity(value.len());
        for character in value.chars() {
            match self.dress {
                Dress::Markdown if "\\`*_[]<>".contains(character) => dressed.extend(['\\', character]),
                Dress::Html if "&<>\"'".contains(character) => {
                    _ = write!(dressed, "&#{};", u32::from(character))
                }
                _ => dressed.push(character),
            }
        }
        Cow::Owned(dressed)
    }
}
