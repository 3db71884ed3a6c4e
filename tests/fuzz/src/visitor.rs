//! A visitor that acts as a request's does, and notes what it is shown.

use std::collections::HashSet;

use maskgate_wire::{Carriers, Edit, Error, Place, Protocol, Role, Visitor, Walk};

use crate::laws::{Swap, WORD};

pub const MAX_DEPTH: usize = 32;
/// It has what each format must escape.
pub const AWKWARD: &str = "a\"'<&]]>-->\\\r\n,;=%+ é😀";
pub const PROTOCOLS: [Protocol; 9] = [
    Protocol::Plain,
    Protocol::Chat,
    Protocol::Responses,
    Protocol::Anthropic,
    Protocol::Gemini,
    Protocol::Mcp,
    Protocol::A2aRpc,
    Protocol::A2aRest,
    Protocol::Embeddings { knows_vocabulary: true },
];

#[derive(Clone, Copy)]
pub enum Edits {
    None,
    /// [`WORD`] becomes a mask.
    Word,
    /// Whatever stands between two `Z`, and each `77`, becomes [`AWKWARD`].
    Spans,
}

pub struct Witness {
    edits: Edits,
    pub pieces: Vec<(Role, String)>,
    encoded: HashSet<String>,
    pub allows_files: bool,
    pub carriers: Carriers,
}

impl Witness {
    pub fn new(edits: Edits) -> Self {
        Self {
            edits,
            pieces: Vec::new(),
            encoded: HashSet::new(),
            allows_files: false,
            carriers: Carriers::Unseen,
        }
    }

    pub fn walk<T>(&mut self, protocol: Protocol, part: impl FnOnce(&mut Walk<'_>) -> T) -> T {
        let (marks, carriers) = ([protocol.marks()], self.carriers);
        let mut walk = Walk::new(self, &marks, MAX_DEPTH);
        (walk.carriers, walk.strips_images) = (carriers, true);
        walk.follows_citations = protocol != Protocol::Plain;
        let walked = part(&mut walk);
        self.carriers = walk.carriers;
        walked
    }

    /// This one has read what masking made of `original`. Base64 that is much like binary data is not decoded, and
    /// a mask beside it may tip that judgement, so encoded text counts only if `original` showed it too.
    pub fn assert_masked<T>(&self, protocol: Protocol, original: impl FnOnce(&mut Walk<'_>) -> T) {
        let mut before = Self::new(Edits::None);
        before.walk(protocol, original);
        let counts = |piece| !self.encoded.contains(piece) || before.encoded.contains(piece);
        assert_eq!(self.pieces.iter().find(|(_, text)| text.contains(WORD) && counts(text)), None);
    }
}

/// Walks a part twice, as the gateway does to inspect and to mask it, and returns what the second walk made.
/// Edits are matched to pieces by their order, so both must show the same.
pub fn inspected_and_edited<T>(
    edits: Edits,
    protocol: Protocol,
    part: impl Fn(&mut Walk<'_>) -> Result<T, Error>,
) -> Option<T> {
    let mut first = Witness::new(Edits::None);
    first.walk(protocol, &part).ok()?;
    let mut second = Witness { carriers: first.carriers.settled(), ..Witness::new(edits) };
    let edited = second.walk(protocol, &part).ok()?;
    assert_eq!(first.pieces, second.pieces);
    Some(edited)
}

impl Visitor for Witness {
    fn text(&mut self, text: &str, place: &Place<'_>) -> Vec<Edit> {
        self.pieces.push((place.role, text.into()));
        self.encoded.extend(place.is_encoded.then(|| text.into()));
        match self.edits {
            Edits::None => Vec::new(),
            Edits::Word => Swap(WORD, "[MASK]").text(text, place),
            Edits::Spans if !text.contains('Z') => Swap("77", AWKWARD).text(text, place),
            Edits::Spans => {
                let ends = Vec::from_iter(text.match_indices('Z').map(|(at, _)| at));
                ends.as_chunks().0.iter().map(|&[start, end]| Edit::new(start..end + 1, AWKWARD)).collect()
            }
        }
    }

    fn allows_opaque(&mut self, _: &str, _: &Place<'_>) -> bool {
        self.allows_files
    }

    fn protects(&self, _: &Place<'_>) -> bool {
        true
    }
}
