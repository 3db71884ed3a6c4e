//! A file as plain text.

use super::{charset::Decoded, label, office, opaque};
use crate::Error;

/// The media type of a file: by its content or, if that is text, by its label.
pub fn media_type_of(bytes: &[u8], content_type: &str) -> String {
    let sniffed = opaque::media_type(bytes, content_type, Decoded::new(bytes, content_type).is_ok());
    let as_text = || match super::Format::of(content_type) {
        super::Format::Binary => "text/plain".into(),
        _ if !content_type.contains('/') => "text/plain".into(),
        _ => label::essence(content_type),
    };
    office::media_type(bytes).map(Into::into).or(sniffed).unwrap_or_else(as_text).into()
}

/// The text of a DOCX, XLSX, PPTX or text file.
pub fn plain_text(bytes: &[u8], content_type: &str, max_bytes: usize) -> Result<String, Error> {
    let decoded = Decoded::new(bytes, content_type);
    match opaque::media_type(bytes, content_type, decoded.is_ok()) {
        None => Ok(decoded?.text.trim_start_matches('\u{feff}').to_owned()),
        Some(_) if office::media_type(bytes).is_some() => office::text(bytes, max_bytes),
        Some(media_type) => Err(Error::Opaque { media_type }),
    }
}
