//! One event of a stream: the data inside its frame, and events made up in its likeness.

use std::{borrow::Cow, ops::Range};

use compact_str::CompactString;
use serde_json::Value;

use super::{deltas, framer::Frame};
use crate::{
    Edit, Error, Marks, Place, Visitor, Walk,
    escaping::{Escape, Escaping},
    formats::json::{self, JsonString},
    marks::Part,
    protocols::offsets::{self, EditedTexts},
    splice,
};

/// Stands for a delta while the event around it is pruned.
pub(super) const PLACEHOLDER: &str = "\u{fdd0}delta\u{fdd0}";

pub(super) struct Event<'a> {
    pub(super) frame: Frame,
    pub(super) raw: &'a str,
    data: Option<Range<usize>>,
}

/// The `data` of a server-sent event, from its first value to its last. Between two stands a line break.
struct DataLines;

impl<'a> Event<'a> {
    pub(super) fn new(frame: Frame, raw: &'a str) -> Self {
        let data = match frame {
            Frame::ServerSent => {
                let values = lines(raw).filter_map(|line| data_value(raw, line));
                values.reduce(|first, last| first.start..last.end)
            }
            Frame::Message => Some(0..raw.len()),
            Frame::Line | Frame::Element(_) => {
                Some(0..raw.trim_ascii_end().len()).filter(|data| !data.is_empty())
            }
        };
        Self { frame, raw, data }
    }

    pub(super) fn data(&self) -> Option<&'a str> {
        self.data.clone().map(|data| &self.raw[data])
    }

    /// Walks the event's data with the stream's marks beside `marks`. Returns the event if it changed and,
    /// if it has citations, the strings that changed.
    pub(super) fn walk(
        &self,
        marks: &[&Marks],
        max_depth: usize,
        visitor: &mut dyn Visitor,
    ) -> Result<(Option<String>, Option<EditedTexts>), Error> {
        let marks: smallvec::SmallVec<_, 4> = marks.iter().copied().chain([&*deltas::MARKS]).collect();
        let mut walk = Walk::new(visitor, &marks, max_depth);
        let root = walk.root(Part::Body);
        let place = if let Frame::Element(index) = self.frame { root.element(index) } else { root };
        let Some(data) = self.decoded() else { return Ok((None, None)) };
        walk.edited = offsets::may_cite(&data).then(Default::default);
        let is_json = data.starts_with("{\"")
            || (data.trim_start().starts_with(['{', '[', '"']) && json::is_valid(&data, max_depth)?);
        let edits =
            if is_json { json::walk(&mut walk, &data, &place)? } else { walk.visitor.text(&data, &place) };
        Ok((self.edited(edits), walk.edited))
    }

    /// The event with the visitor's edits in the values of its lines that are not data.
    pub(super) fn walk_frame(&self, visitor: &mut dyn Visitor) -> String {
        let others = lines(self.raw)
            .filter(|line| self.frame == Frame::ServerSent && data_value(self.raw, line.clone()).is_none());
        let edits = others.flat_map(|line| {
            let name =
                ["id:", "event:", "retry:"].iter().find(|name| self.raw[line.clone()].starts_with(*name));
            let start = line.start + name.map_or(0, |name| name.len());
            let edits = visitor.text(&self.raw[start..line.end], &Place::default());
            edits
                .into_iter()
                .map(move |edit| Edit::new(edit.range, edit.with.replace(['\r', '\n'], " ")).shifted(start))
        });
        splice(self.raw, &edits.collect::<Vec<_>>())
    }

    /// The event with the data that `change` makes of its own.
    pub(super) fn with_data(&self, change: impl FnOnce(&str) -> Option<String>) -> Option<String> {
        let data = self.decoded()?;
        self.edited(vec![Edit::new(0..data.len(), change(&data)?)])
    }

    fn decoded(&self) -> Option<Cow<'a, str>> {
        self.data()
            .map(|raw| if self.frame == Frame::ServerSent { DataLines.decode(raw) } else { raw.into() })
    }

    fn edited(&self, edits: Vec<Edit>) -> Option<String> {
        let data = self.data.clone().filter(|_| !edits.is_empty())?;
        let edits = if self.frame == Frame::ServerSent {
            DataLines.lift(&self.raw[data.clone()], edits).collect()
        } else {
            edits
        };
        Some(splice(self.raw, &edits.into_iter().map(|edit| edit.shifted(data.start)).collect::<Vec<_>>()))
    }

    /// This event, which holds [`PLACEHOLDER`], with nothing in it but `text` in that place.
    pub(super) fn carrying(&self, text: &str) -> Option<String> {
        let data = self.decoded()?;
        let data = match serde_json::from_str::<Value>(&data) {
            Ok(mut value) => {
                prune(&mut value, true);
                value.to_string().replacen(PLACEHOLDER, &JsonString.escape(text), 1)
            }
            Err(_) => text.to_owned(),
        };
        Some(match self.frame {
            Frame::ServerSent => {
                // The Anthropic SDKs drop an event without its name.
                let name =
                    lines(self.raw).map(|line| &self.raw[line]).find(|line| line.starts_with("event:"));
                // A read may end inside the event's last line break, but not inside the one behind its data.
                let end = if self.raw[self.data.as_ref()?.end..].starts_with("\r\n") { "\r\n" } else { "\n" };
                format!(
                    "{}{}data: {}{end}{end}",
                    name.unwrap_or_default(),
                    name.map_or("", |_| end),
                    DataLines.escape(&data)
                )
            }
            Frame::Line if self.raw.ends_with('\n') => data + "\n",
            Frame::Line => format!("\n{data}"),
            Frame::Element(_) | Frame::Message => data,
        })
    }
}

/// Cuts `value` down to the way to the placeholder and the envelope along it. Returns whether it has one.
fn prune(value: &mut Value, is_top: bool) -> bool {
    match value {
        Value::String(text) => text == PLACEHOLDER,
        Value::Array(items) => {
            items.retain_mut(|item| prune(item, false));
            !items.is_empty()
        }
        Value::Object(fields) => {
            let mut has_it = false;
            fields.retain(|name, field| {
                let leads_to_it = prune(field, false);
                has_it |= leads_to_it;
                leads_to_it
                    || deltas::ENVELOPE.contains(&name.as_str())
                    || name == "artifactId"
                    || (is_top && name == "id")
            });
            // Without this flag, an A2A update would replace its artifact.
            if fields.contains_key("artifact") {
                fields.insert("append".into(), true.into());
            }
            has_it
        }
        _ => false,
    }
}

fn lines(raw: &str) -> impl Iterator<Item = Range<usize>> {
    let ends = memchr::memchr2_iter(b'\n', b'\r', raw.as_bytes()).chain([raw.len()]);
    let first = if raw.starts_with('\u{feff}') { '\u{feff}'.len_utf8() } else { 0 };
    ends.scan(first, |start, end| Some(std::mem::replace(start, end + 1)..end))
}

fn data_value(raw: &str, line: Range<usize>) -> Option<Range<usize>> {
    let value = match raw[line.clone()].strip_prefix("data")? {
        "" => "",
        rest => rest.strip_prefix(": ").or_else(|| rest.strip_prefix(':'))?,
    };
    Some(line.end - value.len()..line.end)
}

impl Escaping for DataLines {
    fn next_escape(&self, raw: &str, from: usize) -> Option<Escape> {
        let start = from + memchr::memchr2(b'\n', b'\r', &raw.as_bytes()[from..])?;
        let next = lines(&raw[start..]).find_map(|line| data_value(&raw[start..], line))?;
        Some((start..start + next.start, '\n'))
    }

    fn escape(&self, text: &str) -> CompactString {
        text.replace("\r\n", "\n").replace(['\r', '\n'], "\ndata: ").into()
    }
}
