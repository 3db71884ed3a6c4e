//! `maskgate hold`

use clap::{Args, Subcommand};
use jiff::Timestamp;
use maskgate_schemas::{Approval, Hold, LinkRequest, Page, Personal, RoleName};
use maskgate_store::Topic;
use uuid::Uuid;

use super::{
    output::{self, Style},
    time,
};
use crate::acts::Acts;

#[derive(Subcommand)]
pub enum Command {
    /// List the open holds
    List(Style),
    /// Print a hold as JSON
    Show { id: Uuid },
    /// Record the grant that a hold asks for, where the subject has agreed by other means
    Approve {
        id: Uuid,
        /// The role of whoever granted [default: approver]
        #[arg(long, value_name = "ROLE")]
        granted_by: Option<RoleName>,
        /// The notice that they were shown, as its text or its URL
        #[arg(long)]
        notice: Option<Personal>,
        #[command(flatten)]
        style: Style,
    },
    /// Deny a hold. Its subject is not asked the same for a week
    Deny {
        id: Uuid,
        #[command(flatten)]
        style: Style,
    },
    /// Print a single-use link to the page on which a hold's subject can decide it
    Link {
        id: Uuid,
        /// The role of whoever will get the link [default: subject]
        #[arg(long, value_name = "ROLE")]
        granted_by: Option<RoleName>,
        #[command(flatten)]
        link: LinkOptions,
    },
}

#[derive(Args)]
pub struct LinkOptions {
    /// A time, a date, or a span from now such as 2h [default: 1d]
    #[arg(long, value_name = "TIME", value_parser = time::ahead)]
    expires: Option<Timestamp>,
    #[command(flatten)]
    style: Style,
}

impl Command {
    pub async fn run(self, acts: &Acts) -> anyhow::Result<()> {
        match self {
            Self::List(style) => {
                let holds = output::all_pages(None, None, async |after, limit| {
                    Ok(acts.store.holds(Page { after, limit }).await?)
                });
                style.list(
                    &holds.await?,
                    ["HOLD", "OPENED", "SUBJECT", "AGENT", "RECIPIENT", "PURPOSE", "KINDS"],
                    row,
                )?;
            }
            Self::Show { id } => output::json(&acts.hold(id).await?)?,
            Self::Approve { id, granted_by, notice, style } => {
                let hold = acts.approve(id, Approval { granted_by, notice, language: None }).await?;
                style.one(
                    &hold,
                    format_args!("Approved the hold with the grant {}", output::joined(&hold.grant)),
                )?;
            }
            Self::Deny { id, style } => style.one(&acts.deny(id).await?, "Denied the hold")?,
            Self::Link { id, granted_by, link } => link.print(acts, Topic::Hold(id), granted_by).await?,
        }
        Ok(())
    }
}

impl LinkOptions {
    pub async fn print(self, acts: &Acts, topic: Topic, granted_by: Option<RoleName>) -> anyhow::Result<()> {
        let seconds = self
            .expires
            .map(|end| u32::try_from(end.as_second() - Timestamp::now().as_second()).unwrap_or(0));
        let link = acts.link(topic, LinkRequest { seconds, granted_by }, None).await?;
        Ok(self.style.one(&link, link.url.reveal())?)
    }
}

fn row(Hold { id, opened_at, ask, .. }: &Hold) -> [String; 7] {
    [
        id.to_string(),
        format!("{opened_at:.0}"),
        ask.subject.reveal().into(),
        ask.agent.to_string(),
        ask.recipient.to_string(),
        ask.purpose.to_string(),
        output::joined(&ask.kinds),
    ]
}
