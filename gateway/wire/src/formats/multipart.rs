//! Multipart bodies: each part's head as text, and its content in its own format.

use std::{fmt::Write, ops::Range, path::Path};

use compact_str::CompactString;

use super::{Format, base64, content_type_of, label};
use crate::{
    Error, Place, Rewritten, Walk,
    edit::changed,
    escaping::{Escape, Escaping},
};

/// RFC 2046 allows these in a boundary, beside letters and digits.
const BOUNDARY_PUNCTUATION: &[u8] = b"'()+_,-./:=? ";

/// A part's head. HTML forms escape a quote or a line break in a name in this way.
struct PartHead;

/// The boundary, if `body` is the multipart that its label says.
pub(super) fn boundary<'a>(body: &[u8], content_type: &'a str) -> Option<&'a str> {
    let boundary = label::parameter(content_type, "boundary")
        .filter(|_| Format::of(content_type) == Format::Multipart)?;
    let is_valid =
        boundary.bytes().all(|byte| byte.is_ascii_alphanumeric() || BOUNDARY_PUNCTUATION.contains(&byte));
    (is_valid && (1..=70).contains(&boundary.len()) && delimiters(body, boundary).next().is_some())
        .then_some(boundary)
}

/// A selector reaches a part as `form:NAME`.
pub(super) fn walk(
    walk: &mut Walk<'_>,
    body: &[u8],
    boundary: &str,
    form: &Place<'_>,
) -> Result<Option<Vec<u8>>, Error> {
    let (mut output, mut copied, mut start, mut is_part) = (Vec::new(), 0, 0, false);
    for (delimiter, opens_part) in delimiters(body, boundary).chain([(body.len()..body.len(), false)]) {
        let range = start..delimiter.start.max(start);
        // No server shows what stands before the first part or after the last, but it leaves all the same.
        let rewritten = match &body[range.clone()] {
            [] => None,
            bytes if is_part => part(walk, bytes, form)?,
            bytes => walk.content(bytes, "", &form.inside()?)?.map(|rewritten| rewritten.bytes),
        };
        if let Some(rewritten) = rewritten {
            output.extend_from_slice(&body[copied..range.start]);
            output.extend(rewritten);
            copied = range.end;
        }
        (start, is_part) = (delimiter.end, opens_part);
    }
    Ok((copied > 0).then(|| [&output, &body[copied..]].concat()))
}

/// Each delimiter line with the line breaks around it, and whether a part follows.
fn delimiters(body: &[u8], boundary: &str) -> impl Iterator<Item = (Range<usize>, bool)> {
    memchr::memmem::find_iter(body, boundary.as_bytes()).filter_map(move |at| {
        let start = match body[..at].strip_suffix(b"--")? {
            [before @ .., b'\r', b'\n'] | [before @ .., b'\n'] | before @ [] => before.len(),
            _ => return None,
        };
        let rest = &body[at + boundary.len()..];
        let (rest, opens_part) = rest.strip_prefix(b"--").map_or((rest, true), |rest| (rest, false));
        let padding = rest.iter().take(80).take_while(|byte| b" \t".contains(byte)).count();
        match &rest[padding..] {
            [b'\r', b'\n', after @ ..] | [b'\n', after @ ..] | after @ [] => {
                Some((start..body.len() - after.len(), opens_part))
            }
            _ => None,
        }
    })
}

fn part(walk: &mut Walk<'_>, bytes: &[u8], form: &Place<'_>) -> Result<Option<Vec<u8>>, Error> {
    let (head, content) = split(bytes)?;
    let name = label::parameter(field(head, "content-disposition").unwrap_or_default(), "name");
    let new_head = walk_head(walk, head, &form.inside()?)?;
    let new_content = walk_content(walk, head, content, &form.field(name.unwrap_or_default()).inside()?)?;
    if new_head.is_none() && new_content.is_none() {
        return Ok(None);
    }
    let head = new_head.as_deref().unwrap_or(head);
    Ok(Some(match new_content {
        Some(new) => [head_for(head, new.content_type.as_deref()).as_bytes(), &new.bytes].concat(),
        None => [head.as_bytes(), content].concat(),
    }))
}

/// `head` without what it says of the old content, and with the new content's label if that has changed.
fn head_for(head: &str, label: Option<&str>) -> String {
    let stale = ["content-length", "content-md5"].into_iter().chain(label.map(|_| "content-type"));
    let is_stale = |line: &str| stale.clone().any(|name| field(line, name).is_some());
    let mut lines: Vec<_> = head.split_inclusive('\n').filter(|line| !is_stale(line)).collect();
    let blank = lines.pop().unwrap_or_default();
    let label = label.map(|label| format!("Content-Type: {label}{blank}")).unwrap_or_default();
    [&lines.concat(), &label, blank].concat()
}

/// A part's head, with the empty line that ends it, and its content.
fn split(part: &[u8]) -> Result<(&str, &[u8]), Error> {
    let mut line_starts = [0].into_iter().chain(memchr::memchr_iter(b'\n', part).map(|at| at + 1));
    let after_blank = |at: usize| part[at..].strip_prefix(b"\r\n").or_else(|| part[at..].strip_prefix(b"\n"));
    let content = line_starts.find_map(after_blank).unwrap_or_default();
    let head = str::from_utf8(&part[..part.len() - content.len()]);
    Ok((head.map_err(|_| Error::Unsupported("the head of one of its parts is not UTF-8"))?, content))
}

fn walk_head(walk: &mut Walk<'_>, head: &str, place: &Place<'_>) -> Result<Option<String>, Error> {
    let (mut edits, mut start) = (Vec::new(), 0);
    // In `filename*=UTF-8''name`, what stands before the name would read as the start of an email address.
    for piece in head.split_inclusive("''") {
        edits.extend(walk.escaped(piece, &PartHead, place)?.into_iter().map(|edit| edit.shifted(start)));
        start += piece.len();
    }
    Ok(changed(head, &edits))
}

fn walk_content(
    walk: &mut Walk<'_>,
    head: &str,
    content: &[u8],
    place: &Place<'_>,
) -> Result<Option<Rewritten>, Error> {
    let mut visit = |bytes: &[u8]| walk.content(bytes, content_type(head), place);
    let wrongly_encoded =
        || Error::Unsupported("one of its parts is not in the transfer encoding that it names");
    match field(head, "content-transfer-encoding").map(str::to_ascii_lowercase).as_deref() {
        _ if field(head, "content-encoding").is_some() => {
            Err(Error::Unsupported("one of its parts has a content coding"))
        }
        None | Some("7bit" | "8bit" | "binary") => visit(content),
        Some("base64") => {
            let new = visit(&base64::decode(content).ok_or_else(wrongly_encoded)?)?;
            let encoded =
                |bytes: &[u8]| base64::encode_like(String::from_utf8_lossy(content).trim_end(), bytes);
            Ok(new.map(|new| Rewritten { bytes: encoded(&new.bytes).into_bytes(), ..new }))
        }
        Some("quoted-printable") => {
            let decoded = quoted_printable::decode(content, quoted_printable::ParseMode::Robust);
            let new = visit(&decoded.map_err(|_| wrongly_encoded())?)?;
            Ok(new.map(|new| Rewritten { bytes: quoted_printable::encode(&new.bytes), ..new }))
        }
        Some(_) => Err(Error::Unsupported("one of its parts has an unknown transfer encoding")),
    }
}

/// Clients label a file that they do not know as plain text or as bytes, and Windows labels CSV as Excel.
/// Its name then says more.
fn content_type(head: &str) -> &str {
    let declared = field(head, "content-type").unwrap_or_default();
    let is_vague =
        matches!(Format::of(declared), Format::Text | Format::Binary) && !declared.contains("charset");
    let file_name =
        field(head, "content-disposition").and_then(|disposition| label::parameter(disposition, "filename"));
    file_name
        .map(|name| content_type_of(Path::new(name)))
        .filter(|label| is_vague && !label.is_empty())
        .unwrap_or(declared)
}

fn field<'h>(head: &'h str, name: &str) -> Option<&'h str> {
    head.lines().find_map(|line| {
        line.split_once(':')
            .filter(|(key, _)| key.trim().eq_ignore_ascii_case(name))
            .map(|(_, value)| value.trim())
    })
}

impl Escaping for PartHead {
    fn next_escape(&self, _: &str, _: usize) -> Option<Escape> {
        None
    }

    fn escape(&self, text: &str) -> CompactString {
        text.chars().fold(CompactString::default(), |mut escaped, character| {
            match character {
                '"' | '\r' | '\n' => _ = write!(escaped, "%{:02X}", u32::from(character)),
                _ => escaped.push(character),
            }
            escaped
        })
    }
}
