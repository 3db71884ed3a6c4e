//! The `[store]` table. It is read before the rest, which may be wrong without keeping a command from the store.

use std::{
    env, fs, io,
    path::{Path, PathBuf},
};

use anyhow::Context;
use base64::{Engine, prelude::BASE64_STANDARD};
use maskgate_store::Postgres;
use serde::Deserialize;
use zeroize::Zeroizing;

use super::{
    Spanned,
    error::Mistake,
    file,
    keys::{Reader, Secrets},
};

pub const MASTER_KEY: &str = "MASKGATE_MASTER_KEY";
const NEXT_MASTER_KEY: &str = "MASKGATE_NEXT_MASTER_KEY";

#[derive(Deserialize)]
struct OnlyStore {
    store: Option<Spanned<file::Store>>,
}

/// The database that the configuration at `path` names, if there is one and it does.
pub fn postgres(path: &Path) -> anyhow::Result<Option<Postgres>> {
    let text = match fs::read_to_string(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        text => text.with_context(|| format!("cannot read the configuration {}", path.display()))?,
    };
    let located = |mistake: Mistake| mistake.locate(path, &text);
    let OnlyStore { store } = toml::from_str(&text).map_err(|error| located(error.into()))?;
    let Some(table) = store else { return Ok(None) };
    let reader = Reader::beside(path, Secrets::Required);
    let file::Store { url_env, url_file, ca_file } = table.get_ref();
    let url = reader
        .read(&table, "url", (url_env, url_file))
        .map_err(located)?
        .context("the database has no URL")?;
    Ok(Some(Postgres {
        url: Zeroizing::new(url.reveal().to_owned()),
        tls: maskgate_certs::client_settings(&reader.roots(ca_file.as_ref()).map_err(located)?, None)?,
        master_key: key(MASTER_KEY)?.with_context(|| {
            format!("with a `[store]`, every node needs the same {MASTER_KEY}; `openssl rand -base64 32` makes one")
        })?,
        next_master_key: key(NEXT_MASTER_KEY)?,
    }))
}

/// The variables that open the store.
pub(super) fn variables(table: Option<&file::Store>) -> impl Iterator<Item = String> {
    let url = table.and_then(|table| table.url_env.as_ref()).map(|name| name.get_ref().clone());
    [MASTER_KEY, NEXT_MASTER_KEY].map(String::from).into_iter().chain(url)
}

/// The variable or file that holds the database's URL.
pub(super) fn source(file::Store { url_env, url_file, .. }: &file::Store) -> Option<PathBuf> {
    url_env.as_ref().map(|name| name.get_ref().into()).or_else(|| Some(url_file.as_ref()?.get_ref().clone()))
}

fn key(name: &str) -> anyhow::Result<Option<Zeroizing<[u8; 32]>>> {
    let text = env::var(name).ok().map(Zeroizing::new).filter(|text| !text.trim().is_empty());
    let decoded = |text: Zeroizing<String>| {
        let bytes = BASE64_STANDARD.decode(text.trim()).ok().map(Zeroizing::new);
        let key = bytes.and_then(|bytes| bytes[..].try_into().ok()).map(Zeroizing::new);
        key.with_context(|| format!("{name} must be 32 bytes in base64, as from `openssl rand -base64 32`"))
    };
    text.map(decoded).transpose()
}
