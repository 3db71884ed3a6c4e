//! Walks a reply while it streams, so that a mask is seen whole however it was split.

mod channel;
mod channels;
mod deltas;
mod event;
mod framer;
mod lane;
mod likeness;
mod nesting;
mod outbox;
mod survey;
mod window;

use std::time::Duration;

use encoding_rs::{Decoder, Encoding};

pub(crate) use self::nesting::Nesting;
use self::{
    channels::Channels,
    framer::{Framer, MESSAGE_END, Unit},
    outbox::{Outbox, Output},
    window::Window,
};
use crate::{Edit, Error, Format, Place, Role, Visitor, Walk, formats::charset, marks::Part};

/// How long an event that ends in what may begin a mask waits for the next. If that comes in time and
/// shows that it was none, both pass as their original bytes.
const DELTA_PATIENCE: Duration = Duration::from_millis(50);
const GUESS_PATIENCE: Duration = Duration::from_secs(1);

/// Takes a reply's bytes as they come, and gives them back with a visitor's edits in them.
pub struct Stream {
    content_type: String,
    framer: Framer,
    state: State,
    outbox: Outbox,
    /// For a charset other than UTF-8, which the stream is turned from and back into.
    decoder: Option<Decoder>,
}

/// The result of one [`Stream::advance`].
pub struct Progress {
    state: State,
    outputs: Vec<Output>,
    /// What the window let go.
    released: Vec<u8>,
}

#[derive(Clone, Default)]
struct State {
    channels: Channels,
    /// For a stream of text that has no events.
    text: Nesting,
    /// Takes the place of both where the visitor looks for values, and not for tokens.
    window: Option<Window>,
}

/// What becomes of content that cannot be taken apart.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Strictness {
    /// It is walked as loose text.
    Lenient,
    /// It ends the stream.
    Strict,
}

impl Stream {
    /// An event or document of more than `limit` bytes is walked as loose text, and so is all after it.
    pub fn new(content_type: &str, limit: usize) -> Self {
        let format = Format::of(content_type);
        // Events are always UTF-8, and a whole document finds its own charset.
        let decoder = charset::legacy(content_type)
            .filter(|_| format == Format::Text)
            .map(Encoding::new_decoder_without_bom_handling);
        let (content_type, framer) = (content_type.to_owned(), Framer::new(format, limit));
        Self { content_type, framer, state: State::default(), outbox: Outbox::default(), decoder }
    }

    /// For the text messages of a WebSocket.
    pub fn of_messages() -> Self {
        Self::new("application/json", usize::MAX)
    }

    /// For a visitor that looks for values, which can start at any word.
    #[must_use]
    pub fn for_values(mut self, strictness: Strictness) -> Self {
        self.state.window = Some(Window::new(strictness));
        self
    }

    pub fn push(&mut self, bytes: &[u8]) {
        let Some(decoder) = &mut self.decoder else { return self.framer.push(bytes) };
        let mut text = String::with_capacity(decoder.max_utf8_buffer_length(bytes.len()).unwrap_or_default());
        _ = decoder.decode_to_string(bytes, &mut text, false);
        self.framer.push(text.as_bytes());
    }

    pub fn push_message(&mut self, text: &str) {
        self.framer.push_message(text);
    }

    pub fn end(&mut self) {
        self.framer.end();
    }

    /// What the next [`Self::advance`] will walk.
    pub fn ready(&self) -> impl Iterator<Item = &[u8]> {
        self.framer.units().map(|(_, bytes)| bytes)
    }

    /// Walks the units that are complete. It changes nothing, so a visitor that met masks it does not know
    /// can fetch them and have the same units again.
    pub fn advance(&self, walk: &mut Walk<'_>) -> Result<Progress, Error> {
        let mut state = self.state.clone();
        if let Some(window) = &mut state.window {
            let released = window.advance(walk, self.framer.units(), &self.content_type)?;
            return Ok(Progress { state, outputs: Vec::new(), released });
        }
        let outputs = self
            .framer
            .units()
            .map(|(unit, bytes)| state.take(walk, unit, bytes, &self.content_type))
            .collect();
        Ok(Progress { state, outputs, released: Vec::new() })
    }

    pub fn commit(&mut self, progress: Progress) {
        self.state = progress.state;
        self.framer
            .units()
            .zip(progress.outputs)
            .for_each(|((_, original), output)| self.outbox.put(original, output));
        self.outbox.pass(progress.released);
        self.framer.drop_units();
    }

    /// The bytes that can go to the agent now.
    pub fn take(&mut self) -> Option<Vec<u8>> {
        let ready = self.outbox.take()?;
        let Some(decoder) = &self.decoder else { return Some(ready) };
        Some(charset::encode(decoder.encoding(), &String::from_utf8_lossy(&ready)).0)
    }

    pub fn take_messages(&mut self) -> Vec<String> {
        let ready = self.outbox.take().unwrap_or_default();
        let messages = ready
            .strip_suffix(&[MESSAGE_END])
            .into_iter()
            .flat_map(|all| all.split(|&byte| byte == MESSAGE_END));
        messages.map(|message| String::from_utf8_lossy(message).into_owned()).collect()
    }

    /// How long to wait for more, if text is held back that should not wait for ever.
    pub fn patience(&self) -> Option<Duration> {
        match self.state.channels.holds_a_delta() {
            true => self.outbox.is_waiting().then_some(DELTA_PATIENCE),
            false => {
                let holds_a_guess =
                    self.state.window.as_ref().map_or(self.state.channels.holds(), Window::holds_a_guess);
                (holds_a_guess || self.framer.holds_a_page()).then_some(GUESS_PATIENCE)
            }
        }
    }

    /// Lets deltas go on without the tails that could begin a mask, takes other events to be whole, and
    /// takes a page that is slow to come for a stream of text.
    pub fn stop_waiting(&mut self) {
        if self.state.channels.holds_a_delta() {
            self.state.channels.has_moved_text = true;
            self.outbox.release();
        } else if let Some(window) = self.state.window.as_mut().filter(|_| !self.framer.holds_a_page()) {
            window.is_impatient = true;
        } else {
            self.framer.give_up();
        }
    }
}

impl State {
    fn take(&mut self, walk: &mut Walk<'_>, unit: Unit, bytes: &[u8], content_type: &str) -> Output {
        let edited = |rewritten: Option<Vec<u8>>| Output {
            is_edited: rewritten.is_some(),
            rewritten,
            ..Output::default()
        };
        match unit {
            Unit::Event(frame) => self.channels.event(walk, frame, bytes),
            Unit::Between { closes } => self.channels.between(walk, bytes, closes),
            Unit::Whole => edited(walk.reply(bytes, content_type).map(|rewritten| rewritten.bytes)),
            Unit::Text { is_last, is_loose } => {
                let place = walk.root(Part::Body).as_role(if is_loose { Role::Loose } else { Role::Value });
                edited(Some(through(
                    &mut self.text,
                    &mut Cautious(walk.visitor, Format::of(content_type)),
                    &place,
                    bytes,
                    is_last,
                )))
            }
        }
    }
}

/// Walks bytes that are not in the format that they should be in.
pub(crate) fn loose(walk: &mut Walk<'_>, bytes: &[u8]) -> Vec<u8> {
    through(&mut Nesting::default(), walk.visitor, &Place::loose(), bytes, true)
}

/// Feeds `bytes` to `text`. Those that are not UTF-8 pass as they are.
fn through(
    text: &mut Nesting,
    visitor: &mut dyn Visitor,
    place: &Place<'_>,
    bytes: &[u8],
    is_last: bool,
) -> Vec<u8> {
    let mut output = Vec::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        output.extend(text.feed(visitor, place, chunk.valid(), !chunk.invalid().is_empty()).text.bytes());
        output.extend(chunk.invalid());
    }
    if is_last {
        output.extend(text.feed(visitor, place, "", true).text.bytes());
    }
    output
}

/// For a document that is not taken apart. An edit whose escaping depends on its place is passed over.
struct Cautious<'a>(&'a mut dyn Visitor, Format);

impl Visitor for Cautious<'_> {
    fn text(&mut self, text: &str, place: &Place<'_>) -> Vec<Edit> {
        let special = match self.1 {
            Format::Table => ",;\t|\"\r\n",
            Format::Form => "&=+% ",
            Format::Events | Format::Multipart => "\r\n",
            _ => "",
        };
        let mut edits = self.0.text(text, place);
        edits.retain(|edit| !edit.with.contains(|character| special.contains(character)));
        for edit in edits.iter_mut().filter(|_| matches!(self.1, Format::Xml | Format::Html)) {
            edit.with = html_escape::encode_quoted_attribute(&edit.with).as_ref().into();
        }
        edits
    }

    fn undecided_from(&self, text: &str) -> usize {
        self.0.undecided_from(text)
    }
}
