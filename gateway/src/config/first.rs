//! The configuration that a first start writes.

use std::path::{self, Path};

use anyhow::Context;
use maskgate_store::write_private;

use super::{key_file, new_key};

pub const LOCAL_AGENT: &str = "local";

/// Writes the file at `path`, and keys for its agent and its admin in `state`.
pub fn write_first(path: &Path, state: &Path) -> anyhow::Result<()> {
    let mut text = include_str!("first.toml").to_owned();
    for (placeholder, sort, name) in
        [("ADMIN_KEY_FILE", "operator", "admin"), ("LOCAL_KEY_FILE", "agent", LOCAL_AGENT)]
    {
        let file = path::absolute(key_file(state, sort, name))?;
        write_private(&file, new_key()?.as_bytes())
            .with_context(|| format!("cannot write {}", file.display()))?;
        text = text.replace(placeholder, &toml_edit::Value::from(&*file.to_string_lossy()).to_string());
    }
    write_private(path, text.as_bytes()).with_context(|| format!("cannot write {}", path.display()))
}
