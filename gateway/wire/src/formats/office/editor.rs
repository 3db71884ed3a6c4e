//! Shows what the reader finds to the walk's visitor, and turns its edits into edits of the XML.

use std::collections::HashMap;

use compact_str::CompactString;

use super::{
    book::Book,
    names::Names,
    reader::{self, Item},
    readings::Readings,
    table::{Cell, Content, Labels},
    text::Text,
};
use crate::{
    Edit, Error, Place, Walk,
    edit::{changed, merged},
};

/// A shared string is read once under each label, so these bound the work for one that many columns show.
const MAX_LABELS: usize = 16;
const MAX_LABELLED_BYTES: usize = 1024;

pub(super) struct Editor<'e, 'w> {
    readings: Readings<'e, 'w>,
    /// Whether dispensable markup is cut.
    drops: bool,
    /// The labels of the cells that show each shared string.
    labels: HashMap<usize, Labels>,
}

impl<'e, 'w> Editor<'e, 'w> {
    pub(super) fn new(walk: &'e mut Walk<'w>, place: &'e Place<'e>, drops: bool) -> Self {
        Self { readings: Readings { walk, place, names: Names::default() }, drops, labels: HashMap::new() }
    }

    pub(super) fn xml(&mut self, xml: &str, book: &Book) -> Result<Vec<Edit>, Error> {
        let (mut edits, mut strings) = (Vec::new(), 0..);
        reader::read(xml, book, &mut |item| {
            let (found, text) = match item {
                Item::Prose(text) => (self.readings.value(&text.joined, "")?, text),
                Item::Aside(text, reading) => (self.readings.read(&text.joined, reading)?, text),
                Item::Shared(text) => (self.shared(&text, strings.next())?, text),
                Item::Row(row) => {
                    return row.into_iter().try_for_each(|cell| self.cell(xml, cell, &mut edits));
                }
                Item::Dispensable(range) => {
                    edits.extend(self.drops.then(|| Edit::new(range, "")));
                    return Ok(());
                }
            };
            text.lift(xml, found, &mut edits);
            Ok(())
        })?;
        Ok(merged(edits))
    }

    pub(super) fn part_name(&mut self, name: &str) -> Option<String> {
        changed(name, &self.readings.part_name(name))
    }

    pub(super) fn embedded(&mut self, bytes: &[u8], content_type: &str) -> Result<Option<Vec<u8>>, Error> {
        Ok(self.readings.walk.content(bytes, content_type, self.readings.place)?.map(|new| new.bytes))
    }

    fn cell(&mut self, xml: &str, cell: Cell, edits: &mut Vec<Edit>) -> Result<(), Error> {
        let Cell { text, content, formula, labels, .. } = cell;
        formula.lift(
            xml,
            self.readings.formula(&formula.joined, labels.first().map_or("", |label| label))?,
            edits,
        );
        match content {
            Content::Text => text.lift(xml, self.labelled(&text.joined, &labels)?, edits),
            Content::Shared(index) => self.note_labels(index, labels),
            Content::Number(shown, retyped) => {
                if let Some(new) = changed(&shown, &self.labelled(&shown, &labels)?) {
                    text.lift(xml, vec![Edit::new(0..text.joined.len(), new)], edits);
                    edits.push(retyped);
                }
            }
        }
        Ok(())
    }

    /// Headers come first among a cell's labels, so those from its left never crowd them out.
    fn note_labels(&mut self, index: usize, labels: Labels) {
        for (rank, label) in labels.into_iter().enumerate() {
            let known = self.labels.entry(index).or_default();
            if known.len() < MAX_LABELS >> rank && !known.contains(&label) {
                known.push(label);
            }
        }
    }

    fn shared(&mut self, text: &Text, index: Option<usize>) -> Result<Vec<Edit>, Error> {
        let labels = index.and_then(|index| self.labels.remove(&index)).unwrap_or_default();
        self.labelled(&text.joined, &labels)
    }

    fn labelled(&mut self, text: &str, labels: &[CompactString]) -> Result<Vec<Edit>, Error> {
        let mut edits = self.readings.value(text, labels.first().map_or("", |label| label))?;
        for label in labels.iter().skip(1).filter(|_| text.len() <= MAX_LABELLED_BYTES) {
            edits.extend(self.readings.value(text, label)?);
        }
        Ok(merged(edits))
    }
}
