//! Takes one part apart: its prose, the rows of its tables, and the text that stands aside from them.

use std::{mem, ops::Range};

use super::{
    book::Book,
    table::{Cell, Table},
    text::Text,
    vocabulary::{self, Reading},
    xml::{self, Event, Tag},
};
use crate::{Error, formats::markup_text::Context};

pub(super) enum Item<'a> {
    /// Paragraphs that follow one another, a line each.
    Prose(Text),
    Row(Vec<Cell>),
    /// The next of a workbook's shared strings.
    Shared(Text),
    Aside(Text, Reading<'a>),
    /// Markup that the file does without, and that may repeat what is masked elsewhere.
    Dispensable(Range<usize>),
}

struct Reader<'r> {
    xml: &'r str,
    book: &'r Book,
    has_deletions: bool,
    flow: Flow,
    /// The flows around it, each with the depth of the element that interrupted it.
    outer: Vec<(Flow, usize)>,
    tables: Vec<Table>,
    /// The text since the last tag, if it is in no run.
    aside: Text,
    control: Control,
    each: &'r mut dyn FnMut(Item<'_>) -> Result<(), Error>,
}

/// The runs of a body, a cell, a note or a shape.
#[derive(Default)]
struct Flow {
    shown: Text,
    /// This paragraph as it was before its tracked changes, and whether any deleted text.
    former: Text,
    has_deleted: bool,
    /// This paragraph's field codes, or this cell's formula.
    code: Text,
}

/// The field of a Word form that is open, if it has a name, and its text in this paragraph.
#[derive(Default)]
struct Control {
    label: String,
    text: Text,
}

pub(super) fn read(
    xml: &str,
    book: &Book,
    each: &mut dyn FnMut(Item<'_>) -> Result<(), Error>,
) -> Result<(), Error> {
    let has_deletions = xml.contains("delText") || xml.contains("moveFrom");
    let (flow, aside, control) = Default::default();
    let mut reader = Reader {
        xml,
        book,
        has_deletions,
        flow,
        outer: Vec::new(),
        tables: Vec::new(),
        aside,
        control,
        each,
    };
    xml::read(xml, |event, path| match (event, path) {
        (Event::Text(range, Context::Comment), _) => {
            (reader.each)(Item::Aside(Text::of(xml, range, Context::Comment), Reading::Value("")))
        }
        (Event::Text(range, context), [around @ .., tag]) => {
            reader.text(range, context, tag, around);
            Ok(())
        }
        (Event::Open, [around @ .., tag]) => reader.open(tag, around),
        (Event::Close(end), [around @ .., tag]) => reader.close(tag, around, end),
        (_, []) => Ok(()),
    })
}

impl Reader<'_> {
    fn open(&mut self, tag: &Tag<'_>, around: &[Tag<'_>]) -> Result<(), Error> {
        if let [outer @ .., parent] = around {
            self.end_aside(parent, outer)?;
        }
        for attribute in tag.attributes.iter().filter(|attribute| !attribute.value.is_empty()) {
            if let Some(range) = vocabulary::dispensable_attribute(tag, attribute) {
                (self.each)(Item::Dispensable(range))?;
            } else if let Some(reading) = vocabulary::of_attribute(tag, attribute, around) {
                (self.each)(Item::Aside(Text::of_attribute(self.xml, attribute), reading))?;
            }
        }
        match (name_of(around), tag.name) {
            (_, "tbl" | "sheetData") => {
                self.end_prose()?;
                self.tables.push(Table::default());
            }
            ("tcPr", "gridSpan") | ("trPr", "gridBefore") if !around.iter().any(is_former_layout) => {
                self.tables.last_mut().into_iter().for_each(|table| table.skip(tag))
            }
            ("sdtPr", "alias" | "tag") if self.control.label.is_empty() => {
                self.control.label = tag.get("val").into()
            }
            ("sdtPr", "showingPlcHdr") => self.control.label.clear(),
            ("r", "tab" | "ptab") => self.flow.push_gap('\t'),
            ("r", "noBreakHyphen") => self.flow.push_gap('-'),
            ("r" | "p", "br" | "cr") => self.flow.push_gap('\n'),
            ("r", "fldChar") => self.flow.code.push_gap('\n'),
            ("r", "footnoteReference" | "endnoteReference" | "drawing" | "pict" | "object" | "sym") => {
                self.flow.push_gap(' ')
            }
            (parent, name) if vocabulary::has_own_flow(parent, name) => {
                self.outer.push((mem::take(&mut self.flow), around.len()))
            }
            _ => {}
        }
        Ok(())
    }

    fn text(&mut self, range: Range<usize>, context: Context, tag: &Tag<'_>, around: &[Tag<'_>]) {
        // DrawingML keeps all spaces, and allows no attribute that says so.
        let trims =
            tag.prefix != "a" && tag.name != "v" && tag.name != "f" && tag.attribute("space").is_none();
        let push =
            |text: &mut Text| text.push(self.xml, range.clone(), context, trims.then_some(tag.opening.end));
        let is_in = |names: [&str; 2]| {
            around.iter().rev().take_while(|tag| tag.name != "p").any(|tag| names.contains(&tag.name))
        };
        if tag.name == "t" && !self.control.label.is_empty() {
            push(&mut self.control.text);
        }
        match (name_of(around), tag.name) {
            (_, "t" | "delText") if self.has_deletions => {
                let is_deleted = tag.name == "delText" || is_in(["del", "moveFrom"]);
                self.flow.has_deleted |= is_deleted;
                if !is_deleted {
                    push(&mut self.flow.shown);
                }
                if is_deleted || !is_in(["ins", "moveTo"]) {
                    push(&mut self.flow.former);
                }
            }
            (_, "t") | ("c" | "cell", "v") => push(&mut self.flow.shown),
            (_, "instrText" | "delInstrText") | ("c", "f") => push(&mut self.flow.code),
            _ => self.aside.push(self.xml, range.clone(), context, None),
        }
    }

    fn close(&mut self, tag: &Tag<'_>, around: &[Tag<'_>], end: usize) -> Result<(), Error> {
        self.end_aside(tag, around)?;
        if vocabulary::is_dispensable_element(tag) {
            (self.each)(Item::Dispensable(tag.opening.start..end))?;
        }
        if let Some((outer, _)) = self.outer.pop_if(|(_, depth)| *depth == around.len()) {
            self.end_flow(tag)?;
            self.flow = outer;
        }
        match tag.name {
            "p" => self.end_paragraph()?,
            "sdt" => self.end_control().map(|()| self.control.label.clear())?,
            "tr" | "row" => self.end_row()?,
            "tbl" | "sheetData" => self.end_row().map(|()| _ = self.tables.pop())?,
            _ => {}
        }
        if around.is_empty() { self.end_prose() } else { Ok(()) }
    }

    fn end_flow(&mut self, tag: &Tag<'_>) -> Result<(), Error> {
        let is_cell = matches!(tag.name, "tc" | "c" | "cell") && !self.tables.is_empty();
        let formula =
            if is_cell && tag.name == "c" { mem::take(&mut self.flow.code) } else { Text::default() };
        self.end_paragraph()?;
        let text = mem::take(&mut self.flow.shown).finished();
        match self.tables.last_mut() {
            Some(table) if is_cell => table.add(tag, text, formula, self.book),
            _ if tag.name == "si" => (self.each)(Item::Shared(text)),
            _ => (self.each)(Item::Prose(text)),
        }
    }

    fn end_paragraph(&mut self) -> Result<(), Error> {
        self.end_control()?;
        self.flow.shown.push_gap('\n');
        let (former, code) = (mem::take(&mut self.flow.former), mem::take(&mut self.flow.code));
        if mem::take(&mut self.flow.has_deleted) {
            (self.each)(Item::Aside(former, Reading::Value("")))?;
        }
        if code.joined.is_empty() { Ok(()) } else { (self.each)(Item::Aside(code, Reading::FieldCode)) }
    }

    fn end_control(&mut self) -> Result<(), Error> {
        let text = mem::take(&mut self.control.text);
        if text.joined.is_empty() {
            Ok(())
        } else {
            (self.each)(Item::Aside(text, Reading::Value(&self.control.label)))
        }
    }

    fn end_prose(&mut self) -> Result<(), Error> {
        self.end_paragraph()?;
        (self.each)(Item::Prose(mem::take(&mut self.flow.shown).finished()))
    }

    fn end_row(&mut self) -> Result<(), Error> {
        let row = self.tables.last_mut().map(|table| table.end_row(self.book)).filter(|row| !row.is_empty());
        row.map_or(Ok(()), |row| (self.each)(Item::Row(row)))
    }

    fn end_aside(&mut self, tag: &Tag<'_>, around: &[Tag<'_>]) -> Result<(), Error> {
        if self.aside.joined.is_empty() {
            return Ok(());
        }
        let text = mem::take(&mut self.aside);
        let reading = vocabulary::of_element(tag, around).filter(|_| !text.joined.trim_ascii().is_empty());
        reading.map_or(Ok(()), |reading| (self.each)(Item::Aside(text, reading)))
    }
}

impl Flow {
    fn push_gap(&mut self, gap: char) {
        self.shown.push_gap(gap);
        self.former.push_gap(gap);
    }
}

fn is_former_layout(tag: &Tag<'_>) -> bool {
    matches!(tag.name, "tcPrChange" | "trPrChange")
}

fn name_of<'x>(path: &[Tag<'x>]) -> &'x str {
    path.last().map_or("", |tag| tag.name)
}
