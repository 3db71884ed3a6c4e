//! Cuts a stream of bytes into the units that can be walked on their own.

use crate::Format;

#[derive(Clone, Copy)]
pub(super) enum Unit {
    Event(Frame),
    /// What stands around the objects of a streamed JSON array. `closes` if that includes its end.
    Between {
        closes: bool,
    },
    /// A document that is no event.
    Whole,
    Text {
        is_last: bool,
        is_loose: bool,
    },
}

/// What an event comes in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Frame {
    ServerSent,
    Line,
    /// The element of a JSON array with this index.
    Element(usize),
    /// A WebSocket message. In the stream's output, [`MESSAGE_END`] follows each.
    Message,
}

/// A byte that UTF-8 never has.
pub(super) const MESSAGE_END: u8 = 0xff;

pub(super) struct Framer {
    format: Format,
    limit: usize,
    buffer: Vec<u8>,
    /// The complete units, each with where it ends.
    units: Vec<(Unit, usize)>,
    scanned: usize,
    json: JsonScan,
    is_loose: bool,
}

#[derive(Default)]
struct JsonScan {
    depth: usize,
    in_string: bool,
    /// The index of the current element, once the document has shown itself an array of objects.
    element: Option<usize>,
}

impl Frame {
    /// `events` that were made up, and then `next`.
    pub(super) fn join(self, events: Vec<String>, next: &[u8]) -> Vec<u8> {
        let between: &[u8] = match self {
            Self::Element(_) => b",",
            Self::Message => &[MESSAGE_END],
            Self::ServerSent | Self::Line => b"",
        };
        events.iter().map(String::as_bytes).chain([next]).collect::<Vec<_>>().join(between)
    }

    /// `events` that were made up, to follow the last real one.
    pub(super) fn after_last(self, events: Vec<String>) -> Vec<u8> {
        match self {
            Self::Element(_) => {
                events.iter().flat_map(|event| b",".iter().chain(event.as_bytes())).copied().collect()
            }
            _ => self.join(events, b""),
        }
    }
}

impl Framer {
    pub(super) fn new(format: Format, limit: usize) -> Self {
        Self {
            format,
            limit,
            buffer: Vec::new(),
            units: Vec::new(),
            scanned: 0,
            json: JsonScan::default(),
            is_loose: false,
        }
    }

    pub(super) fn push(&mut self, bytes: &[u8]) {
        self.buffer.extend_from_slice(bytes);
        match self.format {
            _ if self.is_loose => {}
            Format::Events => self.cut_events(),
            Format::JsonLines => self.cut_lines(),
            Format::Json => self.cut_json(),
            _ => {}
        }
        self.is_loose |= self.buffer.len() - self.cut() > self.limit;
        if self.is_loose || self.format == Format::Text {
            // A character that the read cut in two waits for its other half.
            let tail = &self.buffer[self.cut().max(self.buffer.len().saturating_sub(3))..];
            let half = tail.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len());
            self.units.push((Unit::Between { closes: true }, self.cut()));
            self.units
                .push((Unit::Text { is_last: false, is_loose: self.is_loose }, self.buffer.len() - half));
        }
    }

    pub(super) fn push_message(&mut self, text: &str) {
        self.buffer.extend(text.bytes());
        self.units.push((Unit::Event(Frame::Message), self.buffer.len()));
        self.buffer.push(MESSAGE_END);
        self.units.push((Unit::Between { closes: false }, self.buffer.len()));
    }

    pub(super) fn holds_a_page(&self) -> bool {
        self.format == Format::Html && !self.is_loose && !self.buffer.is_empty()
    }

    /// Stops waiting for more of a page, or for the next piece of any channel.
    pub(super) fn give_up(&mut self) {
        self.is_loose |= self.holds_a_page();
        self.close_channels();
        self.push(b"");
    }

    fn close_channels(&mut self) {
        self.units.push((Unit::Between { closes: true }, self.cut()));
    }

    pub(super) fn end(&mut self) {
        let rest = match self.format {
            _ if self.is_loose || self.format == Format::Text => {
                Unit::Text { is_last: true, is_loose: self.is_loose }
            }
            Format::Events => Unit::Event(Frame::ServerSent),
            Format::JsonLines => Unit::Event(Frame::Line),
            _ => Unit::Whole,
        };
        // What is held back belongs before an unfinished event, which a client may discard.
        let closing = (Unit::Between { closes: true }, self.cut());
        let is_finished = self.format == Format::JsonLines && self.buffer.trim_ascii_end().ends_with(b"}");
        self.units.extend((!is_finished).then_some(closing));
        self.units.extend([(rest, self.buffer.len()), (closing.0, self.buffer.len())]);
    }

    pub(super) fn units(&self) -> impl Iterator<Item = (Unit, &[u8])> {
        self.units
            .iter()
            .scan(0, |start, &(unit, end)| Some((unit, &self.buffer[std::mem::replace(start, end)..end])))
    }

    pub(super) fn drop_units(&mut self) {
        let cut = self.cut();
        self.buffer.drain(..cut);
        self.scanned = self.scanned.saturating_sub(cut);
        self.units.clear();
        if self.buffer.is_empty() {
            // Thousands of open streams must not each keep the room of their largest read.
            self.buffer.shrink_to(1024);
        }
    }

    /// Where the last complete unit ends.
    fn cut(&self) -> usize {
        self.units.last().map_or(0, |&(_, end)| end)
    }

    /// An event ends at an empty line, and a line at CRLF, LF or CR.
    fn cut_events(&mut self) {
        while let Some(distance) = memchr::memchr2(b'\n', b'\r', &self.buffer[self.scanned..]) {
            let at = self.scanned + distance;
            let before = self.buffer[self.cut()..at].last();
            self.scanned = at + 1 + usize::from(self.buffer[at..].starts_with(b"\r\n"));
            let ends_crlf = before == Some(&b'\r') && self.buffer[at] == b'\n';
            if !ends_crlf && matches!(before, None | Some(b'\n' | b'\r')) {
                self.units.push((Unit::Event(Frame::ServerSent), self.scanned));
            }
        }
        self.scanned = self.buffer.len();
    }

    fn cut_lines(&mut self) {
        let ends = memchr::memchr_iter(b'\n', &self.buffer[self.scanned..])
            .map(|distance| self.scanned + distance + 1);
        self.units.extend(ends.map(|end| (Unit::Event(Frame::Line), end)));
        self.scanned = self.buffer.len();
    }

    /// Cuts after each document and, in an array of objects, around each object.
    fn cut_json(&mut self) {
        while let Some(&byte) = self.buffer.get(self.scanned) {
            if self.json.in_string {
                let rest = &self.buffer[self.scanned..];
                let distance = memchr::memchr2(b'"', b'\\', rest).unwrap_or(rest.len());
                self.json.in_string = rest.get(distance) != Some(&b'"');
                // Past a backslash lies one more byte to skip, which may not have come yet.
                self.scanned +=
                    distance + rest.get(distance).map_or(0, |&byte| if byte == b'\\' { 2 } else { 1 });
                continue;
            }
            self.scanned += 1;
            match byte {
                b'"' => self.json.in_string = true,
                b'{' | b'[' => self.open(byte),
                b'}' | b']' => self.close(),
                b',' if self.json.depth == 1 => self.json.element = self.json.element.map(|index| index + 1),
                _ => {}
            }
        }
    }

    fn open(&mut self, bracket: u8) {
        if self.json.depth == 1 {
            let is_first = || {
                let before = self.buffer[self.cut()..self.scanned - 1].trim_ascii_end();
                bracket == b'{' && before.ends_with(b"[") && before.trim_ascii_start().len() == 1
            };
            self.json.element = self.json.element.or_else(|| is_first().then_some(0));
            self.units.extend(self.json.element.map(|_| (Unit::Between { closes: false }, self.scanned - 1)));
        }
        self.json.depth += 1;
    }

    fn close(&mut self) {
        self.json.depth = self.json.depth.saturating_sub(1);
        let unit = match (self.json.depth, self.json.element) {
            (0, None) => Unit::Whole,
            (0, Some(_)) => Unit::Between { closes: self.json.element.take().is_some() },
            (1, Some(index)) => Unit::Event(Frame::Element(index)),
            _ => return,
        };
        self.units.push((unit, self.scanned));
    }
}
