//! Text and files that travel inside other text, as base64, as a data URL or as encoded words.

mod search;

use std::{cmp::Reverse, mem, ops::Range};

use self::search::{Carrier, carriers, is_utf16};
use super::{base64, encoded_words, opaque, quoted::Lines};
use crate::{Carriers, Edit, Error, Place, Rewritten, Role, Walk, attachments::STAND_IN, edit::changed};

/// This charset gives every byte back as it was.
const ANY_BYTES: &str = "text/plain; charset=windows-1252";

/// A text, as the pieces between its files.
struct Pieces<'a> {
    text: &'a str,
    place: &'a Place<'a>,
    edits: Vec<Edit>,
    unvisited: usize,
}

/// Visits text, and the content of each carrier in it.
pub(crate) fn walk(walk: &mut Walk<'_>, text: &str, place: &Place<'_>) -> Result<Vec<Edit>, Error> {
    if walk.carriers == Carriers::Absent {
        return Ok(walk.visitor.text(text, place));
    }
    let mut pieces = Pieces { text, place, edits: Vec::new(), unvisited: 0 };
    if let Some(width) = walk.open_width.take() {
        pieces.visit_file(walk, Lines::from_start(text, width));
    }
    let (phrases, mut inner) = (encoded_words::phrases(text), Vec::new());
    if !phrases.is_empty() {
        walk.carriers = Carriers::Seen;
    }
    for carrier in carriers(text, place.mark) {
        let (range, raw) = (carrier.range.clone(), &text[carrier.range.clone()]);
        let phrase = phrases.get(phrases.partition_point(|phrase| phrase.range.end <= range.start));
        if range.start < pieces.unvisited || phrase.is_some_and(|phrase| phrase.range.start < range.start) {
            continue;
        }
        walk.carriers = Carriers::Seen;
        let Some(bytes) = base64::decode(raw.as_bytes()) else { continue };
        let (is_file, is_quoted) = (carrier.is_file(&bytes), !(carrier.is_whole && place.offers_file()));
        if is_file && is_quoted && walk.quoted_files.is_some_and(|files| files.contains(&bytes)) {
            pieces.visit_file(walk, Lines::from_run(text, range));
            continue;
        }
        let rewritten =
            carrier.visit(walk, &bytes, is_file, &place.inside()?.carried(is_file && is_quoted))?;
        if let Some(rewritten) = rewritten {
            walk.has_stand_in = carrier.is_whole && rewritten.content_type.as_deref() == Some(STAND_IN);
            inner.push(carrier.edit(raw, rewritten));
        }
        // A file's base64 may look like a key by chance, and must not be read as text. But base64 of text
        // may be a password itself, so it is.
        if is_file {
            pieces.visit_around(walk, range, !phrases.is_empty());
        }
    }
    pieces.visit_around(walk, text.len()..text.len(), !phrases.is_empty());
    if inner.is_empty() { Ok(pieces.edits) } else { merge(pieces.edits, inner) }
}

/// Visits a value that is known to be base64 of text, and returns it if it changed.
pub(crate) fn walk_text(walk: &mut Walk<'_>, raw: &str, place: &Place<'_>) -> Result<Option<String>, Error> {
    let text = base64::decode(raw.as_bytes()).and_then(|bytes| String::from_utf8(bytes).ok());
    let text = text.ok_or(Error::Unsupported("it says that it is base64 of UTF-8 text, and is not"))?;
    Ok(changed(&text, &walk.value(&text, place)?).map(|text| base64::encode_like("=", text.as_bytes())))
}

pub(crate) fn are_in(text: &str) -> bool {
    carriers(text, None).next().is_some() || encoded_words::are_in(text)
}

impl Pieces<'_> {
    /// Visits the text up to `skipped`, and goes on behind that.
    fn visit_around(&mut self, walk: &mut Walk<'_>, skipped: Range<usize>, may_have_phrases: bool) {
        let start = mem::replace(&mut self.unvisited, skipped.end);
        let piece = &self.text[start..skipped.start];
        let edits = match may_have_phrases.then(|| encoded_words::phrases(piece)) {
            Some(phrases) if !phrases.is_empty() => encoded_words::visit(walk, piece, &phrases, self.place),
            _ => walk.visitor.text(piece, self.place),
        };
        self.edits.extend(edits.into_iter().map(|edit| edit.shifted(start)));
    }

    fn visit_file(&mut self, walk: &mut Walk<'_>, Lines { ranges, open_width }: Lines) {
        for line in ranges {
            self.visit_around(walk, line.clone(), true);
            let edits = walk.visitor.text(&self.text[line.clone()], &self.place.as_role(Role::File));
            self.edits.extend(edits.into_iter().map(|edit| edit.shifted(line.start)));
        }
        walk.open_width = open_width;
    }
}

impl Carrier<'_> {
    /// Returns the content if it changed.
    fn visit(
        &self,
        walk: &mut Walk<'_>,
        bytes: &[u8],
        is_file: bool,
        place: &Place<'_>,
    ) -> Result<Option<Rewritten>, Error> {
        let mut content = |bytes, content_type| walk.content(bytes, content_type, place);
        if is_utf16(bytes) {
            return content(&bytes[..bytes.len() / 2 * 2], "text/plain; charset=utf-16le");
        }
        // What is only quoted may be cut or broken, so it is held to no format.
        if let Some(content_type) =
            self.content_type.filter(|_| self.is_whole).or(self.content_type.or(Some("")).filter(|_| is_file))
        {
            return content(bytes, content_type);
        }
        let (mut rewritten, mut is_changed) = (Vec::with_capacity(bytes.len()), false);
        for piece in bytes.split_inclusive(|&byte| !opaque::is_textual(&[byte])) {
            let (text, control) = piece.split_at(piece.len() - usize::from(!opaque::is_textual(piece)));
            let new = if text.len() < 4 {
                None
            } else {
                content(text, if str::from_utf8(text).is_ok() { "text/plain" } else { ANY_BYTES })?
            };
            is_changed |= new.is_some();
            rewritten.extend(new.as_ref().map_or(text, |new| &new.bytes).iter().chain(control));
        }
        Ok(is_changed.then(|| rewritten.into()))
    }

    /// Encodes new content as `raw` was, and gives a data URL its new label if it has one.
    fn edit(&self, raw: &str, Rewritten { bytes, content_type }: Rewritten) -> Edit {
        let encoded = base64::encode_like(raw, &bytes);
        match self.label_start.zip(content_type) {
            Some((start, label)) => {
                Edit::new(start..self.range.end, format!("{};base64,{encoded}", label.replace(' ', "")))
            }
            None => Edit::new(self.range.clone(), encoded),
        }
    }
}

/// Joins the edits of a text with those of whole carriers in it. Where one lies inside another, the larger wins.
fn merge(mut edits: Vec<Edit>, inner: Vec<Edit>) -> Result<Vec<Edit>, Error> {
    edits.extend(inner);
    edits.sort_by_key(|edit| (edit.range.start, Reverse(edit.range.end)));
    edits.dedup_by(|later, first| later.range.end <= first.range.end);
    let is_apart = edits.windows(2).all(|pair| pair[0].range.end <= pair[1].range.start);
    is_apart
        .then_some(edits)
        .ok_or(Error::Unsupported("a value runs into base64 that holds another; put a space between them"))
}
