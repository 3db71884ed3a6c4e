//! Escapes that stand in text without a format around them: a URL in a sentence, JSON in a log line.

use std::ops::Range;

const ENTITIES: [(&str, char); 10] = [
    ("amp;", '&'),
    ("apos;", '\''),
    ("commat;", '@'),
    ("gt;", '>'),
    ("lowbar;", '_'),
    ("lt;", '<'),
    ("nbsp;", ' '),
    ("period;", '.'),
    ("plus;", '+'),
    ("quot;", '"'),
];

/// The first backslash, percent or HTML escape at or after `from`, and the character that it stands for.
/// Text that was escaped several times over reads as if it had been escaped once.
pub(super) fn next(text: &str, mut from: usize) -> Option<(Range<usize>, char)> {
    let bytes = text.as_bytes();
    loop {
        let start = from + memchr::memchr3(b'\\', b'%', b'&', &bytes[from..])?;
        from = start + bytes[start..].iter().take_while(|&&byte| byte == b'\\').count().max(1);
        let escape = match bytes[start] {
            b'\\' => backslash(&bytes[from..]),
            b'%' => percent(&bytes[start..]).map(|(length, character)| (length - 1, character)),
            _ => entity(&bytes[from..]),
        };
        if let Some((length, character)) = escape {
            // A zero byte would end the piece early.
            return Some((start..from + length, if character == '\0' { ' ' } else { character }));
        }
    }
}

fn backslash(after: &[u8]) -> Option<(usize, char)> {
    match *after.first()? {
        b'n' => Some((1, '\n')),
        b'r' => Some((1, '\r')),
        b't' => Some((1, '\t')),
        b'u' => Some((5, number(after.get(1..5)?, 16)?)),
        b'x' => Some((3, number(after.get(1..3)?, 16)?)),
        same @ (b'"' | b'\'' | b'/' | b'_' | b'.' | b'-' | b'+' | b'@') => Some((1, char::from(same))),
        _ => None,
    }
}

fn percent(bytes: &[u8]) -> Option<(usize, char)> {
    let (mut length, mut decoded) = (0, [0; 4]);
    for count in 1..=decoded.len() {
        let mut digits = bytes[length..].strip_prefix(b"%")?;
        while digits.starts_with(b"25") && digits.get(2..4).and_then(|pair| number(pair, 16)).is_some() {
            digits = &digits[2..];
        }
        decoded[count - 1] = number(digits.get(..2)?, 16)? as u8;
        length = bytes.len() - digits.len() + 2;
        if let Ok(character) = str::from_utf8(&decoded[..count]) {
            return Some((length, character.chars().next()?));
        }
    }
    None
}

fn entity(after: &[u8]) -> Option<(usize, char)> {
    let once = |name: &[u8]| {
        let Some(digits) = name.strip_prefix(b"#") else {
            return ENTITIES
                .iter()
                .find(|(known, _)| name.starts_with(known.as_bytes()))
                .map(|&(known, c)| (known.len(), c));
        };
        let digits = &digits[..digits.iter().take(9).position(|&byte| byte == b';')?];
        let character = match digits {
            [b'x' | b'X', hex @ ..] => number(hex, 16),
            _ => number(digits, 10),
        };
        Some((digits.len() + 2, character?))
    };
    let twice = after.strip_prefix(b"amp;").and_then(once).map(|(length, character)| (length + 4, character));
    twice.or_else(|| once(after))
}

fn number(digits: &[u8], radix: u32) -> Option<char> {
    let value =
        digits.iter().try_fold(0, |value, &digit| Some(value * radix + char::from(digit).to_digit(radix)?));
    char::from_u32(value?)
}
