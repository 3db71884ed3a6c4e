//! DOCX, XLSX and PPTX. Zero bytes part the input: first changes to the zip, and then parts under their names.

use std::io::{Cursor, Write};

use maskgate_wire::{Error, Protocol, plain_text};
use zip::{CompressionMethod, ZipWriter, write::SimpleFileOptions};

use crate::{
    body,
    laws::WORD,
    patch,
    visitor::{Edits, inspected_and_edited},
};

const MAX_TEXT_BYTES: usize = 1 << 20;
const MAX_PARTS: usize = 16;

pub fn check(input: &[u8]) {
    let mut sections = input.split(|&byte| byte == 0);
    let changes = sections.next().unwrap_or_default();
    let Some(zip) = zipped(sections.filter_map(crate::first_line).take(MAX_PARTS)) else { return };
    let file = patch::applied(&zip, changes);
    let is_readable = plain_text(&file, "", MAX_TEXT_BYTES).is_ok();

    let edited = inspected_and_edited(Edits::Spans, Protocol::Plain, |walk| walk.body(&file, "")).flatten();
    if let Some(Err(error @ Error::Office(_))) = edited.map(|new| plain_text(&new.bytes, "", MAX_TEXT_BYTES))
    {
        assert!(!is_readable, "edits broke the file: {error}");
    }
    let sent = body::masked(&file, "", Protocol::Plain);
    if let Some(Ok(text)) = sent.map(|sent| plain_text(&sent, "", MAX_TEXT_BYTES)) {
        assert!(!text.contains(WORD), "{text:?}");
    }
}

fn zipped<'a>(parts: impl Iterator<Item = (&'a str, &'a [u8])>) -> Option<Vec<u8>> {
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in [("[Content_Types].xml", &b"<Types/>"[..])].into_iter().chain(parts) {
        let options = SimpleFileOptions::DEFAULT.compression_method(CompressionMethod::Stored);
        zip.start_file(name.get(..name.len().min(1024))?, options).ok()?;
        zip.write_all(content).ok()?;
    }
    Some(zip.finish().ok()?.into_inner())
}
