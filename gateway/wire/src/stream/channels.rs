//! Joins the deltas of each channel across events. Held text never moves from one channel to another.

use std::sync::Arc;

use compact_str::CompactString;
use smallvec::SmallVec;

use super::{
    deltas::{self, Key, Part},
    event::{Event, PLACEHOLDER},
    framer::Frame,
    nesting::Nesting,
    outbox::Output,
    through,
};
use crate::{Edit, Mark, Place, Role, Visitor, Walk, json, marks, place::Indexes};

/// With more open channels than this, the oldest is ended.
const MAX_CHANNELS: usize = 256;

#[derive(Clone, Default)]
pub(super) struct Channels(Vec<Channel>);

#[derive(Clone)]
struct Channel {
    field: usize,
    keys: Keys,
    text: Nesting,
    /// While text is held: the event that it came in, with a placeholder for its delta.
    template: Option<(Frame, Arc<str>)>,
}

type Keys = SmallVec<[(Key, CompactString); 2]>;

/// Takes the stream's fields out of an event's walk, and hands all other text to the visitor.
struct Survey<'a> {
    visitor: &'a mut dyn Visitor,
    fields: SmallVec<[Field; 6]>,
    /// On a second walk, what each of the fields becomes.
    replacements: &'a [Option<String>],
    is_edited: bool,
}

struct Field {
    number: usize,
    indexes: Indexes,
    text: CompactString,
}

/// Holds back only what opens a bracket. See [`Part::Guess`].
struct Guessing<'a>(&'a mut dyn Visitor);

impl Channels {
    pub(super) fn holds_a_delta(&self) -> bool {
        self.0
            .iter()
            .any(|channel| channel.template.is_some() && matches!(deltas::part(channel.field), Part::Delta))
    }

    pub(super) fn event(&mut self, walk: &mut Walk<'_>, frame: Frame, bytes: &[u8]) -> Output {
        let event = str::from_utf8(bytes).ok().map(|raw| Event { frame, raw });
        let is_done =
            event.is_some_and(|event| event.data().is_some_and(|data| &event.raw[data] == "[DONE]"));
        event.filter(|_| !is_done).and_then(|event| self.walk_event(walk, event)).unwrap_or_else(|| {
            let (flushed, is_edited) = self.flush(walk, |_| true);
            let loose = super::loose(walk, bytes);
            Output {
                is_edited: is_edited || loose != bytes,
                rewritten: Some([before(frame, flushed).as_bytes(), &loose].concat()),
                holds: false,
            }
        })
    }

    /// Takes what stands between events. If it `closes` them, all held text goes out before it.
    pub(super) fn between(&mut self, walk: &mut Walk<'_>, bytes: &[u8], closes: bool) -> Output {
        let is_array = self.0.iter().any(|channel| matches!(channel.template, Some((Frame::Element(_), _))));
        let (flushed, is_edited) = self.flush(walk, |_| closes);
        let place = walk.root(marks::Part::Body).as_role(Role::Loose);
        let rest = through(&mut Nesting::in_array(), walk, &place, bytes, true);
        let is_edited = is_edited || rest != bytes;
        let flushed =
            flushed.iter().flat_map(|event| [if is_array { "," } else { "" }, event]).flat_map(str::bytes);
        Output { rewritten: Some(flushed.chain(rest).collect()), is_edited, holds: self.holds() }
    }

    /// Returns `None` for an event that cannot be taken apart.
    fn walk_event(&mut self, walk: &mut Walk<'_>, event: Event<'_>) -> Option<Output> {
        let (mut rewritten, fields, mut is_edited) = survey(walk, event, &[])?;
        let ends: SmallVec<[_; 2]> =
            fields.iter().filter_map(|field| Some((field.ends()?, keys_of(field, &fields)))).collect();
        let is_ended = |keys: &Keys| {
            ends.iter().any(|(scope, end)| scope.iter().all(|&key| value(keys, key) == value(end, key)))
        };

        let mut replacements = Vec::new();
        let has_text = !fields
            .iter()
            .any(|field| field.ends().is_none() && deltas::is_binary(&field.text) && !field.is_delta());
        for (position, field) in fields.iter().enumerate().filter(|(_, field)| has_text && field.is_delta()) {
            let keys = keys_of(field, &fields);
            let goes_on = fields[position + 1..]
                .iter()
                .take(8)
                .any(|later| later.number == field.number && keys_of(later, &fields) == keys);
            let is_last = is_ended(&keys) && !goes_on;
            let channel = self.channel(field.number, keys);
            let fed = channel.feed(walk, &field.text, is_last);
            is_edited |= fed.is_edited;
            if fed.text != field.text {
                replacements.resize(position, None);
                replacements.push(Some(fed.text));
            }
            if !channel.text.held().is_empty() && channel.template.is_none() {
                let only_it: Vec<_> =
                    (0..=position).map(|other| (other == position).then(|| PLACEHOLDER.to_owned())).collect();
                channel.template = survey(walk, event, &only_it)?.0.map(|raw| (event.frame, raw.into()));
            }
        }
        if !replacements.is_empty() {
            rewritten = survey(walk, event, &replacements)?.0;
        }

        let mut surplus = self.0.len().saturating_sub(MAX_CHANNELS);
        let (flushed, flush_is_edited) = self.flush(walk, |channel| {
            let is_surplus = std::mem::replace(&mut surplus, 0) > 0;
            let is_abandoned = channel.is_guess()
                && event.data().is_some()
                && fields.iter().all(|field| field.number != channel.field);
            is_surplus || is_abandoned || is_ended(&channel.keys)
        });
        if !flushed.is_empty() {
            rewritten = Some(before(event.frame, flushed) + rewritten.as_deref().unwrap_or(event.raw));
        }
        Some(Output {
            rewritten: rewritten.map(String::into_bytes),
            is_edited: is_edited || flush_is_edited,
            holds: self.holds(),
        })
    }

    fn channel(&mut self, field: usize, keys: Keys) -> &mut Channel {
        let index =
            self.0.iter().position(|channel| channel.field == field && channel.keys == keys).unwrap_or_else(
                || {
                    self.0.push(Channel { field, keys, text: Nesting::default(), template: None });
                    self.0.len() - 1
                },
            );
        &mut self.0[index]
    }

    /// Ends the channels that `is_ended` picks. Returns events that carry their held text, and whether the
    /// visitor edited any of it.
    fn flush(
        &mut self,
        walk: &mut Walk<'_>,
        mut is_ended: impl FnMut(&Channel) -> bool,
    ) -> (Vec<String>, bool) {
        let (mut events, mut is_edited) = (Vec::new(), false);
        for mut channel in self.0.extract_if(.., |channel| is_ended(channel)) {
            let Some((frame, raw)) = channel.template.take() else { continue };
            let fed = channel.feed(walk, "", true);
            is_edited |= fed.is_edited;
            events.extend(Event { frame, raw: &raw }.carrying(&fed.text));
        }
        (events, is_edited)
    }

    fn holds(&self) -> bool {
        self.0.iter().any(|channel| channel.template.is_some())
    }
}

impl Channel {
    fn feed(&mut self, walk: &mut Walk<'_>, piece: &str, is_last: bool) -> super::nesting::Fed {
        let place = Place::root(Default::default());
        let fed = if self.is_guess() {
            // A whole document starts afresh, whatever the event before it held.
            if self.text.held().is_empty() && json::is_container(piece, walk.max_depth).unwrap_or(false) {
                self.text = Nesting::default();
            }
            self.text.feed(&mut Guessing(walk.visitor), &place, piece, is_last)
        } else {
            self.text.feed(walk.visitor, &place, piece, is_last)
        };
        self.template.take_if(|_| self.text.held().is_empty());
        fed
    }

    fn is_guess(&self) -> bool {
        matches!(deltas::part(self.field), Part::Guess)
    }
}

impl Field {
    fn is_delta(&self) -> bool {
        matches!(deltas::part(self.number), Part::Delta | Part::Guess)
    }

    fn ends(&self) -> Option<&'static [Key]> {
        if let Part::End(ends) = deltas::part(self.number) { ends(&self.text) } else { None }
    }
}

/// The keys that apply to `field`. One that is 0 is left out, as some protocols do.
fn keys_of(field: &Field, fields: &[Field]) -> Keys {
    let around = fields.iter().filter(|other| field.indexes.is_within(&other.indexes) && other.text != "0");
    let mut keys: Keys = around
        .filter_map(|other| {
            if let Part::Key(key) = deltas::part(other.number) {
                Some((*key, other.text.clone()))
            } else {
                None
            }
        })
        .collect();
    keys.sort();
    keys
}

fn value(keys: &Keys, key: Key) -> Option<&CompactString> {
    keys.iter().find(|(known, _)| *known == key).map(|(_, value)| value)
}

/// `events`, ready to stand before one that comes in `frame`.
fn before(frame: Frame, events: Vec<String>) -> String {
    events
        .iter()
        .flat_map(|event| [event.as_str(), if let Frame::Element(_) = frame { "," } else { "" }])
        .collect()
}

/// Returns the event if anything in it changed, its fields, and whether the visitor made an edit.
fn survey(
    walk: &mut Walk<'_>,
    event: Event<'_>,
    replacements: &[Option<String>],
) -> Option<(Option<String>, SmallVec<[Field; 6]>, bool)> {
    let mut survey =
        Survey { visitor: walk.visitor, fields: SmallVec::new(), replacements, is_edited: false };
    let rewritten = event.walk(walk.marks, walk.max_depth, &mut survey).ok()?;
    Some((rewritten, survey.fields, survey.is_edited))
}

impl Visitor for Survey<'_> {
    fn text(&mut self, text: &str, place: &Place<'_>) -> Vec<Edit> {
        let number = match place.mark {
            Some(Mark::Stream(number)) if place.role != Role::Name => number,
            _ => {
                let edits = self.visitor.text(text, place);
                self.is_edited |= !edits.is_empty();
                return edits;
            }
        };
        let field = Field { number, indexes: place.indexes, text: text.into() };
        if field.is_delta() && place.role == Role::Number {
            return Vec::new();
        }
        // The end of a stream may be an error's message. Keys and types are structural, and stay as they are.
        let own_edits = if place.label == "message" { self.visitor.text(text, place) } else { Vec::new() };
        self.is_edited |= !own_edits.is_empty();
        let replacement = self.replacements.get(self.fields.len()).and_then(Option::as_deref);
        self.fields.push(field);
        replacement.map_or(own_edits, |with| vec![Edit::new(0..text.len(), with)])
    }

    fn was_number(&self, text: &str, place: &Place<'_>) -> bool {
        !matches!(place.mark, Some(Mark::Stream(_))) && self.visitor.was_number(text, place)
    }
}

impl Visitor for Guessing<'_> {
    fn text(&mut self, text: &str, place: &Place<'_>) -> Vec<Edit> {
        self.0.text(text, place)
    }

    fn undecided_from(&self, text: &str) -> usize {
        Some(self.0.undecided_from(text))
            .filter(|&from| !text[from..].starts_with(char::is_alphabetic))
            .unwrap_or(text.len())
    }
}
