//! Chooses the format of a body from its label and its content.

pub(crate) mod base64;
pub(crate) mod carriers;
pub(crate) mod charset;
mod csv;
pub(crate) mod encoded_words;
pub(crate) mod form;
pub(crate) mod image;
pub(crate) mod json;
mod label;
mod markup;
mod markup_text;
mod multipart;
mod object;
pub(crate) mod office;
mod opaque;
mod plain;
mod quoted;
mod titles;
mod token_ids;

use std::sync::LazyLock;

use memchr::memmem::Finder;

use self::charset::Decoded;
pub use self::{
    label::{Format, content_type_of},
    office::is_office,
    plain::{media_type_of, plain_text},
};
use crate::{
    Edit, Error, Mark, Place, Walk,
    edit::changed,
    marks::Part,
    protocols::{artifacts, offsets},
    stream,
};

/// The zip headers of two parts take more bytes than this.
const MIN_OFFICE_FILE: usize = 192;

/// A body with a visitor's edits in it.
pub struct Rewritten {
    pub bytes: Vec<u8>,
    /// Set if the edits did not fit the body's charset, so that it is now UTF-8.
    pub content_type: Option<String>,
}

impl From<Vec<u8>> for Rewritten {
    fn from(bytes: Vec<u8>) -> Self {
        Self { bytes, content_type: None }
    }
}

impl Walk<'_> {
    /// Walks a body as what it is, which is not always what its label says.
    pub fn body(&mut self, body: &[u8], content_type: &str) -> Result<Option<Rewritten>, Error> {
        self.content(body, content_type, &self.root(Part::Body))
    }

    /// Walks a reply's body, with the parts of an artifact joined. Its pieces depend on the visitor's edits.
    pub fn reply(&mut self, body: &[u8], content_type: &str) -> Option<Rewritten> {
        let joined = str::from_utf8(body)
            .ok()
            .and_then(|json| artifacts::walk_joined(json, self.visitor))
            .map(String::into_bytes);
        self.any_body(joined.as_deref().unwrap_or(body), content_type).or(joined.map(Into::into))
    }

    /// Walks a body or, if it cannot be taken apart, its bytes as loose text.
    pub fn any_body(&mut self, body: &[u8], content_type: &str) -> Option<Rewritten> {
        self.body(body, content_type)
            .unwrap_or_else(|_| Some(stream::loose(self, body)).filter(|loose| loose != body).map(Into::into))
    }

    /// Whether `body` carries text in a way that a search of its bytes would not see.
    pub fn hides_text(body: &[u8], content_type: &str) -> bool {
        str::from_utf8(body).is_ok_and(carriers::are_in)
            || body.get(..2).is_some_and(|start| start.contains(&0) || start[0] >= 0xfe)
            || content_type.starts_with("multipart/")
            || body.starts_with(office::SIGNATURE)
    }

    /// Whether `body` may hold a zip, as it is or in base64, and so far more text than its length.
    pub fn may_inflate(body: &[u8]) -> bool {
        static STARTS: LazyLock<[Finder<'_>; 2]> =
            LazyLock::new(|| [office::SIGNATURE, b"UEsDB"].map(Finder::new));
        body.len() >= MIN_OFFICE_FILE && STARTS.iter().any(|start| start.find(body).is_some())
    }

    /// A body, a part of one, or what a data URL holds.
    fn content(
        &mut self,
        bytes: &[u8],
        content_type: &str,
        place: &Place<'_>,
    ) -> Result<Option<Rewritten>, Error> {
        let format = Format::of(content_type);
        if let Some(boundary) = multipart::boundary(bytes, content_type) {
            let parts = if place.layers == 0 { self.root(Part::Form) } else { place.clone() };
            return Ok(multipart::walk(self, bytes, boundary, &parts)?.map(Into::into));
        }
        let decoded = Decoded::new(bytes, content_type);
        if let Some(media_type) = opaque::media_type(bytes, content_type, decoded.is_ok()) {
            return self.file(bytes, &media_type, place);
        }
        let decoded = decoded?;
        let is_cited = self.follows_citations
            && place.layers == 0
            && format == Format::Json
            && offsets::may_cite(&decoded.text);
        self.edited = self.edited.take().or_else(|| is_cited.then(Default::default));
        let mut text = changed(&decoded.text, &self.document(&decoded.text, format, place)?);
        if let Some(edited) = self.edited.take_if(|_| is_cited) {
            text = offsets::adjust_document(
                text.as_deref().unwrap_or(&decoded.text),
                &edited,
                &mut self.documents,
            )
            .or(text);
        }
        Ok(text.map(|text| decoded.encode(text, content_type)))
    }

    fn document(&mut self, text: &str, format: Format, place: &Place<'_>) -> Result<Vec<Edit>, Error> {
        self.visitor.document(text);
        match format {
            _ if place.layers > 0 && matches!(place.mark, Some(Mark::Field(_))) => self.value(text, place),
            // Broken JSON is an error, because read as plain text it would escape its field rules.
            Format::Json | Format::JsonLines
                if json::opens_container(text) || json::is_valid(text, self.max_depth)? =>
            {
                json::walk(self, text, place)
            }
            _ if json::is_container(text, self.max_depth)? => json::walk(self, text, place),
            Format::Html => markup::walk(self, text, markup::Dialect::Html, place),
            _ if format == Format::Xml || text.trim_start_matches('\u{feff}').starts_with("<?xml") => {
                markup::walk(self, text, markup::Dialect::Xml, place)
            }
            Format::Mail if text.to_ascii_lowercase().contains("quoted-printable") => {
                Err(Error::Unsupported(
                    "it is a mail in quoted-printable, which can cut a value in two; send it in base64 or 8bit",
                ))
            }
            Format::Table => csv::walk(self, text, place),
            Format::Form if form::is_form(text) => {
                form::walk(self, text, &if place.layers == 0 { self.root(Part::Form) } else { place.clone() })
            }
            _ => carriers::walk(self, text, place),
        }
    }
}
