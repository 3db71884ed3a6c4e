//! The rows of a sheet or a table, with the labels that each cell takes from its neighbours.

use std::{collections::HashMap, mem};

use compact_str::CompactString;
use smallvec::SmallVec;

use super::{book::Book, text::Text, xml::Tag};
use crate::{Edit, Error};

/// As many as a spreadsheet has.
const MAX_COLUMNS: usize = 16384;
/// How many rows may stand above the header.
const MAX_TITLE_ROWS: usize = 24;
const MAX_LABEL_BYTES: usize = 128;

pub(super) type Labels = SmallVec<[CompactString; 2]>;

#[derive(Default)]
pub(super) struct Table {
    header: HashMap<usize, CompactString>,
    rows: usize,
    row: Vec<Cell>,
    next_column: usize,
}

pub(super) struct Cell {
    pub(super) column: usize,
    /// As it is stored.
    pub(super) text: Text,
    pub(super) content: Content,
    pub(super) formula: Text,
    pub(super) labels: Labels,
}

pub(super) enum Content {
    Text,
    Shared(usize),
    /// A number or a date as it is shown, and the edit that makes its cell one of text.
    Number(CompactString, Edit),
}

impl Table {
    pub(super) fn add(&mut self, tag: &Tag<'_>, text: Text, formula: Text, book: &Book) -> Result<(), Error> {
        let column = column_of(tag.get("r")).unwrap_or(self.next_column);
        self.next_column = column + 1;
        if column.max(self.row.len()) >= MAX_COLUMNS {
            return Err(Error::TooMuch { limit: MAX_COLUMNS, of: "cells in a row" });
        }
        if !text.joined.is_empty() || !formula.joined.is_empty() {
            let content = Content::of(tag, &text.joined, book);
            self.row.push(Cell { column, text, content, formula, labels: Labels::new() });
        }
        Ok(())
    }

    /// The header is the first row, or an early one that is twice as full: what stood above it was a title.
    pub(super) fn end_row(&mut self, book: &Book) -> Vec<Cell> {
        let mut row = mem::take(&mut self.row);
        (self.next_column, self.rows) = (0, self.rows + usize::from(!row.is_empty()));
        if self.rows <= MAX_TITLE_ROWS {
            let header: HashMap<_, _> =
                row.iter().filter_map(|cell| Some((cell.column, cell.as_label(book)?))).collect();
            if !header.is_empty() && header.len() >= 2 * self.header.len() {
                self.header = header;
                label_from_the_left(&mut row, book);
                return row;
            }
        }
        row.iter_mut().for_each(|cell| cell.labels.extend(self.header.get(&cell.column).cloned()));
        label_from_the_left(&mut row, book);
        row
    }
}

/// In a form, a label stands before its value: alone with it in its row, or with a colon.
fn label_from_the_left(row: &mut [Cell], book: &Book) {
    for index in 1..row.len() {
        let label = row[index - 1].as_label(book).filter(|label| row.len() == 2 || label.ends_with(':'));
        row[index].labels.extend(label.map(|label| label.trim_end_matches([':', ' ']).into()));
    }
}

impl Cell {
    pub(super) fn shown<'a>(&'a self, book: &'a Book) -> &'a str {
        match &self.content {
            Content::Text => &self.text.joined,
            Content::Shared(index) => book.string(*index),
            Content::Number(shown, _) => shown,
        }
    }

    fn as_label(&self, book: &Book) -> Option<CompactString> {
        let text = Some(self.shown(book)).filter(|text| text.len() <= MAX_LABEL_BYTES)?.trim();
        (text.contains(char::is_alphabetic) && !text.contains('@')).then(|| text.into())
    }
}

impl Content {
    fn of(tag: &Tag<'_>, stored: &str, book: &Book) -> Self {
        let end = tag.opening.end;
        let retyped = || match tag.attribute("t") {
            Some(kind) => Edit::new(kind.value_range(), "str"),
            None => Edit::new(end..end, " t=\"str\""),
        };
        match (tag.name, tag.get("t")) {
            ("tc", _) | (_, "str" | "inlineStr") => Self::Text,
            (_, "s") => {
                stored.trim().parse().ok().filter(|&at| book.has_string(at)).map_or(Self::Text, Self::Shared)
            }
            _ => Self::Number(book.number(stored, tag.get("s")), retyped()),
        }
    }
}

/// The index of the column in a reference such as `AB7`.
fn column_of(reference: &str) -> Option<usize> {
    let letters = reference.bytes().take(3).take_while(u8::is_ascii_uppercase);
    letters.fold(0, |column: usize, letter| column * 26 + usize::from(letter - b'A') + 1).checked_sub(1)
}
