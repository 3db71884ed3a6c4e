//! Values that are findings because they are known: registered, listed, or masked before.

mod canonical;
mod filter;
mod lookout;
mod phone;
mod sight;
mod values;

pub(crate) use canonical::Forms;
pub use canonical::{Canonical, Reach};
pub(crate) use filter::Digest;
pub use filter::Filter;
pub use lookout::Lookout;
pub(crate) use phone::national_form;
pub(crate) use sight::{Round, Searcher, Sighting};
pub use values::{Known, KnownValues, Source};
