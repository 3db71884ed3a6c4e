//! Citations point into text by offsets. When an edit changes that text's length, they move with it.

use std::{
    collections::HashMap,
    ops::Add,
    sync::{Arc, LazyLock},
};

use memchr::memmem::Finder;

use super::node::{Fields, Node};
use crate::{Edit, edit::changed, splice};

/// An endless stream must not keep every edit. No model cites a text with more than this.
const MAX_SHIFTS: usize = 4096;

/// Where the offsets in one text go, given its edits.
#[derive(Clone, Default)]
pub(crate) struct Shifts {
    /// Where each edit ends, before and after. Between two, offsets advance in step.
    ends: Arc<Vec<[Offset; 2]>>,
    /// The length of the text so far, before and after.
    length: [Offset; 2],
}

/// The shifts of the strings that a walk edited, by what they became.
#[derive(Default)]
pub(crate) struct EditedTexts(HashMap<String, Shifts>);

/// How masking shifted each document that a request offers for citing.
#[derive(Clone, Default)]
pub struct Documents(Option<Arc<[Shifts]>>);

/// An offset in bytes and in characters.
#[derive(Clone, Copy, Default)]
struct Offset([usize; 2]);

#[derive(Clone, Copy)]
enum Unit {
    Bytes,
    Characters,
}

#[derive(Default)]
struct Moves(Vec<Edit>);

/// Whether `json` has citations, or documents to cite.
pub(crate) fn may_cite(json: &str) -> bool {
    static SIGNS: LazyLock<[Finder<'_>; 4]> = LazyLock::new(|| {
        ["\"citation", "_citation\"", "\"document\"", "\"groundingSupports"].map(Finder::new)
    });
    SIGNS.iter().any(|sign| sign.find(json.as_bytes()).is_some())
}

/// Moves the offsets in a request or a reply that `edited` came from.
pub(crate) fn adjust_document(json: &str, edited: &EditedTexts, documents: &mut Documents) -> Option<String> {
    let (top, mut moves) = (Node::root(json).fields(), Moves::default());
    if documents.0.is_none() {
        let blocks: Vec<_> = top.all("messages.*.content.*").into_iter().map(Node::fields).collect();
        let with_nested =
            blocks.iter().flat_map(|block| block.all("content.*")).map(Node::fields).collect::<Vec<_>>();
        let offered = blocks.iter().chain(&with_nested).filter(|block| block.is("type", &["document"]));
        let shifts: Arc<[Shifts]> = offered.map(|document| edited.of(document.get("source.data"))).collect();
        // Citations in earlier turns point into the documents as the agent has them.
        blocks
            .iter()
            .flat_map(|block| block.all("citations.*"))
            .for_each(|citation| moves.cited_document(citation, &shifts, false));
        documents.0 = Some(shifts);
    }
    for candidate in top.all("candidates.*").into_iter().map(Node::fields) {
        let parts: Vec<_> = candidate
            .all("content.parts.*")
            .into_iter()
            .map(|part| edited.of(part.fields().get("text")))
            .collect();
        let whole = parts.iter().fold(Shifts::default(), |whole, part| whole.then(part));
        moves.gemini(&candidate, &whole, |part| parts.get(part));
    }
    moves.whole_texts(&top, edited, documents);
    moves.apply(json)
}

/// The same for an event, whose citations may point into the text of a channel. `channel` takes the numbers
/// of an item and of a part of it.
pub(crate) fn adjust_event(
    json: &str,
    edited: &EditedTexts,
    documents: &Documents,
    channel: impl Fn(usize, usize) -> Shifts,
) -> Option<String> {
    let (top, mut moves) = (Node::root(json).fields(), Moves::default());
    let number = |fields: &Fields<'_>, name| fields.get(name).unwrap_or(0);
    for annotation in top.all("annotation") {
        moves.annotation(annotation, &channel(number(&top, "output_index"), number(&top, "content_index")));
    }
    for choice in top.all("choices.*").into_iter().map(Node::fields) {
        let shifts = channel(number(&choice, "index"), 0);
        choice
            .all("delta.annotations.*.url_citation")
            .into_iter()
            .for_each(|annotation| moves.annotation(annotation, &shifts));
    }
    for candidate in top.all("candidates.*").into_iter().map(Node::fields) {
        let shifts = channel(number(&candidate, "index"), 0);
        moves.gemini(&candidate, &shifts, |_| Some(&shifts));
    }
    moves.whole_texts(&top, edited, documents);
    moves.apply(json)
}

impl Moves {
    /// Citations that stand beside all of their text, or point into the request.
    fn whole_texts(&mut self, top: &Fields<'_>, edited: &EditedTexts, documents: &Documents) {
        let parts = [
            "output.*.content.*",
            "response.output.*.content.*",
            "input.*.content.*",
            "item.content.*",
            "part",
        ];
        for part in parts.iter().flat_map(|path| top.all(path)).map(Node::fields) {
            let shifts = edited.of(part.get("text"));
            part.all("annotations.*").into_iter().for_each(|annotation| self.annotation(annotation, &shifts));
        }
        for message in top.all("choices.*.message").into_iter().map(Node::fields) {
            let shifts = edited.of(message.get("content"));
            message
                .all("annotations.*.url_citation")
                .into_iter()
                .for_each(|annotation| self.annotation(annotation, &shifts));
        }
        for citation in ["content.*.citations.*", "delta.citation"].iter().flat_map(|path| top.all(path)) {
            self.cited_document(citation, documents.0.as_deref().unwrap_or_default(), true);
        }
    }

    fn annotation(&mut self, annotation: Node<'_>, shifts: &Shifts) {
        self.shift(annotation, &["start_index", "end_index", "index"], |offset| {
            shifts.map(offset, Unit::Characters, false)
        });
    }

    fn cited_document(&mut self, citation: Node<'_>, documents: &[Shifts], is_back: bool) {
        if let Some(shifts) =
            citation.fields().get("document_index").and_then(|index: usize| documents.get(index))
        {
            self.shift(citation, &["start_char_index", "end_char_index"], |offset| {
                shifts.map(offset, Unit::Characters, is_back)
            });
        }
    }

    fn gemini<'s>(
        &mut self,
        candidate: &Fields<'_>,
        whole: &'s Shifts,
        part: impl Fn(usize) -> Option<&'s Shifts>,
    ) {
        let sources = ["citationMetadata.citationSources.*", "citationMetadata.citations.*"]
            .into_iter()
            .flat_map(|path| candidate.all(path));
        let segments = candidate.all("groundingMetadata.groundingSupports.*.segment").into_iter();
        let in_parts = segments
            .filter_map(|segment| Some((segment, part(segment.fields().get("partIndex").unwrap_or(0))?)));
        for (node, shifts) in sources.map(|source| (source, whole)).chain(in_parts) {
            self.shift(node, &["startIndex", "endIndex"], |offset| shifts.map(offset, Unit::Bytes, false));
        }
    }

    fn shift(&mut self, object: Node<'_>, names: &[&str], map: impl Fn(usize) -> usize) {
        let fields = object.fields();
        for number in names.iter().flat_map(|name| fields.all(name)) {
            let moved = number.parse().map(|offset| (offset, map(offset))).filter(|(from, to)| from != to);
            self.0.extend(moved.map(|(_, to)| Edit::new(number.range(), to.to_string())));
        }
    }

    fn apply(mut self, json: &str) -> Option<String> {
        self.0.sort_by_key(|edit| edit.range.start);
        changed(json, &self.0)
    }
}

impl EditedTexts {
    pub(crate) fn add(&mut self, text: &str, edits: &[Edit]) {
        let mut shifts = Shifts::default();
        shifts.extend(text, edits);
        self.0.insert(splice(text, edits), shifts);
    }

    fn of(&self, text: Option<String>) -> Shifts {
        let text = text.unwrap_or_default();
        self.0.get(&text).cloned().unwrap_or(Shifts { ends: Arc::default(), length: [Offset::of(&text); 2] })
    }
}

impl Shifts {
    /// Takes the next piece of the text, and the edits in that piece.
    pub(crate) fn extend(&mut self, piece: &str, edits: &[Edit]) {
        let mut done = 0;
        for edit in edits {
            let [kept, old, new] =
                [&piece[done..edit.range.start], &piece[edit.range.clone()], &edit.with].map(Offset::of);
            self.length = [self.length[0] + kept + old, self.length[1] + kept + new];
            if self.ends.len() < MAX_SHIFTS {
                Arc::make_mut(&mut self.ends).push(self.length);
            }
            done = edit.range.end;
        }
        let rest = Offset::of(&piece[done..]);
        self.length = self.length.map(|length| length + rest);
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    fn then(mut self, next: &Self) -> Self {
        let after = |[from, to]: [Offset; 2]| [self.length[0] + from, self.length[1] + to];
        let (ends, length): (Vec<_>, _) =
            (next.ends.iter().copied().map(after).collect(), after(next.length));
        Arc::make_mut(&mut self.ends).extend(ends);
        Self { length, ..self }
    }

    /// An offset inside an edit stays inside it.
    fn map(&self, offset: usize, unit: Unit, is_back: bool) -> usize {
        let ends = |[before, after]: &[Offset; 2]| {
            let (before, after) = (before.0[unit as usize], after.0[unit as usize]);
            if is_back { (after, before) } else { (before, after) }
        };
        let (passed, ahead) = self.ends.split_at(self.ends.partition_point(|end| ends(end).0 <= offset));
        let (from, to) = passed.last().map_or((0, 0), ends);
        (offset - from).saturating_add(to).min(ahead.first().map_or(usize::MAX, |end| ends(end).1))
    }
}

impl Offset {
    fn of(text: &str) -> Self {
        Self([text.len(), text.chars().count()])
    }
}

impl Add for Offset {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self([self.0[0] + other.0[0], self.0[1] + other.0[1]])
    }
}
