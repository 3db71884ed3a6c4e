//! `maskgate subject`

use anyhow::Context;
use clap::Subcommand;
use maskgate_schemas::{Page, Personal, Registration};

use super::output::{self, Style};
use crate::acts::Acts;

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
    /// Print a subject's values and grants as JSON
    #[command(alias = "export")]
    Show { id: Personal },
    /// Erase a subject: their values, grants and masks, and the link to their records
    Erase { id: Personal },
}

impl Command {
    pub async fn run(self, acts: &Acts) -> anyhow::Result<()> {
        match self {
            Self::Add { id, values, replace, style } => {
                let earlier = if replace { None } else { acts.store.export(id.clone()).await? };
                let mut registration =
                    Registration { values: earlier.map(|subject| subject.values).unwrap_or_default() };
                for (number, pair) in (1..).zip(values) {
                    let (kind, value) = pair
                        .reveal()
                        .split_once('=')
                        .with_context(|| format!("write value {number} as KIND=VALUE"))?;
                    let of_kind =
                        registration.values.entry(kind.trim().to_ascii_lowercase().parse()?).or_default();
                    of_kind.extend(Some(value.trim().into()).filter(|value| !of_kind.contains(value)));
                }
                let subject = acts.register(id, registration).await?;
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
            Self::Show { id } => output::json(&acts.export(id).await?)?,
            Self::Erase { id } => output::line(format_args!(
                "Erased the subject whom records call {}",
                acts.erase(id).await?.pseudonym
            ))?,
        }
        Ok(())
    }
}
