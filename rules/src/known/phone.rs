//! The national and international forms of one phone number.

use super::Canonical;
use crate::text::plain;

/// The country codes of two digits (ITU-T E.164). 1 and 7 have one digit, and all others three.
const TWO_DIGIT_CODES: [u32; 44] = [
    20, 27, 30, 31, 32, 33, 34, 36, 39, 40, 41, 43, 44, 45, 46, 47, 48, 49, 51, 52, 53, 54, 55, 56, 57, 58,
    60, 61, 62, 63, 64, 65, 66, 81, 82, 84, 86, 90, 91, 92, 93, 94, 95, 98,
];

struct Number {
    country: Option<String>,
    /// Without the trunk prefix.
    national: String,
}

/// The digits of each way to dial `value`.
pub(super) fn forms(value: &str) -> Vec<String> {
    let Some(Number { country, national }) = parse(value) else { return Vec::new() };
    let prefixes = match country {
        Some(code) => vec![format!("00{code}"), format!("{code}0"), code],
        None if national.len() == 10 => vec!["1".to_owned()],
        None => Vec::new(),
    };
    prefixes.iter().map(String::as_str).chain(["", "0"]).map(|prefix| format!("{prefix}{national}")).collect()
}

/// A number given without its country could be any country's.
pub(super) fn with_every_country_code(value: &str) -> Vec<String> {
    let Some(Number { country: None, national }) = parse(value) else { return Vec::new() };
    (1..1000).map(|code| format!("{code}{national}")).collect()
}

/// What an international number would be registered as without its country.
pub(crate) fn national_form(value: &str) -> Option<Canonical> {
    is_international(value).then(|| parse(value))?.map(|number| Canonical::of_plain(&number.national))
}

pub(super) fn is_international(value: &str) -> bool {
    let value = plain(value);
    let value = value.trim_start_matches([' ', '(']);
    value.starts_with('+') || value.starts_with("00")
}

fn parse(value: &str) -> Option<Number> {
    let digits: String = plain(value).chars().filter(char::is_ascii_digit).collect();
    let (country, national) = if is_international(value) {
        let digits = digits.trim_start_matches('0');
        let length = match digits.get(..2)?.parse().ok()? {
            10..=19 | 70..=79 => 1,
            code if TWO_DIGIT_CODES.contains(&code) => 2,
            _ => 3,
        };
        digits.split_at_checked(length).map(|(country, national)| (Some(country.to_owned()), national))?
    } else {
        (None, digits.strip_prefix('1').filter(|rest| rest.len() == 10).unwrap_or(&digits))
    };
    let national = national.trim_start_matches('0').to_owned();
    (national.len() >= 6).then_some(Number { country, national })
}
