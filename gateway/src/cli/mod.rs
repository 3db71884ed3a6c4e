//! The commands.

mod agent;
mod audit;
mod boundary;
mod check;
mod demo;
mod doctor;
mod edit;
mod generate;
mod grant;
mod hold;
mod household;
mod import;
mod key;
mod output;
mod places;
mod progress;
mod quarantine;
mod recipient;
mod retention;
mod run;
mod scan;
mod serve;
mod store;
mod subject;
mod time;
mod watch;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use self::places::Places;
use crate::gateway::certificate_authority;

/// A proxy between AI agents and everyone they call. It enforces consent, masks what leaves, restores
/// replies, and signs a record of each exchange.
#[derive(Parser)]
#[command(name = "maskgate", version)]
pub struct CommandLine {
    #[command(flatten)]
    places: Places,
    /// The form of the log on standard error
    #[arg(long, global = true, env = "MASKGATE_LOG_FORMAT", value_name = "FORMAT", default_value = "text")]
    pub log_format: crate::logging::Format,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the gateway. A first start writes a configuration and says what to do next
    Serve(serve::Serve),
    /// Run one command behind the gateway, starting a gateway if none runs
    Run(run::Run),
    /// Show live what each recipient sees, and each refusal with its fix
    Watch(watch::Watch),
    /// Send a record through a real gateway to a local partner, and show each side's view
    Demo,
    /// Show the findings and the masked text of files, without a server
    Scan(scan::Scan),
    /// Test the configuration, its keys and the detection rules
    Check,
    /// Look for faults in an installation
    Doctor(doctor::Doctor),
    /// Print the certificate, in PEM, that clients of the forward proxy must trust
    Ca,
    /// Add, list and remove agents
    #[command(subcommand)]
    Agent(agent::Command),
    /// Add, change, list and remove recipients
    #[command(subcommand)]
    Recipient(recipient::Command),
    /// Register, import, export and erase subjects
    #[command(subcommand)]
    Subject(subject::Command),
    /// Record, import, list and withdraw subjects' consent
    #[command(subcommand)]
    Grant(grant::Command),
    /// Decide and apply the exchanges that wait for a subject or an approver
    #[command(subcommand)]
    Hold(hold::Command),
    /// List and purge quarantined content
    #[command(subcommand)]
    Quarantine(quarantine::Command),
    /// Run and list retention audits
    #[command(subcommand)]
    Retention(retention::Command),
    /// Read, write and erase a household's context, and derive constraints from it
    #[command(subcommand)]
    Household(household::Command),
    /// Read, export and verify attestations
    #[command(subcommand)]
    Audit(audit::Command),
    /// Back up, restore and move the state
    #[command(subcommand)]
    Store(store::Command),
    /// Rotate keys, and show a recipient's
    #[command(subcommand)]
    Key(key::Command),
    /// Write, check and renew boundary manifests
    #[command(subcommand)]
    Boundary(boundary::Command),
    /// Make man pages, shell completions and the configuration's schema
    #[command(subcommand)]
    Generate(generate::Command),
}

impl CommandLine {
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        let places = &self.places;
        match self.command {
            Command::Serve(serve) => serve.run(places).await?,
            Command::Run(run) => return run.run(places).await,
            Command::Watch(watch) => watch.run(places).await?,
            Command::Demo => demo::run().await?,
            Command::Scan(scan) => scan.run(places)?,
            Command::Check => check::run(places)?,
            Command::Doctor(doctor) => doctor.run(places).await?,
            Command::Ca => {
                output::line(certificate_authority(&places.store().await?).await?.certificate.trim_end())?
            }
            Command::Agent(command) => command.run(places).await?,
            Command::Recipient(command) => command.run(places).await?,
            Command::Subject(command) => command.run(places).await?,
            Command::Grant(command) => command.run(&places.acts().await?).await?,
            Command::Hold(command) => command.run(places).await?,
            Command::Quarantine(command) => command.run(&places.acts().await?).await?,
            Command::Retention(command) => {
                places.require_state()?;
                command.run(&places.acts().await?).await?
            }
            Command::Household(command) => command.run(places).await?,
            Command::Audit(command) => command.run(places).await?,
            Command::Store(command) => command.run(places).await?,
            Command::Key(command) => command.run(places).await?,
            Command::Boundary(command) => command.run(places).await?,
            Command::Generate(command) => command.run()?,
        }
        Ok(ExitCode::SUCCESS)
    }
}
