//! A blob's text, a page at a time, so that memory does not grow with it.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use maskgate_store::Content;
use maskgate_wire::{Format, media_type_of, plain_text};
use serde::{Deserialize, Serialize};
use tokio::sync::Semaphore;

use super::{Denied, MAX_BLOB_BYTES, access::Allowed};
use crate::{exchange::Refusal, extract};

const PAGE_BYTES: usize = 256 << 10;
/// How much of a page's end is searched for a place to cut.
const TAIL_BYTES: usize = 64 << 10;
const MAX_LINES_ABOVE_HEADER: usize = 10;
/// Each holds a whole file in memory.
const MAX_EXTRACTIONS: usize = 2;
const TABLE: &str = "text/tab-separated-values";
/// In a workbook's text, this stands between two sheets.
const SHEET_BREAK: &str = "\n\n";

pub struct Pages<'a> {
    allowed: &'a Allowed<'a>,
    content: Content,
    pub media_type: String,
    /// What the text is walked as.
    label: String,
}

pub struct Page {
    /// Each is walked by itself. Joined by [`SHEET_BREAK`], they are the text.
    pub parts: Vec<String>,
    pub label: String,
    /// Whether the first line repeats a table's header, and is no part of this page.
    has_header: bool,
    pub next: Option<Cursor>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Cursor {
    offset: usize,
    /// Where the header is of the table that goes on here.
    header: Option<(usize, usize)>,
}

impl<'a> Pages<'a> {
    pub async fn of(allowed: &'a Allowed<'a>) -> Result<Self, Refusal> {
        let (raw, content_type) =
            (&allowed.stored.content, allowed.stored.blob.metadata.content_type.reveal());
        let start = raw.read(0..PAGE_BYTES)?;
        let start = &start[..start.len() - cut_character(&start)];
        if plain_text(start, content_type, PAGE_BYTES)
            .is_ok_and(|text| start.ends_with(text.as_bytes()) && start.len() - text.len() <= 3)
        {
            let media_type = media_type_of(start, content_type);
            return Ok(Self { allowed, content: raw.clone(), label: media_type.clone(), media_type });
        }
        let content = raw.extracted();
        if !content.exists() {
            extract_into(&content, raw, content_type).await?;
        }
        let first = content.read(0..PAGE_BYTES)?;
        let media_type =
            String::from_utf8_lossy(first.split(|&byte| byte == b'\n').next().unwrap_or_default())
                .into_owned();
        let label = match Format::of(&media_type) {
            _ if media_type.ends_with(".sheet") => TABLE,
            Format::Binary => "text/plain",
            _ => &media_type,
        };
        Ok(Self { allowed, content, label: label.to_owned(), media_type })
    }

    pub fn page(&self, Cursor { offset, header }: Cursor) -> Result<Page, Refusal> {
        let skipped = if self.content.is_extracted() { self.media_type.len() + 1 } else { 0 };
        let read =
            |offset: usize, length: usize| self.content.read(skipped + offset..skipped + offset + length);
        let mut bytes = read(offset, PAGE_BYTES + 1)?;
        let is_last = bytes.len() <= PAGE_BYTES;
        bytes.truncate(bytes.len() - if is_last { 0 } else { cut_character(&bytes) });
        let not_text = |_| Denied::Unreadable("it starts as UTF-8 text, and does not go on so".into());
        let (mut text, format) = (String::from_utf8(bytes).map_err(not_text)?, Format::of(&self.label));
        if !is_last {
            text.truncate(self.cut(&text, format));
        }
        let sheet =
            text.rfind(SHEET_BREAK).filter(|_| self.content.is_extracted()).map(|at| at + SHEET_BREAK.len());
        let own_header = || header_of(&text[sheet.unwrap_or(0)..], offset + sheet.unwrap_or(0));
        let next_header =
            header.filter(|_| sheet.is_none()).or_else(own_header).filter(|_| format == Format::Table);
        let next = (!is_last).then_some(Cursor { offset: offset + text.len(), header: next_header });
        if let Some((start, length)) = header {
            text.insert_str(0, &String::from_utf8(read(start, length)?).map_err(not_text)?);
        }
        let is_whole = (offset == 0 && is_last) || matches!(format, Format::Table | Format::JsonLines);
        Ok(Page {
            parts: match format == Format::Table && self.content.is_extracted() {
                true => text.split(SHEET_BREAK).map(Into::into).collect(),
                false => vec![text],
            },
            label: if is_whole { self.label.clone() } else { "text/plain".into() },
            has_header: header.is_some(),
            next,
        })
    }

    /// Sealed, since an offset would tell of the blob's size.
    pub fn seal(&self, cursor: &Cursor) -> Result<String, Refusal> {
        let fixed_width =
            format!("{:80}", serde_json::to_string(cursor).map_err(maskgate_store::Error::from)?);
        Ok(BASE64_URL_SAFE_NO_PAD
            .encode(self.allowed.call.gateway.store.seal(self.pointer(), fixed_width.as_bytes())?))
    }

    pub fn unseal(&self, after: &str) -> Result<Cursor, Denied> {
        let sealed = BASE64_URL_SAFE_NO_PAD.decode(after).ok();
        let note = sealed.and_then(|sealed| self.allowed.call.gateway.store.unseal(self.pointer(), &sealed));
        note.and_then(|note| serde_json::from_slice(&note).ok()).ok_or(Denied::Cursor)
    }

    fn pointer(&self) -> &str {
        self.allowed.stored.blob.pointer_id.as_str()
    }

    /// A place near the end of `text` that lies inside no value.
    fn cut(&self, text: &str, format: Format) -> usize {
        let mut quotes = 0;
        let ends_record = |&(_, byte): &(usize, u8)| {
            quotes += usize::from(byte == b'"' && format == Format::Table);
            byte == b'\n' && quotes % 2 == 0 && matches!(format, Format::Table | Format::JsonLines)
        };
        let record = text.bytes().enumerate().filter(ends_record).last().map(|(at, _)| at + 1);
        record.filter(|&end| end > PAGE_BYTES / 2).unwrap_or_else(|| {
            let tail = text.floor_char_boundary(text.len() - TAIL_BYTES);
            tail + self
                .allowed
                .call
                .policy
                .rules
                .undecided_finding(&text[tail..], &[&self.allowed.snapshot.filters().known])
        })
    }
}

impl Page {
    /// The page's text, from its `parts` as they were masked.
    pub fn join(&self, parts: &[String]) -> String {
        let mut text = parts.join(SHEET_BREAK);
        text.drain(..text.find('\n').filter(|_| self.has_header).map_or(0, |end| end + 1));
        text
    }
}

/// The file starts with a line that has the media type.
async fn extract_into(content: &Content, raw: &Content, content_type: &str) -> Result<(), Refusal> {
    static TURNS: Semaphore = Semaphore::const_new(MAX_EXTRACTIONS);
    let _turn = TURNS.acquire().await;
    let bytes = tokio::task::block_in_place(|| raw.read(0..MAX_BLOB_BYTES))?;
    let extracted =
        extract::text(&bytes, content_type).await.map_err(|cause| Denied::Unreadable(cause.to_string()))?;
    let mut draft = content.draft()?;
    for part in [&extracted.media_type, "\n", &extracted.text] {
        draft.write(part.as_bytes()).await?;
    }
    Ok(draft.finish().await.map(drop)?)
}

/// The offset and length of the first of a table's top lines that has several cells, and so is no title.
fn header_of(table: &str, offset: usize) -> Option<(usize, usize)> {
    let lines = table.split_inclusive('\n').take(MAX_LINES_ABOVE_HEADER).scan(offset, |next, line| {
        *next += line.len();
        Some((*next - line.len(), line))
    });
    let fullest = lines.min_by_key(|(_, line)| {
        std::cmp::Reverse(
            line.split([',', ';', '\t']).filter(|cell| cell.contains(char::is_alphanumeric)).count().min(2),
        )
    });
    fullest.filter(|(_, line)| line.ends_with('\n')).map(|(start, line)| (start, line.len()))
}

/// How many bytes at the end of `bytes` may be the start of a character.
fn cut_character(bytes: &[u8]) -> usize {
    str::from_utf8(bytes)
        .err()
        .filter(|error| error.error_len().is_none())
        .map_or(0, |error| bytes.len() - error.valid_up_to())
}
