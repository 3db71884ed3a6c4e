//! The process that reads one file. It takes a line with a content type and then the file, and answers in JSON.

use std::{
    env,
    io::{self, BufRead, BufWriter, Read, Write},
};

use pdf_extract::{Document, PlainTextOutput};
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
        Err(_) if media_type == PDF => pdf(bytes)?,
        Err(maskgate_wire::Error::Opaque { .. }) => return Err(Unreadable::Type(media_type)),
        Err(cause) => return Err(Unreadable::Format(cause.to_string())),
    };
    (text.len() <= MAX_TEXT_BYTES).then_some(Extracted { text, media_type }).ok_or(Unreadable::TooLarge)
}

fn pdf(bytes: &[u8]) -> Result<String, Unreadable> {
    let document = Document::load_mem(bytes).map_err(|_| Unreadable::Damaged)?;
    if document.is_encrypted() || document.was_encrypted() {
        return Err(Unreadable::Encrypted);
    }
    let pages = document.get_pages().into_keys().map(|number| page(&document, number));
    let text = pages.collect::<Result<Vec<_>, _>>()?.join("\n\n");
    text.contains(char::is_alphanumeric).then(|| text.trim().to_owned()).ok_or(Unreadable::NoText)
}

/// Read together, the last word of one page could run into the first of the next.
fn page(document: &Document, number: u32) -> Result<String, Unreadable> {
    let mut text = String::new();
    pdf_extract::output_doc_page(document, &mut PlainTextOutput::new(&mut text), number)
        .map_err(|_| Unreadable::Damaged)?;
    text.retain(|character| !character.is_control() || character.is_whitespace());
    // The parser takes the spacing of most lines for an empty line, which would cut a wrapped value in two.
    let lines: Vec<_> = text.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    Ok(lines.join("\n"))
}
