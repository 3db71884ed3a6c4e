//! `maskgate retention`

use clap::Subcommand;
use jiff::Timestamp;
use maskgate_schemas::{Listing, RetentionAudit};

use super::output::{self, Style};
use crate::acts::Acts;

#[derive(Subcommand)]
pub enum Command {
    /// Run the retention audit now
    Run(Style),
    /// List the latest audits
    List(Style),
    /// Print the topic policy in force, which is also the start of your own
    Policy,
}

impl Command {
    pub async fn run(self, acts: &Acts) -> anyhow::Result<()> {
        match self {
            Self::Run(style) => {
                let audit = acts.store.audit(&acts.policy.topics, Timestamp::now(), acts.actor()).await?;
                style.one(&audit, results(&audit))?;
            }
            Self::List(style) => {
                let audits = Listing { items: acts.store.audits().await?, next: None };
                style.list(&audits, ["TIME", "POLICY", "RESULTS"], |audit| {
                    [format!("{:.0}", audit.ran_at), audit.policy_version.to_string(), results(audit)]
                })?;
            }
            Self::Policy => output::json(&*acts.policy.topics)?,
        }
        Ok(())
    }
}

fn results(audit: &RetentionAudit) -> String {
    output::joined(audit.results.iter().map(|result| format!("{}: {}", result.action, result.count)))
}
