//! The rows of a sheet or a table, with the labels that each cell takes from its neighbours.

use std::{collections::HashMap, mem};

use compact_str::CompactString;
use smallvec::SmallVec;

use super::{book::Book, text::Text, xml::Tag};
use crate::formats::titles::is_title;
use crate::{Edit, Error};

/// As many as a spreadsheet has.
const MAX_COLUMNS: usize = 16384;
/// How many rows may stand above the header.
const MAX_TITLE_ROWS: usize = 24;
const MAX_LABEL_BYTES: usize = 128;

pub(super) type Labels = SmallVec<CompactString, 2>;

#[derive(Default)]
pub(super) struct Table {
    header: HashMap<usize, CompactString>,
    /// The last title in each column, from rows below the header that may start another table.
    subtitles: HashMap<usize, CompactString>,
    has_titles: bool,
    rows: usize,
    row: Vec<Cell>,
    next_column: usize,
    /// How many more columns the open cell covers.
    merged: usize,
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
        self.next_column = column + 1 + mem::take(&mut self.merged);
        if column.max(self.row.len()) >= MAX_COLUMNS {
            return Err(Error::TooMuch { limit: MAX_COLUMNS, of: "cells in a row" });
        }
        if !text.joined.is_empty() || !formula.joined.is_empty() {
            let content = Content::of(tag, &text.joined, book);
            self.row.push(Cell { column, text, content, formula, labels: Labels::new() });
        }
        Ok(())
    }

    /// Word leaves out the cells that a wider one covers, and those before a row that starts late.
    pub(super) fn skip(&mut self, tag: &Tag<'_>) {
        let count = tag.get("val").parse::<usize>().unwrap_or_default().min(MAX_COLUMNS);
        match tag.name {
            "gridBefore" => self.next_column = count,
            _ => self.merged = count.saturating_sub(1),
        }
    }

    pub(super) fn end_row(&mut self, book: &Book) -> Vec<Cell> {
        let mut row = mem::take(&mut self.row);
        (self.next_column, self.rows) = (0, self.rows + usize::from(!row.is_empty()));
        let names: Vec<_> = row.iter().map(|cell| cell.as_label(book)).collect();
        let titles: Vec<_> = names.iter().map(|name| name.as_deref().is_some_and(is_title)).collect();
        let is_words = names.iter().all(Option::is_some);
        let named = row.iter().zip(&names).filter_map(|(cell, name)| Some((cell.column, name.clone()?)));

        let is_header = self.is_header(names.iter().flatten().count(), &titles);
        if is_header {
            (self.header, self.has_titles) = (named.collect(), titles.contains(&true));
            self.subtitles.clear();
        } else {
            let is_pair = row.len() == 2 && titles[0];
            let is_subtitles = is_words && !is_pair && titles.contains(&true);
            let subtitles: Vec<_> = named.filter(|(_, name)| is_subtitles && is_title(name)).collect();
            for cell in &mut row {
                let above = [&self.header, &self.subtitles].map(|labels| labels.get(&cell.column).cloned());
                cell.labels.extend(above.into_iter().flatten());
            }
            self.subtitles.extend(subtitles);
        }
        label_from_the_left(&mut row, &names, if is_header && is_words { &[] } else { &titles });
        // Under `Surname`, `Date of birth` would pass for a person.
        row.iter_mut()
            .zip(titles)
            .filter(|(_, is_title)| *is_title)
            .for_each(|(cell, _)| cell.labels.clear());
        row
    }

    /// The header is the first row, or an early one that is twice as full, below a caption. A later row of
    /// words with several titles starts another table, unless a value follows each, as in a form.
    fn is_header(&self, names: usize, titles: &[bool]) -> bool {
        let count = titles.iter().filter(|&&is_title| is_title).count();
        let is_form = titles.chunks(2).all(|pair| matches!(pair, [_, false]));
        let is_fuller = self.rows <= MAX_TITLE_ROWS && names > 0 && names >= 2 * self.header.len();
        match count {
            0 => is_fuller && (!self.has_titles || self.header.len() == 1),
            1 => is_fuller,
            _ if names == titles.len() => is_fuller || !is_form,
            _ => is_fuller && !is_form,
        }
    }
}

/// In a form, a label stands before its value: alone with it in its row, with a colon, or as a title. A title
/// that opens a row and is its only one labels all of it.
fn label_from_the_left(row: &mut [Cell], names: &[Option<CompactString>], titles: &[bool]) {
    let opens_row = titles.iter().rposition(|&is_title| is_title) == Some(0);
    for index in 1..row.len() {
        let is_label = |at: usize| {
            row.len() == 2
                || titles.get(at) == Some(&true)
                || names[at].as_ref().is_some_and(|name| name.ends_with(':'))
        };
        let at = Some(index - 1).filter(|&at| is_label(at)).or(opens_row.then_some(0));
        row[index].labels.extend(
            at.and_then(|at| names[at].as_ref())
                .map(|name| CompactString::from(name.trim_end_matches([':', ' ']))),
        );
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
