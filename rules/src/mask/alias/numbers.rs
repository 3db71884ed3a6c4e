//! Aliases made of digits, from reserved ranges where there are any.

use super::Draft;
use crate::Check;

pub(super) const MIN_CARD_DIGITS: usize = 13;
/// A longer value is no number, and its shape would say too much.
const MAX_SHAPE_BYTES: usize = 64;

/// In each of these North American area codes, 555-0100 to 555-0199 are kept for fiction.
const AREA_CODES: &str = "201 202 203 205 206 207 208 209 210 212 213 214 215 216 217 218 219 224 225 228 229 231 234 239 240 248 251 252 253 254 \
    256 260 262 267 269 270 276 281 301 302 303 304 305 307 308 309 310 312 313 314 315 316 317 318 319 320 321 323 325 330 \
    334 336 337 339 347 351 352 360 361 386 401 402 404 405 406 407 408 409 410 412 413 414 415 417 419 423 425 434 435 440 \
    443 469 478 479 480 484 501 502 503 504 505 507 508 509 510 512 513 515 516 517 518 520 530 540 541 559 561 562 563 570 \
    571 573 574 580 585 586 601 602 603 605 606 607 608 609 610 612 614 615 616 617 618 619 620 623 626 630 631 636 641 646 \
    650 651 660 661 662 678 701 702 703 704 706 707 708 712 713 714 715 716 717 718 719 720 724 727 731 732 734 740 757 760 \
    763 765 770 772 773 775 781 785 786 801 802 803 804 805 806 808 810 812 813 814 815 816 817 818 828 830 831 832 843 845 \
    847 850 856 858 859 860 863 864 865 870 901 903 904 906 907 908 909 910 912 913 914 915 916 917 918 919 920 925 928 931";
/// The ranges that Ofcom, the Bundesnetzagentur, Arcep and ACMA keep for fiction, less those that libphonenumber
/// rejects. `_` parts the groups.
const FICTION: [(&str, &str); 4] = [
    (
        "44",
        "20_7946_0### 113_496_0### 114_496_0### 116_496_0### 117_496_0### 118_496_0### 121_496_0### 131_496_0### 141_496_0### 151_496_0### 161_496_0###",
    ),
    ("49", "30_23125### 69_90009### 40_66969### 221_4710### 89_99998###"),
    ("33", "1_99_00_##_## 2_61_91_##_## 3_53_01_##_## 4_65_71_##_## 5_36_49_##_##"),
    ("61", "2_5550_#### 3_5550_#### 7_5550_#### 8_5550_####"),
];

/// It stays in the value's country if that has a range for fiction. A national number with a trunk prefix
/// names no country, and gets a British one.
pub(super) fn phone(Draft { value, dice, .. }: &mut Draft<'_>) -> Option<String> {
    let (digits, has_plus) = (digits(value), value.trim_start_matches('(').starts_with('+'));
    let abroad = if has_plus { Some(digits.as_str()) } else { digits.strip_prefix("00") };
    let mut north_american = || format!("{}_555_01##", dice.pick(AREA_CODES));
    let pattern = match abroad.map(|digits| FICTION.iter().find(|(country, _)| digits.starts_with(country))) {
        Some(Some((country, ranges))) => format!("+{country}_{}", dice.pick(ranges)),
        Some(None) => format!("+1_{}", north_american()),
        None if digits.starts_with('0') => format!("0{}", dice.pick(FICTION[0].1)),
        None => north_american(),
    };
    Some(dice.fill(&pattern).replace('_', gap(value)))
}

/// It has the prefix of the test cards of the value's network.
pub(super) fn card(draft: &mut Draft<'_>) -> Option<String> {
    let digits = digits(draft.value);
    let pattern = match digits.as_bytes() {
        short if short.len() < MIN_CARD_DIGITS => return same_shape(draft),
        [b'3', b'4' | b'7', ..] => "3782_82####_####0",
        [b'2' | b'5', ..] => "5555_55##_####_###0",
        _ => "4000_00##_####_###0",
    };
    with_luhn_digit(draft.dice.fill(pattern)).map(|number| number.replace('_', gap(draft.value)))
}

/// No German bank code starts with 9.
pub(super) fn iban(Draft { value, dice, .. }: &mut Draft<'_>) -> Option<String> {
    let account = dice.fill("9###_####_####_####_##");
    // With D as 13 and E as 14, the country and the check digits go last (ISO 13616).
    let remainder = format!("{}131400", digits(&account)).parse::<u128>().ok()? % 97;
    Some(format!("DE{:02}_{account}", 98 - remainder).replace('_', gap(value)))
}

/// RFC 5737 and RFC 3849 reserve these networks.
pub(super) fn ip(Draft { value, dice, .. }: &mut Draft<'_>) -> Option<String> {
    if value.contains(':') {
        let groups = [(); 4].map(|()| format!("{:x}", 0x1000 + dice.below(0xf000)));
        return Some(format!("2001:db8::{}", groups.join(":")));
    }
    Some(format!("{}.{}", dice.pick("192.0.2 198.51.100 203.0.113"), 1 + dice.below(254)))
}

/// The point is in the open ocean, also where latitude and longitude come in two fields.
pub(super) fn coordinates(Draft { value, dice, .. }: &mut Draft<'_>) -> Option<String> {
    Some(dice.fill(if value.parse::<f64>().is_ok() { "-48.#####1" } else { "-48.#####1, -123.#####1" }))
}

/// Day and month are both at most 12, so the date is valid in either order.
pub(super) fn date(Draft { value, dice, .. }: &mut Draft<'_>) -> Option<String> {
    let (year, month, day) = (1945 + dice.below(55), 1 + dice.below(12), 1 + dice.below(12));
    let lengths: Vec<_> = value.split(['-', '/', '.']).map(str::len).collect();
    let between = value.matches(['-', '/', '.']).next().unwrap_or_default();
    Some(match lengths[..] {
        [1 | 2, 1 | 2, 2 | 4] => format!("{day:02}{between}{month:02}{between}{year}"),
        [4, 1 | 2, 1 | 2] | [8] => format!("{year}{between}{month:02}{between}{day:02}"),
        _ => format!("{year}-{month:02}-{day:02}"),
    })
}

/// No Social Security or taxpayer number starts with 9 and has a group below 10.
pub(super) fn national_id(draft: &mut Draft<'_>) -> Option<String> {
    match draft.value.split('-').map(str::len).eq([3, 2, 4]) {
        true => Some(draft.dice.fill("9##-0#-####")),
        false => same_shape(draft),
    }
}

/// A digit for each digit and a letter for each letter. It passes the Luhn check if the value does.
pub(super) fn same_shape(Draft { value, dice, .. }: &mut Draft<'_>) -> Option<String> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || " -_./#".contains(c);
    let shape = Some(*value).filter(|value| value.len() <= MAX_SHAPE_BYTES && value.chars().all(is_plain))?;
    let alike = |(index, c): (usize, char)| match c {
        // A JSON number cannot start with a zero.
        '0'..='9' if index == 0 => dice.character(b'1', 9),
        '0'..='9' => dice.character(b'0', 10),
        'a'..='z' => dice.character(b'a', 26),
        'A'..='Z' => dice.character(b'A', 26),
        _ => c,
    };
    let alias: String = shape.char_indices().map(alike).collect();
    let has_check_digit = shape.ends_with(|c: char| c.is_ascii_digit()) && Check::passes_luhn(shape);
    if has_check_digit { with_luhn_digit(alias) } else { Some(alias) }
}

/// `number` with the last character that makes it pass.
fn with_luhn_digit(mut number: String) -> Option<String> {
    number.pop();
    ('0'..='9').map(|last| format!("{number}{last}")).find(|number| Check::passes_luhn(number))
}

fn digits(value: &str) -> String {
    value.chars().filter(char::is_ascii_digit).collect()
}

/// What parts the value's groups of digits, if anything does.
fn gap(value: &str) -> &'static str {
    ["-", " "].into_iter().find(|gap| value.contains(gap)).unwrap_or(if value.contains('.') {
        "-"
    } else {
        ""
    })
}
