//! `maskgate quarantine`

use clap::{ArgGroup, Subcommand};
use maskgate_schemas::{Blob, Page, Personal, Purge};

use super::output::{self, Style};
use crate::acts::Acts;

#[derive(Subcommand)]
pub enum Command {
    /// List the blobs, without their content
    List(Style),
    /// Destroy a session's or a sender's blobs
    #[command(group = ArgGroup::new("whose").args(["session", "sender"]).required(true))]
    Purge {
        #[arg(long, value_name = "ID")]
        session: Option<Personal>,
        #[arg(long, value_name = "ID")]
        sender: Option<Personal>,
        #[command(flatten)]
        style: Style,
    },
}

impl Command {
    pub async fn run(self, acts: &Acts) -> anyhow::Result<()> {
        match self {
            Self::List(style) => {
                let blobs = output::all_pages(None, None, async |after, limit| {
                    Ok(acts.store.blobs(Page { after, limit }).await?)
                });
                style.list(
                    &blobs.await?,
                    ["POINTER", "CLASS", "AGENT", "CHANNEL", "SESSION", "SENDER", "EXPIRES"],
                    row,
                )?;
            }
            Self::Purge { session, sender, style } => {
                let purged = acts.purge(Purge { session_id: session, sender_id: sender }).await?;
                style.one(&purged, format_args!("Blobs purged: {}", purged.purged))?;
                anyhow::ensure!(purged.purged > 0, "no blob matches");
            }
        }
        Ok(())
    }
}

fn row(Blob { pointer_id, class, expires_at, metadata, .. }: &Blob) -> [String; 7] {
    let [session, sender] = [&metadata.session_id, &metadata.sender_id]
        .map(|id| output::joined(id.as_ref().map(Personal::reveal)));
    let (agent, channel) = (metadata.agent.to_string(), metadata.channel.to_string());
    [pointer_id.to_string(), class.to_string(), agent, channel, session, sender, expires_at.to_string()]
}
