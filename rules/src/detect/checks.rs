//! What a pattern cannot say: checksums, and the signs that a match is part of something else.

use std::{
    net::{Ipv4Addr, Ipv6Addr},
    ops::Range,
};

use serde::Deserialize;
use smallvec::SmallVec;

use super::secrets;
use crate::text::words::{is_boundary, is_word_byte};

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Check {
    #[default]
    None,
    Email,
    Phone,
    Card,
    Luhn,
    Iban,
    Mod97,
    Ipv4,
    Ipv6,
    Random,
    Password,
}

impl Check {
    /// The range of the value, if the match at `range` is one.
    pub(super) fn apply(self, text: &[u8], range: Range<usize>) -> Option<Range<usize>> {
        let value = &text[range.clone()];
        let passes = match self {
            Self::None => true,
            Self::Email => return email(text, range),
            Self::Phone => is_phone(value) && stands_alone(text, &range),
            Self::Card => luhn(&digits(value)) && has_issuer(&digits(value)) && stands_alone(text, &range),
            Self::Luhn => luhn(&digits(value)) && stands_alone(text, &range),
            Self::Iban => parse::<iban::Iban>(&compact(value)).is_some(),
            Self::Mod97 => parse::<iban::BaseIban>(&compact(value)).is_some(),
            Self::Ipv4 => is_ipv4(text, &range),
            Self::Ipv6 => parse::<Ipv6Addr>(value).is_some() && !value.ends_with(b"::"),
            Self::Random => secrets::looks_random(value),
            Self::Password => !secrets::is_placeholder(value),
        };
        passes.then_some(range)
    }
}

/// Extends a match of `@domain` over the local part.
fn email(text: &[u8], domain: Range<usize>) -> Option<Range<usize>> {
    let at = domain.start;
    let is_local = |byte: u8| is_word_byte(byte) || b"._+-'".contains(&byte);
    let mut start = at - text[..at].iter().rev().take_while(|&&byte| is_local(byte)).count();
    // Text without spaces may run straight into an address in Latin letters.
    let latin = at - text[start..at].iter().rev().take_while(|byte| byte.is_ascii()).count();
    if latin < at && is_boundary(text, latin) {
        start = latin;
    }
    let is_url_password = text[..start].ends_with(b":") && secrets::ends_in_url_user(&text[..start - 1]);
    start += text[start..at].iter().position(|&byte| is_word_byte(byte))?;
    let is_image = matches!(text[domain.clone()], [b'@', b'1'..=b'4', b'x', b'.', ..]);
    (!is_url_password && !is_image && &text[start..at] != b"git").then_some(start..domain.end)
}

fn is_phone(value: &[u8]) -> bool {
    let digits = digits(value);
    let groups: SmallVec<[usize; 8]> =
        value.split(|byte| !byte.is_ascii_digit()).map(<[u8]>::len).filter(|&length| length > 0).collect();
    let is_date = matches!(groups[..], [4, 2, 2, ..] | [1 | 2, 1 | 2, 4, ..])
        && value[0] != b'+'
        && !value.contains(&b' ');
    let is_decimal = groups.len() == 2 && value.contains(&b'.') && (value[0] != b'+' || groups[1] < 7);
    let is_balanced = value.contains(&b'(') == value.contains(&b')');
    // North American numbers have one length, so digits after them are something else.
    let lengths = if value.starts_with(b"+1") { 11..=11 } else { 7..=15 };
    lengths.contains(&digits.len()) && is_balanced && !is_date && !is_decimal
}

/// Whether a number is more than a piece of a decimal, a UUID or another long identifier.
fn stands_alone(text: &[u8], range: &Range<usize>) -> bool {
    let value = &text[range.clone()];
    let continues = |joint: Option<&u8>, beyond: &mut dyn Iterator<Item = &u8>| {
        let group: SmallVec<[u8; 16]> =
            beyond.take_while(|&&byte| is_word_byte(byte)).take(16).copied().collect();
        match joint {
            Some(b'.') => !group.is_empty() && group.iter().all(u8::is_ascii_digit) && !value.contains(&b' '),
            Some(b'-') => {
                value.contains(&b'-') && group.len() >= 4 && group.iter().all(u8::is_ascii_hexdigit)
            }
            _ => false,
        }
    };
    let (mut before, mut after) = (text[..range.start].iter().rev(), text[range.end..].iter());
    let is_sum = value[0] == b'+' && before.clone().next().is_some_and(u8::is_ascii_digit);
    !is_sum && !continues(before.next(), &mut before) && !continues(after.next(), &mut after)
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

fn luhn(digits: &[u8]) -> bool {
    let weigh = |(index, &digit): (usize, &u8)| {
        u32::from(if index % 2 == 0 { digit } else { digit * 2 % 10 + digit / 5 })
    };
    digits.iter().rev().enumerate().map(weigh).sum::<u32>() % 10 == 0
}

/// Loopback, multicast, netmasks and whole networks identify nobody.
fn is_ipv4(text: &[u8], range: &Range<usize>) -> bool {
    let Some(address) = parse::<Ipv4Addr>(&text[range.clone()]) else { return false };
    let [first, _, third, fourth] = address.octets();
    // A fifth number makes an object identifier or a version, unless it is a port as tcpdump prints one.
    let goes_on = matches!(text[..range.start], [.., b'0'..=b'9', b'.'])
        || (first < 10 && matches!(text[range.end..], [b'.', b'0'..=b'9', ..]));
    !goes_on && !matches!(first, 0 | 127 | 224..) && (third, fourth) != (0, 0)
}

fn digits(value: &[u8]) -> SmallVec<[u8; 32]> {
    value.iter().filter(|byte| byte.is_ascii_digit()).map(|digit| digit - b'0').collect()
}

fn compact(value: &[u8]) -> SmallVec<[u8; 36]> {
    value.iter().filter(|byte| byte.is_ascii_alphanumeric()).map(u8::to_ascii_uppercase).collect()
}

fn parse<T: std::str::FromStr>(value: &[u8]) -> Option<T> {
    str::from_utf8(value).ok()?.parse().ok()
}
