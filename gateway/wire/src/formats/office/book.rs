//! What the cells of a workbook look up in its other parts: strings, and how numbers are shown.

use std::collections::HashMap;

use compact_str::{CompactString, ToCompactString};
use jiff::{
    Span,
    civil::{Date, date},
};

use super::{
    number_format::NumberFormat,
    own_xml,
    package::{Package, Part},
    reader::{self, Item},
    xml::{self, Event},
};
use crate::Error;

/// Day zero in each of Excel's two calendars.
const EPOCH: Date = date(1899, 12, 30);
const EPOCH_1904: Date = date(1904, 1, 1);
/// No card or phone number is larger.
const MAX_SPELT_OUT: f64 = 1e20;

#[derive(Default)]
pub(super) struct Book {
    strings: Vec<Box<str>>,
    /// One for each style of a cell.
    formats: Vec<NumberFormat>,
    counts_from_1904: bool,
}

pub(super) fn holds_strings(part: &Part) -> bool {
    part.name.eq_ignore_ascii_case("xl/sharedStrings.xml")
}

impl Book {
    pub(super) fn of(package: &Package) -> Result<Self, Error> {
        let mut book = Self::default();
        for part in &package.parts {
            let read = match part.name.as_str() {
                "xl/styles.xml" | "xl/workbook.xml" => Self::read_formats,
                _ if holds_strings(part) => Self::read_strings,
                _ => continue,
            };
            own_xml(part).map_or(Ok(()), |xml| read(&mut book, &xml.text))?;
        }
        Ok(book)
    }

    pub(super) fn has_string(&self, index: usize) -> bool {
        index < self.strings.len()
    }

    pub(super) fn string(&self, index: usize) -> &str {
        self.strings.get(index).map_or("", |string| string)
    }

    /// A stored number as detectors know it: a date as `1980-05-03`, and a whole number without an exponent.
    pub(super) fn number(&self, stored: &str, style: &str) -> CompactString {
        let format = style
            .parse()
            .ok()
            .and_then(|style: usize| self.formats.get(style))
            .unwrap_or(&NumberFormat::Plain);
        let is_date = matches!(format, NumberFormat::Date);
        let epoch = if self.counts_from_1904 { EPOCH_1904 } else { EPOCH };
        let shown = |number: f64| match is_date {
            true => {
                Some(epoch.checked_add(Span::new().try_days(number as i64).ok()?).ok()?.to_compact_string())
            }
            false => {
                (number.fract() == 0.0 && number.abs() < MAX_SPELT_OUT).then(|| number.to_compact_string())
            }
        };
        let number = (is_date || stored.contains(['E', 'e'])).then(|| stored.parse().ok()).flatten();
        format.group(
            number.and_then(shown).map_or_else(|| stored.into(), |shown| shown.trim_end_matches(".0").into()),
        )
    }

    fn read_strings(&mut self, xml: &str) -> Result<(), Error> {
        reader::read(xml, &Self::default(), &mut |item| {
            if let Item::Shared(text) = item {
                self.strings.push(text.joined.into());
            }
            Ok(())
        })
    }

    fn read_formats(&mut self, xml: &str) -> Result<(), Error> {
        let mut own_formats = HashMap::new();
        xml::read(xml, |event, path| {
            let (Event::Open, [.., parent, tag]) = (event, path) else { return Ok(()) };
            let format = tag.get("numFmtId");
            match (parent.name, tag.name) {
                ("numFmts", "numFmt") => {
                    _ = own_formats.insert(format, NumberFormat::of(tag.get("formatCode")))
                }
                ("cellXfs", "xf") => self
                    .formats
                    .push(own_formats.get(format).cloned().unwrap_or_else(|| NumberFormat::built_in(format))),
                (_, "workbookPr") => self.counts_from_1904 |= matches!(tag.get("date1904"), "1" | "true"),
                _ => {}
            }
            Ok(())
        })
    }
}
