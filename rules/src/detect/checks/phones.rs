//! Phone numbers with no country code and no cue, which only their grouping tells from other numbers.

use std::ops::Range;

use smallvec::SmallVec;

use super::numbers::{digits, is_phone, stands_alone};
use crate::text::words;

/// Words that may follow a phone number. Any other is taken for what the number counts.
const LINKS: &str = "\
    after an and anytime at before between but during et for from if in instead is o oder on or ou please so \
    thanks to today tomorrow und was when y";

pub(super) fn is_national(text: &[u8], range: &Range<usize>) -> bool {
    let value = &text[range.clone()];
    if is_in_row(text, range) {
        return false;
    }
    let number = value.split(u8::is_ascii_alphabetic).next().unwrap_or(value).trim_ascii_end();
    let groups: SmallVec<&[u8], 8> =
        number.split(|byte| !byte.is_ascii_digit()).filter(|group| !group.is_empty()).collect();
    let lengths: SmallVec<usize, 8> = groups.iter().map(|group| group.len()).collect();
    let digits = digits(number);
    let fits = match digits[..] {
        [0, 0, 1..=9, ..] => (11..=15).contains(&digits.len()),
        // An address of a machine, padded with zeros.
        _ if number.contains(&b'.') && lengths.iter().all(|&length| length == 3) => false,
        // A US postcode, and a day or a month with its year.
        [0, ..] if lengths[..] == [5, 4] => false,
        [_, _, _, _, 1, 9, _, _] | [_, _, _, _, 2, 0, _, _] if lengths.last() == Some(&4) => false,
        [0, 1..=9, ..] => (8..=12).contains(&digits.len()) && !opens_with_date(&lengths, number),
        // Four digits in brackets are a year.
        [1..=9, ..] if number.contains(&b'(') => (8..=11).contains(&digits.len()) && lengths[0] < 4,
        [first, ..] => has_plan(&lengths, first, number) && !is_quantity(text, range, &groups),
        [] => false,
    };
    fits && !is_made_up(&digits) && is_phone(value, 7) && stands_alone(text, range)
}

/// Whether a country that dials no trunk prefix groups its numbers so.
fn has_plan(lengths: &[usize], first: u8, number: &[u8]) -> bool {
    let (has_dots, has_dashes) = (number.contains(&b'.'), number.contains(&b'-'));
    match (lengths, first) {
        // Dots make thousands, versions and addresses of machines.
        _ if has_dots => false,
        // Most amounts start with a small digit.
        ([3, 3, 3], ..5) if !has_dashes => false,
        // Poland, Spain, Portugal, Czechia, Peru; Denmark, Norway and much of West Africa.
        ([3, 3, 3] | [2, 2, 2, 2] | [2, 3, 2, 2] | [3, 2, 2, 2], 2..=9) => true,
        // Turkey and Russia; China; Mexico and Greece; Brazil; Italy and Colombia; India.
        ([3, 3, 2, 2], 2..=9) | ([1, 3, 3, 2, 2], 7 | 8) | ([3, 4, 4], 1) | ([2, 4 | 5, 4], 1..=9) => true,
        ([3, 7], 3) | ([5, 5], 6..=9) | ([1, 4, 4], 2 | 9) | ([1, 2, 2, 2, 2], 2 | 6) => true,
        // Dashes make ranges and ids of these. Hong Kong and Singapore; Norway; Portugal; Latvia and Tunisia.
        ([4, 4] | [3, 2, 3] | [2, 3, 4] | [2, 3, 3], 2..=9) => !has_dashes,
        _ => false,
    }
}

/// Whether the groups are an amount or a list of round or neighbouring numbers.
fn is_quantity(text: &[u8], range: &Range<usize>, groups: &[&[u8]]) -> bool {
    let is_round = |group: &&[u8]| matches!(*group, [.., b'0'] | [b'2', b'0', _, _] | b"4096" | b"8192");
    let counts = |word: Range<usize>| {
        let is_link = LINKS.split(' ').any(|link| link.as_bytes().eq_ignore_ascii_case(&text[word.clone()]));
        word.start == range.end + 1 && text[range.end] == b' ' && !is_link
    };
    // A currency's sign reads as `^`.
    let has_sign = matches!(text[range.end..], [b' ', b'^' | b'$' | b'%', ..] | [b'^' | b'$' | b'%', ..]);
    let is_thousands = groups.last().is_some_and(|last| last == b"000");
    let is_series = matches!(groups, [first, second] if first.get(..2) == second.get(..2));
    is_series
        || groups.iter().all(is_round)
        || is_thousands
        || has_sign
        || words::after(text, range.end).is_some_and(counts)
}

/// As `01.02.27 10` and `01-02-2027` do.
fn opens_with_date(lengths: &[usize], number: &[u8]) -> bool {
    match lengths {
        [2, 2, 4, ..] => true,
        [2, 2, 2, 2] => number[2] != b' ',
        [2, 2, 2, ..] => number[2] != b' ' && number.contains(&b' '),
        [2, 4, 2, 4] => number.contains(&b'/'),
        _ => false,
    }
}

/// Whether the digits only count up, or are a bit mask or mostly padding.
fn is_made_up(digits: &[u8]) -> bool {
    let counts_up = digits[0] == 0 && digits.windows(2).all(|pair| pair[1] == (pair[0] + 1) % 10);
    counts_up || digits.iter().all(|&digit| digit <= 1) || digits.windows(5).any(|five| five == [0; 5])
}

/// Whether more digits go on at either end, as in a dump, a table, a time or a decimal.
fn is_in_row(text: &[u8], range: &Range<usize>) -> bool {
    matches!(text[..range.start], [.., b'0'..=b'9', b' ' | b',' | b'.' | b':' | b'-' | b'/'])
        || matches!(text[range.end..], [b' ' | b',' | b'.' | b':' | b'-' | b'/', b'0'..=b'9', ..])
}
