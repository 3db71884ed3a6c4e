//! Keys of an unknown issuer, which nothing gives away but their randomness.

use std::ops::Range;

use super::secrets::is_id_prefix;

/// Ids are shorter, as a rule, and data is longer.
const LENGTHS: Range<usize> = 32..257;
/// The least that follows a prefix, in both cases and in one. A KSUID has 27 characters and a ULID 26.
const MIN_MIXED: usize = 28;
const MIN_ONE_CASE: usize = 32;
const MAX_PREFIX_WORD: usize = 12;
/// In the alphabet of base64 with its slashes, only this length is more often a key than a hash.
const AWS_SECRET_LENGTH: usize = 40;
const MAX_AZURE_LENGTH: usize = 88;
/// What Azure writes into its keys so that they can be told from hashes.
const AZURE_MARKS: [&str; 10] =
    ["JQQJ99", "+ASt", "+ASb", "+AEh", "+ABa", "+AMC", "+ACR", "ACDb", "AzCa", "AzFu"];
const HASH_PREFIXES: [&[u8]; 4] = [b"sha", b"md5", b"blake", b"nonce"];

/// The token that `word` is part of, if it is a key.
pub(super) fn around(text: &[u8], word: Range<usize>) -> Option<Range<usize>> {
    let is_name = |token: &Range<usize>| {
        matches!(text[token.end..], [b'(' | b'/' | b'@', ..] | [b'.', b'a'..=b'z', ..])
    };
    let whole = token(text, &word)?;
    let value = &text[whole.clone()];
    let padding = text[whole.end..].iter().take(2).take_while(|&&byte| byte == b'=').count();
    let is_key = if is_azure_key(value) {
        true
    } else if value.contains(&b'/') || value.contains(&b'+') {
        value.len() == AWS_SECRET_LENGTH && padding == 0 && !value.contains(&b'-') && is_bare_key(value)
    } else {
        is_prefixed_key(value).unwrap_or_else(|| padding == 0 && is_bare_key(value))
    };
    (is_key && !is_name(&whole) && !is_line_of_data(text, &whole)).then_some(whole.start..whole.end + padding)
}

/// The characters of base64 around `word`, if they are as many as a key has.
fn token(text: &[u8], word: &Range<usize>) -> Option<Range<usize>> {
    let is_inner = |byte: &&u8| byte.is_ascii_alphanumeric() || b"_-+/".contains(byte);
    let before = text[..word.start].iter().rev().take(LENGTHS.end).take_while(is_inner).count();
    let after = text[word.start..].iter().take(LENGTHS.end).take_while(is_inner).count();
    let is_whole = word.start + after >= word.end;
    (is_whole && LENGTHS.contains(&(before + after))).then_some(word.start - before..word.start + after)
}

/// Whether `value` is a key, if it opens with words such as `acme_live_` or `ACME-`.
fn is_prefixed_key(value: &[u8]) -> Option<bool> {
    let is_word = |part: &&[u8]| {
        let is_one_case =
            !part.iter().any(u8::is_ascii_uppercase) || !part.iter().any(u8::is_ascii_lowercase);
        (3..=MAX_PREFIX_WORD + 1).contains(&part.len()) && part[0].is_ascii_alphabetic() && is_one_case
    };
    let parts = value.split_inclusive(|byte| b"_-".contains(byte));
    let words: Vec<_> = parts.take(3).take_while(is_word).collect();
    let (issuer, body) = (words.first()?, &value[words.iter().map(|word| word.len()).sum()..]);
    let is_id = is_id_prefix(&issuer[..issuer.len() - 1])
        || HASH_PREFIXES.iter().any(|hash| issuer.starts_with(hash));
    Some(!is_id && ((body.len() >= MIN_MIXED && is_random(body)) || is_random_in_one_case(body)))
}

fn is_azure_key(value: &[u8]) -> bool {
    let has = |mark: &&str| memchr::memmem::find(value, mark.as_bytes()).is_some();
    value.len() <= MAX_AZURE_LENGTH && is_random(value) && AZURE_MARKS.iter().any(has)
}

fn is_bare_key(value: &[u8]) -> bool {
    is_random(value) && value.iter().any(u8::is_ascii_digit) && !is_encoded_text(value)
}

/// Whether capitals, small letters and digits are as many, and as mixed, as in a draw from all 62.
fn is_random(value: &[u8]) -> bool {
    let count = |class: fn(&u8) -> bool| value.iter().filter(|byte| class(byte)).count();
    let class = |byte: &u8| (byte.is_ascii_lowercase(), byte.is_ascii_uppercase());
    let changes = value.windows(2).filter(|pair| class(&pair[0]) != class(&pair[1])).count();
    let shares = [count(u8::is_ascii_lowercase), count(u8::is_ascii_uppercase), changes];
    let [small, capital, changes] = shares.map(|count| 100 * count / value.len());
    let marks = value.len() - count(u8::is_ascii_alphanumeric);
    (20..=60).contains(&small) && capital >= 20 && changes >= 45 && 8 * marks <= value.len() && !is_hex(value)
}

/// Hex digits do not count, since nearly all ids and hashes are written in them.
fn is_random_in_one_case(value: &[u8]) -> bool {
    value.split(|byte| !byte.is_ascii_alphanumeric()).any(|run| {
        let changes = run.windows(2).filter(|pair| pair[0].is_ascii_digit() != pair[1].is_ascii_digit());
        let is_one_case = !run.iter().any(u8::is_ascii_uppercase) || !run.iter().any(u8::is_ascii_lowercase);
        run.len() >= MIN_ONE_CASE && is_one_case && 5 * changes.count() >= run.len() && !is_hex(run)
    })
}

fn is_hex(value: &[u8]) -> bool {
    value.iter().filter(|byte| byte.is_ascii_alphabetic() && !byte.is_ascii_hexdigit()).count() <= 2
}

/// Whether `value` is ASCII in base64, which the model may be asked to read. Then the first bit of each byte is
/// clear.
fn is_encoded_text(value: &[u8]) -> bool {
    let bits = |byte: u8| match byte {
        b'A'..=b'Z' => byte - b'A',
        b'a'..=b'z' => byte - b'a' + 26,
        b'0'..=b'9' => byte - b'0' + 52,
        _ => 63,
    };
    value
        .as_chunks::<4>()
        .0
        .iter()
        .all(|four| (bits(four[0]) & 32) | (bits(four[1]) & 8) | (bits(four[2]) & 2) == 0)
}

/// Whether a long run of base64 ends the line before or opens the next, as in a certificate.
fn is_line_of_data(text: &[u8], token: &Range<usize>) -> bool {
    let is_data = |beyond: &mut dyn Iterator<Item = &u8>| {
        let beyond = beyond.take(128).skip_while(|byte| b" \t\r\n\"'\\/!#*>".contains(byte));
        beyond.take_while(|byte| byte.is_ascii_alphanumeric() || b"+/".contains(byte)).count() >= 56
    };
    let is_plain = !text[token.clone()].iter().any(|byte| b"_-".contains(byte));
    is_plain && (is_data(&mut text[..token.start].iter().rev()) || is_data(&mut text[token.end..].iter()))
}
