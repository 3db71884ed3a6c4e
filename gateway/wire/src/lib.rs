//! Finds the text in HTTP messages and splices replacements into the original bytes.
//!
//! There is one [`Walk`]. It takes a message apart layer by layer, shows each piece of text to a
//! [`Visitor`], and writes the visitor's edits back with the escaping that each layer needs. A format only
//! finds text, and a [`Protocol`] only marks positions. Nothing here does I/O or knows what a finding, a
//! mask or consent is.

mod attachments;
mod edit;
mod error;
mod escaping;
mod formats;
mod head;
mod marks;
mod place;
mod protocols;
mod stream;
mod walk;

pub use attachments::{Attachment, Position};
pub use edit::{Edit, splice};
pub use error::Error;
pub use formats::{Format, Rewritten, content_type_of, is_office, media_type_of, plain_text};
pub use marks::{Mark, Marks, Selector, SelectorError};
pub use place::{Place, Role};
pub use protocols::{Documents, Protocol, Refusal, SealedBlock, Storage};
pub use stream::{Progress, Stream, Strictness};
pub use walk::{Carriers, Visitor, Walk};
