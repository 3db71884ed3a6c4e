//! Which headers are the gateway's, which belong to one connection, and which are a recipient's credentials.

use http::{HeaderMap, HeaderName, header::CONNECTION};

pub const KEY: HeaderName = HeaderName::from_static("maskgate-key");
pub const SUBJECT: HeaderName = HeaderName::from_static("maskgate-subject");
pub const CONVERSATION: HeaderName = HeaderName::from_static("maskgate-conversation");
pub const PURPOSE: HeaderName = HeaderName::from_static("maskgate-purpose");
pub const ATTESTATION: HeaderName = HeaderName::from_static("maskgate-attestation");
pub const HOLD: HeaderName = HeaderName::from_static("maskgate-hold");
pub const NOTICE: HeaderName = HeaderName::from_static("maskgate-notice");
pub const POLICY: HeaderName = HeaderName::from_static("maskgate-policy");
pub const REFUSAL: HeaderName = HeaderName::from_static("maskgate-refusal");

const CREDENTIAL_ENDINGS: [&str; 10] = [
    "api-key",
    "apikey",
    "api-token",
    "access-token",
    "auth-token",
    "private-token",
    "security-token",
    "subscription-key",
    "csrf-token",
    "xsrf-token",
];

/// Whether a request's header is masked and forwarded, as opposed to dropped or passed untouched.
pub fn is_inspected(name: &HeaderName) -> bool {
    !ends_here(name) && !is_credential(name)
}

/// Whether a request's header is not forwarded, or is written anew.
pub fn ends_here(name: &HeaderName) -> bool {
    is_hop_by_hop(name)
        || name.as_str().starts_with("maskgate-")
        || matches!(
            name.as_str(),
            "host" | "content-length" | "accept-encoding" | "expect" | "sec-websocket-extensions"
        )
}

/// Such a header passes to the recipient untouched, so nothing is restored in one either.
pub fn is_credential(name: &HeaderName) -> bool {
    let name = name.as_str();
    matches!(
        name,
        "authorization" | "cookie" | "dpop" | "set-cookie" | "www-authenticate" | "authentication-info"
    ) || CREDENTIAL_ENDINGS.iter().any(|ending| name.ends_with(ending))
}

/// Whether the header signs more of a request than itself, so that a mask anywhere would break it.
pub fn is_signature(name: &HeaderName, value: &[u8]) -> bool {
    let schemes = ["aws4-", "sharedkey", "signature ", "goog4-", "hmac"];
    match name.as_str() {
        "authorization" => {
            schemes.iter().any(|scheme| without_scheme(value, scheme).is_some())
                || memchr::memmem::find(value, b"oauth_signature=").is_some()
        }
        name => name.split('-').any(|word| matches!(word, "signature" | "hmac")),
    }
}

pub fn is_websocket(headers: &HeaderMap) -> bool {
    list(headers, &http::header::UPGRADE).any(|protocol| protocol.eq_ignore_ascii_case("websocket"))
}

/// A digest of a body is wrong once the body changes, and would help to guess what was there.
pub fn is_body_digest(name: &HeaderName) -> bool {
    matches!(name.as_str(), "content-md5" | "digest" | "content-digest" | "repr-digest")
        || name.as_str().starts_with("x-amz-checksum-")
}

/// The headers that outlive the connection which they came on (RFC 9110, section 7.6.1).
pub fn end_to_end(headers: &HeaderMap) -> impl Iterator<Item = (&HeaderName, &http::HeaderValue)> {
    let named: Vec<&str> = list(headers, &CONNECTION).collect();
    headers.iter().filter(move |(name, _)| {
        !is_hop_by_hop(name) && !named.iter().any(|named| name.as_str().eq_ignore_ascii_case(named))
    })
}

/// The items of a comma-separated header, over all its lines.
pub fn list<'a>(headers: &'a HeaderMap, name: &HeaderName) -> impl Iterator<Item = &'a str> + use<'a> {
    let lines = headers.get_all(name).into_iter().map(|line| line.to_str().unwrap_or("?"));
    lines.flat_map(|line| line.split(',')).map(str::trim).filter(|item| !item.is_empty())
}

pub fn content_type(headers: &HeaderMap) -> &str {
    headers
        .get(http::header::CONTENT_TYPE)
        .and_then(|value| str::from_utf8(value.as_bytes()).ok())
        .unwrap_or_default()
}

/// The key in an `Authorization: Bearer` value, or else all of the value.
pub fn bare_key(value: &[u8]) -> &[u8] {
    without_scheme(value, "bearer ").unwrap_or(value)
}

pub fn without_scheme<'a>(value: &'a [u8], scheme: &str) -> Option<&'a [u8]> {
    let (start, rest) = value.split_at_checked(scheme.len())?;
    start.eq_ignore_ascii_case(scheme.as_bytes()).then(|| rest.trim_ascii())
}

fn is_hop_by_hop(name: &HeaderName) -> bool {
    name.as_str().starts_with("proxy-")
        || matches!(
            name.as_str(),
            "connection"
                | "keep-alive"
                | "te"
                | "trailer"
                | "transfer-encoding"
                | "upgrade"
                | "http2-settings"
        )
}
