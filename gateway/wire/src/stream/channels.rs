//! Joins the deltas of each channel across events. Held text never moves from one channel to another.

use std::sync::Arc;

use smallvec::SmallVec;

use super::{
    deltas::{self, Key, Part},
    event::{Event, PLACEHOLDER},
    framer::Frame,
    likeness::Likeness,
    nesting::Nesting,
    outbox::Output,
    survey::{Field, Keys, keys_of, survey, value},
    through,
};
use crate::{
    Edit, Place, Visitor, Walk,
    escaping::Escaping,
    formats::json::{self, JsonString},
    protocols::{
        artifacts,
        offsets::{self, Shifts},
    },
};

/// With more open channels than this, the oldest is ended.
const MAX_CHANNELS: usize = 256;
/// An event with more deltas and keys than this is no delta of a stream.
const MAX_FIELDS: usize = 512;

#[derive(Clone, Default)]
pub(super) struct Channels {
    open: Vec<Channel>,
    /// The last event that had one delta and nothing else of note.
    likeness: Option<Likeness>,
    /// Whether an event has gone out without the text that is held.
    pub(super) has_moved_text: bool,
}

#[derive(Clone)]
struct Channel {
    field: usize,
    keys: Keys,
    text: Nesting,
    /// While text is held: the event that it came in, with a placeholder for its delta.
    template: Option<(Frame, Arc<str>)>,
}

/// Holds back only what looks much like the start of a mask. See [`Part::Guess`].
struct Guessing<'a>(&'a mut dyn Visitor);

impl Channels {
    pub(super) fn holds_a_delta(&self) -> bool {
        self.open.iter().any(|channel| channel.template.is_some() && !channel.is_guess())
    }

    pub(super) fn event(&mut self, walk: &mut Walk<'_>, frame: Frame, bytes: &[u8]) -> Output {
        if self.pass_alike(walk, bytes).is_some() {
            return Output { rewritten: None, is_edited: false, holds: self.holds(), acquits: false };
        }
        let event = str::from_utf8(bytes).ok().map(|raw| Event::new(frame, raw));
        if let Some(joined) = event
            .as_ref()
            .and_then(|event| event.with_data(|data| artifacts::walk_joined(data, walk.visitor)))
        {
            let output = self.walk_event(walk, &Event::new(frame, &joined));
            let rewritten = output.and_then(|output| output.rewritten).or(Some(joined.into_bytes()));
            return Output { rewritten, is_edited: true, holds: self.holds(), acquits: false };
        }
        event
            .filter(|event| event.data() != Some("[DONE]"))
            .and_then(|event| self.walk_event(walk, &event))
            .unwrap_or_else(|| {
                let (flushed, is_edited) = self.flush(walk, |_| true);
                let loose = super::loose(walk, bytes);
                Output {
                    is_edited: is_edited || loose != bytes,
                    rewritten: Some(frame.join(flushed, &loose)),
                    holds: false,
                    acquits: false,
                }
            })
    }

    /// Takes what stands between events. If it `closes` them, all held text goes out before it.
    pub(super) fn between(&mut self, walk: &mut Walk<'_>, bytes: &[u8], closes: bool) -> Output {
        let frame = self.open.iter().find_map(|channel| channel.template.as_ref()).map(|(frame, _)| *frame);
        let (flushed, is_edited) = self.flush(walk, |_| closes);

        let rest = through(&mut Nesting::in_array(), walk.visitor, &Place::loose(), bytes, true);
        let rewritten =
            [frame.map(|frame| frame.after_last(flushed)).unwrap_or_default(), rest.clone()].concat();
        Output {
            rewritten: Some(rewritten),
            is_edited: is_edited || rest != bytes,
            holds: self.holds(),
            acquits: false,
        }
    }

    /// Takes an event that is like the last one, unless its delta has to change.
    fn pass_alike(&mut self, walk: &mut Walk<'_>, bytes: &[u8]) -> Option<()> {
        let likeness = self.likeness.as_ref()?;
        let delta = JsonString.decode(likeness.delta_of(bytes)?);
        let channel = self.open.get_mut(likeness.channel).filter(|channel| channel.template.is_none())?;
        let mut text = channel.text.clone();
        let fed = text.feed(walk.visitor, &Place::root(Default::default()), &delta, false);
        (fed.text == delta).then(|| channel.text = text)
    }

    /// Returns `None` for an event that cannot be taken apart.
    fn walk_event(&mut self, walk: &mut Walk<'_>, event: &Event<'_>) -> Option<Output> {
        let mut surveyed = survey(walk, event, &[]).filter(|surveyed| surveyed.fields.len() <= MAX_FIELDS)?;
        let fields = std::mem::take(&mut surveyed.fields);
        if fields
            .iter()
            .any(|field| matches!(deltas::part(field.number), Part::End(_)) && deltas::is_opaque(&field.text))
        {
            return Some(Output { rewritten: None, is_edited: false, holds: self.holds(), acquits: false });
        }
        let ends: SmallVec<[_; 2]> =
            fields.iter().filter_map(|field| Some((field.ends()?, keys_of(field, &fields)))).collect();
        let is_ended = |keys: &Keys| {
            ends.iter().any(|(scope, end)| scope.iter().all(|&key| value(keys, key) == value(end, key)))
        };

        let acquits = self.acquit(walk, &fields);
        let (replacements, mut is_edited) = self.feed(walk, event, &fields, is_ended)?;
        if !replacements.is_empty() {
            surveyed = survey(walk, event, &replacements)?;
        }
        let (mut rewritten, has_citations) = (surveyed.rewritten, surveyed.cited.is_some());
        if let Some(cited) = surveyed.cited {
            let current = rewritten.as_deref().map(|raw| Event::new(event.frame, raw));
            let adjust = |data: &str| {
                offsets::adjust_event(data, &cited, &walk.documents, |item, part| self.shifts(item, part))
            };
            let adjusted = current.as_ref().unwrap_or(event).with_data(adjust);
            is_edited |= adjusted.is_some();
            rewritten = adjusted.or(rewritten);
        }

        let mut has_surplus = self.open.len() > MAX_CHANNELS;
        let (flushed, flush_is_edited) = self.flush(walk, |channel| {
            let is_abandoned = channel.is_guess()
                && fields.iter().any(Field::is_delta)
                && fields.iter().all(|field| field.number != channel.field);
            std::mem::take(&mut has_surplus) || is_abandoned || is_ended(&channel.keys)
        });
        let is_changed = rewritten.is_some() || !flushed.is_empty();
        if !is_changed && ends.is_empty() && !has_citations {
            self.likeness = self.likeness_of(event, &fields).or(self.likeness.take());
        }
        let rewritten = is_changed
            .then(|| event.frame.join(flushed, rewritten.as_deref().unwrap_or(event.raw).as_bytes()));
        let is_edited = is_edited || surveyed.is_edited || flush_is_edited;
        self.has_moved_text = self.holds() && (self.has_moved_text || is_edited);
        Some(Output { rewritten, is_edited, holds: self.holds(), acquits })
    }

    /// Forgets the tail of a guess if the next piece shows that it began no mask. Its events are still
    /// waiting as they came, so nothing has to move from one record into another.
    fn acquit(&mut self, walk: &mut Walk<'_>, fields: &[Field]) -> bool {
        let mut holding = self.open.iter_mut().filter(|channel| channel.template.is_some());
        let Some(channel) = holding.next().filter(|channel| channel.is_guess() && holding.next().is_none())
        else {
            return false;
        };
        let Some(next) =
            fields.iter().find(|field| field.number == channel.field).filter(|_| !self.has_moved_text)
        else {
            return false;
        };
        let (held, joined) = (channel.text.held().len(), [channel.text.held(), &next.text].concat());
        let edits = walk.visitor.text(&joined, &Place::root(Default::default()));
        let is_innocent = walk.visitor.undecided_from(&joined) >= held
            && edits.first().is_none_or(|edit| edit.range.start >= held);
        if is_innocent {
            (channel.text, channel.template) = (Nesting::default(), None);
        }
        is_innocent
    }

    /// Gives each delta to its channel. Returns what the fields become, and whether the visitor edited any.
    fn feed(
        &mut self,
        walk: &mut Walk<'_>,
        event: &Event<'_>,
        fields: &[Field],
        is_ended: impl Fn(&Keys) -> bool,
    ) -> Option<(Vec<Option<String>>, bool)> {
        let (mut replacements, mut is_edited) = (Vec::new(), false);
        for (position, field) in fields.iter().enumerate().filter(|(_, field)| field.is_delta()) {
            let keys = keys_of(field, fields);
            let goes_on = || {
                fields[position + 1..]
                    .iter()
                    .any(|later| later.number == field.number && keys_of(later, fields) == keys)
            };
            let is_last = is_ended(&keys) && !goes_on();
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
                channel.template =
                    survey(walk, event, &only_it)?.rewritten.map(|raw| (event.frame, raw.into()));
            }
        }
        Some((replacements, is_edited))
    }

    fn likeness_of(&self, event: &Event<'_>, fields: &[Field]) -> Option<Likeness> {
        let mut deltas = fields.iter().filter(|field| field.is_delta());
        let delta = deltas.next().filter(|_| deltas.next().is_none())?;
        let keys = keys_of(delta, fields);
        let channel = self.open.iter().position(|channel| {
            channel.field == delta.number && channel.keys == keys && !channel.is_guess()
        })?;
        Likeness::new(event.raw, &delta.text, channel)
    }

    /// How restoring has moved the text of the channel with these numbers.
    fn shifts(&self, item: usize, part: usize) -> Shifts {
        let number = |keys: &Keys, key| value(keys, key).map_or(Ok(0), |number| number.parse());
        let has_numbers = |channel: &&Channel| {
            number(&channel.keys, Key::Item) == Ok(item) && number(&channel.keys, Key::Part) == Ok(part)
        };
        let edited =
            self.open.iter().filter(has_numbers).filter(|channel| deltas::can_be_cited(channel.field));
        edited
            .map(|channel| channel.text.shifts())
            .find(|shifts| !shifts.is_empty())
            .cloned()
            .unwrap_or_default()
    }

    fn channel(&mut self, field: usize, keys: Keys) -> &mut Channel {
        let index = self
            .open
            .iter()
            .position(|channel| channel.field == field && channel.keys == keys)
            .unwrap_or_else(|| {
                self.open.push(Channel { field, keys, text: Nesting::default(), template: None });
                self.open.len() - 1
            });
        &mut self.open[index]
    }

    /// Ends the channels that `is_ended` picks. Returns events that carry their held text, and whether the
    /// visitor edited any of it.
    fn flush(
        &mut self,
        walk: &mut Walk<'_>,
        mut is_ended: impl FnMut(&Channel) -> bool,
    ) -> (Vec<String>, bool) {
        let (mut events, mut is_edited) = (Vec::new(), false);
        for mut channel in self.open.extract_if(.., |channel| is_ended(channel)) {
            self.likeness = None;
            let Some((frame, raw)) = channel.template.take() else { continue };
            let fed = channel.feed(walk, "", true);
            is_edited |= fed.is_edited;
            events.extend(Event::new(frame, &raw).carrying(&fed.text));
        }
        (events, is_edited)
    }

    pub(super) fn holds(&self) -> bool {
        self.open.iter().any(|channel| channel.template.is_some())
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

impl Visitor for Guessing<'_> {
    fn text(&mut self, text: &str, place: &Place<'_>) -> Vec<Edit> {
        self.0.text(text, place)
    }

    fn undecided_from(&self, text: &str) -> usize {
        let from = self.0.undecided_from(text);
        // After a mask, this event cannot wait as it came, so a lone bracket is not reason enough.
        let least = if text[..from].contains(']') { 3 } else { 1 };
        let tail = &text[from..];
        if (tail.starts_with('[') && tail.len() >= least)
            || (tail.contains(['_', '[', '%']) && tail.len() > 3)
        {
            from
        } else {
            text.len()
        }
    }
}
