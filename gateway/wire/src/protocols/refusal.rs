//! A refusal in the shape that a protocol's clients show, with a status that they do not retry.

use serde_json::{Value, json};

use super::{Envelope, Protocol};

/// Outside the ranges that JSON-RPC, MCP and A2A reserve.
const JSON_RPC_CODE: i32 = -31403;

pub struct Refusal<'a> {
    pub status: u16,
    pub code: &'a str,
    pub message: &'a str,
}

impl Protocol {
    /// The status and body that answer `request`, or `None` if this protocol has no shape of its own.
    pub fn refusal(
        self,
        request: &[u8],
        Refusal { status, code, message }: Refusal<'_>,
    ) -> Option<(u16, Value)> {
        // A challenge for proxy credentials means nothing under another status, and nor does a wish to retry later.
        let or = |own: u16| if matches!(status, 407 | 429 | 500..) { status } else { own };
        let sdk_error = json!({"message": message, "type": code, "code": code, "param": null});
        let google = |details: Value| json!({"error": {"code": status, "message": message, "status": google_status(status), "details": details}});
        let json_rpc = || {
            let id = Envelope::of(request).id.and_then(|id| serde_json::from_str::<Value>(id.get()).ok());
            json!({"jsonrpc": "2.0", "id": id, "error": {"code": JSON_RPC_CODE, "message": message, "data": {"code": code}}})
        };
        Some(match self {
            Self::Plain => return None,
            Self::Chat | Self::Embeddings { .. } => (status, json!({"error": sdk_error})),
            // Codex sends a request six times for any other status.
            Self::Responses => (or(400), json!({"type": "error", "status": or(400), "error": sdk_error})),
            // Claude Code sends it again for 400, 403 and 422.
            Self::Anthropic => (
                or(451),
                json!({"type": "error", "error": {"type": code, "message": message, "details": {"error_code": code}}}),
            ),
            Self::Gemini => (status, google(json!([]))),
            // 401 would start OAuth, and 400 a search for an older version.
            Self::Mcp => (or(403), json_rpc()),
            Self::A2aRpc => (if status == 407 { status } else { 200 }, json_rpc()),
            // Its clients show the message only beside a reason that they know.
            Self::A2aRest => {
                let info = json!({"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": "UNSUPPORTED_OPERATION", "domain": "a2a-protocol.org"});
                let mut error = google(json!([info]));
                // Those of version 0.3 look here.
                (error["type"], error["message"]) = ("UnsupportedOperationError".into(), message.into());
                (status, error)
            }
        })
    }
}

fn google_status(status: u16) -> &'static str {
    match status {
        401 | 407 => "UNAUTHENTICATED",
        403 => "PERMISSION_DENIED",
        429 => "RESOURCE_EXHAUSTED",
        500.. => "UNAVAILABLE",
        _ => "INVALID_ARGUMENT",
    }
}
