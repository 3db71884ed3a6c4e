//! An operator's own certificates: those that the gateway shows, and those that agents show to it.

use std::{
    hash::{Hash, Hasher},
    sync::Arc,
};

use rustls::{
    ServerConfig,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    server::WebPkiClientVerifier,
    sign::{CertifiedKey, SingleCertAndKey},
};
use x509_parser::{extensions::GeneralName, parse_x509_certificate};

use crate::{Error, ExtraRoots, provider};

/// A certificate chain and the key that belongs to it. Two are equal if their chains are.
#[derive(Clone)]
pub struct Identity {
    certified: Arc<CertifiedKey>,
    /// When the first certificate of the chain does, in seconds since 1970.
    pub expires: i64,
}

impl Identity {
    pub fn from_pem(chain: &[u8], key: &[u8]) -> Result<Self, Error> {
        let expires = expiry(chain)?;
        let chain = CertificateDer::pem_slice_iter(chain).collect::<Result<_, _>>()?;
        // The parser's own error can quote a line of the key.
        let key = PrivateKeyDer::from_pem_slice(key).map_err(|_| Error::NoKey)?;
        match CertifiedKey::from_der(chain, key, &provider()) {
            Ok(certified) => Ok(Self { certified: certified.into(), expires }),
            Err(rustls::Error::InconsistentKeys(_)) => Err(Error::ForeignKey),
            Err(error) => Err(error.into()),
        }
    }

    /// With `clients`, a client may show a certificate, which must then chain to one of them.
    pub fn server_settings(&self, clients: Option<&ExtraRoots>) -> Result<ServerConfig, Error> {
        let verifier = match clients {
            Some(roots) => WebPkiClientVerifier::builder_with_provider(roots.store().into(), provider())
                .allow_unauthenticated()
                .build()
                .map_err(|_| Error::NoCertificate)?,
            None => WebPkiClientVerifier::no_client_auth(),
        };
        let mut settings = ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()?
            .with_client_cert_verifier(verifier)
            .with_cert_resolver(self.resolver());
        settings.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        Ok(settings)
    }

    pub(crate) fn resolver(&self) -> Arc<SingleCertAndKey> {
        Arc::new(self.certified.clone().into())
    }
}

/// When the first certificate in `pem` expires, in seconds since 1970.
pub fn expiry(pem: &[u8]) -> Result<i64, Error> {
    let first = CertificateDer::pem_slice_iter(pem).next().ok_or(Error::NoCertificate)??;
    let (_, certificate) = parse_x509_certificate(&first).map_err(|_| Error::NoCertificate)?;
    Ok(certificate.validity().not_after.timestamp())
}

/// The DNS names and URIs that a certificate is for. Its common name is none of them.
pub fn names(certificate: &CertificateDer<'_>) -> Vec<String> {
    let Ok((_, certificate)) = parse_x509_certificate(certificate) else { return Vec::new() };
    let alternatives = certificate.subject_alternative_name().ok().flatten();
    let name = |name: &GeneralName<'_>| match name {
        GeneralName::DNSName(name) => Some(name.to_ascii_lowercase()),
        GeneralName::URI(uri) => Some((*uri).to_owned()),
        _ => None,
    };
    alternatives.iter().flat_map(|list| &list.value.general_names).filter_map(name).collect()
}

impl PartialEq for Identity {
    fn eq(&self, other: &Self) -> bool {
        self.certified.cert == other.certified.cert
    }
}

impl Eq for Identity {}

impl Hash for Identity {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.expires.hash(hasher);
    }
}
