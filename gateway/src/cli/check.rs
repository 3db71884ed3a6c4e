//! `maskgate check`

use super::{Places, output};
use crate::{boundary, config::Secrets};

pub fn run(places: &Places) -> anyhow::Result<()> {
    let path = places.config()?;
    let policy = if places.config.is_none() && !path.exists() {
        output::line(format_args!("{} does not exist yet; `maskgate serve` writes it", path.display()))?;
        places.policy_or_defaults()?
    } else {
        let policy = boundary::load_covered(&path, Secrets::Required)?;
        let (agents, recipients) = (policy.agents.len(), policy.recipients.len());
        output::line(format_args!(
            "{} is valid. Agents: {agents}. Recipients: {recipients}",
            path.display()
        ))?;
        policy
    };
    let count = policy.rules.run_examples().map_err(|failures| {
        let lines: Vec<_> = failures.iter().map(ToString::to_string).collect();
        anyhow::anyhow!(lines.join("\n"))
    })?;
    Ok(output::line(format_args!("The detection rules pass their {count} examples"))?)
}
