//! What a `Content-Type` says.

use std::path::Path;

use compact_str::CompactString;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Json,
    /// JSON, one document a line.
    JsonLines,
    /// Server-sent events.
    Events,
    Form,
    Multipart,
    Xml,
    Html,
    /// CSV or TSV.
    Table,
    /// A whole email message.
    Mail,
    /// Any other text, and a body without a label.
    Text,
    Binary,
}

impl Format {
    pub fn of(content_type: &str) -> Self {
        let essence = essence(content_type);
        let (top, sub) = essence.split_once('/').unwrap_or(("text", ""));
        match sub.rsplit('+').next().unwrap_or_default().trim_start_matches("x-") {
            "ndjson" | "jsonl" | "jsonlines" => Self::JsonLines,
            "json" | "amz-json-1.0" | "amz-json-1.1" => Self::Json,
            "event-stream" => Self::Events,
            "www-form-urlencoded" => Self::Form,
            "xml" => Self::Xml,
            "rfc822" => Self::Mail,
            "html" => Self::Html,
            "csv" | "tsv" | "tab-separated-values" => Self::Table,
            "yaml" | "toml" | "javascript" | "graphql" | "sql" => Self::Text,
            "mixed-replace" | "byteranges" => Self::Binary,
            _ if top == "multipart" => Self::Multipart,
            _ if top == "text" => Self::Text,
            _ => Self::Binary,
        }
    }

    /// Whether a body in this format is a series of events, even if its length is known.
    pub fn is_stream(self) -> bool {
        matches!(self, Self::Events | Self::JsonLines)
    }
}

/// The label that a file's name suggests, or nothing.
pub fn content_type_of(path: &Path) -> &'static str {
    match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("csv" | "tsv") => "text/csv",
        Some("xml" | "svg") => "application/xml",
        Some("html" | "htm") => "text/html",
        _ => "",
    }
}

/// The type and subtype, in lower case.
pub(super) fn essence(content_type: &str) -> CompactString {
    let mut essence = CompactString::from(content_type.split(';').next().unwrap_or_default().trim());
    essence.make_ascii_lowercase();
    essence
}

/// The value of `name` among the parameters of a header such as `Content-Type` or `Content-Disposition`.
pub(super) fn parameter<'a>(header: &'a str, name: &str) -> Option<&'a str> {
    let mut rest = header;
    loop {
        let (key, after) = rest.split_once(';')?.1.split_once('=')?;
        let (value, after) = match after.trim_start().strip_prefix('"') {
            Some(quoted) => quoted.split_once('"')?,
            None => after.split_at(after.find(';').unwrap_or(after.len())),
        };
        if key.rsplit(';').next()?.trim().eq_ignore_ascii_case(name) {
            return Some(value.trim());
        }
        rest = after;
    }
}
