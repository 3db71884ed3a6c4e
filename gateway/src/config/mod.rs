//! The configuration file: its shape, its first version, and compiling it into a policy.

mod compile;
mod error;
mod file;
mod first;
mod household;
mod keys;
mod operations;
mod outlets;
mod quarantine;
mod recipients;
mod schema;
mod spanned;
pub mod store;
mod tls;
mod topics;

pub use compile::{compile, load};
pub use first::{LOCAL_AGENT, write_first};
pub use keys::{Secrets, key_file, new_key};
pub use operations::basic;
pub use schema::schema;
use spanned::Spanned;
