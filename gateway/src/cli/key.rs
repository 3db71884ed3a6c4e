//! `maskgate key`

use clap::Subcommand;
use maskgate_schemas::{KeyName, RecipientName};
use serde_json::json;

use super::{
    Places,
    output::{self, Style},
};
use crate::{acts::Acts, policy::Recipient};

#[derive(Subcommand)]
pub enum Command {
    /// Replace keys. Old records still verify, old masks still restore, and gateways go on running
    Rotate {
        /// master, hmac or checkpoint [default: all three]
        #[arg(value_parser = own_key)]
        keys: Vec<KeyName>,
        /// Replace only the key that signs requests to this recipient
        #[arg(long, value_name = "NAME", conflicts_with = "keys")]
        recipient: Option<RecipientName>,
    },
    /// Print, in hex, the key with which a recipient checks the signatures on its requests
    Show {
        #[arg(long, value_name = "NAME")]
        recipient: RecipientName,
        #[command(flatten)]
        style: Style,
    },
}

const OWN_KEYS: [KeyName; 3] = [KeyName::Master, KeyName::Hmac, KeyName::Checkpoint];

impl Command {
    pub async fn run(self, places: &Places) -> anyhow::Result<()> {
        places.require_state()?;
        let acts = &places.acts().await?;
        match self {
            Self::Rotate { keys, recipient } => {
                let keys = match &recipient {
                    Some(name) => signed(acts, name).map(|_| vec![KeyName::Recipient])?,
                    None => {
                        OWN_KEYS.into_iter().filter(|key| keys.is_empty() || keys.contains(key)).collect()
                    }
                };
                acts.rotate(keys.clone(), recipient).await?;
                for key in keys {
                    output::line(format_args!("Rotated the {key} key. {}", next_step(key)))?;
                }
            }
            Self::Show { recipient, style } => {
                let key = acts.store.recipient_key(signed(acts, &recipient)?.name());
                let hex = hex::encode(key.reveal());
                style.one(&json!({"key_id": key.id, "key": hex}), &hex)?;
            }
        }
        Ok(())
    }
}

fn own_key(word: &str) -> Result<KeyName, &'static str> {
    OWN_KEYS
        .into_iter()
        .find(|key| key.as_str().eq_ignore_ascii_case(word))
        .ok_or("write master, hmac or checkpoint")
}

fn signed<'a>(acts: &'a Acts, name: &RecipientName) -> anyhow::Result<&'a Recipient> {
    let recipient = acts.policy.recipient(name.as_str()).filter(|recipient| recipient.is_signed);
    recipient.map(AsRef::as_ref).ok_or_else(|| anyhow::anyhow!("no recipient `{name}` has `sign = true`"))
}

fn next_step(key: KeyName) -> &'static str {
    match key {
        KeyName::Master => "Back up the state folder; an older backup needs its own master.key",
        KeyName::Hmac => "`maskgate audit key` prints the new one, and with --id an old one",
        KeyName::Checkpoint => "If the old one may be stolen, give auditors `maskgate audit public-key`",
        KeyName::Recipient => "Give the recipient what `maskgate key show` prints",
    }
}
