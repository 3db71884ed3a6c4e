//! Values and masks in a URL that stands in other text.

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
