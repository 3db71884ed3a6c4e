//! The check digits of identifiers that states issue.

use schemars::JsonSchema;
use serde::Deserialize;

use super::numbers::{digits, luhn};

/// Named by the country's ISO 3166 code.
#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Scheme {
    Au,
    Be,
    Br,
    Ch,
    Cl,
    Cn,
    De,
    Es,
    Fi,
    Fr,
    Gb,
    Ie,
    In,
    It,
    Mx,
    Nl,
    No,
    Pl,
    Pt,
    Se,
    Sg,
    Tr,
    Us,
}

impl Scheme {
    /// `id` has only digits and capitals.
    pub(super) fn validates(self, id: &[u8]) -> bool {
        let digits = &digits(id)[..];
        let Some((&last, body)) = id.split_last() else { return false };
        let is_at = |alphabet: &[u8], index: u64| alphabet[index as usize % alphabet.len()] == last;
        match (self, id.len(), digits.len()) {
            (Self::Au, 9, 9) => weigh(digits, [1, 4, 3, 7, 5, 8, 6, 9, 10]).is_multiple_of(11),
            // A 2 is put in front for those born since 2000.
            (Self::Be, 11, 11) => [0, 2_000_000_000]
                .iter()
                .any(|century| 97 - (century + number(&digits[..9])) % 97 == number(&digits[9..])),
            (Self::Br, 11, 11) => [9, 10]
                .into_iter()
                .all(|at| weigh(digits, (2..at as u64 + 2).rev()) * 10 % 11 % 10 == u64::from(digits[at])),
            (Self::Ch, 13, 13) => weigh(digits, [1, 3].into_iter().cycle()).is_multiple_of(10),
            (Self::Cl, 8..=9, 7..) => {
                let reversed: Vec<u8> = digits[..body.len()].iter().rev().copied().collect();
                is_at(b"0K987654321", weigh(&reversed, (2..8).cycle()))
            }
            (Self::Cn, 18, 17..) => {
                is_at(b"10X98765432", weigh(digits, (1..18).rev().map(|power| 1 << power)))
            }
            (Self::De, 11, 11) => digits[0] != 0 && iso_7064(digits),
            (Self::Es, 9, 7..=8) => {
                let foreigner = u64::from(id[0].saturating_sub(b'X'));
                is_at(b"TRWAGMYFPDXBNJZSQVHLCKE", foreigner * 10_000_000 + number(digits))
            }
            (Self::Fi, 10..=11, 9..) => is_at(b"0123456789ABCDEFHJKLMNPRSTUVWXY", number(&digits[..9])),
            (Self::Fr, 15, 14..) => french(id),
            (Self::Gb, 10, 10) => weigh(digits, (1..11).rev()).is_multiple_of(11),
            (Self::Ie, 8..=9, 7) => {
                let second = id.get(8).filter(|&&letter| letter != b'W').map_or(0, |letter| letter % 32);
                let sum = weigh(digits, (2..9).rev()) + 9 * u64::from(second);
                b"WABCDEFGHIJKLMNOPQRSTUV"[sum as usize % 23] == id[7]
            }
            (Self::In, 12, 12) => verhoeff(digits),
            (Self::It, 16, _) => is_at(b"ABCDEFGHIJKLMNOPQRSTUVWXYZ", italian_sum(body)),
            (Self::Mx, 18, _) => {
                // The alphabet has Ñ after N.
                let value = |&byte: &u8| {
                    if byte <= b'9' { byte - b'0' } else { byte - b'A' + 10 + u8::from(byte > b'N') }
                };
                is_at(b"0987654321", weigh(&body.iter().map(value).collect::<Vec<_>>(), (2..19).rev()))
            }
            (Self::Nl, 9, 9) => weigh(digits, (2..10).rev()) % 11 == u64::from(digits[8]),
            (Self::No, 11, 11) => {
                weigh(digits, [3, 7, 6, 1, 8, 9, 4, 5, 2, 1]).is_multiple_of(11)
                    && weigh(digits, [5, 4, 3, 2, 7, 6, 5, 4, 3, 2, 1]).is_multiple_of(11)
            }
            (Self::Pl, 11, 11) => weigh(digits, [1, 3, 7, 9, 1, 3, 7, 9, 1, 3, 1]).is_multiple_of(10),
            (Self::Pt, 9, 9) => is_at(b"00987654321", weigh(digits, (2..10).rev())),
            (Self::Se, 10 | 12, 10..) => luhn(&digits[digits.len() - 10..]),
            (Self::Sg, 9, 7) => {
                let (letters, offset) = match id[0] {
                    b'S' => (b"JZIHGFEDCBA", 0),
                    b'T' => (b"JZIHGFEDCBA", 4),
                    b'F' => (b"XWUTRQPNMLK", 0),
                    b'G' => (b"XWUTRQPNMLK", 4),
                    _ => (b"XWUTRQPNJLK", 3),
                };
                is_at(letters, offset + weigh(digits, [2, 7, 6, 5, 4, 3, 2]))
            }
            (Self::Tr, 11, 11) => {
                weigh(&digits[..9], [7, 9].into_iter().cycle()) % 10 == u64::from(digits[9])
                    && weigh(digits, [1; 10]) % 10 == u64::from(digits[10])
            }
            // No check digit, but some areas, groups and serial numbers are never issued.
            (Self::Us, 9, 9) => {
                !matches!(number(&digits[..3]), 0 | 666)
                    && number(&digits[3..5]) > 0
                    && number(&digits[5..]) > 0
            }
            _ => false,
        }
    }
}

/// The weighted sum of as many digits as there are weights.
fn weigh(digits: &[u8], weights: impl IntoIterator<Item = u64>) -> u64 {
    digits.iter().zip(weights).map(|(&digit, weight)| u64::from(digit) * weight).sum()
}

fn number(digits: &[u8]) -> u64 {
    digits.iter().fold(0, |number, &digit| number * 10 + u64::from(digit))
}

/// ISO 7064 MOD 11,10.
fn iso_7064(digits: &[u8]) -> bool {
    digits.iter().fold(5, |state, digit| (if state == 0 { 10 } else { state } * 2 % 11 + digit) % 10) == 1
}

/// Corsica's departments 2A and 2B count as 19 and 18.
fn french(id: &[u8]) -> bool {
    let mut digits: Vec<u8> = id.iter().map(|byte| byte - b'0').collect();
    match id[5..7] {
        [b'2', b'A'] => digits[5..7].copy_from_slice(&[1, 9]),
        [b'2', b'B'] => digits[5..7].copy_from_slice(&[1, 8]),
        _ => {}
    }
    97 - number(&digits[..13]) % 97 == number(&digits[13..])
}

fn italian_sum(body: &[u8]) -> u64 {
    const AT_ODD_PLACES: [u8; 26] =
        [1, 0, 5, 7, 9, 13, 15, 17, 19, 21, 2, 4, 18, 20, 11, 3, 6, 8, 12, 14, 16, 10, 22, 25, 24, 23];
    let values = body.iter().map(|&byte| byte - if byte <= b'9' { b'0' } else { b'A' });
    values
        .enumerate()
        .map(|(at, value)| u64::from(if at % 2 == 0 { AT_ODD_PLACES[usize::from(value)] } else { value }))
        .sum()
}

/// Multiplies the permuted digits as symmetries of a pentagon: 0 to 4 are turns, and 5 to 9 reflections.
fn verhoeff(digits: &[u8]) -> bool {
    const PERMUTATION: [u8; 10] = [1, 5, 7, 6, 2, 8, 3, 0, 9, 4];
    let product = digits.iter().rev().enumerate().fold(0, |product, (place, &digit)| {
        let factor = (0..place % 8).fold(digit, |digit, _| PERMUTATION[usize::from(digit)]);
        let turn = if product < 5 { product + factor } else { product + 10 - factor } % 5;
        if (product < 5) == (factor < 5) { turn } else { turn + 5 }
    });
    product == 0
}
