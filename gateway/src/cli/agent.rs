//! `maskgate agent`

use std::{fs, path};

use clap::Subcommand;
use maskgate_schemas::{AgentName, Listing, RecipientName};
use serde::Serialize;
use toml_edit::{Table, value};

use super::{
    Places, edit,
    output::{self, Style},
};
use crate::config;

#[derive(Subcommand)]
pub enum Command {
    /// Add an agent, and print its new key
    Add {
        name: AgentName,
        /// A recipient that it may use [default: all but a "*"]
        #[arg(long = "recipient", value_name = "NAME", value_delimiter = ',')]
        recipients: Vec<RecipientName>,
        /// Refuse its exchanges that name no subject
        #[arg(long)]
        require_subject: bool,
        /// Make no key, and read it from this variable in the gateway's environment
        #[arg(long, value_name = "VARIABLE")]
        key_env: Option<String>,
    },
    /// List the agents
    List(Style),
    /// Remove an agent. Its key stops working at once
    Remove { name: AgentName },
}

#[derive(Serialize)]
struct Row<'a> {
    name: &'a AgentName,
    recipients: &'a [RecipientName],
    require_subject: bool,
}

impl Command {
    pub async fn run(self, places: &Places) -> anyhow::Result<()> {
        let key_file = |name: &AgentName| {
            anyhow::Ok(path::absolute(config::key_file(&places.state()?, "agent", name.as_str()))?)
        };
        match self {
            Self::Add { name, recipients, require_subject, key_env } => {
                let (file, key) = (key_file(&name)?, key_env.is_none().then(config::new_key).transpose()?);
                let mut table = Table::new();
                table.extend([key_env.map_or_else(
                    || ("key_file", value(&*file.to_string_lossy())),
                    |name| ("key_env", value(name)),
                )]);
                edit::extend(&mut table, "recipients", recipients);
                table.extend(require_subject.then(|| ("require_subject", value(true))));
                edit::edit(places, |document| {
                    edit::add(document, "agents", name.as_str(), table)?;
                    Ok(key.iter().try_for_each(|key| maskgate_store::write_private(&file, key.as_bytes()))?)
                })
                .await?;
                let Some(key) = key else { return Ok(()) };
                eprintln!("Added the agent `{name}`. Its key is in {}:", file.display());
                Ok(output::line(key)?)
            }
            Self::List(style) => {
                let policy = places.acts().await?.policy;
                let rows = policy.agents.iter().map(|agent| Row {
                    name: &agent.name,
                    recipients: &agent.recipients,
                    require_subject: agent.requires_subject,
                });
                Ok(style.list(
                    &Listing { items: rows.collect(), next: None },
                    ["AGENT", "NEEDS SUBJECT", "RECIPIENTS"],
                    |row| {
                        [
                            row.name.to_string(),
                            row.require_subject.to_string(),
                            output::joined(row.recipients),
                        ]
                    },
                )?)
            }
            Self::Remove { name } => {
                edit::edit(places, |document| edit::remove(document, "agents", name.as_str())).await?;
                // There is no such file if the key came from elsewhere.
                _ = fs::remove_file(key_file(&name)?);
                Ok(output::line(format_args!("Removed the agent `{name}`"))?)
            }
        }
    }
}
