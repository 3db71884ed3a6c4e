//! TLS toward recipients. Their certificates are always verified, and no setting turns that off.

use std::sync::Arc;

use rustls::{
    ClientConfig, RootCertStore,
    pki_types::{CertificateDer, pem::PemObject},
};
use rustls_platform_verifier::Verifier;

use crate::{Error, Identity, provider};

/// Roots that one recipient may chain to, beside the platform's.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct ExtraRoots(Vec<CertificateDer<'static>>);

impl ExtraRoots {
    pub fn from_pem(pem: &[u8]) -> Result<Self, Error> {
        let roots = CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>()?;
        roots.iter().try_for_each(|root| RootCertStore::empty().add(root.clone()))?;
        if roots.is_empty() { Err(Error::NoCertificate) } else { Ok(Self(roots)) }
    }

    pub(crate) fn store(&self) -> RootCertStore {
        let mut store = RootCertStore::empty();
        store.add_parsable_certificates(self.0.iter().cloned());
        store
    }
}

/// The platform's roots and `extra` ones, in PEM, for clients whose setting replaces the roots that they have.
pub fn root_bundle<'a>(extra: impl Iterator<Item = &'a ExtraRoots>) -> String {
    let roots = rustls_native_certs::load_native_certs()
        .certs
        .into_iter()
        .chain(extra.flat_map(|roots| roots.0.clone()));
    pem::encode_many(&roots.map(|root| pem::Pem::new("CERTIFICATE", root.to_vec())).collect::<Vec<_>>())
}

/// `identity` is shown to a server that asks for a certificate.
pub fn client_settings(extra: &ExtraRoots, identity: Option<&Identity>) -> Result<ClientConfig, Error> {
    let builder = ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions()?;
    let builder = match Verifier::new_with_extra_roots(extra.0.clone(), provider()) {
        // rustls files every verifier but its own under `dangerous`.
        Ok(verifier) => builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier)),
        // A machine without roots can trust no recipient, but may still have some that speak plain HTTP.
        Err(_) => builder.with_root_certificates(RootCertStore::empty()),
    };
    Ok(match identity {
        Some(identity) => builder.with_client_cert_resolver(identity.resolver()),
        None => builder.with_no_client_auth(),
    })
}
