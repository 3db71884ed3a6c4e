//! Keeps each event back until all the text that it has a piece of is judged.
//!
//! A token announces itself, so [`super::channels`] can hold back its start alone. A value can start at any
//! word, and moving that much text between events would mix up records. Here no text moves: events wait.
//! Two walks of the same units show the same pieces, whatever the edits.

use std::{collections::VecDeque, sync::Arc};

use compact_str::CompactString;

use super::{
    Cautious, Strictness,
    channels::MAX_CHANNELS,
    deltas,
    event::Event,
    framer::{MESSAGE_END, Unit},
    lane::{Address, Lane},
    nesting::Nesting,
    survey::{Field, Name, Survey},
};
use crate::{Edit, Error, Format, Marks, Place, Role, Visitor, Walk, formats::json, marks::Part, splice};

/// With more events waiting, text is judged as far as it has come.
const MAX_WAITING: usize = 1 << 14;

#[derive(Clone)]
pub(super) struct Window {
    strictness: Strictness,
    waiting: VecDeque<Waiting>,
    /// How many units have gone out.
    released: usize,
    lanes: Vec<Lane>,
    /// What is held of a stream of text that has no events.
    text: String,
    nesting: Nesting,
    /// Whether guesses have waited long enough to be taken as whole.
    pub(super) is_impatient: bool,
}

#[derive(Clone)]
struct Waiting {
    unit: Unit,
    bytes: Arc<[u8]>,
    deltas: Vec<Delta>,
}

#[derive(Clone, Default)]
struct Delta {
    edits: Vec<Edit>,
    /// Whether it may be whole, and so is read by itself too.
    is_read_alone: bool,
}

/// Puts the edits of an event's deltas in their places, and hands all other text to the visitor.
struct Editor<'a> {
    visitor: &'a mut dyn Visitor,
    deltas: std::vec::IntoIter<Delta>,
    marks: &'a [&'a Marks],
    max_depth: usize,
    failure: Option<Error>,
}

/// Notes an event's `id`. Two events with different ones are two records.
struct OwnId(Option<CompactString>);

impl Window {
    pub(super) fn new(strictness: Strictness) -> Self {
        Self {
            strictness,
            waiting: VecDeque::new(),
            released: 0,
            lanes: Vec::new(),
            text: String::new(),
            nesting: Nesting::default(),
            is_impatient: false,
        }
    }

    pub(super) fn holds_a_guess(&self) -> bool {
        self.lanes.iter().any(|lane| lane.name.is_guess() && lane.first_waiting().is_some())
    }

    /// Returns the bytes that can go on.
    pub(super) fn advance<'u>(
        &mut self,
        walk: &mut Walk<'_>,
        units: impl Iterator<Item = (Unit, &'u [u8])>,
        content_type: &str,
    ) -> Result<Vec<u8>, Error> {
        let mut output = Vec::new();
        for (unit, bytes) in units {
            if let Unit::Text { is_last, is_loose } = unit {
                self.release(walk, content_type, &mut output)?;
                self.take_text(walk, Format::of(content_type), bytes, is_last, is_loose, &mut output)?;
            } else {
                self.take(walk, unit, bytes)?;
            }
        }
        let (is_impatient, is_full) =
            (std::mem::take(&mut self.is_impatient), self.waiting.len() > MAX_WAITING);
        if is_full && self.strictness == Strictness::Strict {
            return Err(Error::Unsupported("too many of its events must be read together"));
        }
        self.end_lanes(walk, |lane| is_full || (is_impatient && lane.name.is_guess()))?;
        for lane in self.lanes.iter_mut().filter(|lane| lane.first_waiting().is_some()) {
            for (address, edit) in lane.judge(walk, self.strictness, false)? {
                delta(&mut self.waiting, self.released, address).edits.push(edit);
            }
        }
        self.release(walk, content_type, &mut output).map(|()| output)
    }

    fn take(&mut self, walk: &mut Walk<'_>, unit: Unit, bytes: &[u8]) -> Result<(), Error> {
        self.waiting.push_back(Waiting { unit, bytes: bytes.into(), deltas: Vec::new() });
        let mut id = OwnId(None);
        let survey = match (
            unit,
            str::from_utf8(bytes).map(|raw| (raw, Walk::new(&mut id, walk.marks, walk.max_depth))),
        ) {
            (Unit::Between { closes: false }, _) => return Ok(()),
            (Unit::Event(frame), Ok((raw, mut idle))) => Some(Event::new(frame, raw))
                .filter(|event| event.data() != Some("[DONE]"))
                .and_then(|event| Survey::of(&mut idle, &event, &[])),
            _ => None,
        };
        let is_crowded = survey.as_ref().is_some_and(Survey::is_crowded);
        if is_crowded && survey.iter().flat_map(Survey::deltas).next().is_some() {
            return Err(Error::Unsupported("one of its events goes on with too many texts"));
        }
        let Some(survey) = survey.filter(|_| !is_crowded) else { return self.end_lanes(walk, |_| true) };
        survey.deltas().try_for_each(|(_, field)| self.take_delta(walk, &survey, field, &id))?;
        let mut surplus = MAX_CHANNELS..self.lanes.len();
        self.end_lanes(walk, |lane| surplus.next().is_some() || survey.ends(&lane.name))
    }

    fn take_delta(
        &mut self,
        walk: &mut Walk<'_>,
        survey: &Survey,
        field: &Field,
        OwnId(id): &OwnId,
    ) -> Result<(), Error> {
        let (name, piece, event) = (Name::of(field), field.text.as_str(), self.waiting.len() - 1);
        let (address, is_guess) =
            ((self.released + event, self.waiting[event].deltas.len()), name.is_guess());
        let is_whole = survey.has_type(deltas::is_sound)
            || (is_guess && json::is_container(piece, walk.max_depth).unwrap_or(true));
        self.waiting[event].deltas.push(Delta { edits: Vec::new(), is_read_alone: is_whole });
        let lane = self.lanes.iter().find(|lane| lane.name.carries(field)).filter(|_| is_guess);
        if is_whole || lane.is_some_and(|lane| lane.id != *id || walk.visitor.starts_anew(lane.held(), piece))
        {
            self.end_lanes(walk, |lane| lane.name.carries(field))?;
        }
        if is_whole {
            return Ok(());
        }
        let index = self.lanes.iter().position(|lane| lane.name.carries(field)).unwrap_or_else(|| {
            let is_sealed = field.number == deltas::SEALED_FIELD || survey.has_type(deltas::is_reasoning);
            self.lanes.push(Lane::new(name, is_sealed));
            self.lanes.len() - 1
        });
        let lane = &mut self.lanes[index];
        // If these are two records, joining them would hide the values at their edges.
        let is_glued = !lane.held().ends_with(char::is_whitespace) && !piece.starts_with(char::is_whitespace);
        let previous = lane.last_waiting().filter(|_| is_guess && is_glued);
        for address in previous.into_iter().flat_map(|previous| [previous, address]) {
            delta(&mut self.waiting, self.released, address).is_read_alone = true;
        }
        lane.id.clone_from(id);
        lane.push(address, piece);
        Ok(())
    }

    fn end_lanes(
        &mut self,
        walk: &mut Walk<'_>,
        mut is_ended: impl FnMut(&Lane) -> bool,
    ) -> Result<(), Error> {
        for mut lane in self.lanes.extract_if(.., |lane| is_ended(lane)) {
            for (address, edit) in lane.judge(walk, self.strictness, true)? {
                delta(&mut self.waiting, self.released, address).edits.push(edit);
            }
        }
        Ok(())
    }

    fn release(
        &mut self,
        walk: &mut Walk<'_>,
        content_type: &str,
        output: &mut Vec<u8>,
    ) -> Result<(), Error> {
        let first_waiting = self.lanes.iter().filter_map(Lane::first_waiting).min();
        let count = first_waiting.map_or(self.waiting.len(), |(event, _)| event - self.released);
        self.released += count;
        for Waiting { unit, bytes, deltas } in self.waiting.drain(..count) {
            let walked = match unit {
                _ if bytes.trim_ascii().is_empty() || *bytes == [MESSAGE_END] => Ok(bytes.to_vec()),
                Unit::Event(frame) => {
                    as_text(&bytes).and_then(|raw| edit_event(walk, &Event::new(frame, raw), deltas))
                }
                Unit::Whole => walk
                    .body(&bytes, content_type)
                    .map(|body| body.map_or_else(|| bytes.to_vec(), |body| body.bytes)),
                _ => Ok(super::loose(walk, &bytes)),
            };
            match walked {
                Err(_) if self.strictness == Strictness::Lenient => output.extend(super::loose(walk, &bytes)),
                walked => output.extend(walked?),
            }
        }
        Ok(())
    }

    fn take_text(
        &mut self,
        walk: &mut Walk<'_>,
        format: Format,
        bytes: &[u8],
        is_last: bool,
        is_loose: bool,
        output: &mut Vec<u8>,
    ) -> Result<(), Error> {
        if self.strictness == Strictness::Strict {
            as_text(bytes)?;
            (!is_loose)
                .then_some(())
                .ok_or(Error::Unsupported("one of its events is larger than the limit of a body"))?;
        }
        let place = walk.root(Part::Body).as_role(if is_loose { Role::Loose } else { Role::Value });
        let ending = is_last.then_some(("", &[][..], true));
        for (text, invalid, is_last) in
            bytes.utf8_chunks().map(|chunk| (chunk.valid(), chunk.invalid(), false)).chain(ending)
        {
            self.text.push_str(text);
            let is_last = is_last || !invalid.is_empty();
            let (edits, cut) = match self.strictness {
                Strictness::Lenient => {
                    self.nesting.read(&mut Cautious(walk.visitor, format), &place, &self.text, is_last)
                }
                Strictness::Strict => {
                    let cut = if is_last { self.text.len() } else { walk.visitor.undecided_from(&self.text) };
                    (walk.value(&self.text[..cut], &place)?, cut)
                }
            };
            output.extend(splice(&self.text[..cut], &edits).bytes().chain(invalid.iter().copied()));
            self.text.drain(..cut);
        }
        Ok(())
    }
}

fn delta(waiting: &mut VecDeque<Waiting>, released: usize, (event, delta): Address) -> &mut Delta {
    &mut waiting[event - released].deltas[delta]
}

fn as_text(bytes: &[u8]) -> Result<&str, Error> {
    str::from_utf8(bytes).map_err(|error| Error::NotText { at: error.valid_up_to() })
}

fn edit_event(walk: &mut Walk<'_>, event: &Event<'_>, deltas: Vec<Delta>) -> Result<Vec<u8>, Error> {
    let mut editor = Editor {
        visitor: walk.visitor,
        deltas: deltas.into_iter(),
        marks: walk.marks,
        max_depth: walk.max_depth,
        failure: None,
    };
    let (edited, _) = event.walk(walk.marks, walk.max_depth, &mut editor)?;
    editor.failure.map_or(Ok(()), Err)?;
    Ok(Event::new(event.frame, edited.as_deref().unwrap_or(event.raw)).walk_frame(walk.visitor).into_bytes())
}

impl Visitor for Editor<'_> {
    fn text(&mut self, text: &str, place: &Place<'_>) -> Vec<Edit> {
        if !deltas::field_at(place).is_some_and(deltas::is_delta) || place.role == Role::Number {
            return self.visitor.text(text, place);
        }
        let Delta { mut edits, is_read_alone } =
            self.deltas.next().unwrap_or(Delta { edits: Vec::new(), is_read_alone: true });
        if is_read_alone {
            let mut walk = Walk::new(self.visitor, self.marks, self.max_depth);
            let mut unmarked = walk.root(Part::Body);
            (unmarked.label, unmarked.mark) = (place.label, None);
            let own = walk.value(text, &unmarked);
            let mut own = own.map_err(|error| self.failure = Some(error)).unwrap_or_default();
            own.retain(|own| {
                let next = edits.get(edits.partition_point(|joined| joined.range.end <= own.range.start));
                next.is_none_or(|joined| own.range.end <= joined.range.start)
            });
            edits.extend(own);
            edits.sort_by_key(|edit| edit.range.start);
        }
        edits
    }

    fn allows_opaque(&mut self, media_type: &str, place: &Place<'_>) -> bool {
        self.visitor.allows_opaque(media_type, place)
    }

    fn spares(&self, media_type: &str, place: &Place<'_>) -> bool {
        self.visitor.spares(media_type, place)
    }

    fn protects(&self, place: &Place<'_>) -> bool {
        self.visitor.protects(place)
    }

    fn was_number(&self, text: &str, place: &Place<'_>) -> bool {
        (place.role == Role::Number || deltas::field_at(place).is_none())
            && self.visitor.was_number(text, place)
    }
}

impl Visitor for OwnId {
    fn text(&mut self, text: &str, place: &Place<'_>) -> Vec<Edit> {
        if place.label == "id" && place.depth == 1 && place.role != Role::Name {
            self.0 = Some(text.into());
        }
        Vec::new()
    }
}
