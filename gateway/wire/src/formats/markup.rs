//! XML and HTML: text, attributes, names and comments. Broken markup is read as far as it goes.

use std::ops::Range;

use super::{
    json,
    markup_text::{Context, Run},
};
use crate::{Edit, Error, Place, Walk};

/// The HTML elements that leave no gap in the text around them.
const INLINE: [&str; 21] = [
    "a", "abbr", "b", "bdi", "big", "code", "del", "em", "font", "i", "ins", "mark", "nobr", "s", "small",
    "span", "strong", "sub", "tt", "u", "wbr",
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Dialect {
    Xml,
    Html,
}

struct Reader<'r, 'w> {
    walk: &'r mut Walk<'w>,
    text: &'r str,
    at: usize,
    dialect: Dialect,
    /// In XML, a selector reaches an element as `$.outer.inner`, and an attribute as a field of it.
    place: Place<'r>,
    outer: Vec<Place<'r>>,
    run: Run,
    edits: Vec<Edit>,
}

pub(super) fn walk(
    walk: &mut Walk<'_>,
    text: &str,
    dialect: Dialect,
    place: &Place<'_>,
) -> Result<Vec<Edit>, Error> {
    let mut reader = Reader {
        walk,
        text,
        at: 0,
        dialect,
        place: place.clone(),
        outer: Vec::new(),
        run: Run::default(),
        edits: Vec::new(),
    };
    while reader.at < text.len() {
        reader.node()?;
    }
    reader.end_run()?;
    // A run is visited after the attributes of the tags inside it.
    reader.edits.sort_by_key(|edit| edit.range.start);
    Ok(reader.edits)
}

impl<'r> Reader<'r, '_> {
    fn node(&mut self) -> Result<(), Error> {
        let rest = &self.text[self.at..];
        if !opens_markup(rest.as_bytes()) {
            let mut tags = memchr::memchr_iter(b'<', rest.as_bytes());
            let length = tags.find(|&at| opens_markup(&rest.as_bytes()[at..])).unwrap_or(rest.len());
            self.at += length;
            return self.add_text(self.at - length..self.at, Context::Text);
        }
        if rest.starts_with("<![CDATA[") {
            let content = self.delimited("<![CDATA[", "]]>");
            return self.add_text(content, Context::Cdata);
        }
        let content = match rest.as_bytes() {
            [_, b'!', b'-', b'-', ..] => self.delimited("<!--", "-->"),
            [_, b'?', ..] => self.delimited("<?", if self.dialect == Dialect::Xml { "?>" } else { ">" }),
            [_, b'!', ..] => self.delimited("<!", ">"),
            _ => return self.tag(),
        };
        if self.dialect == Dialect::Xml
            && rest.starts_with("<!")
            && !rest.starts_with("<!--")
            && rest[..content.len() + 2].contains("<!ENTITY")
        {
            return Err(Error::Unsupported(
                "its DOCTYPE declares entities, which could spell anything; send it without them",
            ));
        }
        Context::Comment.visit(self.walk, self.text, content, &self.place, &mut self.edits)
    }

    fn tag(&mut self) -> Result<(), Error> {
        let is_end = self.text[self.at..].starts_with("</");
        self.at += 1 + usize::from(is_end);
        let name = self.name(self.place.clone());
        let is_named = |names: &[&str]| {
            self.dialect == Dialect::Html && names.iter().any(|known| known.eq_ignore_ascii_case(name))
        };
        let (is_inline, is_raw) = (is_named(&INLINE), is_named(&["script", "style"]));
        if !is_inline {
            self.end_run()?;
        }
        let element = if self.dialect == Dialect::Xml && !is_end {
            self.place.field(local(name))
        } else {
            self.place.clone()
        };
        if element.depth > self.walk.max_depth {
            return Err(Error::TooDeep { limit: self.walk.max_depth });
        }
        let is_empty = self.attributes(&element)?;
        match (self.dialect, is_end) {
            (Dialect::Xml, true) => self.place = self.outer.pop().unwrap_or(element),
            (Dialect::Xml, false) if !is_empty => {
                self.outer.push(std::mem::replace(&mut self.place, element))
            }
            (Dialect::Html, false) if is_raw => self.raw_text(name)?,
            _ => {}
        }
        Ok(())
    }

    /// Reads to the end of a tag, and returns whether that is `/>`.
    fn attributes(&mut self, element: &Place<'r>) -> Result<bool, Error> {
        let mut named = None;
        loop {
            let gap = self.take_while(|byte| byte.is_ascii_whitespace() || byte == b'/' || byte == b'=');
            if self.text.as_bytes().get(self.at).is_none_or(|&byte| byte == b'>') {
                self.at += 1;
                return Ok(self.text[gap].ends_with('/'));
            }
            let name = self.name(element.clone());
            let Some((value, quote)) = self.attribute_value() else { continue };
            // In `<input name="phone" value="...">`, one attribute labels another.
            let label = named.filter(|_| matches!(name, "value" | "content")).unwrap_or(local(name));
            named = if name == "name" { Some(&self.text[value.clone()]) } else { named };
            Context::Attribute(quote).visit(
                self.walk,
                self.text,
                value,
                &element.field(label),
                &mut self.edits,
            )?;
        }
    }

    fn attribute_value(&mut self) -> Option<(Range<usize>, Option<u8>)> {
        self.take_while(|byte| byte.is_ascii_whitespace());
        self.at += self.text[self.at..].starts_with('=').then_some(1)?;
        self.take_while(|byte| byte.is_ascii_whitespace());
        Some(match self.text.as_bytes().get(self.at)? {
            b'"' => (self.delimited("\"", "\""), Some(b'"')),
            b'\'' => (self.delimited("'", "'"), Some(b'\'')),
            _ => (self.take_while(|byte| !byte.is_ascii_whitespace() && byte != b'>'), None),
        })
    }

    /// Reads and visits a name. Brackets cannot stand in one, so a mask there goes without them.
    fn name(&mut self, parent: Place<'_>) -> &'r str {
        let range = self.take_while(|byte| !byte.is_ascii_whitespace() && !b"/>=".contains(&byte));
        let name = &self.text[range.clone()];
        let fits = |c: char| c.is_alphanumeric() || "_-.@+".contains(c);
        for mut edit in self.walk.name(name, &parent) {
            edit.with = edit.with.chars().filter(|&c| fits(c)).collect();
            self.edits.push(edit.shifted(range.start));
        }
        name
    }

    fn raw_text(&mut self, element: &str) -> Result<(), Error> {
        let rest = self.text.get(self.at..).unwrap_or_default();
        let closes = |&at: &usize| {
            rest.get(at + 2..at + 2 + element.len()).is_some_and(|name| name.eq_ignore_ascii_case(element))
        };
        let length = memchr::memmem::find_iter(rest.as_bytes(), "</").find(closes).unwrap_or(rest.len());
        let context = if json::is_container(&rest[..length], self.walk.max_depth)? {
            Context::ScriptData
        } else {
            Context::Script
        };
        self.at += length;
        if length > 0 {
            context.visit(self.walk, self.text, self.at - length..self.at, &self.place, &mut self.edits)
        } else {
            Ok(())
        }
    }

    fn add_text(&mut self, range: Range<usize>, context: Context) -> Result<(), Error> {
        if !self.run.continues_with(self.text, range.clone()) {
            self.end_run()?;
        }
        self.run.push(range, context);
        Ok(())
    }

    fn end_run(&mut self) -> Result<(), Error> {
        self.run.visit(self.walk, self.text, &self.place, &mut self.edits)
    }

    /// Reads past `open` and `close`, or to the end, and returns what stands between them.
    fn delimited(&mut self, open: &str, close: &str) -> Range<usize> {
        let start = self.at + open.len();
        let end = self.text[start..].find(close).map_or(self.text.len(), |length| start + length);
        self.at = self.text.len().min(end + close.len());
        start..end
    }

    fn take_while(&mut self, test: impl Fn(u8) -> bool) -> Range<usize> {
        let start = self.at;
        self.at += self.text.as_bytes()[start..].iter().take_while(|&&byte| test(byte)).count();
        start..self.at
    }
}

/// Whether `rest` starts with a tag or the like. `<qt@example.test>` is text that someone forgot to escape.
fn opens_markup(rest: &[u8]) -> bool {
    let name = match rest {
        [b'<', b'!' | b'?', ..] => return true,
        [b'<', b'/', name @ ..] | [b'<', name @ ..] => name,
        _ => return false,
    };
    let is_name = |byte: &u8| byte.is_ascii_alphanumeric() || !byte.is_ascii() || b"_:.-".contains(byte);
    name.first().is_some_and(|first| is_name(first) && !first.is_ascii_digit())
        && name
            .iter()
            .find(|byte| !is_name(byte))
            .is_some_and(|byte| byte.is_ascii_whitespace() || b"/>".contains(byte))
}

fn local(name: &str) -> &str {
    name.rsplit(':').next().unwrap_or(name)
}
