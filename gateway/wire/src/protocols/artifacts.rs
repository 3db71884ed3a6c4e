//! An A2A task stores each streamed piece of an artifact as a part, so a mask may lie across several.

use super::node::Node;
use crate::{Edit, Place, Visitor, edit::changed, stream::Nesting};

const PARTS: [&str; 4] = [
    "artifacts.*.parts",
    "task.artifacts.*.parts",
    "result.artifacts.*.parts",
    "result.task.artifacts.*.parts",
];

/// Visits each artifact's text as the stream that it was, and returns `json` if the visitor edited any.
pub(crate) fn walk_joined(json: &str, visitor: &mut dyn Visitor) -> Option<String> {
    json.contains("\"artifacts\"").then_some(())?;
    let (top, place) = (Node::root(json).fields(), Place::loose());
    let mut edits = Vec::new();
    for parts in PARTS.iter().flat_map(|path| top.all(path)) {
        let texts: Vec<_> = parts
            .items()
            .into_iter()
            .flat_map(|part| part.fields().all("text"))
            .filter_map(|node| Some((node, node.parse::<String>()?)))
            .collect();
        let mut joined = Nesting::default();
        let fed: Vec<_> = (1..)
            .zip(&texts)
            .map(|(count, (_, text))| joined.feed(visitor, &place, text, count == texts.len()))
            .collect();
        if fed.len() > 1 && fed.iter().any(|fed| fed.is_edited) {
            edits.extend(texts.iter().zip(fed).map(|((node, _), fed)| {
                Edit::new(node.range(), serde_json::Value::from(fed.text).to_string())
            }));
        }
    }
    edits.sort_by_key(|edit| edit.range.start);
    changed(json, &edits)
}
