//! Values and masks in a URL that stands in other text.

use std::borrow::Cow;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub(crate) fn encode(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

/// The value that `raw` spells, if it has escapes and restoring would spell it in just that way again.
pub(crate) fn decode(raw: &str) -> Option<String> {
    let decoded = raw.contains('%').then(|| percent_decode_str(raw).decode_utf8().ok())??;
    (encode(&decoded) == raw).then(|| decoded.into_owned())
}

/// `replacement`, spelt for a URL if `found` is `value` as a URL spells it.
pub fn as_spelt<'r>(replacement: &'r str, found: &str, value: &str) -> Cow<'r, str> {
    if found == value {
        return replacement.into();
    }
    let has_more = |sign: char| found.matches(sign).count() > value.matches(sign).count();
    let has_plus_for_space = value.contains(' ') && !found.contains(' ') && has_more('+');
    let slug = ['-', '_', '.']
        .into_iter()
        .find(|&sign| !found.contains(' ') && has_more(sign) && !value.contains(char::is_numeric));
    match slug {
        _ if has_more('%') || has_plus_for_space => encode(replacement).into(),
        Some(sign) => replacement.replace(' ', sign.encode_utf8(&mut [0])).into(),
        None => replacement.into(),
    }
}
