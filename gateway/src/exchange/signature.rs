//! Proves to a recipient that a request came through the gateway, with an RFC 9421 signature.

use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use http::Request;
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
    let lines: String = covered.iter().map(|(name, value)| format!("\"{name}\": {value}\n")).collect();
    let signature =
        BASE64_STANDARD.encode(key.sign(format!("{lines}\"@signature-params\": {parameters}").as_bytes()));
    // These follow any of the agent's own, and of two members with one label the last counts.
    request.headers_mut().append("signature-input", format!("{LABEL}={parameters}").try_into()?);
    request.headers_mut().append("signature", format!("{LABEL}=:{signature}:").try_into()?);
    Ok(())
}

fn covered(request: &Request<Bytes>) -> Result<Vec<(&'static str, String)>, BoxError> {
    let uri = request.uri();
    let mut covered = vec![
        ("@method", request.method().to_string()),
        ("@authority", uri.authority().ok_or("its URL has no host")?.to_string()),
        ("@path", uri.path().to_owned()),
        ("@query", format!("?{}", uri.query().unwrap_or_default())),
    ];
    for name in ["content-type", CONTENT_DIGEST, ATTESTATION] {
        let lines = request.headers().get_all(name).into_iter().map(|line| line.to_str().map(str::trim));
        let lines = lines.collect::<Result<Vec<_>, _>>().map_err(|_| "a header to be signed is not ASCII")?;
        covered.extend((!lines.is_empty()).then(|| (name, lines.join(", "))));
    }
    Ok(covered)
}
