//! Compiles the listeners' TLS, and the certificates of agents and toward recipients.

use std::{net::SocketAddr, path::PathBuf, sync::Arc};

use maskgate_certs::Identity;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Spanned, compile::address, error::Mistake, file, keys::Reader};
use crate::policy::{Destination, ListenerTls, Port, Served, Tls};

/// Each listener that is not on loopback needs its table.
#[derive(Deserialize, JsonSchema, Default)]
#[serde(deny_unknown_fields)]
pub struct TlsTables {
    proxy: Option<TlsTable>,
    admin: Option<TlsTable>,
    consent: Option<TlsTable>,
}

#[derive(Deserialize, JsonSchema, Default)]
#[serde(deny_unknown_fields)]
struct TlsTable {
    /// The certificate chain, in PEM.
    cert_file: Option<Spanned<PathBuf>>,
    key_file: Option<Spanned<PathBuf>>,
    /// The CA that signs agents' certificates. Only the proxy takes one.
    client_ca_file: Option<Spanned<PathBuf>>,
    /// Something in front of this listener ends TLS, so it may speak plain HTTP.
    ends_in_front: Option<Spanned<bool>>,
}

pub(super) fn listeners(file: &file::File, reader: &Reader<'_>) -> Result<ListenerTls, Mistake> {
    let (listen, tables) = (&file.listen, &file.tls);
    Ok(ListenerTls([
        listener(Port::Proxy, &listen.proxy, &tables.proxy, reader)?,
        listener(Port::Admin, &listen.admin, &tables.admin, reader)?,
        listener(Port::Consent, &listen.consent, &tables.consent, reader)?,
    ]))
}

fn listener(
    port: Port,
    written: &Option<Spanned<String>>,
    table: &Option<TlsTable>,
    reader: &Reader<'_>,
) -> Result<Tls, Mistake> {
    let (name, empty) = (port.name(), TlsTable::default());
    let TlsTable { cert_file, key_file, client_ca_file, ends_in_front } = table.as_ref().unwrap_or(&empty);
    let files = pair(cert_file, key_file, "")?;
    if let Some(ca) = client_ca_file.as_ref().filter(|_| files.is_none() || port != Port::Proxy) {
        let fix =
            "only `[tls.proxy]` with a `cert_file` asks for client certificates; add that, or remove this";
        return Err(Mistake::at(ca, fix));
    }
    match (files, ends_in_front.as_ref().filter(|is_so| *is_so.get_ref())) {
        (Some(_), Some(in_front)) => {
            Err(Mistake::at(in_front, "with a `cert_file`, TLS ends here; remove one of the two"))
        }
        (Some((cert, _)), None) if port == Port::Consent && written.is_none() => {
            Err(Mistake::at(cert, "the consent page is off; set `listen.consent`, or remove this"))
        }
        (Some(files), None) => served(files, client_ca_file, reader).map(Tls::Here),
        (None, Some(_)) => Ok(Tls::InFront),
        (None, None) => match written {
            Some(place) if !is_loopback(address(written, 0)?) => Err(Mistake::at(
                place,
                format!(
                    "keys and personal data would cross the network in clear; under `[tls.{name}]`, give a \
                     `cert_file` and a `key_file`, or say `ends_in_front = true`"
                ),
            )),
            _ => Ok(Tls::Off),
        },
    }
}

fn served(
    files: Files<'_>,
    client_ca: &Option<Spanned<PathBuf>>,
    reader: &Reader<'_>,
) -> Result<Option<Served>, Mistake> {
    let Some(identity) = identity(files, reader)? else { return Ok(None) };
    let clients = client_ca.as_ref().map(|path| reader.roots(Some(path))).transpose()?;
    let settings = identity.server_settings(clients.as_ref()).map_err(|error| Mistake::at(files.0, error))?;
    Ok(Some(Served { settings: Arc::new(settings), expires: identity.expires }))
}

/// The name that an agent's certificate must bear.
pub(super) fn agent(file: &file::File, agent: &file::Agent) -> Result<Option<String>, Mistake> {
    let Some(name) = &agent.certificate else { return Ok(None) };
    if file.tls.proxy.as_ref().is_none_or(|table| table.client_ca_file.is_none()) {
        return Err(Mistake::at(name, "no certificate could be checked; give `tls.proxy.client_ca_file`"));
    }
    let mut namesakes = file.agents.values().filter(|other| other.certificate == agent.certificate);
    if !agent.has_key() && namesakes.nth(1).is_some() {
        return Err(Mistake::at(name, "another agent has the same certificate; give each a key too"));
    }
    let name = name.get_ref();
    Ok(Some(if name.contains(':') { name.clone() } else { name.to_ascii_lowercase() }))
}

/// The certificate that the gateway shows a recipient.
pub(super) fn toward(
    written: &file::Recipient,
    destination: &Destination,
    reader: &Reader<'_>,
) -> Result<Option<Identity>, Mistake> {
    match pair(&written.client_cert_file, &written.client_key_file, "client_")? {
        Some((cert, _)) if !destination.hosts().starts_with("https:") => {
            Err(Mistake::at(cert, "a certificate is shown only to a declared https host; give such a `url`"))
        }
        Some(files) => identity(files, reader),
        None => Ok(None),
    }
}

/// A chain's and its key's.
type Files<'a> = (&'a Spanned<PathBuf>, &'a Spanned<PathBuf>);

fn pair<'a>(
    cert: &'a Option<Spanned<PathBuf>>,
    key: &'a Option<Spanned<PathBuf>>,
    prefix: &str,
) -> Result<Option<Files<'a>>, Mistake> {
    match (cert, key) {
        (Some(one), None) | (None, Some(one)) => {
            Err(Mistake::at(one, format!("give both `{prefix}cert_file` and `{prefix}key_file`")))
        }
        _ => Ok(cert.as_ref().zip(key.as_ref())),
    }
}

fn identity((cert, key): Files<'_>, reader: &Reader<'_>) -> Result<Option<Identity>, Mistake> {
    let read = || {
        Identity::from_pem(&reader.file(cert)?, &reader.file(key)?)
            .map_err(|error| Mistake::at(cert, format!("this certificate cannot be used: {error}")))
    };
    read().map(Some).or_else(|mistake| reader.unless_optional(mistake))
}

fn is_loopback(address: SocketAddr) -> bool {
    address.ip().to_canonical().is_loopback()
}
