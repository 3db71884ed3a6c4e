//! The one walk over text.

use std::collections::HashSet;

use crate::{
    Edit, Error, Mark, Marks, Place, Role,
    attachments::AtAttachment,
    escaping::Escaping,
    formats::{carriers, json, office},
    marks::{Cursor, Part},
    protocols::{Documents, offsets::EditedTexts},
    splice,
};

/// How many documents may stand inside one another's strings. Each layer is read in full, so this bounds
/// the work per byte.
pub(crate) const MAX_LAYERS: usize = 8;
const MAX_IDENTIFIER_BYTES: usize = 256;
const MAX_DIGITS_IN_NAME: usize = 3;

/// Sees each piece of text in a message. Two walks of one message show the same pieces in the same order.
pub trait Visitor {
    /// Returns the edits to make in `text`, which is free of its format's escaping.
    fn text(&mut self, text: &str, place: &Place<'_>) -> Vec<Edit>;

    /// Is shown each document as it is written, before its pieces.
    fn document(&mut self, _text: &str) {}

    /// Whether content that has no text to show, such as an image, may stay. If not, the walk fails.
    fn allows_opaque(&mut self, _media_type: &str, _place: &Place<'_>) -> bool {
        true
    }

    /// Whether a file stays just as it is, though it could be read or may have metadata.
    fn spares(&self, _media_type: &str, _place: &Place<'_>) -> bool {
        false
    }

    /// Whether the edits keep data from a reader. If so, what a file holds unread and can do without is
    /// dropped, and a file that cannot be taken apart fails the walk.
    fn protects(&self, _place: &Place<'_>) -> bool {
        false
    }

    /// Whether `text`, which stands where a recipient signs or encrypts, must stay as it is.
    fn keeps_sealed(&mut self, _text: &str, _place: &Place<'_>) -> bool {
        false
    }

    /// Whether the JSON string or number `text`, which was just edited, stands for a number. If it still
    /// reads as one, it then has no quotes.
    fn was_number(&self, _text: &str, _place: &Place<'_>) -> bool {
        false
    }

    /// Where the tail of `text` starts that the visitor cannot judge before it sees what follows.
    fn undecided_from(&self, text: &str) -> usize {
        text.len()
    }

    /// Whether `piece` is a text of its own, in a field that might also hold the pieces of one.
    fn starts_anew(&self, _before: &str, _piece: &str) -> bool {
        false
    }
}

/// What is known of base64 and encoded words inside the text. Looking for it reads every byte.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Carriers {
    #[default]
    Unseen,
    Seen,
    Absent,
}

impl Carriers {
    /// What a finished walk tells a second one over the same text.
    #[must_use]
    pub fn settled(self) -> Self {
        if self == Self::Seen { self } else { Self::Absent }
    }
}

/// Each public method returns the part with the visitor's edits in it, or `None` if it made none.
pub struct Walk<'a> {
    pub(crate) visitor: &'a mut dyn Visitor,
    pub(crate) marks: &'a [&'a Marks],
    pub(crate) max_depth: usize,
    /// Whether citations in a body move with the text that they point into.
    pub follows_citations: bool,
    /// Kept only while walking a document that has citations.
    pub(crate) edited: Option<EditedTexts>,
    /// The documents that a request offers for citing. Its walk finds them, and its reply's needs them.
    pub documents: Documents,
    pub carriers: Carriers,
    /// Whether an image that may stay loses its metadata.
    pub strips_images: bool,
    /// Whether encoded words that change are left decoded, for a reader who is no mail program.
    pub decodes_words: bool,
    /// Files that are not opened where a text quotes them. The visitor gets their base64, as [`Role::File`].
    pub quoted_files: Option<&'a HashSet<Vec<u8>>>,
    /// The width of the lines of such a file, if it may go on in the next text.
    pub(crate) open_width: Option<usize>,
    pub(crate) at_attachment: AtAttachment<'a>,
    /// Set when text has replaced the file that a string was, until the object around it is relabelled.
    pub(crate) has_stand_in: bool,
    /// How many more bytes Office files may inflate to, and how many of them the walk is inside.
    pub(crate) inflatable: usize,
    pub(crate) open_files: usize,
}

impl<'a> Walk<'a> {
    pub fn new(visitor: &'a mut dyn Visitor, marks: &'a [&'a Marks], max_depth: usize) -> Self {
        Self {
            visitor,
            marks,
            max_depth,
            follows_citations: false,
            edited: None,
            documents: Documents::default(),
            carriers: Carriers::default(),
            strips_images: false,
            decodes_words: false,
            quoted_files: None,
            open_width: None,
            at_attachment: AtAttachment::Fail,
            has_stand_in: false,
            inflatable: office::MAX_INFLATED_BYTES,
            open_files: 0,
        }
    }

    pub(crate) fn root(&self, part: Part) -> Place<'a> {
        Place::root(Cursor::start(self.marks, part))
    }

    /// Visits a value, or the pieces of the document that it holds.
    pub(crate) fn value(&mut self, text: &str, place: &Place<'_>) -> Result<Vec<Edit>, Error> {
        let edits = match place.mark {
            Some(Mark::Sealed | Mark::SealedPiece) if self.visitor.keeps_sealed(text, place) => Vec::new(),
            Some(Mark::Field(_) | Mark::Stream(_)) => self.visitor.text(text, place),
            _ if place.is_structural() => self.scalar(text, place),
            _ if json::is_container(text, self.max_depth)? => {
                self.visitor.document(text);
                json::walk(self, text, &place.inside()?)?
            }
            _ => carriers::walk(self, text, place)?,
        };
        if let Some(edited) = self.edited.as_mut().filter(|_| !edits.is_empty() && place.layers == 0) {
            edited.add(text, &edits);
        }
        Ok(edits)
    }

    /// Visits the name of one of `parent`'s fields.
    pub(crate) fn name(&mut self, name: &str, parent: &Place<'_>) -> Vec<Edit> {
        self.scalar(name, &parent.name())
    }

    /// Visits text that holds no document. In a structural position, an identifier is left alone and
    /// anything else is not. So an edit must not turn text into an identifier, which would go unread later.
    pub(crate) fn scalar(&mut self, text: &str, place: &Place<'_>) -> Vec<Edit> {
        if !place.is_structural() {
            return self.visitor.text(text, place);
        }
        let is_identifier = |text: &str| is_identifier(text, place.role);
        let edits = if is_identifier(text) { Vec::new() } else { self.visitor.text(text, place) };
        if edits.is_empty() || is_identifier(&splice(text, &edits)) { Vec::new() } else { edits }
    }

    /// Visits the value that `raw` holds under `escaping`, and returns edits of `raw`.
    pub(crate) fn escaped(
        &mut self,
        raw: &str,
        escaping: &impl Escaping,
        place: &Place<'_>,
    ) -> Result<Vec<Edit>, Error> {
        let edits = self.value(&escaping.decode(raw), place)?;
        Ok(if edits.is_empty() { edits } else { escaping.lift(raw, edits).collect() })
    }
}

/// A field's name has hardly any digits, where an id may have nothing else.
fn is_identifier(text: &str, role: Role) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_-.:/$#".contains(&byte);
    let has_digits = || text.bytes().filter(u8::is_ascii_digit).count() > MAX_DIGITS_IN_NAME;
    text.len() <= MAX_IDENTIFIER_BYTES
        && text.bytes().all(is_plain)
        && !text.contains("://")
        && !(role == Role::Name && has_digits())
}
