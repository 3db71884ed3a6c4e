//! The protocols of agents, each a small description over the one walk.
//!
//! A protocol only marks the positions that are not plain text. Whatever it does not name is inspected, so
//! a new field or an unknown route hides nothing.

pub(crate) mod artifacts;
pub(crate) mod node;
pub(crate) mod offsets;
mod parts;
mod refusal;
mod sealed;
mod storage;
mod tables;

use std::{collections::HashMap, sync::LazyLock};

use serde::Deserialize;
use serde_json::value::RawValue;
use tiktoken_rs::tokenizer::{Tokenizer, get_tokenizer};

pub use self::{offsets::Documents, refusal::Refusal, sealed::SealedBlock, storage::Storage};
use crate::{Marks, marks::expand};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Protocol {
    /// Any other API.
    Plain,
    /// OpenAI Chat Completions.
    Chat,
    /// OpenAI Responses and Realtime.
    Responses,
    /// OpenAI Embeddings and Completions, which take token ids.
    Embeddings {
        knows_vocabulary: bool,
    },
    /// Anthropic Messages.
    Anthropic,
    Gemini,
    Mcp,
    A2aRpc,
    A2aRest,
}

/// How each protocol's JSON-RPC methods start.
const A2A_METHODS: [&str; 12] = [
    "SendMessage",
    "SendStreaming",
    "GetTask",
    "ListTask",
    "CancelTask",
    "SubscribeTo",
    "CreateTask",
    "DeleteTask",
    "GetExtended",
    "message/",
    "agent/",
    "tasks/",
];
const MCP_METHODS: [&str; 10] = [
    "initialize",
    "ping",
    "server/",
    "tools/",
    "resources/",
    "prompts/",
    "completion/",
    "logging/",
    "notifications/",
    "subscriptions/",
];

/// The fields that tell protocols apart.
#[derive(Deserialize, Default)]
struct Envelope<'a> {
    jsonrpc: Option<String>,
    method: Option<String>,
    model: Option<String>,
    #[serde(borrow)]
    id: Option<&'a RawValue>,
}

impl Protocol {
    /// Whether a model reads the request's turns, and answers them.
    pub fn is_model(self) -> bool {
        matches!(self, Self::Chat | Self::Responses | Self::Anthropic | Self::Gemini)
    }

    const ALL: [Self; 10] = [
        Self::Plain,
        Self::Chat,
        Self::Responses,
        Self::Embeddings { knows_vocabulary: false },
        Self::Embeddings { knows_vocabulary: true },
        Self::Anthropic,
        Self::Gemini,
        Self::Mcp,
        Self::A2aRpc,
        Self::A2aRest,
    ];

    /// A route alone is not enough: a partner's `/messages` or `/responses` must not get a model's exemptions.
    pub fn of(path: &str, has_header: impl Fn(&str) -> bool, body: &[u8]) -> Self {
        let (path, mentions) =
            (path.trim_end_matches('/'), |key: &str| memchr::memmem::find(body, key.as_bytes()).is_some());
        let is_below = |route: &str| path.ends_with(route) || path.contains(&format!("{route}/"));
        let is_model_api = || is_below("/v1/messages") || is_below("/v1/responses") || mentions("\"model\"");
        let last = path.rsplit('/').next().unwrap_or_default();
        match last.rsplit_once(':').map_or(last, |(_, verb)| verb) {
            "completions" if path.ends_with("/chat/completions") => Self::Chat,
            "completions" | "embeddings" => {
                let model = Envelope::of(body).model.unwrap_or_default();
                Self::Embeddings { knows_vocabulary: get_tokenizer(&model) == Some(Tokenizer::Cl100kBase) }
            }
            "generateContent"
            | "streamGenerateContent"
            | "countTokens"
            | "embedContent"
            | "batchEmbedContents" => Self::Gemini,
            "rawPredict" | "streamRawPredict" | "invoke" if mentions("\"anthropic_version\"") => {
                Self::Anthropic
            }
            "send" | "stream" if last.starts_with("message:") => Self::A2aRest,
            _ if is_below("/messages")
                && (has_header("anthropic-version") || (is_model_api() && mentions("\"messages\""))) =>
            {
                Self::Anthropic
            }
            _ if (is_below("/responses") || last == "realtime") && (body.is_empty() || is_model_api()) => {
                Self::Responses
            }
            _ if mentions("\"jsonrpc\"")
                && let Some(protocol) = Envelope::of(body).json_rpc() =>
            {
                protocol
            }
            _ if has_header("mcp-protocol-version") || has_header("mcp-session-id") => Self::Mcp,
            _ if has_header("a2a-version") => Self::A2aRest,
            _ => Self::Plain,
        }
    }

    pub fn marks(self) -> &'static Marks {
        static MARKS: LazyLock<HashMap<Protocol, Marks>> = LazyLock::new(|| {
            let marks = |protocol| {
                let rows = tables::of(protocol).into_iter().flatten();
                Marks::of(rows.flat_map(|(pattern, mark)| {
                    expand(pattern).into_iter().map(|selector| (selector, *mark))
                }))
            };
            Protocol::ALL.into_iter().map(|protocol| (protocol, marks(protocol))).collect()
        });
        &MARKS[&self]
    }

    pub fn cites_in_requests(self) -> bool {
        matches!(self, Self::Anthropic | Self::Responses)
    }

    /// Whether a reply may need a walk though it has no mask: to note what it signs, or to move its citations.
    pub fn has_state(self) -> bool {
        !matches!(self, Self::Plain | Self::Chat | Self::Embeddings { .. } | Self::A2aRest)
    }

    /// Whether the reply to this request is an A2A agent card, which names the URLs that a client calls next.
    pub fn asks_for_card(self, path: &str, body: &[u8]) -> bool {
        let by_method = || {
            Envelope::of(body)
                .method
                .is_some_and(|method| method.contains("Extended") && method.ends_with("Card"))
        };
        let routes = [
            "/.well-known/agent-card.json",
            "/.well-known/agent.json",
            "/extendedAgentCard",
            "/agent/authenticatedExtendedCard",
            "/v1/card",
        ];
        routes.iter().any(|route| path.ends_with(route)) || (self == Self::A2aRpc && by_method())
    }
}

impl<'a> Envelope<'a> {
    fn of(body: &'a [u8]) -> Self {
        serde_json::from_slice(body).unwrap_or_default()
    }

    fn json_rpc(&self) -> Option<Protocol> {
        let starts = |starts: &[&str]| {
            self.method.as_deref().is_some_and(|method| starts.iter().any(|start| method.starts_with(start)))
        };
        match self.jsonrpc {
            Some(_) if starts(&A2A_METHODS) => Some(Protocol::A2aRpc),
            // A message without a method answers a server's question.
            Some(_) if starts(&MCP_METHODS) || self.method.is_none() => Some(Protocol::Mcp),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_partners_route_of_the_same_name_is_plain() {
        let of = |path, body: &str| Protocol::of(path, |_| false, body.as_bytes());
        assert_eq!(of("/v1/messages", r#"{"model":"m","messages":[]}"#), Protocol::Anthropic);
        assert_eq!(of("/v1/messages", r#"{"to":"x"}"#), Protocol::Plain);
        assert_eq!(of("/surveys/7/responses", r#"{"input":[{"name":"x"}]}"#), Protocol::Plain);
        assert_eq!(of("/notes", r#"{"text":"jsonrpc"}"#), Protocol::Plain);
    }
}
