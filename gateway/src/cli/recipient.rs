//! `maskgate recipient`

use std::path::{self, PathBuf};

use clap::{Args, Subcommand};
use maskgate_rules::Persona;
use maskgate_schemas::{AgentName, Basis, KeyName, Listing, Purpose, RecipientName, RoleName};
use maskgate_vocab::Kind;
use serde::Serialize;
use toml_edit::{Array, Table, TableLike, value};

use super::{
    Places, edit,
    output::{self, Style},
};
use crate::policy::Recipient;

#[derive(Subcommand)]
pub enum Command {
    /// Declare a recipient
    #[command(mut_arg("url", |url| url.required(true)), mut_arg("purposes", |purposes| purposes.required(true)))]
    Add(Box<Settings>),
    /// Change a recipient. Options that name a list add to it
    Update(Box<Settings>),
    /// List the recipients
    List(Style),
    /// Remove a recipient, from agents' lists too, and withdraw the grants to it
    Remove { name: RecipientName },
}

#[derive(Args)]
pub struct Settings {
    name: RecipientName,
    /// A URL prefix, a pattern such as https://*.example.com, or *
    #[arg(long)]
    url: Option<String>,
    #[arg(long = "purpose", value_name = "PURPOSE", value_delimiter = ',')]
    purposes: Vec<Purpose>,
    /// Also add it to this agent's `recipients`. An agent without such a list may use it anyway
    #[arg(long = "agent", value_name = "AGENT", value_delimiter = ',')]
    agents: Vec<AgentName>,
    /// [default: assistant]
    #[arg(long)]
    persona: Option<String>,
    #[arg(long)]
    role: Option<RoleName>,
    /// With `required`, nothing leaves without a named subject and a live grant
    #[arg(long, value_parser = ["required", "optional"])]
    consent: Option<String>,
    /// A kind that a grant can uncover
    #[arg(long, value_name = "KIND", value_delimiter = ',')]
    accepts: Vec<Kind>,
    /// An accepted kind that is of no use when masked, so that the subject is asked
    #[arg(long, value_name = "KIND", value_delimiter = ',')]
    needs: Vec<Kind>,
    /// Give the agent its replies only as masks of this persona
    #[arg(long, value_name = "PERSONA")]
    mask_replies: Option<String>,
    /// What subjects know it as
    #[arg(long)]
    title: Option<String>,
    /// A lawful basis that acts as a standing grant, such as `contract`
    #[arg(long)]
    basis: Option<Basis>,
    /// An extra root that its certificate may chain to
    #[arg(long, value_name = "FILE")]
    ca_file: Option<PathBuf>,
    /// A media type that may leave unread, such as image/*
    #[arg(long, value_name = "TYPE", value_delimiter = ',')]
    uninspected: Vec<String>,
    /// With `observe`, nothing is changed or refused, and records say what would have been
    #[arg(long, value_parser = ["enforce", "observe"])]
    mode: Option<String>,
    /// Its name may lead to a private address
    #[arg(long)]
    private: bool,
    /// It is in the home, so it may have constraints that tell of children, absences or behaviour
    #[arg(long)]
    in_home: bool,
    /// Refuse every request that would write
    #[arg(long)]
    read_only: bool,
    /// Sign each request, so that it can check that the request came through this gateway
    #[arg(long)]
    sign: bool,
}

#[derive(Serialize)]
struct Row<'a> {
    name: &'a RecipientName,
    url: String,
    purposes: &'a [Purpose],
    persona: &'a str,
    role: Option<&'a RoleName>,
    consent: &'a str,
    accepts: &'a [Kind],
    needs: &'a [Kind],
    masks_replies: bool,
    basis: Option<&'a Basis>,
    read_only: bool,
}

impl Command {
    pub async fn run(self, places: &Places) -> anyhow::Result<()> {
        match self {
            Self::Add(settings) => settings.save(places, true).await?,
            Self::Update(settings) => settings.save(places, false).await?,
            Self::List(style) => {
                let policy = places.acts().await?.policy;
                let listing = Listing {
                    items: policy.recipients.iter().map(|recipient| Row::of(recipient)).collect(),
                    next: None,
                };
                style.list(
                    &listing,
                    ["RECIPIENT", "URL", "PURPOSES", "PERSONA", "CONSENT", "ACCEPTS"],
                    |row| {
                        [
                            row.name.to_string(),
                            row.url.clone(),
                            output::joined(row.purposes),
                            row.persona.into(),
                            row.consent.into(),
                            output::joined(row.accepts),
                        ]
                    },
                )?;
            }
            Self::Remove { name } => {
                let policy = places.acts().await?.policy;
                edit::edit(places, |document| {
                    for (_, agent) in edit::members(document, "agents")?.iter_mut() {
                        list_of(agent)
                            .into_iter()
                            .for_each(|list| list.retain(|listed| listed.as_str() != Some(name.as_str())));
                    }
                    edit::remove(document, "recipients", name.as_str())
                })
                .await?;
                // Its key and its grants would pass to whoever is given this name next.
                let acts = places.acts().await?;
                if policy.recipient(name.as_str()).is_some_and(|recipient| recipient.is_signed) {
                    acts.rotate(vec![KeyName::Recipient], Some(name.clone())).await?;
                }
                let withdrawn = acts.store.withdraw_all_to(name.clone(), acts.actor()).await?;
                output::line(format_args!("Removed the recipient `{name}`. Grants withdrawn: {withdrawn}"))?;
            }
        }
        Ok(())
    }
}

impl Settings {
    async fn save(&self, places: &Places, is_new: bool) -> anyhow::Result<()> {
        edit::edit(places, |document| {
            if is_new {
                edit::add(document, "recipients", self.name.as_str(), Table::new())?;
            }
            self.apply(edit::member(document, "recipients", self.name.as_str())?)?;
            for agent in &self.agents {
                let agent = edit::member(document, "agents", agent.as_str())?;
                if agent.contains_key("recipients") {
                    edit::extend(agent, "recipients", [&self.name]);
                }
            }
            Ok(())
        })
        .await?;
        let policy = places.acts().await?.policy;
        let users: Vec<_> = policy
            .agents
            .iter()
            .filter(|agent| agent.recipients.contains(&self.name))
            .map(|agent| &agent.name)
            .collect();
        let users = match users.is_empty() {
            true => format!(
                "No agent may use it yet: run `maskgate recipient update {} --agent AGENT`",
                self.name
            ),
            false => format!("Agents that may use it: {}", output::joined(users)),
        };
        Ok(output::line(format_args!("Saved the recipient `{}`. {users}", self.name))?)
    }

    fn apply(&self, table: &mut dyn TableLike) -> anyhow::Result<()> {
        let ca_file = self.ca_file.as_ref().map(path::absolute).transpose()?;
        let settings = [
            ("url", self.url.as_ref().map(value)),
            ("persona", self.persona.as_ref().map(value)),
            ("mask_replies", self.mask_replies.as_ref().map(value)),
            ("title", self.title.as_ref().map(value)),
            ("role", self.role.as_ref().map(|role| value(role.as_str()))),
            ("consent", self.consent.as_ref().map(value)),
            ("basis", self.basis.as_ref().map(|basis| value(basis.as_str()))),
            ("ca_file", ca_file.map(|file| value(&*file.to_string_lossy()))),
            ("mode", self.mode.as_ref().map(value)),
            ("private", self.private.then(|| value(true))),
            ("in_home", self.in_home.then(|| value(true))),
            ("read_only", self.read_only.then(|| value(true))),
            ("sign", self.sign.then(|| value(true))),
        ];
        for (key, setting) in settings.into_iter().filter_map(|(key, setting)| Some((key, setting?))) {
            table.insert(key, setting);
        }
        edit::extend(table, "purposes", &self.purposes);
        edit::extend(table, "accepts", &self.accepts);
        edit::extend(table, "needs", &self.needs);
        edit::extend(table, "uninspected", &self.uninspected);
        Ok(())
    }
}

impl<'a> Row<'a> {
    fn of(recipient: &'a Recipient) -> Self {
        let consent = &recipient.consent;
        Self {
            name: recipient.name(),
            url: recipient.destination.to_string(),
            purposes: &consent.purposes,
            persona: recipient.named_persona.as_deref().unwrap_or(Persona::DEFAULT),
            role: consent.role.as_ref(),
            consent: if consent.required { "required" } else { "optional" },
            accepts: &consent.accepts,
            needs: &consent.needs,
            masks_replies: recipient.reply_persona.is_some(),
            basis: consent.basis.as_ref(),
            read_only: recipient.is_read_only,
        }
    }
}

fn list_of(agent: &mut toml_edit::Item) -> Option<&mut Array> {
    agent.as_table_like_mut()?.get_mut("recipients")?.as_array_mut()
}
