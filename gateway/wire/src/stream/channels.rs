//! Joins the deltas of each channel across events. Held text never moves from one channel to another.

use super::{
    channel::Channel,
    deltas,
    event::{Event, PLACEHOLDER},
    framer::Frame,
    likeness::Likeness,
    nesting::Nesting,
    outbox::Output,
    survey::{Field, Survey},
    through,
};
use crate::{
    Place, Walk,
    escaping::Escaping,
    formats::json::JsonString,
    protocols::{artifacts, offsets},
};

/// With more open channels than this, the oldest are ended.
pub(super) const MAX_CHANNELS: usize = 256;
/// Each delta may cost a copy of its event, so a long event may have only as many as fit in this, or a few.
const MAX_COPIED_BYTES: usize = 16 << 20;
const FEW_DELTAS: usize = 8;

#[derive(Clone, Default)]
pub(super) struct Channels {
    open: Vec<Channel>,
    /// The last event that had one delta and nothing else of note.
    likeness: Option<Likeness>,
    /// Whether an event has gone out without the text that is held.
    pub(super) has_moved_text: bool,
}

impl Channels {
    pub(super) fn event(&mut self, walk: &mut Walk<'_>, frame: Frame, bytes: &[u8]) -> Output {
        let output = self
            .pass_alike(walk, bytes)
            .or_else(|| self.take_apart(walk, &Event::new(frame, str::from_utf8(bytes).ok()?)));
        let output = output.unwrap_or_else(|| {
            let (flushed, is_edited) = self.flush(walk, |_| true);
            let loose = super::loose(walk, bytes);
            Output {
                is_edited: is_edited || loose != bytes,
                rewritten: Some(frame.join(flushed, &loose)),
                ..Output::default()
            }
        });
        self.finish(output)
    }

    /// Takes what stands between events. If it `closes` them, all held text goes out before it.
    pub(super) fn between(&mut self, walk: &mut Walk<'_>, bytes: &[u8], closes: bool) -> Output {
        let frame = self.open.iter().find_map(|channel| channel.template.as_ref()).map(|(frame, _)| *frame);
        let (flushed, is_edited) = self.flush(walk, |_| closes);
        let rest = through(&mut Nesting::in_array(), walk.visitor, &Place::loose(), bytes, true);
        let is_edited = is_edited || rest != bytes;
        let rewritten = [frame.map(|frame| frame.after_last(flushed)).unwrap_or_default(), rest].concat();
        self.finish(Output { rewritten: Some(rewritten), is_edited, ..Output::default() })
    }

    pub(super) fn holds(&self) -> bool {
        self.open.iter().any(Channel::holds)
    }

    pub(super) fn holds_a_delta(&self) -> bool {
        self.open.iter().any(|channel| channel.holds() && !channel.name.is_guess())
    }

    fn finish(&mut self, output: Output) -> Output {
        self.has_moved_text = self.holds() && (self.has_moved_text || output.is_edited);
        Output { holds: self.holds(), ..output }
    }

    /// Takes an event that is like the last one, unless its delta has to change.
    fn pass_alike(&mut self, walk: &mut Walk<'_>, bytes: &[u8]) -> Option<Output> {
        let likeness = self.likeness.as_ref()?;
        self.open.get_mut(likeness.channel)?.pass(walk, &JsonString.decode(likeness.delta_of(bytes)?))?;
        Some(Output::default())
    }

    /// Returns `None` for the event that ends all channels, and for one that cannot be read.
    fn take_apart(&mut self, walk: &mut Walk<'_>, event: &Event<'_>) -> Option<Output> {
        let Some(joined) = event.with_data(|data| artifacts::walk_joined(data, walk.visitor)) else {
            return (event.data() != Some("[DONE]")).then(|| self.walk(walk, event))?;
        };
        let output = self.walk(walk, &Event::new(event.frame, &joined))?;
        Some(Output { rewritten: output.rewritten.or(Some(joined.into_bytes())), is_edited: true, ..output })
    }

    fn walk(&mut self, walk: &mut Walk<'_>, event: &Event<'_>) -> Option<Output> {
        let most = (MAX_COPIED_BYTES / event.raw.len().max(1)).max(FEW_DELTAS);
        let survey = Survey::of(walk, event, &[])
            .filter(|survey| !survey.is_crowded() && survey.deltas().count() <= most)?;
        if survey.has_type(deltas::is_sound) || survey.has_type(deltas::is_reasoning) {
            return Some(Output::default());
        }
        let acquits = self.acquit(walk, &survey);
        let mut survey = self.feed(walk, event, survey)?;
        self.move_citations(walk, event, &mut survey);

        let mut surplus = MAX_CHANNELS..self.open.len();
        let (flushed, flush_is_edited) =
            self.flush(walk, |channel| surplus.next().is_some() || survey.ends(&channel.name));
        if survey.rewritten.is_none() && flushed.is_empty() {
            self.likeness = self.likeness_of(event, &survey).or(self.likeness.take());
            return Some(Output { acquits, ..Output::default() });
        }
        let rewritten =
            event.frame.join(flushed, survey.rewritten.as_deref().unwrap_or(event.raw).as_bytes());
        Some(Output {
            rewritten: Some(rewritten),
            is_edited: survey.is_edited || flush_is_edited,
            acquits,
            holds: false,
        })
    }

    /// Where only a guess holds text and its events are still waiting as they came, nothing has to move from
    /// one record into another unless there is a mask.
    fn acquit(&mut self, walk: &mut Walk<'_>, survey: &Survey) -> bool {
        let mut holding = self.open.iter_mut().filter(|channel| channel.holds());
        let only = holding
            .next()
            .filter(|channel| channel.name.is_guess() && holding.next().is_none() && !self.has_moved_text);
        only.is_some_and(|channel| {
            survey
                .deltas()
                .find(|(_, delta)| channel.name.carries(delta))
                .is_some_and(|(_, delta)| channel.acquit(walk, &delta.text))
        })
    }

    /// Gives each delta to its channel, and returns the survey of the event with what they release.
    fn feed(&mut self, walk: &mut Walk<'_>, event: &Event<'_>, survey: Survey) -> Option<Survey> {
        let (mut replacements, mut is_edited) = (Vec::new(), false);
        for (position, delta) in survey.deltas() {
            let channel = self.channel(delta);
            let goes_on =
                || survey.deltas().any(|(later, other)| later > position && channel.name.carries(other));
            let fed = channel.feed(walk, &delta.text, survey.ends(&channel.name) && !goes_on());
            is_edited |= fed.is_edited;
            replacements.extend((fed.text != delta.text).then_some((position, fed.text)));
            if channel.holds() && channel.template.is_none() {
                let template = Survey::of(walk, event, &[(position, PLACEHOLDER.to_owned())])?.rewritten?;
                channel.template = Some((event.frame, template.into()));
            }
        }
        let mut survey =
            if replacements.is_empty() { survey } else { Survey::of(walk, event, &replacements)? };
        survey.is_edited |= is_edited;
        Some(survey)
    }

    fn move_citations(&self, walk: &Walk<'_>, event: &Event<'_>, survey: &mut Survey) {
        let Some(edited) = &survey.cited else { return };
        let shifts = |item, part| {
            self.open.iter().find_map(|channel| channel.shifts(item, part)).cloned().unwrap_or_default()
        };
        let current = Event::new(event.frame, survey.rewritten.as_deref().unwrap_or(event.raw));
        if let Some(moved) =
            current.with_data(|data| offsets::adjust_event(data, edited, &walk.documents, shifts))
        {
            (survey.rewritten, survey.is_edited) = (Some(moved), true);
        }
    }

    fn likeness_of(&self, event: &Event<'_>, survey: &Survey) -> Option<Likeness> {
        let delta = survey.only_delta()?;
        let channel =
            self.open.iter().position(|channel| channel.name.carries(delta) && !channel.name.is_guess())?;
        Likeness::new(event.raw, &delta.text, channel)
    }

    fn channel(&mut self, delta: &Field) -> &mut Channel {
        let index = self.open.iter().position(|channel| channel.name.carries(delta)).unwrap_or_else(|| {
            self.open.push(Channel::of(delta));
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
        let ended = self.open.extract_if(.., |channel| is_ended(channel)).inspect(|_| self.likeness = None);
        let (events, edits): (Vec<_>, Vec<_>) = ended.filter_map(|channel| channel.end(walk)).unzip();
        (events, edits.contains(&true))
    }
}
