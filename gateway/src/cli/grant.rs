//! `maskgate grant`

use anyhow::ensure;
use clap::{ArgGroup, Args, Subcommand};
use jiff::Timestamp;
use maskgate_schemas::{
    Grant, GrantFilter, GrantId, GrantRequest, Language, Listing, Personal, Purpose, RecipientName, RoleName,
};
use maskgate_store::{Concern, GrantOutcome};
use maskgate_vocab::Kind;

use super::{
    hold::LinkOptions,
    import::{Import, Sort},
    output::{self, Style},
    time,
};
use crate::acts::Acts;

#[derive(Subcommand)]
pub enum Command {
    /// Record a subject's consent, and print its id
    #[command(group = ArgGroup::new("to").required(true))]
    Add {
        #[arg(long)]
        subject: Personal,
        #[arg(long, group = "to")]
        recipient: Option<RecipientName>,
        /// Grant to every recipient that has this role
        #[arg(long, group = "to")]
        role: Option<RoleName>,
        #[arg(long)]
        purpose: Purpose,
        /// A kind that may leave in clear. With none, the grant only allows masked exchanges
        #[arg(long = "kind", alias = "kinds", value_name = "KIND", value_delimiter = ',')]
        kinds: Vec<Kind>,
        /// A time, a date, or a span from now such as 30d
        #[arg(long, alias = "expires-at", value_name = "TIME", value_parser = time::ahead)]
        expires: Option<Timestamp>,
        /// The role of whoever granted [default: subject]
        #[arg(long, value_name = "ROLE")]
        granted_by: Option<RoleName>,
        /// The notice that they were shown, as its text or its URL
        #[arg(long)]
        notice: Option<Personal>,
        /// The language of the notice, such as en
        #[arg(long, requires = "notice")]
        language: Option<Language>,
        #[command(flatten)]
        style: Style,
    },
    /// Add grants from CSV or JSON Lines, all or nothing
    Import(Import),
    /// Print a grant as a consent receipt (ISO/IEC TS 27560)
    Receipt { id: GrantId },
    /// Print a single-use link to the page on which a grant's subject can withdraw it
    Link {
        id: GrantId,
        #[command(flatten)]
        link: LinkOptions,
    },
    /// List grants
    List {
        #[command(flatten)]
        filter: Filter,
        #[command(flatten)]
        style: Style,
    },
    /// Withdraw one grant, or all of a subject's that match
    Withdraw {
        #[arg(required_unless_present = "subject", conflicts_with_all = ["subject", "recipient", "purpose"])]
        id: Option<GrantId>,
        #[command(flatten)]
        filter: Filter,
        #[command(flatten)]
        style: Style,
    },
}

#[derive(Args)]
pub struct Filter {
    #[arg(long)]
    subject: Option<Personal>,
    #[arg(long)]
    recipient: Option<RecipientName>,
    #[arg(long)]
    purpose: Option<Purpose>,
}

impl Command {
    pub async fn run(self, acts: &Acts) -> anyhow::Result<()> {
        match self {
            Self::Add {
                subject,
                recipient,
                role,
                purpose,
                kinds,
                expires,
                granted_by,
                notice,
                language,
                style,
            } => {
                if !acts.store.is_registered(subject.clone()).await? {
                    eprintln!("maskgate: this subject is new, so no value of theirs is registered yet");
                }
                let request = GrantRequest {
                    subject,
                    recipient,
                    role,
                    purpose,
                    kinds,
                    expires_at: expires,
                    granted_at: None,
                    granted_by,
                    notice,
                    language,
                };
                let (GrantOutcome::Given(grant) | GrantOutcome::Repeated(grant)) =
                    acts.give(None, request).await?;
                Ok(style.one(&grant, &grant.terms.id)?)
            }
            Self::Import(import) => import.run(acts, Sort::Grants).await,
            Self::Receipt { id } => Ok(output::json(&acts.receipt(id).await?)?),
            Self::Link { id, link } => link.print(acts, Concern::Grant(id), None).await,
            Self::List { filter, style } => {
                let grants = output::all_pages(None, None, async |after, limit| {
                    Ok(acts.grants(filter.page(after, limit)).await?)
                });
                list(style, &grants.await?)
            }
            Self::Withdraw { id, filter, style } => {
                let items = match id {
                    Some(id) => vec![acts.withdraw(id).await?],
                    None => acts.withdraw_matching(filter.page(None, None)).await?,
                };
                ensure!(!items.is_empty(), "no grant matches, so none was withdrawn");
                list(style, &Listing { items, next: None })
            }
        }
    }
}

impl Filter {
    fn page(&self, after: Option<String>, limit: Option<u32>) -> GrantFilter {
        GrantFilter {
            subject: self.subject.clone(),
            recipient: self.recipient.clone(),
            purpose: self.purpose.clone(),
            after,
            limit,
        }
    }
}

fn list(style: Style, grants: &Listing<Grant>) -> anyhow::Result<()> {
    let now = Timestamp::now();
    Ok(style.list(
        grants,
        ["GRANT", "SUBJECT", "TO", "PURPOSE", "KINDS", "STATE"],
        |Grant { subject, terms, withdrawn_at, .. }| {
            let to = terms
                .role
                .as_ref()
                .filter(|_| terms.recipient.is_none())
                .map_or_else(|| output::joined(&terms.recipient), |role| format!("role {role}"));
            let state = match (withdrawn_at, terms.expires_at) {
                (Some(time), _) => format!("withdrawn {time:.0}"),
                (None, Some(time)) if time <= now => format!("expired {time:.0}"),
                _ if !terms.is_live(now) => format!("from {:.0}", terms.granted_at),
                (None, end) => end.map_or_else(|| "live".to_owned(), |time| format!("live until {time:.0}")),
            };
            [
                terms.id.to_string(),
                subject.reveal().into(),
                to,
                terms.purpose.to_string(),
                output::joined(terms.kinds.iter().map(ToString::to_string).chain(terms.facets.clone())),
                state,
            ]
        },
    )?)
}
