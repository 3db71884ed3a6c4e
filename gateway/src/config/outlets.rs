//! Compiles the settings by which the gateway reaches people: the consent page, the webhook and checkpoints.

use std::time::Duration;

use base64::{Engine, prelude::BASE64_STANDARD};
use http::Uri;
use maskgate_schemas::Personal;

use super::{
    Spanned,
    compile::{address, duration},
    error::Mistake,
    file,
    keys::{Reader, Secrets},
};
use crate::{
    policy::{Checkpoints, ConsentPage, Origin, Webhook},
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
        line: Line::own(reader.roots(written.ca_file.as_ref())?),
    })
}

pub(super) fn checkpoints(
    table: &Spanned<file::Checkpoints>,
    reader: &Reader<'_>,
) -> Result<Checkpoints, Mistake> {
    let written = table.get_ref();
    if written.file.is_none() && written.url.is_none() {
        return Err(Mistake::at(table, "these checkpoints would go nowhere; give a `file` or a `url`"));
    }
    let file = written.file.as_ref().map(|path| reader.folder.join(path));
    if reader.secrets == Secrets::Required
        && file.as_ref().is_some_and(|path| !path.with_file_name(".").is_dir())
    {
        return Err(Mistake::at(table, "the folder of this `file` does not exist; make or mount it"));
    }
    let line = Line::own(reader.roots(written.ca_file.as_ref())?);
    Ok(Checkpoints {
        every: written.every.as_ref().map_or(Ok(Duration::from_secs(60 * 60)), duration)?,
        file,
        webhook: written.url.as_ref().map(url).transpose()?.map(|(url, _)| (url, line)),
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

pub(super) fn url(written: &Spanned<String>) -> Result<(Uri, Origin), Mistake> {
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
