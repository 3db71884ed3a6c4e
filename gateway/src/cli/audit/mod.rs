//! `maskgate audit`

mod consent;
mod export;
mod records;
mod report;
mod verify;

use anyhow::Context;
use clap::Subcommand;
use uuid::Uuid;

pub use self::verify::Files;
use super::{Places, output};

#[derive(Subcommand)]
pub enum Command {
    /// List attestations, oldest first
    List(records::List),
    /// Print one attestation as JSON, after checking its signature
    Show {
        id: Uuid,
        /// Print JSON, as is the default
        #[arg(long)]
        json: bool,
    },
    /// Print the policy that records name by this digest
    Policy { digest: String },
    /// Print the HMAC key in hex. Whoever has it can check records, and could forge them
    Key {
        /// A record's `key_id`, for a key that has been rotated
        #[arg(long)]
        id: Option<String>,
    },
    /// Print the key that checks checkpoints and exports
    PublicKey,
    /// Print a signed checkpoint of the log as it is now
    Checkpoint,
    /// Write attestations, one a line, and a checkpoint that marks them complete
    Export(export::Export),
    /// Move old attestations from the store to an export
    Archive(export::Archive),
    /// Check an export with the public key alone, and name the first bad record
    Verify(verify::Verify),
    /// Find in an export what left of one subject's values in clear, and on what authority
    Consent(consent::Consent),
    /// Say who received which kinds for which purposes, in clear or masked
    Report(report::Report),
}

impl Command {
    pub async fn run(self, places: &Places) -> anyhow::Result<()> {
        if matches!(self, Self::Checkpoint | Self::Export(_) | Self::Archive(_)) {
            places.require_state()?;
        }
        match self {
            Self::List(list) => list.run(&places.store().await?).await?,
            Self::Show { id, json: _ } => records::show(&places.store().await?, id).await?,
            Self::Policy { digest } => {
                let document =
                    places.store().await?.policy(digest).await?.context("no record names such a policy")?;
                output::json(&serde_json::from_str::<serde_json::Value>(&document)?)?
            }
            Self::Key { id } => {
                let key =
                    places.store().await?.audit_key(id.as_deref()).context("there is no key with this id")?;
                output::line(hex::encode(key.reveal()))?
            }
            Self::PublicKey => output::line(places.store().await?.public_key()?)?,
            Self::Checkpoint => output::line(places.store().await?.checkpoint(None).await?.1.trim_end())?,
            Self::Export(export) => export.run(&places.store().await?).await?,
            Self::Archive(archive) => archive.run(&places.acts().await?).await?,
            Self::Verify(verify) => verify.run()?,
            Self::Consent(consent) => consent.run()?,
            Self::Report(report) => report.run(places).await?,
        }
        Ok(())
    }
}
