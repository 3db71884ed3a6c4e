//! `maskgate subject`

use anyhow::Context;
use clap::{ArgGroup, Subcommand};
use maskgate_schemas::{Erasure, Page, Personal, Registration};

use super::{
    Places,
    import::{Import, Sort},
    output::{self, Style},
};

#[derive(Subcommand)]
pub enum Command {
    /// Register values as a subject's own, beside those that they have
    Add {
        id: Personal,
        /// Such as email=qt@example.test, or "person=Quinn Tate"
        #[arg(value_name = "KIND=VALUE")]
        values: Vec<Personal>,
        /// Make these the subject's only values
        #[arg(long)]
        replace: bool,
        #[command(flatten)]
        style: Style,
    },
    /// List the registered subjects
    List(Style),
    /// Add subjects and their values from CSV or JSON Lines, all or nothing
    Import(Import),
    /// Print all that is held on a subject, and every exchange about them, as JSON
    #[command(alias = "show")]
    Export { id: Personal },
    /// Erase a subject, a conversation or a value, and print the receipt
    #[command(group = ArgGroup::new("what").required(true))]
    Erase {
        #[arg(group = "what")]
        id: Option<Personal>,
        #[arg(long, group = "what", value_name = "ID")]
        conversation: Option<Personal>,
        #[arg(long, group = "what")]
        value: Option<Personal>,
        /// Print JSON, as is the default
        #[arg(long)]
        json: bool,
    },
}

impl Command {
    pub async fn run(self, places: &Places) -> anyhow::Result<()> {
        if matches!(self, Self::Erase { .. }) {
            places.require_state()?;
        }
        let acts = &places.acts().await?;
        match self {
            Self::Add { id, values, replace, style } => {
                let mut registration = Registration::default();
                for (number, pair) in (1..).zip(values) {
                    let (kind, value) = pair
                        .reveal()
                        .split_once('=')
                        .with_context(|| format!("write value {number} as KIND=VALUE"))?;
                    let of_kind =
                        registration.values.entry(kind.trim().to_ascii_lowercase().parse()?).or_default();
                    of_kind.extend(Some(value.trim().into()).filter(|value| !of_kind.contains(value)));
                }
                let subject = match replace {
                    true => acts.register(id, registration).await?,
                    false => acts.add_values(id, registration).await?,
                };
                style.one(
                    &subject,
                    format_args!("Registered the subject, whom records call {}", subject.pseudonym),
                )?;
            }
            Self::List(style) => {
                let subjects = output::all_pages(None, None, async |after, limit| {
                    Ok(acts.store.subjects(Page { after, limit }).await?)
                });
                style.list(&subjects.await?, ["SUBJECT", "PSEUDONYM"], |subject| {
                    [subject.id.reveal().into(), subject.pseudonym.to_string()]
                })?;
            }
            Self::Export { id } => output::json(&acts.export(id).await?)?,
            Self::Import(import) => import.run(acts, Sort::Subjects).await?,
            Self::Erase { id, conversation, value, json: _ } => {
                let erasure = id
                    .map(Erasure::Subject)
                    .or(conversation.map(Erasure::Conversation))
                    .or(value.map(Erasure::Value));
                output::json(&acts.erase(erasure.context("name what to erase")?).await?)?;
                eprintln!("maskgate: erased. Keep this receipt: the gateway has no copy");
            }
        }
        Ok(())
    }
}
