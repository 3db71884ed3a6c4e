//! The text of an Office file, for someone who only wants to read it.

use std::iter;

use super::{
    book::Book,
    own_xml,
    package::{MAX_INFLATED_BYTES, Package},
    reader::{self, Item},
    table::Cell,
};
use crate::Error;

/// How the names start of the parts that a reader sees, in the order in which their text is given.
const SHOWN: [&str; 12] = [
    "word/header",
    "word/document",
    "word/footnotes",
    "word/endnotes",
    "word/footer",
    "word/comments",
    "word/diagrams/data",
    "xl/worksheets/sheet",
    "xl/comments",
    "ppt/slides/slide",
    "ppt/diagrams/data",
    "ppt/notesSlides/notesSlide",
];

/// A line for each paragraph or row, with tabs between cells, and an empty line after each part.
pub(crate) fn text(bytes: &[u8], max_bytes: usize) -> Result<String, Error> {
    let mut package = Package::read(bytes, &mut { MAX_INFLATED_BYTES }, |name| name.ends_with(".xml"))?;
    let book = Book::of(&package)?;
    let rank = |name: &str| SHOWN.iter().position(|start| name.starts_with(start));
    package.parts.retain(|part| rank(&part.name).is_some());
    package.parts.sort_by_cached_key(|part| (rank(&part.name), part.name.len(), part.name.clone()));

    let mut plain = Plain { text: String::new(), max_bytes };
    for xml in package.parts.iter().filter_map(own_xml) {
        reader::read(&xml.text, &book, &mut |item| match item {
            Item::Prose(text) if !text.joined.is_empty() => {
                plain.add(&text.joined).and_then(|()| plain.add("\n"))
            }
            Item::Row(row) => plain.add_row(&row, &book),
            _ => Ok(()),
        })?;
        plain.add(if plain.text.ends_with("\n\n") { "" } else { "\n" })?;
    }
    Ok(plain.text.trim_matches('\n').to_owned())
}

struct Plain {
    text: String,
    max_bytes: usize,
}

impl Plain {
    fn add_row(&mut self, row: &[Cell], book: &Book) -> Result<(), Error> {
        let before = iter::once(0).chain(row.iter().map(|cell| cell.column));
        for (cell, before) in row.iter().zip(before) {
            self.add(&"\t".repeat(cell.column.saturating_sub(before)))?;
            self.add(&cell.shown(book).replace(['\t', '\n'], " "))?;
        }
        self.add("\n")
    }

    fn add(&mut self, text: &str) -> Result<(), Error> {
        self.text.push_str(text);
        let too_much = Error::TooMuch { limit: self.max_bytes >> 20, of: "MiB of text" };
        (self.text.len() <= self.max_bytes).then_some(()).ok_or(too_much)
    }
}
