//! The CA that agents trust, so that the gateway can read their tunnels.

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use quick_cache::sync::Cache;
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer,
    KeyPair, KeyUsagePurpose, SerialNumber,
};
use rustls::{ServerConfig, pki_types::PrivatePkcs8KeyDer};
use zeroize::Zeroizing;

use crate::{Error, provider};

const DAY: Duration = Duration::from_secs(24 * 60 * 60);
const CA_DAYS: u32 = 3650;
const LEAF_DAYS: u32 = 30;
const MAX_CACHED_LEAVES: usize = 1024;

/// A CA's certificate and private key, both in PEM.
pub struct Credentials {
    pub certificate: String,
    pub key: Zeroizing<String>,
}

pub struct Authority {
    issuer: Issuer<'static, KeyPair>,
    /// All leaves of one process share this key, which is never stored.
    leaf_key: KeyPair,
    leaves: Cache<String, Leaf>,
}

#[derive(Clone)]
struct Leaf {
    settings: Arc<ServerConfig>,
    renew_at: SystemTime,
}

impl Credentials {
    pub fn generate() -> Result<Self, Error> {
        let key = KeyPair::generate()?;
        let mut params = params(Vec::new(), CA_DAYS)?;
        // Two gateways' CAs can share a trust store only if their names differ.
        let name = format!("maskgate local CA {:08x}", u32::from_le_bytes(random()?));
        params.distinguished_name.push(DnType::CommonName, name);
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
        Ok(Self { certificate: params.self_signed(&key)?.pem(), key: key.serialize_pem().into() })
    }

    pub fn to_bytes(&self) -> Zeroizing<Vec<u8>> {
        [self.certificate.as_bytes(), self.key.as_bytes()].join(&0).into()
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let (certificate, key) = str::from_utf8(bytes).ok()?.split_once('\0')?;
        Some(Self { certificate: certificate.to_owned(), key: key.to_owned().into() })
    }
}

impl Authority {
    pub fn new(credentials: &Credentials) -> Result<Self, Error> {
        let issuer =
            Issuer::from_ca_cert_pem(&credentials.certificate, KeyPair::from_pem(&credentials.key)?)?;
        Ok(Self { issuer, leaf_key: KeyPair::generate()?, leaves: Cache::new(MAX_CACHED_LEAVES) })
    }

    /// TLS settings that present a certificate for `host`, a DNS name or an IP address without brackets.
    pub fn server_settings(&self, host: &str) -> Result<Arc<ServerConfig>, Error> {
        let now = SystemTime::now();
        if let Some(leaf) = self.leaves.get(host).filter(|leaf| now < leaf.renew_at) {
            return Ok(leaf.settings);
        }
        let settings = Arc::new(self.sign(host)?);
        self.leaves.insert(
            host.to_owned(),
            Leaf { settings: settings.clone(), renew_at: now + DAY * (LEAF_DAYS / 2) },
        );
        Ok(settings)
    }

    fn sign(&self, host: &str) -> Result<ServerConfig, Error> {
        let mut params = params(vec![host.to_owned()], LEAF_DAYS)?;
        params.distinguished_name.push(DnType::CommonName, "maskgate");
        params.is_ca = IsCa::ExplicitNoCa;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        // Strict verifiers, such as Python's from 3.13, refuse a leaf without this.
        params.use_authority_key_identifier_extension = true;
        let chain = vec![params.signed_by(&self.leaf_key, &self.issuer)?.into()];
        let key = PrivatePkcs8KeyDer::from(self.leaf_key.serialize_der());
        let mut settings = ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(chain, key.into())?;
        settings.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        // Python clients that read in one thread and write in another can lose their request to a late ticket.
        settings.send_tls13_tickets = 0;
        Ok(settings)
    }
}

fn params(hosts: Vec<String>, days: u32) -> Result<CertificateParams, Error> {
    let mut params = CertificateParams::new(hosts)?;
    let now = SystemTime::now();
    // A day's allowance for clients whose clocks run behind.
    params.not_before = (now - DAY).into();
    params.not_after = (now + DAY * days).into();
    // The default serial is a hash of the key, which leaves share.
    params.serial_number = Some(SerialNumber::from_slice(&random::<16>()?));
    params.distinguished_name = DistinguishedName::new();
    Ok(params)
}

fn random<const N: usize>() -> Result<[u8; N], Error> {
    let mut bytes = [0; N];
    aws_lc_rs::rand::fill(&mut bytes)?;
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_known_host_gets_its_cached_leaf() {
        let authority = Authority::new(&Credentials::generate().unwrap()).unwrap();
        let first = authority.server_settings("a.example").unwrap();
        assert!(Arc::ptr_eq(&first, &authority.server_settings("a.example").unwrap()));
        assert!(!Arc::ptr_eq(&first, &authority.server_settings("::1").unwrap()));
    }
}
