//! Finds the text in HTTP messages and splices replacements into the original bytes.
//!
//! There is one [`Walk`]. It takes a message apart layer by layer, shows each piece of text to a
//! [`Visitor`], and writes the visitor's edits back with the escaping that each layer needs. Nothing here
//! does I/O or knows what a finding, a mask or consent is.

mod body;
mod edit;
mod error;
mod escaping;
mod form;
mod head;
mod json;
mod marks;
mod place;
mod stream;
mod walk;

pub use body::{Format, content_type_of};
pub use edit::{Edit, splice};
pub use error::Error;
pub use marks::{Mark, Marks, Selector, SelectorError};
pub use place::{Place, Role};
pub use stream::{Progress, Stream};
pub use walk::{Visitor, Walk};
