//! Compiles the settings for asking a subject: the consent page and the webhook.

use base64::{Engine, prelude::BASE64_STANDARD};
use http::Uri;
use maskgate_schemas::Personal;
use toml::Spanned;

use super::{compile::address, error::Mistake, file, keys::Reader};
use crate::{
    policy::{ConsentPage, Origin, Webhook},
    upstream::Line,
};

const MIN_SECRET_BYTES: usize = 16;

pub(super) fn page(listen: &file::Listen) -> Result<Option<ConsentPage>, Mistake> {
    let Some(written) = &listen.consent else {
        let fix = "nothing serves this URL; add `consent = \"127.0.0.1:8782\"` to `[listen]`";
        return listen.public_url.as_ref().map_or(Ok(None), |url| Err(Mistake::at(url, fix)));
    };
    let address = address(&listen.consent, 8782)?;
    if listen.public_url.is_none() && !address.ip().is_loopback() {
        return Err(Mistake::at(written, "add the `public_url` at which people reach this listener"));
    }
    Ok(Some(ConsentPage { address, public_url: listen.public_url.as_ref().map(public_url).transpose()? }))
}

pub(super) fn webhook(written: &file::Webhook, reader: &Reader<'_>) -> Result<Webhook, Mistake> {
    let secret = reader.read(&written.url, "secret", (&written.secret_env, &written.secret_file))?;
    Ok(Webhook {
        url: url(&written.url)?.0,
        key: secret.map(|secret| key(&secret, &written.url)).transpose()?,
        line: Line { roots: reader.roots(written.ca_file.as_ref())?, may_be_private: true },
    })
}

fn public_url(written: &Spanned<String>) -> Result<String, Mistake> {
    match url(written)? {
        (_, origin) if !origin.is_tls && !origin.is_loopback() => {
            Err(Mistake::at(written, "whoever reads a link can decide for its subject; use https"))
        }
        _ if written.get_ref().contains(['?', '#']) => {
            Err(Mistake::at(written, "a link's secret is appended to this URL; end it with its path"))
        }
        _ => Ok(written.get_ref().trim_end_matches('/').to_owned()),
    }
}

fn url(written: &Spanned<String>) -> Result<(Uri, Origin), Mistake> {
    let parsed = written.get_ref().parse().ok().and_then(|uri| Origin::of(&uri).map(|origin| (uri, origin)));
    parsed.ok_or_else(|| Mistake::at(written, "write a whole URL, such as \"https://app.example/maskgate\""))
}

/// Standard Webhooks writes a key as `whsec_` and base64. Any other secret is the key itself.
fn key(secret: &Personal, place: &Spanned<String>) -> Result<Vec<u8>, Mistake> {
    let key = match secret.reveal().strip_prefix("whsec_") {
        Some(encoded) => BASE64_STANDARD
            .decode(encoded)
            .map_err(|_| Mistake::at(place, "the secret starts with `whsec_`, so the rest must be base64"))?,
        None => secret.reveal().into(),
    };
    let fix =
        format!("this webhook's secret could be guessed; give it at least {MIN_SECRET_BYTES} random bytes");
    (key.len() >= MIN_SECRET_BYTES).then_some(key).ok_or_else(|| Mistake::at(place, fix))
}
