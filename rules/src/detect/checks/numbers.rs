//! Phone numbers, cards, addresses of machines and of places: numbers that other numbers resemble.

use std::{net::Ipv4Addr, ops::Range};

use smallvec::SmallVec;

use crate::text::{scan::kept, words::is_word_byte};

pub(super) fn is_phone(value: &[u8], min_digits: usize) -> bool {
    let value = value.split(u8::is_ascii_alphabetic).next().unwrap_or(value).trim_ascii_end();
    let digits = digits(value);
    let groups: SmallVec<usize, 8> =
        value.split(|byte| !byte.is_ascii_digit()).map(<[u8]>::len).filter(|&length| length > 0).collect();
    let is_date = matches!(groups[..], [4, 2, 2, ..] | [1 | 2, 1 | 2, 4, ..])
        && (value.starts_with(b"19") || value.starts_with(b"20") || groups[2] == 4)
        && !value[..value.len().min(8)].iter().any(|byte| b" +(".contains(byte));
    let is_decimal =
        groups.len() == 2 && value.contains(&b'.') && (!value.starts_with(b"+") || groups[1] < 7);
    let brackets: SmallVec<u8, 8> = value.iter().copied().filter(|byte| b"()".contains(byte)).collect();
    let is_balanced = brackets.chunks(2).all(|pair| pair == b"()");
    // North American numbers have one length, so digits after them are something else.
    let lengths = if value.starts_with(b"+1") { 11..=11 } else { min_digits..=15 };
    lengths.contains(&digits.len()) && is_balanced && !is_date && !is_decimal
}

/// Whether a number is more than a piece of a decimal, a UUID or another long identifier.
pub(super) fn stands_alone(text: &[u8], range: &Range<usize>) -> bool {
    let value = &text[range.clone()];
    let continues = |joint: Option<&u8>, beyond: &mut dyn Iterator<Item = &u8>| {
        let group: SmallVec<u8, 16> =
            beyond.take_while(|&&byte| is_word_byte(byte)).take(16).copied().collect();
        match joint {
            Some(b'.') => !group.is_empty() && group.iter().all(u8::is_ascii_digit) && !value.contains(&b' '),
            Some(b'-') => {
                let is_hex = group.len() >= 4 && group.iter().all(u8::is_ascii_hexdigit);
                let is_day =
                    group.len() == 2 && group.iter().all(u8::is_ascii_digit) && !value.contains(&b' ');
                value.contains(&b'-') && (is_hex || is_day)
            }
            _ => false,
        }
    };
    let (mut before, mut after) = (text[..range.start].iter().rev(), text[range.end..].iter());
    let is_sum = value[0] == b'+' && before.clone().next().is_some_and(u8::is_ascii_digit);
    let is_suffix = matches!(text[..range.start], [.., b'_']);
    !is_sum && !is_suffix && !continues(before.next(), &mut before) && !continues(after.next(), &mut after)
}

/// The whole number that `text` opens with, if `.0` follows it, as it does in a data frame with an empty cell.
pub(in crate::detect) fn padded_integer(text: &[u8]) -> Option<&[u8]> {
    let (integer, rest) = text.split_at(text.iter().position(|byte| !matches!(byte, b'-' | b'0'..=b'9'))?);
    let goes_on = |after: &[u8]| matches!(after, [b'.', next, ..] | [next, ..] if is_word_byte(*next));
    (!integer.is_empty() && !goes_on(rest.strip_prefix(b".0")?)).then_some(integer)
}

pub(super) fn is_card(digits: &[u8]) -> bool {
    has_issuer(digits) && luhn(digits)
}

/// ISO 7064 MOD 97-10, with the first four characters moved to the end as in an IBAN.
pub(super) fn mod_97(value: &[u8]) -> bool {
    // Dividing only when the number is about to overflow is several times quicker.
    let step = |rest: u64, &byte: &u8| {
        let rest = if rest >> 56 == 0 { rest } else { rest % 97 };
        match byte {
            b'0'..=b'9' => rest * 10 + u64::from(byte - b'0'),
            b'A'..=b'Z' | b'a'..=b'z' => rest * 100 + u64::from(byte % 32 + 9),
            _ => rest,
        }
    };
    let fifth = value.iter().enumerate().filter(|(_, byte)| byte.is_ascii_alphanumeric()).nth(4);
    let (head, rest) = value.split_at(fifth.map_or(value.len(), |(at, _)| at));
    head.iter().fold(rest.iter().fold(0, step), step) % 97 == 1
}

/// Whether a card network issues numbers of this length and start.
fn has_issuer(digits: &[u8]) -> bool {
    let start = digits.iter().take(4).fold(0, |number, &digit| number * 10 + u32::from(digit));
    matches!(
        (digits.len(), start),
        (13 | 16 | 19, 4000..=4999)
            | (14, 3000..=3059 | 3600..=3699 | 3800..=3999)
            | (15, 3400..=3499 | 3700..=3799)
            | (16, 2200..=2720 | 3000..=3059 | 3528..=3699 | 5000..=6999 | 8100..=8299)
            | (17..=19, 6200..=6299 | 6759)
    )
}

pub(super) fn luhn(digits: &[u8]) -> bool {
    let weigh = |(index, &digit): (usize, &u8)| {
        u32::from(if index % 2 == 0 { digit } else { digit * 2 % 10 + digit / 5 })
    };
    digits.iter().rev().enumerate().map(weigh).sum::<u32>() % 10 == 0
}

/// Loopback, multicast, netmasks and whole networks identify nobody.
pub(super) fn is_ipv4(text: &[u8], range: &Range<usize>) -> bool {
    let Some(address) = parse::<Ipv4Addr>(&text[range.clone()]) else { return false };
    let [first, _, third, fourth] = address.octets();
    // A fifth number makes an object identifier or a version, unless it is a port as tcpdump prints one.
    let goes_on = matches!(text[..range.start], [.., b'0'..=b'9', b'.'])
        || (first < 10 && matches!(text[range.end..], [b'.', b'0'..=b'9', ..]));
    !goes_on && !matches!(first, 0 | 127 | 224..) && (third, fourth) != (0, 0)
}

/// Whether both numbers of a pair are in range, and not so small that they are more likely weights.
pub(super) fn is_position(value: &[u8]) -> bool {
    let numbers = value.split(|byte| !byte.is_ascii_digit() && *byte != b'.').filter_map(parse::<f64>);
    let [north, east] = numbers.collect::<SmallVec<f64, 2>>()[..] else { return false };
    north <= 90.0 && east <= 180.0 && north + east > 5.0
}

pub(super) fn digits(value: &[u8]) -> SmallVec<u8, 64> {
    kept(value, |byte| (byte.wrapping_sub(b'0'), byte.is_ascii_digit()))
}

pub(super) fn compact(value: &[u8]) -> SmallVec<u8, 64> {
    kept(value, |byte| (byte.to_ascii_uppercase(), byte.is_ascii_alphanumeric()))
}

pub(super) fn parse<T: std::str::FromStr>(value: &[u8]) -> Option<T> {
    str::from_utf8(value).ok()?.parse().ok()
}

/// Whether no third number stands beside the pair at `range`, as it would in a vector.
pub(super) fn is_only_pair(text: &[u8], range: &Range<usize>) -> bool {
    let is_number = |beyond: &mut dyn Iterator<Item = &u8>| {
        beyond.take(32).find(|byte| !b" ,.-\n".contains(byte)).is_some_and(u8::is_ascii_digit)
    };
    !is_number(&mut text[..range.start].iter().rev()) && !is_number(&mut text[range.end..].iter())
}
