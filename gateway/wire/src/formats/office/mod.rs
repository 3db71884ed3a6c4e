//! DOCX, XLSX and PPTX: a zip of XML parts, each edited in place.

mod book;
mod editor;
mod formula;
mod names;
mod number_format;
mod package;
mod plain;
mod reader;
mod readings;
mod table;
mod text;
mod vocabulary;
mod xml;

use std::{
    panic::{self, AssertUnwindSafe},
    path::Path,
};

use self::{
    book::Book,
    editor::Editor,
    package::{Package, Part},
};
pub(crate) use self::{
    package::{MAX_INFLATED_BYTES, SIGNATURE},
    plain::text,
};
use super::{charset::Decoded, content_type_of, label};
use crate::{Error, Place, Walk, edit::changed};

/// Each media type, and the folder of its parts.
const TYPES: [(&str, &str); 3] = [
    ("application/vnd.openxmlformats-officedocument.wordprocessingml.document", "word/"),
    ("application/vnd.openxmlformats-officedocument.spreadsheetml.sheet", "xl/"),
    ("application/vnd.openxmlformats-officedocument.presentationml.presentation", "ppt/"),
];
/// How many Office files may stand inside one another, as a chart's workbook does in a slide.
const MAX_NESTING: usize = 3;

/// Whether `content_type` names a DOCX, XLSX or PPTX file.
pub fn is_office(content_type: &str) -> bool {
    let essence = label::essence(content_type);
    TYPES.iter().any(|(media_type, _)| essence == media_type)
}

/// The type of the Office file that `bytes` are, in whatever order it has its parts.
pub(crate) fn media_type(bytes: &[u8]) -> Option<&'static str> {
    let archive = guarded(|| package::open(bytes)).ok()?;
    archive.index_for_name("[Content_Types].xml")?;
    archive.file_names_raw().find_map(|name| {
        TYPES
            .iter()
            .find(|(_, folder)| name.starts_with(folder.as_bytes()))
            .map(|&(media_type, _)| media_type)
    })
}

/// Returns the file if it changed.
pub(crate) fn walk(walk: &mut Walk<'_>, bytes: &[u8], place: &Place<'_>) -> Result<Option<Vec<u8>>, Error> {
    if walk.open_files == MAX_NESTING {
        return Err(Error::TooMuch { limit: MAX_NESTING, of: "Office files inside one another" });
    }
    let place = place.inside()?;
    walk.open_files += 1;
    let rewritten = guarded(|| rewrite(walk, bytes, &place));
    walk.open_files -= 1;
    rewritten
}

fn guarded<T>(parse: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
    panic::catch_unwind(AssertUnwindSafe(parse)).unwrap_or(Err(Error::Office("its parser failed")))
}

fn rewrite(walk: &mut Walk<'_>, bytes: &[u8], place: &Place<'_>) -> Result<Option<Vec<u8>>, Error> {
    let drops = walk.visitor.protects(place);
    let mut package = Package::read(bytes, &mut walk.inflatable, |_| true)?;
    let mut is_changed = drops && !package.is_bare;
    is_changed |=
        package.parts.extract_if(.., |part| drops && vocabulary::is_dispensable(&part.name)).count() > 0;

    let book = Book::of(&package)?;
    let mut editor = Editor::new(walk, place, drops);
    // A shared string takes its labels from the cells that show it, so it is read after them.
    let (strings, others): (Vec<_>, Vec<_>) =
        package.parts.iter_mut().partition(|part| book::holds_strings(part));
    for part in others.into_iter().chain(strings) {
        let (name, content) = (editor.part_name(&part.name), content(&mut editor, &book, part)?);
        is_changed |= name.is_some() || content.is_some();
        name.into_iter().for_each(|name| part.name = name);
        content.into_iter().for_each(|content| part.bytes = content);
    }
    is_changed.then(|| package.write()).transpose()
}

/// Office's own XML is read by its vocabulary, and any other part as the body that it could be.
fn content(editor: &mut Editor<'_, '_>, book: &Book, part: &Part) -> Result<Option<Vec<u8>>, Error> {
    let Some(xml) = own_xml(part) else {
        let is_mail = part.name.ends_with(".mht") || part.name.ends_with(".eml");
        let label = if is_mail { "message/rfc822" } else { content_type_of(Path::new(&part.name)) };
        return editor.embedded(&part.bytes, label);
    };
    let edits = editor.xml(&xml.text, book)?;
    Ok(changed(&xml.text, &edits).map(|text| xml.encode(text, "application/xml").bytes))
}

/// In Office's own folders, XML that is too broken to show its namespaces must not pass for foreign.
fn own_xml(part: &Part) -> Option<Decoded<'_>> {
    let is_own = part.name.ends_with(".xml") && TYPES.iter().any(|(_, folder)| part.name.starts_with(folder));
    Decoded::new(&part.bytes, "")
        .ok()
        .filter(|xml| is_own || xml::namespaces(&xml.text).any(vocabulary::is_own))
}
