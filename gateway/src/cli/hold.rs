//! `maskgate hold`

use std::sync::Arc;

use anyhow::{anyhow, ensure};
use clap::{Args, Subcommand};
use jiff::Timestamp;
use maskgate_schemas::{
    AnyHold, Approval, Decision, Denial, Hold, HoldState, Item, Journal, LinkRequest, Page, Personal,
    Progress, Review, RoleName,
};
use maskgate_store::{Concern, Direction, Use};
use uuid::Uuid;

use super::{
    Places,
    output::{self, Style},
    progress, time,
};
use crate::{acts::Acts, boundary, config::Secrets, gateway::Gateway, outcomes, review};

#[derive(Subcommand)]
pub enum Command {
    /// List the open holds
    List(Style),
    /// Print a hold as JSON, with exactly what it would send
    Show { id: Uuid },
    /// Approve a review, which sends nothing, or record the grant that a subject has given by other means
    Approve {
        id: Uuid,
        /// Only these items of a plan [default: all that have no decision]
        #[arg(long = "item", value_name = "INDEX", value_delimiter = ',')]
        items: Option<Vec<u32>>,
        /// The role of whoever granted [default: approver]
        #[arg(long, value_name = "ROLE")]
        granted_by: Option<RoleName>,
        /// The notice that they were shown, as its text or its URL
        #[arg(long)]
        notice: Option<Personal>,
        #[command(flatten)]
        style: Style,
    },
    /// Deny a hold. A subject is then not asked the same for a week
    Deny {
        id: Uuid,
        /// Only these items of a plan [default: all]
        #[arg(long = "item", value_name = "INDEX", value_delimiter = ',')]
        items: Option<Vec<u32>>,
        /// Only the items that have no decision
        #[arg(long, conflicts_with = "items")]
        rest: bool,
        #[command(flatten)]
        style: Style,
    },
    /// Send what was approved, once. This needs the recipients' credentials, as `serve` does
    Apply {
        id: Uuid,
        #[command(flatten)]
        style: Style,
    },
    /// Undo what a plan did, last step first
    Rollback {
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
    pub async fn run(self, places: &Places) -> anyhow::Result<()> {
        let acts = &places.acts().await?;
        match self {
            Self::List(style) => {
                let holds = output::all_pages(None, None, async |after, limit| {
                    Ok(acts.holds(Page { after, limit }).await?)
                });
                style.list(
                    &holds.await?,
                    ["HOLD", "OPENED", "STATE", "AGENT", "RECIPIENT", "WAITS FOR"],
                    row,
                )?;
            }
            Self::Show { id } => output::json(&acts.examine(id).await?)?,
            Self::Approve { id, items, granted_by, notice, style } => {
                let hold = acts.approve(id, Approval { granted_by, notice, language: None, items }).await?;
                style.one(&hold, decided(&hold))?;
            }
            Self::Deny { id, items, rest, style } => {
                let hold = acts.deny(id, Denial { items, rest }).await?;
                style.one(&hold, decided(&hold))?;
            }
            Self::Apply { id, style } => send(places, acts, id, Direction::Apply, style).await?,
            Self::Rollback { id, style } => send(places, acts, id, Direction::Rollback, style).await?,
            Self::Link { id, granted_by, link } => link.print(acts, Concern::Hold(id), granted_by).await?,
        }
        Ok(())
    }
}

async fn send(
    places: &Places,
    acts: &Acts,
    id: Uuid,
    direction: Direction,
    style: Style,
) -> anyhow::Result<()> {
    let (held, store) = (acts.review(id).await?, places.open(Use::Exchanges).await?);
    let policy = boundary::load_covered(&places.config()?, Secrets::Optional)?;
    let address = policy.proxy;
    let gateway =
        Arc::new(Gateway::new(store, policy, places.config()?, places.state()?, address, None).await?);
    let spinner = progress::spinner("sending");
    let ended = review::run(gateway.clone(), held, direction, gateway.facts().policy.actor(None)).await;
    drop(spinner);
    outcomes::record_waiting(&gateway).await;
    let review = ended.map_err(|refused| anyhow!(refused.message))?;
    style.one(&review, journal(&review))?;
    ensure!(review.state != HoldState::Failed, "a step failed");
    Ok(())
}

fn decided(hold: &AnyHold) -> String {
    match hold {
        AnyHold::Consent(Hold { grant: Some(grant), .. }) => {
            format!("Approved the hold with the grant {grant}")
        }
        AnyHold::Consent(_) => "Denied the hold".into(),
        AnyHold::Review(Review { state, items, .. }) => {
            let count = |decision| items.iter().filter(|item| item.decision == decision).count();
            let [approved, denied, open] = [Some(Decision::Allow), Some(Decision::Deny), None].map(count);
            format!(
                "The hold is {state}, and nothing was sent. Items approved: {approved}. Denied: {denied}. Undecided: {open}"
            )
        }
    }
}

/// Counts the steps, and names each that needs a look.
fn journal(Review { state, items, .. }: &Review) -> String {
    let count = |progress| items.iter().filter(|item| item.journal.progress == Some(progress)).count();
    let mut text = format!(
        "The hold is {state}. Items done: {}. Undone: {}",
        count(Progress::Done),
        count(Progress::Undone)
    );
    for Item { index, journal: Journal { progress, status, problem, .. }, .. } in items {
        let cause = problem.clone().or(status
            .filter(|&status| status > 303)
            .map(|status| format!("the recipient answered {status}")));
        let what = match (progress, &cause) {
            (Some(Progress::Unknown), _) => "has an unknown outcome, and is not sent again",
            (Some(Progress::UndoUnknown), _) => {
                "has an undo with an unknown outcome, which is not sent again"
            }
            (Some(Progress::Failed), _) => "failed",
            (Some(Progress::Done), Some(_)) => "is done, and its undo failed",
            _ => continue,
        };
        text +=
            &format!("\nItem {index} {what}{}", cause.map(|cause| format!(": {cause}")).unwrap_or_default());
    }
    text
}

impl LinkOptions {
    pub async fn print(
        self,
        acts: &Acts,
        concern: Concern,
        granted_by: Option<RoleName>,
    ) -> anyhow::Result<()> {
        let seconds = self
            .expires
            .map(|end| u32::try_from(end.as_second() - Timestamp::now().as_second()).unwrap_or(0));
        let link = acts.link(concern, LinkRequest { seconds, granted_by }, None).await?;
        Ok(self.style.one(&link, link.url.reveal())?)
    }
}

fn row(hold: &AnyHold) -> [String; 6] {
    let (id, opened_at, state, agent, recipients, what) = match hold {
        AnyHold::Consent(Hold { id, opened_at, state, ask, .. }) => {
            let what = format!(
                "{} to grant {} for {}",
                ask.subject.reveal(),
                output::joined(&ask.kinds),
                ask.purpose
            );
            (id, opened_at, state, &ask.agent, ask.recipient.to_string(), what)
        }
        AnyHold::Review(Review { id, opened_at, state, agent, recipients, review, count, .. }) => {
            let next = if *state == HoldState::Open { "a review" } else { "an apply" };
            (
                id,
                opened_at,
                state,
                agent,
                output::joined(recipients),
                format!("{next}: {review}, items: {count}"),
            )
        }
    };
    [id.to_string(), format!("{opened_at:.0}"), state.to_string(), agent.to_string(), recipients, what]
}
