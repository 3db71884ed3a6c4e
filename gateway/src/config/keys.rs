//! Keys and credentials, which the configuration points to and never holds.

use std::{
    cell::RefCell,
    env, fs,
    path::{Path, PathBuf},
};

use maskgate_certs::ExtraRoots;
use maskgate_schemas::Personal;

use super::{Spanned, error::Mistake};

/// What to do about a key that cannot be read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Secrets {
    /// Stop.
    Required,
    /// Go on without whoever has that key. A command needs no keys, and one missing key must not keep a
    /// running gateway from learning that another was removed.
    Optional,
}

pub(super) struct Reader<'a> {
    /// What relative paths start from.
    pub(super) folder: &'a Path,
    pub(super) secrets: Secrets,
    /// Those that it has been asked for a secret in.
    pub(super) variables: RefCell<Vec<String>>,
}

/// Where a command puts the key that it makes for `name`, an agent or an operator.
pub fn key_file(state: &Path, sort: &str, name: &str) -> PathBuf {
    state.join("keys").join(format!("{sort}-{name}"))
}

pub fn new_key() -> anyhow::Result<String> {
    let mut bytes = [0; 24];
    getrandom::fill(&mut bytes)?;
    Ok(format!("mg_{}", hex::encode(bytes)))
}

impl<'a> Reader<'a> {
    pub(super) fn beside(config: &'a Path, secrets: Secrets) -> Self {
        Self { folder: config.parent().unwrap_or(Path::new("")), secrets, variables: RefCell::default() }
    }

    /// Reads the secret that `owner` gives as `<stem>_env` or `<stem>_file`.
    pub(super) fn read<T>(
        &self,
        owner: &Spanned<T>,
        stem: &str,
        source: (&Option<Spanned<String>>, &Option<Spanned<PathBuf>>),
    ) -> Result<Option<Personal>, Mistake> {
        self.variables.borrow_mut().extend(source.0.iter().map(|name| name.get_ref().clone()));
        let usable = |text: String| Some(Personal::from(text.trim())).filter(|key| !key.reveal().is_empty());
        let secret = match source {
            (Some(name), None) => env::var(name.get_ref()).ok().and_then(usable).ok_or_else(|| {
                // Whoever pastes the secret itself here must not find it in a log.
                let is_name = name.get_ref().bytes().all(|byte| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_'));
                let shown = if is_name { name.get_ref() } else { "that this line names" };
                Mistake::at(name, format!("the environment variable {shown} is not set or is empty; set it, or use `{stem}_file`"))
            }),
            (None, Some(file)) => String::from_utf8(self.file(file).or_else(|mistake| self.unless_optional(mistake))?)
                .ok()
                .and_then(usable)
                .ok_or_else(|| Mistake::at(file, "this file is empty or is not text; put the secret in it")),
            _ => return Err(Mistake::at(owner, format!("give exactly one of `{stem}_env` and `{stem}_file`"))),
        };
        secret.map(Some).or_else(|mistake| self.unless_optional(mistake))
    }

    pub(super) fn roots(&self, path: Option<&Spanned<PathBuf>>) -> Result<ExtraRoots, Mistake> {
        let Some(path) = path else { return Ok(ExtraRoots::default()) };
        ExtraRoots::from_pem(&self.file(path)?)
            .map_err(|error| Mistake::at(path, format!("this CA file cannot be used: {error}")))
    }

    pub(super) fn file(&self, path: &Spanned<PathBuf>) -> Result<Vec<u8>, Mistake> {
        let full = self.folder.join(path.get_ref());
        fs::read(&full).map_err(|error| Mistake::at(path, format!("cannot read {}: {error}", full.display())))
    }

    pub(super) fn unless_optional<T: Default>(&self, mistake: Mistake) -> Result<T, Mistake> {
        if self.secrets == Secrets::Required { Err(mistake) } else { Ok(T::default()) }
    }
}
