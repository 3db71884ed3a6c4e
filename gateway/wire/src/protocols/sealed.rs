//! The blocks of a request that its recipient signed or encrypted, and taking them out of it.

use super::{
    Protocol,
    node::{Fields, Node},
};
use crate::{Edit, Place, splice};

/// What Gemini takes in place of a signature that is missing.
const NO_THOUGHT_SIGNATURE: &str = "\"skip_thought_signature_validator\"";
/// An Anthropic message must not be empty.
const EMPTY_MESSAGE: &str = r#"{"type":"text","text":"(omitted)"}"#;

pub struct SealedBlock {
    pub texts: Vec<String>,
    /// If its signature also covers what came before it: how many turns that is. See [`Protocol::turn`].
    pub bound_to: Option<usize>,
    pub is_droppable: bool,
}

struct Found<'a> {
    block: SealedBlock,
    node: Node<'a>,
    /// The array that it is an item of.
    array: Option<Node<'a>>,
}

impl Protocol {
    pub fn sealed_blocks(self, body: &[u8]) -> Vec<SealedBlock> {
        self.find(body).into_iter().map(|found| found.block).collect()
    }

    /// `body` without the blocks whose places in [`Self::sealed_blocks`] are `true` in `dropped`. Fails if
    /// it does not have those blocks.
    pub fn without_blocks(self, body: &[u8], dropped: &[bool]) -> Option<Vec<u8>> {
        let body = str::from_utf8(body).ok()?;
        let found = Some(self.find(body.as_bytes())).filter(|found| found.len() == dropped.len())?;
        let gone: Vec<_> = found
            .iter()
            .zip(dropped)
            .filter_map(|(found, &is_dropped)| is_dropped.then_some(found))
            .collect();
        let groups =
            gone.chunk_by(|a, b| a.array.is_some() && a.array.map(Node::range) == b.array.map(Node::range));
        let edits = groups.map(|group| {
            let Some(array) = group[0].array else {
                return Edit::new(group[0].node.range(), NO_THOUGHT_SIGNATURE);
            };
            let is_kept = |item: &Node<'_>| {
                group.binary_search_by_key(&item.range().start, |gone| gone.node.range().start).is_err()
            };
            let kept: Vec<_> = array.items().into_iter().filter(is_kept).map(|item| item.raw).collect();
            let items = if kept.is_empty() && self == Self::Anthropic {
                EMPTY_MESSAGE.to_owned()
            } else {
                kept.join(",")
            };
            Edit::new(array.range(), format!("[{items}]"))
        });
        Some(splice(body, &edits.collect::<Vec<_>>()).into_bytes())
    }

    /// The turn that `place` belongs to, if signatures cover it: 0 for the system prompt and the tools, and
    /// then one for each message.
    pub fn turn(self, place: &Place<'_>) -> Option<usize> {
        match (self, place.top) {
            (Self::Anthropic, "system" | "tools") => Some(0),
            (Self::Anthropic, "messages") => {
                place.indexes.as_slice().first().map(|&index| index as usize + 1)
            }
            _ => None,
        }
    }

    fn find(self, body: &[u8]) -> Vec<Found<'_>> {
        let signs: &[&str] = match self {
            Self::Anthropic => &["\"signature\"", "encrypted_", "redacted_thinking"],
            Self::Responses => &["encrypted_content", "summary_text", "\"fingerprint\""],
            Self::Gemini => &["thoughtSignature", "thought_signature"],
            Self::Mcp | Self::A2aRpc => &["\"cursor\"", "requestState", "pageToken"],
            _ => &[],
        };
        if !signs.iter().any(|sign| memchr::memmem::find(body, sign.as_bytes()).is_some()) {
            return Vec::new();
        }
        let request = Node::root(str::from_utf8(body).unwrap_or_default()).fields();
        match self {
            Self::Anthropic => (1..)
                .zip(request.all("messages.*"))
                .flat_map(|(turn, message)| anthropic(turn, message))
                .collect(),
            Self::Responses => request.all("input").into_iter().flat_map(responses).collect(),
            Self::Gemini => {
                let parts = request.all("contents.*.parts.*").into_iter().map(Node::fields);
                let signatures = parts
                    .flat_map(|part| [part.all("thoughtSignature"), part.all("thought_signature")].concat());
                signatures.map(|node| Found::new(node, None, Vec::from_iter(node.parse()), true)).collect()
            }
            _ => request
                .all("params")
                .into_iter()
                .map(|node| {
                    Found::new(
                        node,
                        None,
                        texts(&node.fields(), &["cursor", "requestState", "pageToken"]),
                        false,
                    )
                })
                .collect(),
        }
    }
}

fn anthropic(turn: usize, message: Node<'_>) -> Vec<Found<'_>> {
    let Some(&content) = message.fields().all("content").first() else { return Vec::new() };
    let blocks = content.items().into_iter().filter_map(|node| {
        let fields = node.fields();
        if !fields.is("type", &["thinking", "redacted_thinking", "compaction"]) {
            let texts = texts(
                &fields,
                &["content.*.encrypted_content", "content.encrypted_stdout", "citations.*.encrypted_index"],
            );
            return (!texts.is_empty()).then(|| Found::new(node, None, texts, false));
        }
        let mut found = Found::new(
            node,
            Some(content),
            texts(&fields, &["thinking", "signature", "data", "content", "encrypted_content"]),
            true,
        );
        // A compaction stands for the turns before it, which the client no longer sends.
        found.block.bound_to = (!fields.is("type", &["compaction"])).then_some(turn);
        Some(found)
    });
    blocks.collect()
}

fn responses(input: Node<'_>) -> Vec<Found<'_>> {
    let items = input.items().into_iter().filter_map(|node| {
        let fields = node.fields();
        let texts = texts(&fields, &["encrypted_content", "fingerprint", "summary.*.text"]);
        (!texts.is_empty())
            .then(|| Found::new(node, Some(input), texts, fields.is("type", &["reasoning", "compaction"])))
    });
    items.collect()
}

fn texts(fields: &Fields<'_>, paths: &[&str]) -> Vec<String> {
    let strings = paths.iter().flat_map(|path| fields.all(path)).filter_map(Node::parse::<String>);
    strings.filter(|text| !text.is_empty()).collect()
}

impl<'a> Found<'a> {
    fn new(node: Node<'a>, array: Option<Node<'a>>, texts: Vec<String>, is_droppable: bool) -> Self {
        Self { block: SealedBlock { texts, bound_to: None, is_droppable }, node, array }
    }
}
