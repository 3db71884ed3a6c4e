//! The process that reads one file. It takes a line with a content type and then the file, and answers in JSON.

use std::{
    env,
    io::{self, BufRead, BufWriter, Read, Write},
};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::{Extracted, MAX_CPU_SECONDS, MAX_FILE_BYTES, MAX_MEMORY_BYTES, MAX_TEXT_BYTES, PDF, Unreadable};

/// The hidden command that runs it.
pub(super) const COMMAND: &str = "extract-text";

pub fn is_called() -> bool {
    env::args_os().nth(1).is_some_and(|command| command == COMMAND)
}

/// Must run before any thread starts, since their stacks would count against its memory.
pub fn run() -> io::Result<()> {
    confine()?;
    let (mut input, mut content_type, mut bytes) = (io::stdin().lock(), String::new(), Vec::new());
    input.read_line(&mut content_type)?;
    input.take(MAX_FILE_BYTES as u64).read_to_end(&mut bytes)?;
    let mut output = BufWriter::new(io::stdout().lock());
    serde_json::to_writer(&mut output, &extract(&bytes, content_type.trim_end()))?;
    output.flush()
}

/// A core dump would put the file on disk in clear.
fn confine() -> io::Result<()> {
    let limits = [(Resource::Core, 0), (Resource::Fsize, 0), (Resource::Cpu, MAX_CPU_SECONDS)];
    // Other systems do not count mapped memory as data.
    let memory = cfg!(target_os = "linux").then_some((Resource::Data, MAX_MEMORY_BYTES));
    limits.into_iter().chain(memory).try_for_each(|(resource, limit)| {
        let limit = Some(getrlimit(resource).maximum.map_or(limit, |inherited| inherited.min(limit)));
        Ok(setrlimit(resource, Rlimit { current: limit, maximum: limit })?)
    })
}

fn extract(bytes: &[u8], content_type: &str) -> Result<Extracted, Unreadable> {
    let media_type = maskgate_wire::media_type_of(bytes, content_type);
    let text = match maskgate_wire::plain_text(bytes, content_type, MAX_TEXT_BYTES) {
        Ok(text) => text,
        Err(_) if media_type == PDF => super::pdf::text(bytes)?,
        Err(maskgate_wire::Error::Opaque { .. }) => return Err(Unreadable::Type(media_type)),
        Err(cause) => return Err(Unreadable::Format(cause.to_string())),
    };
    (text.len() <= MAX_TEXT_BYTES).then_some(Extracted { text, media_type }).ok_or(Unreadable::TooLarge)
}
