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

/// `replacement`, in percent-encoding if `found` is `value` as a URL spells it.
pub fn as_spelt<'r>(replacement: &'r str, found: &str, value: &str) -> Cow<'r, str> {
    let has_more = |sign: char| found.matches(sign).count() > value.matches(sign).count();
    let has_plus_for_space = value.contains(' ') && !found.contains(' ') && has_more('+');
    if has_more('%') || has_plus_for_space { encode(replacement).into() } else { replacement.into() }
}
