//! Text in the charset that it declares.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

use super::{Format, Rewritten, label};
use crate::Error;

/// How far into a document its own declaration of a charset may stand.
const DECLARATION_BYTES: usize = 1024;

pub(super) struct Decoded<'a> {
    /// With its byte order mark, if it has one.
    pub(super) text: Cow<'a, str>,
    encoding: &'static Encoding,
}

impl<'a> Decoded<'a> {
    pub(super) fn new(bytes: &'a [u8], content_type: &str) -> Result<Self, Error> {
        let utf8 = simdutf8::compat::from_utf8(bytes);
        let encoding = actual(declared(bytes, content_type)?, bytes, utf8.is_ok());
        let text = match utf8 {
            Ok(text) if encoding == UTF_8 => Cow::Borrowed(text),
            Err(error) if encoding == UTF_8 => return Err(Error::NotText { at: error.valid_up_to() }),
            _ => encoding.decode_without_bom_handling_and_without_replacement(bytes).ok_or(Error::Charset)?,
        };
        // Binary formats and undeclared UTF-16 have zero bytes, and text has none.
        memchr::memchr(0, text.as_bytes()).map_or(Ok(()), |at| Err(Error::NotText { at }))?;
        Ok(Self { text, encoding })
    }

    /// `text` in the charset that this came in.
    pub(super) fn encode(&self, text: String, content_type: &str) -> Rewritten {
        if self.encoding == UTF_8 {
            return text.into_bytes().into();
        }
        match encode(self.encoding, &text) {
            // What does not fit becomes a character reference, which only markup understands.
            (_, false) if !matches!(Format::of(content_type), Format::Xml | Format::Html) => Rewritten {
                bytes: text.into_bytes(),
                content_type: Some(format!("{}; charset=utf-8", label::essence(content_type))),
            },
            (bytes, _) => bytes.into(),
        }
    }
}

/// The charset that `bytes` are in, which is not always the `declared` one.
pub(super) fn actual(declared: &'static Encoding, bytes: &[u8], is_utf8: bool) -> &'static Encoding {
    let is_mislabelled = match is_utf16(declared) {
        // Read as UTF-16, text that is not would turn into ideographs in which nothing is found.
        true => !bytes.contains(&0),
        // Hardly any text in another charset is also UTF-8, but much UTF-8 is labelled as another.
        false => declared != UTF_8 && is_utf8 && !bytes.is_ascii(),
    };
    if is_mislabelled { UTF_8 } else { declared }
}

/// The charset that a `Content-Type` names, unless that is UTF-8.
pub(crate) fn legacy(content_type: &str) -> Option<&'static Encoding> {
    declared(b"", content_type).ok().filter(|&encoding| encoding != UTF_8)
}

/// The bytes of `text`, and whether every character had its own.
pub(crate) fn encode(encoding: &'static Encoding, text: &str) -> (Vec<u8>, bool) {
    if is_utf16(encoding) {
        let to_bytes = if encoding == UTF_16LE { u16::to_le_bytes } else { u16::to_be_bytes };
        return (text.encode_utf16().flat_map(to_bytes).collect(), true);
    }
    let (bytes, _, had_unmappable) = encoding.encode(text);
    (bytes.into_owned(), !had_unmappable)
}

fn declared(bytes: &[u8], content_type: &str) -> Result<&'static Encoding, Error> {
    if let Some((encoding, _)) = Encoding::for_bom(bytes) {
        return Ok(encoding);
    }
    let name = label::parameter(content_type, "charset")
        .map(str::as_bytes)
        .or_else(|| in_markup(bytes, content_type));
    match name.map_or(Some(UTF_8), Encoding::for_label_no_replacement) {
        Some(encoding) if encoding == UTF_16LE && bytes.first() == Some(&0) => Ok(UTF_16BE),
        Some(encoding) => Ok(encoding),
        // `binary`, `utf8mb4` and the like add nothing to what the bytes say. UTF-7 and EBCDIC do.
        None if matches!(name, Some(b"binary" | b"utf8mb4" | b"utf-8-sig" | b"")) => Ok(UTF_8),
        None => Err(Error::Charset),
    }
}

/// What `<?xml encoding="..."?>` or `<meta charset="...">` says.
fn in_markup<'a>(bytes: &'a [u8], content_type: &str) -> Option<&'a [u8]> {
    let start = &bytes[..bytes.len().min(DECLARATION_BYTES)];
    let (key, head): (&[u8], _) = match start.starts_with(b"<?xml") {
        true => (b"encoding=", start.split(|&byte| byte == b'>').next()?),
        false => (
            b"charset=",
            &start[memchr::memmem::find(start, b"<meta")
                .filter(|_| Format::of(content_type) == Format::Html)?..],
        ),
    };
    let value = &head[memchr::memmem::find(head, key)? + key.len()..];
    value.split(|byte| b"\"' />;".contains(byte)).find(|name| !name.is_empty())
}

fn is_utf16(encoding: &Encoding) -> bool {
    encoding == UTF_16LE || encoding == UTF_16BE
}
