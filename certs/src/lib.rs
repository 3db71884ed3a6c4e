//! The local certificate authority, the leaves that it signs, and TLS settings for listeners and toward recipients.

mod authority;
mod client;
mod identity;

use std::sync::Arc;

use rustls::crypto::CryptoProvider;

pub use authority::{Authority, Credentials};
pub use client::{ExtraRoots, client_settings, root_bundle};
pub use identity::{Identity, expiry, names};

fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::aws_lc_rs::default_provider())
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("making a certificate failed: {0}")]
    Certificate(#[from] rcgen::Error),
    #[error("{0}")]
    Tls(#[from] rustls::Error),
    #[error("it is not PEM: {0}")]
    Pem(#[from] rustls::pki_types::pem::Error),
    #[error("it holds no certificate")]
    NoCertificate,
    #[error("its key file holds no unencrypted private key in PEM")]
    NoKey,
    #[error("the key belongs to another certificate")]
    ForeignKey,
    #[error("the system gave no random bytes")]
    Random(#[from] aws_lc_rs::error::Unspecified),
}
