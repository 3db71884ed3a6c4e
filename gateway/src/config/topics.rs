//! Compiles the topic policy.

use std::{fs, sync::Arc};

use maskgate_schemas::TopicPolicy;

use super::{Spanned, error::Mistake, file, keys::Reader};
use crate::policy::Recipient;

const DEFAULT: &str = include_str!("topics.json");

pub(super) fn policy(written: &file::Topics, reader: &Reader<'_>) -> Result<Arc<TopicPolicy>, Mistake> {
    let Some(path) = &written.policy else {
        return parse(DEFAULT).map_err(|fault| Mistake::at(&Spanned::new(0..0, ()), fault));
    };
    let file = reader.folder.join(path.get_ref());
    let text = fs::read_to_string(&file).map_err(|error| error.to_string());
    text.and_then(|text| parse(&text))
        .map_err(|fault| Mistake::at(path, format!("{} is no topic policy: {fault}", file.display())))
}

pub(super) fn are_recognised(written: &file::Topics, recipients: &[Arc<Recipient>]) -> Result<bool, Mistake> {
    let Some(off) = written.recognise.as_ref().filter(|is_on| !is_on.get_ref()) else { return Ok(true) };
    match recipients.iter().find(|one| one.memory.as_ref().is_some_and(|routes| !routes.is_empty())) {
        Some(one) => Err(Mistake::at(
            off,
            format!(
                "any topic would then be written to the memory of `{}`; remove one of the two",
                one.name()
            ),
        )),
        None => Ok(false),
    }
}

fn parse(text: &str) -> Result<Arc<TopicPolicy>, String> {
    let policy: TopicPolicy =
        serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(|error| error.to_string())?;
    policy.check().map(|()| Arc::new(TopicPolicy { audit_stale: None, ..policy }))
}
