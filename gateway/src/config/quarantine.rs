//! Compiles the settings of the quarantine and of review.

use std::time::Duration;

use maskgate_schemas::Capability;
use toml::Value;

use super::{
    Spanned,
    compile::{duration, within},
    error::Mistake,
    file,
};
use crate::policy::{Destination, Quarantine, Routes};

const DEFAULT_TTL: Duration = Duration::from_secs(24 * 60 * 60);

pub(super) fn settings(written: &file::Quarantine) -> Result<Quarantine, Mistake> {
    let channels = written.channels.iter().map(|(channel, ttl)| Ok((channel.clone(), duration(ttl)?)));
    Ok(Quarantine {
        ttl: written.ttl.as_ref().map_or(Ok(DEFAULT_TTL), duration)?,
        channels: channels.collect::<Result<_, Mistake>>()?,
        public_chars: within(&written.public_chars, 280, 1..=10_000)?,
    })
}

pub(super) fn capabilities(agent: &file::Agent) -> Result<Vec<Capability>, Mistake> {
    let listed = agent.capabilities.iter().map(|capability| match capability.get_ref() {
        Capability::RawExport => Err(Mistake::at(
            capability,
            "a raw export needs an exception; write `raw_export = \"why this agent needs it\"`",
        )),
        Capability::Review => Err(Mistake::at(capability, "only an approver reviews; remove it")),
        &own => Ok(own),
    });
    let exception = agent.raw_export.iter().map(|reason| match reason.get_ref().trim() {
        "" => Err(Mistake::at(reason, "say why this agent needs raw content")),
        _ => Ok(Capability::RawExport),
    });
    listed.chain(exception).collect()
}

pub(super) fn routes(written: Option<&Spanned<Value>>, destination: &Destination) -> Result<Routes, Mistake> {
    let Some(written) = written else { return Ok(Routes::default()) };
    let routes = match written.get_ref() {
        Value::Boolean(is_on) => Routes::new(is_on.then_some("*"), destination),
        Value::Array(list) => {
            Routes::new(list.iter().map(|route| route.as_str().unwrap_or_default()), destination)
        }
        _ => None,
    };
    routes.ok_or_else(|| {
        Mistake::at(
            written,
            r#"write `true`, or a list of methods and paths such as ["DELETE", "POST /files/*/move"]"#,
        )
    })
}
