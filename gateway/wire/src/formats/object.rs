//! A few marks depend on what a JSON object says of itself, before or after the marked field.

use std::cell::OnceCell;

use serde::Deserialize;

use super::{label, opaque::RAW_AUDIO};
use crate::Mark;

pub(super) struct Object<'a> {
    /// The object, and whatever follows it.
    text: &'a str,
    labels: OnceCell<Labels>,
}

#[derive(Deserialize, Default)]
struct Labels {
    r#type: Option<String>,
    #[serde(alias = "mimeType", alias = "mime_type", alias = "mediaType")]
    media_type: Option<String>,
}

impl<'a> Object<'a> {
    pub(super) fn at(text: &'a str) -> Self {
        Self { text, labels: OnceCell::new() }
    }

    /// What `mark` comes to on a field of this object.
    pub(super) fn settle(&self, mark: Option<Mark>) -> Option<Mark> {
        match mark? {
            Mark::SealedIn(needed) => {
                (self.labels().r#type.as_deref() == Some(needed)).then_some(Mark::Sealed)
            }
            Mark::Binary(assumed) => {
                let said = label::essence(self.labels().media_type.as_deref().unwrap_or_default());
                Some(Mark::Binary(RAW_AUDIO.into_iter().find(|&raw| raw == said).unwrap_or(assumed)))
            }
            other => Some(other),
        }
    }

    fn labels(&self) -> &Labels {
        self.labels.get_or_init(|| {
            Labels::deserialize(&mut serde_json::Deserializer::from_str(self.text)).unwrap_or_default()
        })
    }
}
