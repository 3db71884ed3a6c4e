//! Which words are worth the network's time, and which of them make one name.

use std::ops::Range;

use maskgate_vocab::{Traits, WordKey};

use crate::text::{
    scan::{count_pairs, is, window, within},
    words,
};

const MAX_LENGTH: usize = 24;
/// Text is code if it has so many of code's signs within so many bytes on either side.
const MIN_CODE_SIGNS: u16 = 5;
const CODE_REACH: usize = 256;
const CODE_PAIRS: [&[u8; 2]; 6] = [b"/ ", b"# ", b";\n", b"::", b"->", b"0x"];
/// Small words that stand inside names.
const PARTICLES: [&[u8]; 24] = [
    b"al", b"bin", b"bint", b"da", b"das", b"de", b"del", b"della", b"den", b"der", b"di", b"do", b"dos",
    b"du", b"el", b"ibn", b"la", b"las", b"le", b"los", b"ten", b"ter", b"van", b"von",
];

#[derive(Clone, Default)]
pub(super) struct Word {
    pub(super) range: Range<usize>,
    pub(super) key: WordKey,
    pub(super) traits: Traits,
    pub(super) case: Case,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Case {
    #[default]
    Absent,
    Lower,
    Title,
    Upper,
    Initial,
    /// As in `McDonald`.
    Prefixed,
    Mixed,
    Number,
    /// Outside the Latin script, whose case a view does not keep.
    Other,
}

impl Word {
    /// Becomes the word at `range`.
    #[inline(never)]
    pub(super) fn replace(&mut self, text: &[u8], range: Range<usize>) {
        let key = words::key(text, &range);
        let traits = key.traits();
        *self = Self { case: Case::of(text, &range, traits), range, key, traits };
    }
}

impl Case {
    #[inline]
    fn of(text: &[u8], word: &Range<usize>, traits: Traits) -> Self {
        // Nearly every word is in lower case after its first letter, and one comparison shows that.
        let bytes = window::<16>(text, word.start);
        let lower = within(bytes.into(), b'a', b'z').to_bitmask();
        let (length, is_lower, is_title) =
            (word.end - word.start, lower & 1 == 1, bytes[0].is_ascii_uppercase());
        if ((lower | 1).trailing_ones() as usize >= length) & (is_lower | is_title & (length > 1)) {
            return if is_lower { Self::Lower } else { Self::Title };
        }
        Self::of_any(&text[word.clone()], traits)
    }

    #[inline(never)]
    fn of_any(word: &[u8], traits: Traits) -> Self {
        let is_lower = |part: &[u8]| part.iter().all(|byte| byte.is_ascii_lowercase() || !byte.is_ascii());
        match word {
            [b'a'..=b'z', rest @ ..] if is_lower(rest) => Self::Lower,
            [b'A'..=b'Z'] => Self::Initial,
            [b'A'..=b'Z', rest @ ..] if is_lower(rest) => Self::Title,
            [b'0'..=b'9', ..] => Self::Number,
            [0x80..=0xff, ..] => Self::Other,
            _ if word.iter().all(u8::is_ascii_uppercase) => Self::Upper,
            [b'M', b'a', b'c', b'A'..=b'Z', rest @ ..]
            | [b'M' | b'D' | b'L', b'a'..=b'z', b'A'..=b'Z', rest @ ..]
                if is_lower(rest) && (traits.is_listed_name() || word.starts_with(b"Mc")) =>
            {
                Self::Prefixed
            }
            _ => Self::Mixed,
        }
    }
}

/// Whether the word with these traits can open a name without a capital.
#[inline]
pub(in crate::detect) fn is_judged_in_lower_case(traits: Traits) -> bool {
    // "To" is a name, but "to" is too short to be judged, and too common to look at each time.
    let mut pairs = (b'a'..=b'z').flat_map(|first| (b'a'..=b'z').map(move |second| [first, second]));
    may_lack_capital(traits)
        && !(traits.frequency() == 7 && pairs.any(|pair| WordKey::of(pair).traits() == traits))
}

/// Whether a word is so likely a name that it is judged even in lower case.
fn may_lack_capital(traits: Traits) -> bool {
    let is_given_name = traits.given() >= 5 && traits.person() >= 8 && traits.capitals() >= 4;
    is_given_name
        || (traits.lower_person() >= 3 && (traits.given() >= 2 || traits.frequency() >= 2))
        || (traits.person() >= 10 && traits.capitals() >= 5 && traits.frequency() >= 2)
        || (traits.given() >= 4 && traits.frequency() <= 1 && traits.dictionaries() == 0)
}

pub(super) fn is_candidate(text: &[u8], word: &Word, follows_person: bool) -> bool {
    let Word { range, traits, .. } = word;
    if range.len() > MAX_LENGTH
        || (!follows_person && is_plain(*traits, range.len()))
        || is_in_code(text, range)
        || is_month(text, range)
    {
        return false;
    }
    match word.case {
        Case::Title | Case::Prefixed => true,
        Case::Upper => {
            follows_person
                || traits.given() > 2
                || traits.family() > 1
                || traits.person() > 6
                || traits.town() > 1
        }
        Case::Initial => follows_person,
        Case::Other if follows_person => text[range.start] < 0xe0,
        Case::Lower if follows_person && (!traits.is_english() || traits.family() > 1) => {
            traits.frequency() < 7
        }
        Case::Lower | Case::Other => range.len() > 2 && may_lack_capital(*traits) && stands_free(text, range),
        Case::Absent | Case::Mixed | Case::Number => false,
    }
}

/// Whether the lexicon alone shows that the word starts no name, as it does for most that open a sentence.
#[inline]
pub(super) fn is_plain(traits: Traits, length: usize) -> bool {
    let may_be_person = (traits.person() > 2) | (traits.family() > 1) | (traits.given() > 4);
    let may_be_place = (traits.place() > 4) | (traits.town() > 1);
    ((traits.frequency() == 7) & (length < 4)) | ((traits.frequency() >= 4) & !may_be_person & !may_be_place)
}

/// Whether the word is one of the months that are also names, beside a number.
fn is_month(text: &[u8], word: &Range<usize>) -> bool {
    let is_dated =
        matches!(text[word.end..], [b' ' | b'-', b'0'..=b'9', ..] | [b' ' | b'.', b' ', b'0'..=b'9', ..])
            || matches!(text[..word.start], [.., b'0'..=b'9', b' ' | b'-' | b'/']);
    is_dated
        && matches!(
            &text[word.clone()],
            b"Jan" | b"Mar" | b"April" | b"May" | b"Jun" | b"June" | b"Jul" | b"August"
        )
}

/// Whether the word is part of an identifier, a path, a call or a tag.
fn is_in_code(text: &[u8], word: &Range<usize>) -> bool {
    let is_led = match text[..word.start] {
        // Markdown may stress a name, as in "_Ana Ruiz_".
        [b'_'] | [.., 0 | b' ' | b'\n', b'_'] => text[word.end] != b' ',
        [.., b'_' | b'\\' | b'$' | b'%' | b'@' | b'<']
        | [.., b':', b':']
        | [.., b'-', b'>']
        | [.., b'<', b'/'] => true,
        // An initial may run into the next word, as in "J.Smith".
        [.., b'a'..=b'z' | b'0'..=b'9' | b')', b'.'] => !matches!(text[word.end], b' '),
        _ => false,
    };
    is_led
        || match text[word.end..] {
            [b'_', next, ..] => next.is_ascii_alphanumeric() || !text[..word.start].ends_with(b" "),
            [b'[', b'1'..=b'9', ..] => !text[..word.start].ends_with(b" "),
            [b'=' | b'[' | b'`', ..]
            | [b'@', b'a'..=b'z', ..]
            | [b'!', b'(' | b'{' | b'[', ..]
            | [b':', b':', ..]
            | [b' ', b'=' | b'{', ..] => true,
            [b'(' | b'<', next, ..] => {
                next != b'/' && !next.is_ascii_digit() && !text[word.end..].starts_with(b"<br")
            }
            [b'.', b'a'..=b'z' | b'_', ..] | [b'/', b'0'..=b'9', ..] => true,
            _ => false,
        }
}

/// Whether the lines around `at` are source code or its comments. JSON is neither.
pub(in crate::detect) fn is_amid_code(text: &[u8], at: usize) -> bool {
    let (before, after) =
        (&text[at.saturating_sub(CODE_REACH)..at], &text[at..text.len().min(at + CODE_REACH)]);
    let start = at - before.len() + memchr::memrchr(0, before).map_or(0, |zero| zero + 1);
    let near = &text[start..at + memchr::memchr(0, after).unwrap_or(after.len())];
    // Each sign passes this cheaper test too, and little else in prose does.
    let hints = |first, second| {
        within(second, b':', b'>')
            | is(second, b'(')
            | is(second, b'`')
            | is(second, b'x')
            | is(first, b'/')
            | is(first, b'#')
            | is(first, b';')
    };
    let signs = |first, second| {
        let is_pair = |found, pair: &&[u8; 2]| found | is(first, pair[0]) & is(second, pair[1]);
        CODE_PAIRS
            .iter()
            .fold(is(second, b'(') & !is(first, b' ') | is(second, b'`') | is(second, b'='), is_pair)
    };
    count_pairs(near, hints) >= MIN_CODE_SIGNS && count_pairs(near, signs) >= MIN_CODE_SIGNS
}

/// Whether the word stands as words do in a sentence.
fn stands_free(text: &[u8], word: &Range<usize>) -> bool {
    matches!(text[..word.start], [] | [.., 0 | b' ' | b'\n' | b'#'] | [.., b'.', b'.'])
        && matches!(text[word.end], 0 | b' ' | b'\n' | b'\r' | b'.' | b',' | b'!' | b'?' | b'\'' | b'^')
}

/// Whether two words are near enough to be one name, as in "J. Smith", "O'Neil" or "Ana de la Cruz".
pub(super) fn joins(text: &[u8], first: &Range<usize>, second: &Range<usize>) -> bool {
    match &text[first.end..second.start] {
        b" " | b"-" | b"'" | b"  " => true,
        b"." | b". " => first.len() == 1,
        [b' ', between @ .., b' ' | b'-'] => {
            let is_link =
                |word: &[u8]| is_particle(word) || matches!(word, [b'A'..=b'Z'] | [b'A'..=b'Z', b'.']);
            between.len() <= 8 && between.split(|&byte| byte == b' ').all(is_link)
        }
        gap => matches!(gap, [b' ', b'O' | b'D' | b'd', b'\'']),
    }
}

pub(in crate::detect) fn is_particle(word: &[u8]) -> bool {
    PARTICLES.contains(&word)
}

/// Widens a name over the initials and particles before it, as in "J. K. Rowling", "O'Neil" and "al-Sadr",
/// and over a second half such as that of "Ban Ki-moon".
pub(super) fn whole_name(text: &[u8], name: Range<usize>) -> Range<usize> {
    let prefix = |next: &Range<usize>| {
        words::before(text, next.start).filter(|word| {
            match (&text[word.clone()], &text[word.end..next.start]) {
                ([b'A'..=b'Z'], b"." | b". " | b"'") | ([b'B'..=b'H' | b'J'..=b'Z'], b" ") => true,
                (word, b"-") => word.eq_ignore_ascii_case(b"al") || word.eq_ignore_ascii_case(b"el"),
                (word, gap) => gap == b" " && matches!(word, b"bin" | b"ibn" | b"van"),
            }
        })
    };
    let start = std::iter::successors(Some(name.clone()), prefix)
        .take(4)
        .last()
        .map_or(name.start, |word| word.start);
    let is_name = |next: &Range<usize>| {
        let traits = words::key(text, next).traits();
        next.start == name.end + 1 && traits.is_listed_name() && (!traits.is_english() || next.len() <= 4)
    };
    let half = (text[name.end] == b'-').then(|| words::after(text, name.end)).flatten().filter(is_name);
    start..half.map_or(name.end, |half| half.end)
}
