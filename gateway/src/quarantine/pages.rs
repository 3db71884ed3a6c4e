//! A blob's text, a page at a time, so that memory does not grow with it.

use std::ops::Range;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use maskgate_store::Content;
use maskgate_wire::{Format, media_type_of, plain_text};
use serde::{Deserialize, Serialize};

use super::{
    Denied, MAX_BLOB_BYTES,
    access::Allowed,
    cuts::{self, Cut},
    sheets,
};
use crate::{
    allowance::Exceeded,
    exchange::Refusal,
    extract::{self, Unreadable},
    work::Turns,
};

const PAGE_BYTES: usize = 256 << 10;
/// How much of a page's end is searched for a place to cut.
const TAIL_BYTES: usize = 64 << 10;
/// This is text in the usual legacy charsets, and is not UTF-8.
const LEGACY_TEXT: &[u8] = b"\xb0\xa1";
const MAX_LABEL_DIGITS: usize = 4;
/// Each holds a whole file in memory.
const MAX_EXTRACTIONS: usize = 2;
const TABLE: &str = "text/tab-separated-values";
const MAIL: &str = "message/rfc822";
/// In a workbook's text, this stands between two sheets.
const SHEET_BREAK: &str = "\n\n";

pub struct Pages<'a> {
    allowed: &'a Allowed<'a>,
    content: Content,
    media_type: String,
    /// What the text is walked as.
    label: String,
}

pub struct Page {
    /// Each is walked by itself. Joined by [`SHEET_BREAK`], they are the text.
    pub parts: Vec<String>,
    pub label: String,
    /// Whether the first line repeats a table's header, and is no part of this page.
    has_header: bool,
    has_sheets: bool,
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
        let start = &start[..start.len() - if start.len() < PAGE_BYTES { 0 } else { cut_character(&start) }];
        if is_utf8(start, content_type) {
            let media_type = media_type_of(start, content_type);
            let label = match Format::of(&media_type) {
                Format::Multipart => content_type,
                Format::Text if is_mail(start) => MAIL,
                _ => &media_type,
            };
            return Ok(Self { allowed, content: raw.clone(), label: label.to_owned(), media_type });
        }
        let content = raw.extracted();
        if !content.exists()? {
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

    /// Whoever sent the blob wrote its label, so only one that looks like no value is shown.
    pub fn media_type(&self) -> &str {
        let label = &self.media_type;
        let is_name = label.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/.+-".contains(&byte))
            && label.bytes().filter(u8::is_ascii_digit).count() <= MAX_LABEL_DIGITS;
        if is_name { label } else { "text/plain" }
    }

    pub fn page(&self, Cursor { offset, header }: Cursor) -> Result<Page, Refusal> {
        let format = Format::of(&self.label);
        let above = header.map(|(start, length)| self.text(start, length)).transpose()?;
        let above =
            above.map(|(row, _)| row.trim_end_matches(['\r', '\n']).replace(['\r', '\n'], " ") + "\n");
        let (above, (own, is_last)) = (above.unwrap_or_default(), self.text(offset, PAGE_BYTES)?);
        let mut text = [above.as_str(), &own].concat();
        let next = match (!is_last).then(|| self.cut(&text, format).filter(|(end, _)| *end > above.len())) {
            None => None,
            Some(None) => {
                text = [above.as_str(), &self.rest(offset)?].concat();
                None
            }
            Some(Some((end, next_header))) => {
                text.truncate(end);
                let in_blob = |row: Range<usize>| match row.start.checked_sub(above.len()) {
                    Some(start) => Some((offset + start, row.len())),
                    None => header,
                };
                Some(Cursor { offset: offset + end - above.len(), header: next_header.and_then(in_blob) })
            }
        };
        let parts = match self.has_sheets() {
            true => text.split(SHEET_BREAK).map(sheets::padded).collect(),
            false => vec![text],
        };
        Ok(Page {
            parts,
            label: self.label.clone(),
            has_header: header.is_some(),
            has_sheets: self.has_sheets(),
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

    fn has_sheets(&self) -> bool {
        self.label == TABLE && self.content.is_extracted()
    }

    /// Up to `length` bytes of the text, and whether they reach its end.
    fn text(&self, offset: usize, length: usize) -> Result<(String, bool), Refusal> {
        let start = offset + if self.content.is_extracted() { self.media_type.len() + 1 } else { 0 };
        let mut bytes = self.content.read(start..start + length + 1)?;
        let is_last = bytes.len() <= length;
        bytes.truncate(length);
        bytes.truncate(bytes.len() - if is_last { 0 } else { cut_character(&bytes) });
        let not_text = |_| Denied::Unreadable("it starts as UTF-8 text, and does not go on so".into());
        Ok((String::from_utf8(bytes).map_err(not_text)?, is_last))
    }

    /// What cannot be cut takes as much memory as a request's body, and so has its limit.
    fn rest(&self, offset: usize) -> Result<String, Refusal> {
        let limit = self.allowed.call.policy.limits.body_bytes;
        let (text, is_last) = self.text(offset, limit)?;
        Ok(is_last.then_some(text).ok_or(Denied::Uncut(limit))?)
    }

    /// Where the page ends that starts with `text`, and the header of the table that goes on there.
    fn cut(&self, text: &str, format: Format) -> Option<(usize, Option<Range<usize>>)> {
        match cuts::of(text, format) {
            Cut::Nowhere => None,
            Cut::At(end) if self.has_sheets() => {
                let sheet = text[..end].rfind(SHEET_BREAK).map_or(0, |at| at + SHEET_BREAK.len());
                Some((end, sheets::header(&text[sheet..end]).map(|row| sheet + row.start..sheet + row.end)))
            }
            Cut::At(end) if format == Format::Table => Some((end, cuts::header_of_table(&text[..end]))),
            Cut::At(end) => Some((end, None)),
            Cut::InProse => {
                let (policy, known) = (&self.allowed.call.policy, &self.allowed.snapshot.filters().known);
                let tail = text.floor_char_boundary(text.len() - TAIL_BYTES);
                // A part of a row would not show that it is one.
                let lines =
                    &text[..text.rfind('\n').filter(|&at| at > tail + TAIL_BYTES / 2).unwrap_or(text.len())];
                let end = tail + policy.rules.undecided_finding(&lines[tail..], &[known]);
                Some(cuts::table_around(lines, end).map_or((end, None), |(header, row)| (row, Some(header))))
            }
        }
    }
}

impl Page {
    /// The page's text, from its `parts` as they were masked.
    pub fn join(&self, parts: &[String]) -> String {
        let text = parts.join(SHEET_BREAK);
        let mut text = if self.has_sheets { sheets::unpadded(&text) } else { text };
        text.drain(..text.find('\n').filter(|_| self.has_header).map_or(0, |end| end + 1));
        text
    }
}

/// The file starts with a line that has the media type.
async fn extract_into(content: &Content, raw: &Content, content_type: &str) -> Result<(), Refusal> {
    static TURNS: Turns = Turns::new(MAX_EXTRACTIONS);
    let _turn = TURNS.take().await.ok_or(Exceeded::Buffers)?;
    let bytes = tokio::task::block_in_place(|| raw.read(0..MAX_BLOB_BYTES))?;
    let extracted = extract::text(&bytes, content_type).await.map_err(|cause| match cause {
        // A position would tell of the blob's size.
        Unreadable::Format(cause) if cause.contains(" byte ") => {
            Denied::Unreadable("it is not UTF-8 text, and its `Content-Type` names no other charset".into())
        }
        cause => Denied::Unreadable(cause.to_string()),
    })?;
    let mut draft = content.draft()?;
    for part in [&extracted.media_type, "\n", &extracted.text] {
        draft.write(part.as_bytes()).await?;
    }
    Ok(draft.finish().await.map(drop)?)
}

/// Whether the blob that has this `start` needs no decoding. One that starts in ASCII may go on in its own charset.
fn is_utf8(start: &[u8], content_type: &str) -> bool {
    let may_turn = || plain_text(&[start, LEGACY_TEXT].concat(), content_type, PAGE_BYTES).is_ok();
    plain_text(start, content_type, PAGE_BYTES)
        .is_ok_and(|text| start.ends_with(text.as_bytes()) && start.len() - text.len() <= 3)
        && !(start.len() == PAGE_BYTES && start.is_ascii() && may_turn())
}

/// A mail's encoding hides values whatever the blob's label says.
fn is_mail(start: &[u8]) -> bool {
    let mut head = start.split(|&byte| byte == b'\n').take_while(|line| !line.trim_ascii().is_empty());
    head.any(|line| line.to_ascii_lowercase().starts_with(b"mime-version:"))
}

/// How many bytes at the end of `bytes` may be the start of a character.
fn cut_character(bytes: &[u8]) -> usize {
    str::from_utf8(bytes)
        .err()
        .filter(|error| error.error_len().is_none())
        .map_or(0, |error| bytes.len() - error.valid_up_to())
}
