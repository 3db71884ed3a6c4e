//! The plain text of a file. A parser of PDFs can loop, crash or take any amount of memory, so each file is
//! read by a child process under limits.

mod cache;
pub mod child;
mod pdf;

use std::{env, io, path::PathBuf, process::Stdio, time::Duration};

use serde::{Deserialize, Serialize};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    process::Command,
};

pub use self::cache::Cache;
use crate::work::Turns;

pub const PDF: &str = "application/pdf";
const MAX_FILE_BYTES: usize = 64 << 20;
const MAX_TEXT_BYTES: usize = 64 << 20;
/// The text as JSON, in which a character takes at most six bytes.
const MAX_ANSWER_BYTES: u64 = 6 * MAX_TEXT_BYTES as u64 + 1024;
const MAX_CPU_SECONDS: u64 = 10;
const MAX_WALL_TIME: Duration = Duration::from_secs(30);
/// The allocator maps a gibibyte at once, so a lower limit would not bind, and an equal one leaves it no room.
const MAX_MEMORY_BYTES: u64 = 1280 << 20;
const MAX_CHILDREN: usize = 4;

#[derive(Serialize, Deserialize)]
pub struct Extracted {
    pub text: String,
    /// From the file's content or, for text, from its label.
    pub media_type: String,
}

/// Why a file gave no text. It never repeats any of the file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum Unreadable {
    #[error("it is {0}, and only PDF, DOCX, XLSX, PPTX and text can be read")]
    Type(String),
    #[error("it is encrypted")]
    Encrypted,
    #[error("it has no text, as is usual for a scan")]
    NoText,
    #[error("it is damaged")]
    Damaged,
    #[error("{0}")]
    Format(String),
    #[error("it or its text is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20)]
    TooLarge,
    #[error(
        "its parser crashed, or passed the limit of {MAX_CPU_SECONDS} s of CPU time or {} MiB of memory",
        MAX_MEMORY_BYTES >> 20
    )]
    Crashed,
    #[error("reading it took longer than the limit")]
    TimedOut,
    #[error("no process could be started to read it: {0}")]
    NotStarted(String),
}

/// Reads a PDF, DOCX, XLSX, PPTX or text file. Dropping the future ends the child.
pub async fn text(bytes: &[u8], content_type: &str) -> Result<Extracted, Unreadable> {
    static TURNS: Turns = Turns::new(MAX_CHILDREN);
    if bytes.len() > MAX_FILE_BYTES {
        return Err(Unreadable::TooLarge);
    }
    let _turn = TURNS.take().await.ok_or(Unreadable::TimedOut)?;
    let answer = tokio::time::timeout(MAX_WALL_TIME, ask(bytes, content_type)).await;
    let answer = answer.map_err(|_| Unreadable::TimedOut)?;
    let answer = answer.map_err(|error| Unreadable::NotStarted(error.to_string()))?;
    serde_json::from_slice(&answer).unwrap_or(Err(Unreadable::Crashed))
}

/// What a child answers. If it dies, that is cut short.
async fn ask(bytes: &[u8], content_type: &str) -> io::Result<Vec<u8>> {
    let mut child = Command::new(own_program()?)
        .arg(child::COMMAND)
        .env_clear()
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .kill_on_drop(true)
        .spawn()?;
    let (mut input, output) = child.stdin.take().zip(child.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
    let label = [content_type.lines().next().unwrap_or_default(), "\n"].concat();
    // The child reads all of its input before it writes.
    let is_sent = input.write_all(label.as_bytes()).await.and(input.write_all(bytes).await).is_ok();
    drop(input);
    let mut answer = Vec::new();
    output.take(if is_sent { MAX_ANSWER_BYTES } else { 0 }).read_to_end(&mut answer).await?;
    child.kill().await?;
    Ok(answer)
}

/// On Linux, this is the running binary even after an upgrade has replaced its file.
fn own_program() -> io::Result<PathBuf> {
    if cfg!(target_os = "linux") { Ok("/proc/self/exe".into()) } else { env::current_exe() }
}
