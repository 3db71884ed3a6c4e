//! Proves to a recipient that a request came through the gateway, with an RFC 9421 signature.

use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use http::{HeaderMap, Request};
use jiff::Timestamp;
use maskgate_store::{Attested, HmacKey};
use sha2::{Digest, Sha256};
use tower::BoxError;

const LABEL: &str = "maskgate";
const ATTESTATION: &str = "maskgate-attestation";
const CONTENT_DIGEST: &str = "content-digest";

pub fn sign(
    request: &mut Request<Bytes>,
    attested: Attested,
    key: &HmacKey,
    now: Timestamp,
) -> Result<(), BoxError> {
    let digest = format!("sha-256=:{}:", BASE64_STANDARD.encode(Sha256::digest(request.body())));
    request.headers_mut().insert(CONTENT_DIGEST, digest.try_into()?);
    request.headers_mut().insert(ATTESTATION, attested.id().to_string().try_into()?);

    let covered = covered(request)?;
    let names: Vec<_> = covered.iter().map(|(name, _)| format!("\"{name}\"")).collect();
    let (names, created, id) = (names.join(" "), now.as_second(), &key.id);
    let parameters =
        format!("({names});created={created};keyid=\"{id}\";alg=\"hmac-sha256\";tag=\"{LABEL}\"");
    let lines =
        covered.iter().map(|(name, value)| [format!("\"{name}\": ").as_bytes(), value, b"\n"].concat());
    let base: Vec<u8> =
        lines.flatten().chain(format!("\"@signature-params\": {parameters}").into_bytes()).collect();
    add_member(request.headers_mut(), "signature-input", &parameters)?;
    add_member(request.headers_mut(), "signature", &format!(":{}:", BASE64_STANDARD.encode(key.sign(&base))))
}

fn covered(request: &Request<Bytes>) -> Result<Vec<(&'static str, Vec<u8>)>, BoxError> {
    let uri = request.uri();
    let mut covered = vec![
        ("@method", request.method().as_str().into()),
        ("@authority", uri.authority().ok_or("its URL has no host")?.as_str().into()),
        ("@path", uri.path().into()),
        ("@query", format!("?{}", uri.query().unwrap_or_default()).into()),
    ];
    for name in ["content-type", "content-encoding", CONTENT_DIGEST, ATTESTATION] {
        let lines: Vec<_> =
            request.headers().get_all(name).into_iter().map(|line| line.as_bytes().trim_ascii()).collect();
        covered.extend((!lines.is_empty()).then(|| (name, lines.join(&b", "[..]))));
    }
    Ok(covered)
}

/// The agent's own signatures stay, but not one with this label, as that of a gateway before this one has.
fn add_member(headers: &mut HeaderMap, name: &'static str, value: &str) -> Result<(), BoxError> {
    let own = format!("{LABEL}={value}");
    let members =
        headers.get_all(name).into_iter().flat_map(|line| line.as_bytes().split(|&byte| byte == b','));
    let others = members.filter(|member| !member.trim_ascii().starts_with(&own.as_bytes()[..=LABEL.len()]));
    let line = others.chain([own.as_bytes()]).collect::<Vec<_>>().join(&b',');
    headers.insert(name, line.try_into()?);
    Ok(())
}
