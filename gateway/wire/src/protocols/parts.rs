//! The parts of a turn that hold a file, and the text parts that can take their place.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::{
    Protocol,
    node::{Fields, Node},
};
use crate::{Edit, Position, edit::changed, formats::base64};

const NAMES: [&str; 5] = ["filename", "file.filename", "file.name", "title", "inlineData.displayName"];
/// What a text part takes over from the part that it replaces.
const KEPT: [&str; 4] = ["cache_control", "prompt_cache_breakpoint", "metadata", "annotations"];
const KEPT_BY_DOCUMENT: [&str; 4] = ["cache_control", "citations", "context", "title"];

/// Where a protocol has parts, and where a part has its file.
struct Layout {
    parts: &'static [&'static str],
    files: &'static [&'static str],
    /// The files that stand where no text is taken.
    fixed: &'static [&'static str],
}

struct FilePart<'a> {
    node: Node<'a>,
    fields: Fields<'a>,
    bytes: Vec<u8>,
}

impl Protocol {
    /// The position of each file in `body` that this protocol describes.
    pub(crate) fn positions(self, body: &[u8]) -> HashMap<Vec<u8>, Position> {
        let request = Node::root(str::from_utf8(body).unwrap_or_default()).fields();
        let parts = self.file_parts(&request).into_iter().map(|FilePart { fields, bytes, .. }| {
            (bytes, Position::Part(NAMES.iter().find_map(|path| fields.get(path))))
        });
        // Of a file that is there twice, the first name counts: later turns must not change earlier ones.
        let fixed = self.layout().fixed.iter().flat_map(|path| request.all(path)).filter_map(decoded);
        parts.rev().chain(fixed.map(|bytes| (bytes, Position::Fixed))).collect()
    }

    /// `body` with a text part for each part whose file has a text, if any has.
    pub(crate) fn with_text_parts(self, body: &[u8], texts: &HashMap<&[u8], &str>) -> Option<Vec<u8>> {
        let body = str::from_utf8(body).ok()?;
        let edits = self.file_parts(&Node::root(body).fields()).into_iter().filter_map(|part| {
            let text = texts.get(&part.bytes[..])?;
            Some(Edit::new(part.node.range(), self.text_part(&part.fields, text).to_string()))
        });
        changed(body, &edits.collect::<Vec<_>>()).map(String::into_bytes)
    }

    fn file_parts<'a>(self, request: &Fields<'a>) -> Vec<FilePart<'a>> {
        let Layout { parts, files, .. } = self.layout();
        let found = parts.iter().flat_map(|path| request.all(path)).filter_map(|node| {
            let fields = node.fields();
            let bytes = files.iter().flat_map(|path| fields.all(path)).find_map(decoded)?;
            Some(FilePart { node, fields, bytes })
        });
        let mut found: Vec<_> = found.collect();
        found.sort_by_key(|part| part.node.range().start);
        found.dedup_by(|later, first| later.node.range().start < first.node.range().end);
        found
    }

    fn text_part(self, old: &Fields<'_>, text: &str) -> Value {
        let (mut part, kept) = match self {
            // Citations count a request's documents, so one that may be cited stays a document.
            Self::Anthropic if old.get("citations.enabled") == Some(true) => {
                let source = json!({"type": "text", "media_type": "text/plain", "data": text});
                (json!({"type": "document", "source": source}), KEPT_BY_DOCUMENT)
            }
            Self::Responses => (json!({"type": "input_text", "text": text}), KEPT),
            Self::A2aRpc | Self::A2aRest if old.is("kind", &["file"]) => {
                (json!({"kind": "text", "text": text}), KEPT)
            }
            Self::Gemini | Self::A2aRpc | Self::A2aRest => (json!({"text": text}), KEPT),
            _ => (json!({"type": "text", "text": text}), KEPT),
        };
        for (name, value) in kept.into_iter().filter_map(|name| Some((name, old.get(name)?))) {
            part[name] = value;
        }
        part
    }

    fn layout(self) -> Layout {
        let of = |parts, files| Layout { parts, files, fixed: &[] };
        match self {
            Self::Chat => {
                of(&["messages.*.content.*"], &["file.file_data", "image_url.url", "input_audio.data"])
            }
            Self::Responses => Layout {
                parts: &["input.*.content.*", "input.*.output.*", "item.content.*"],
                files: &["file_data", "image_url", "audio"],
                fixed: &["input.*.output.image_url", "input.*.result", "audio"],
            },
            Self::Anthropic => Layout {
                parts: &[
                    "messages.*.content.*",
                    "messages.*.content.*.content.*",
                    "messages.*.content.*.source.content.*",
                ],
                files: &["source.data"],
                fixed: &["messages.*.content.*.content.content.source.data"],
            },
            Self::Gemini => of(&["contents.*.parts.*"], &["inlineData.data", "inline_data.data"]),
            Self::Mcp => of(&["result.content", "result.content.*"], &["data", "resource.blob"]),
            Self::A2aRpc | Self::A2aRest => of(
                &["message.parts.*", "message.content.*", "params.message.parts.*"],
                &["raw", "file.bytes", "file.fileWithBytes"],
            ),
            Self::Plain | Self::Embeddings { .. } => of(&[], &[]),
        }
    }
}

/// What a string of base64 or a data URL holds.
fn decoded(node: Node<'_>) -> Option<Vec<u8>> {
    let text: String = node.parse()?;
    let in_url = text.strip_prefix("data:").and_then(|url| url.split_once(";base64,"));
    base64::decode(in_url.map_or(text.as_str(), |(_, data)| data).as_bytes())
}
