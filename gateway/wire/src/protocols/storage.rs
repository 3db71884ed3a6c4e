//! Model APIs that keep what they are sent, always or unless the request says `"store": false`.

use memchr::memmem;

use super::{
    Protocol,
    node::{Fields, Node},
};
use crate::{Edit, splice};

/// A request with one of these builds on what is stored, and the next one will build on it.
const CHAINS: [&str; 2] = ["previous_response_id", "previous_interaction_id"];
/// The ends of providers' hosts, and their collections that exist to keep things.
const STORES: [(&str, &[&str]); 4] = [
    (".openai.com", OPENAI_STORES),
    (".openai.azure.com", OPENAI_STORES),
    (".anthropic.com", &["files", "memory_stores"]),
    ("generativelanguage.googleapis.com", &["cachedContents", "corpora", "fileSearchStores", "files"]),
];
const OPENAI_STORES: &[&str] =
    &["assistants", "conversations", "files", "threads", "uploads", "vector_stores"];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Storage {
    Off,
    /// [`Storage::switch_off`] breaks nothing that the request shows.
    Optional,
    Needed,
}

impl Storage {
    pub fn of(protocol: Protocol, host: &str, path: &str, body: &[u8]) -> Self {
        let path = path.trim_end_matches('/');
        if !body.is_empty() && is_store(host, path) {
            return Self::Needed;
        }
        let keeps_state = (protocol == Protocol::Responses && path.ends_with("/responses"))
            || path.ends_with("/v1beta/interactions")
            || (host.ends_with(".googleapis.com") && path.ends_with("/interactions"));
        // OpenAI's chat completions follow a project's setting. Other servers may reject the field.
        let is_on_by_default = keeps_state || host.ends_with(".openai.com");
        let may_store = || {
            // A search for the whole name would stop at every word with two of its letters.
            let ends_name = |at: usize| body[..at].ends_with(b"\"stor");
            let escapes_letter = |at: usize| matches!(body[at..], [_, _, _, _, b'6' | b'7', ..]);
            is_on_by_default
                || memmem::find_iter(body, b"e\"").any(ends_name)
                || memmem::find_iter(body, br"\u00").any(escapes_letter)
        };
        if !(keeps_state || (protocol == Protocol::Chat && may_store())) {
            return Self::Off;
        }
        let root = Node::root(str::from_utf8(body).unwrap_or_default());
        let fields = root.fields();
        let has = |name: &str| fields.all(name).iter().any(|node| node.raw != "null");
        match fields.get::<bool>("store") {
            _ if body.is_empty() => Self::Off,
            // Its items are added to that conversation, whatever `store` says.
            _ if keeps_state && has("conversation") => Self::Needed,
            Some(false) => Self::Off,
            Some(true) if keeps_state => Self::Needed,
            None if !is_on_by_default && !has("store") => Self::Off,
            _ if keeps_state && (CHAINS.into_iter().any(has) || refers_to_stored(&fields)) => Self::Needed,
            _ if root.raw.starts_with('{') => Self::Optional,
            _ => Self::Needed,
        }
    }

    /// `body`, a JSON object, with `"store": false` and every other byte as it was.
    pub fn switch_off(body: &[u8]) -> Option<Vec<u8>> {
        let text = str::from_utf8(body).ok()?;
        let root = Node::root(text);
        let (start, rest) = (root.range().start + 1, root.raw.strip_prefix('{')?);
        let edit = match root.fields().all("store").first() {
            Some(store) => Edit::new(store.range(), "false"),
            None if rest.trim_ascii() == "}" => Edit::new(start..start, "\"store\":false"),
            None => Edit::new(start..start, "\"store\":false,"),
        };
        Some(splice(text, &[edit]).into_bytes())
    }
}

fn is_store(host: &str, path: &str) -> bool {
    let mut stores = STORES.iter().filter(|(end, _)| host.ends_with(end)).flat_map(|(_, stores)| *stores);
    stores.any(|store| path.split('/').any(|step| step == *store))
        && !path.ends_with("/search")
        && !path.ends_with(":query")
}

/// Whether the reply is fetched later, or the history names items that only the provider has.
fn refers_to_stored(fields: &Fields<'_>) -> bool {
    let is_reference = |item: Fields<'_>| {
        let has = |name| item.get::<String>(name).is_some();
        item.is("type", &["item_reference"])
            || (has("id") && !has("type") && !has("role"))
            || (item.is("type", &["reasoning"]) && !has("encrypted_content"))
    };
    fields.get("background") == Some(true)
        || fields.all("input.*").into_iter().map(Node::fields).any(is_reference)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_openai_stores_a_chat_that_does_not_ask_for_it() {
        let of = |host| Storage::of(Protocol::Chat, host, "/v1/chat/completions", br#"{"model":"m"}"#);
        assert_eq!((of("api.openai.com"), of("api.mistral.ai")), (Storage::Optional, Storage::Off));
    }

    #[test]
    fn a_providers_own_stores_are_written_to_but_for_a_search() {
        for (host, path, storage) in [
            ("api.openai.com", "/v1/conversations/conv_1/items", Storage::Needed),
            ("api.openai.com", "/v1/assistants", Storage::Needed),
            ("shop.openai.azure.com", "/openai/threads/runs", Storage::Needed),
            ("api.anthropic.com", "/v1/files", Storage::Needed),
            ("generativelanguage.googleapis.com", "/v1beta/cachedContents", Storage::Needed),
            ("api.openai.com", "/v1/vector_stores/vs_1/search", Storage::Off),
            ("api.openai.com", "/v1/moderations", Storage::Off),
            ("helpdesk.example", "/v1/conversations", Storage::Off),
        ] {
            assert_eq!(Storage::of(Protocol::Plain, host, path, b"{}"), storage, "{host}{path}");
            assert_eq!(Storage::of(Protocol::Plain, host, path, b""), Storage::Off);
        }
    }
}
