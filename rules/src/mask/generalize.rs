//! Says less: a birth year, a postcode area, the last four digits, a network or a rough position.

use std::net::IpAddr;

use maskgate_vocab::Kind;

use crate::text::plain;

/// With fewer digits, the last four would be most of the number.
const MIN_DIGITS: usize = 8;
const UNITS: [&str; 8] = ["box", "suite", "ste", "apt", "unit", "flat", "no", "postfach"];

type Generalizer = fn(&str) -> Option<String>;

/// Returns `None` for a value that cannot be read with certainty. It is then redacted.
pub(crate) fn generalize(kind: Kind, value: &str) -> Option<String> {
    generalizer(kind)?(plain(value).trim())
}

pub(crate) fn exists_for(kind: Kind) -> bool {
    generalizer(kind).is_some()
}

fn generalizer(kind: Kind) -> Option<Generalizer> {
    Some(match kind.as_str() {
        "date_of_birth" => year,
        "address" => postcode_area,
        "card" | "iban" | "account" | "phone" | "national_id" => last_four,
        "ip" => network,
        "coordinates" => rough_position,
        _ => return None,
    })
}

fn year(date: &str) -> Option<String> {
    let is_year = |digits: &&str| digits.len() == 4 && matches!(&digits[..2], "19" | "20");
    let mut candidates = date.split(|c: char| !c.is_ascii_digit()).map(|digits| match digits.len() {
        // Of 19071979, only the end is a year: no month is 19.
        8 if digits[4..6] > *"12" => &digits[4..],
        8 => &digits[..4],
        _ => digits,
    });
    candidates.find(is_year).map(String::from)
}

/// The first half of a British or Canadian postcode, or the first digits of a numeric one.
fn postcode_area(address: &str) -> Option<String> {
    let words: Vec<_> =
        address.split(|c: char| c.is_whitespace() || c == ',').filter(|word| !word.is_empty()).collect();
    let shape = |word: &str| {
        word.chars()
            .map(|c| {
                if c.is_ascii_digit() {
                    '9'
                } else if c.is_ascii_alphabetic() {
                    'A'
                } else {
                    c
                }
            })
            .collect::<String>()
    };
    let is_unit = |index: usize| {
        words[..index].last().is_some_and(|word| {
            UNITS.iter().any(|unit| word.trim_end_matches('.').eq_ignore_ascii_case(unit))
        })
    };
    let area = |(index, word): (usize, &&str)| {
        let next = words.get(index + 1).map(|next| shape(next)).unwrap_or_default();
        match (shape(word).as_str(), next.as_str()) {
            ("A9" | "A99" | "AA9" | "AA99" | "A9A" | "AA9A", "9AA") | ("A9A", "9A9") => {
                Some(word.to_ascii_uppercase())
            }
            // Any other number may be that of a house, a flat or a post box.
            _ if (index == 0 && words.len() > 1) || words.len() - index > 3 || is_unit(index) => None,
            ("99999", _) if words.len() - index > 2 => None,
            ("99999" | "99999-9999", _) => Some(format!("{}**", &word[..3])),
            ("9999", "AA") => Some(format!("{}**", &word[..2])),
            _ => None,
        }
    };
    words.iter().enumerate().rev().find_map(area)
}

fn last_four(number: &str) -> Option<String> {
    let digits: String = number.chars().filter(char::is_ascii_digit).collect();
    (digits.len() >= MIN_DIGITS).then(|| format!("****{}", &digits[digits.len() - 4..]))
}

fn network(address: &str) -> Option<String> {
    Some(match address.parse::<IpAddr>().ok()?.to_canonical() {
        IpAddr::V4(v4) => format!("{}/24", std::net::Ipv4Addr::from_bits(v4.to_bits() >> 8 << 8)),
        IpAddr::V6(v6) => format!("{}/48", std::net::Ipv6Addr::from_bits(v6.to_bits() >> 80 << 80)),
    })
}

/// A tenth of a degree is about 11 km.
fn rough_position(position: &str) -> Option<String> {
    let numbers = position.split([',', ' ', ';']).filter(|number| !number.is_empty());
    let rough = numbers.map(|number| {
        number
            .parse()
            .ok()
            .filter(|degrees: &f64| degrees.abs() <= 180.0)
            .map(|degrees| format!("{degrees:.1}"))
    });
    rough
        .collect::<Option<Vec<_>>>()
        .filter(|rough| (1..=2).contains(&rough.len()))
        .map(|rough| rough.join(", "))
}
