//! Chooses the format of a body from its label and its content.

use std::path::Path;

use crate::{Error, Walk, edit::changed, form, json, marks::Part, stream};

/// What a `Content-Type` says that a body is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Json,
    /// JSON, one document a line.
    JsonLines,
    /// Server-sent events.
    Events,
    Form,
    /// Any other text, and a body without a label.
    Text,
    Binary,
}

impl Format {
    pub fn of(content_type: &str) -> Self {
        let essence = content_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase();
        let (top, sub) = essence.split_once('/').unwrap_or(("text", ""));
        match sub.rsplit('+').next().unwrap_or_default().trim_start_matches("x-") {
            "ndjson" | "jsonl" | "jsonlines" => Self::JsonLines,
            "json" | "amz-json-1.0" | "amz-json-1.1" => Self::Json,
            "event-stream" => Self::Events,
            "www-form-urlencoded" => Self::Form,
            "xml" | "yaml" | "toml" | "javascript" | "graphql" | "sql" | "csv" => Self::Text,
            _ if top == "text" => Self::Text,
            _ => Self::Binary,
        }
    }

    /// Whether a body in this format is a series of events, even if its length is known.
    pub fn is_stream(self) -> bool {
        matches!(self, Self::Events | Self::JsonLines)
    }
}

/// The label that a file's name suggests. JSON needs none.
pub fn content_type_of(path: &Path) -> &'static str {
    match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("jsonl" | "ndjson") => "application/x-ndjson",
        _ => "text/plain",
    }
}

impl Walk<'_> {
    /// Walks a body as what it is, which is not always what its label says.
    pub fn body(&mut self, body: &[u8], content_type: &str) -> Result<Option<Vec<u8>>, Error> {
        let text = as_text(body)?;
        let root = self.root(Part::Body);
        let edits = match Format::of(content_type) {
            // Broken JSON is an error, because read as plain text it would escape its field rules.
            Format::Json | Format::JsonLines
                if json::opens_container(text) || json::is_valid(text, self.max_depth)? =>
            {
                json::walk(self, text, &root)?
            }
            _ if json::is_container(text, self.max_depth)? => json::walk(self, text, &root)?,
            Format::Form if form::is_form(text) => form::walk(self, text, &self.root(Part::Form))?,
            _ => self.visitor.text(text, &root),
        };
        Ok(changed(text, &edits).map(String::into_bytes))
    }

    /// Walks a reply's body. One that cannot be taken apart is still walked, as loose text.
    pub fn reply(&mut self, body: &[u8], content_type: &str) -> Option<Vec<u8>> {
        self.body(body, content_type)
            .unwrap_or_else(|_| Some(stream::loose(self, body)).filter(|loose| loose != body))
    }
}

/// UTF-16 and most binary formats have zero bytes, and text has none.
fn as_text(body: &[u8]) -> Result<&str, Error> {
    let text = str::from_utf8(body).map_err(|error| Error::NotText { at: error.valid_up_to() })?;
    memchr::memchr(0, body).map_or(Ok(text), |at| Err(Error::NotText { at }))
}
