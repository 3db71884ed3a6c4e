//! A few marks depend on what a JSON object says of itself, before or after the marked field.

use std::cell::OnceCell;

use serde::Deserialize;

use super::{
    label,
    opaque::{RAW_AUDIO, UNKNOWN},
};
use crate::{Edit, Mark, protocols::node::Node};

/// The usual names of a field that holds a file.
const FILE_FIELDS: [&str; 6] = ["data", "blob", "bytes", "raw", "file_data", "base64"];
/// And of one that says what the file is.
const LABEL_FIELDS: [&str; 6] =
    ["mimeType", "mime_type", "mediaType", "media_type", "contentType", "content_type"];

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
    encoding: Option<String>,
}

impl<'a> Object<'a> {
    pub(super) fn at(text: &'a str) -> Self {
        Self { text, labels: OnceCell::new() }
    }

    /// What `mark` comes to on this object's field `name`, whose value starts `value`.
    pub(super) fn settle(&self, mark: Option<Mark>, name: &str, value: &str) -> Option<Mark> {
        let binary = |assumed| {
            let said = label::essence(self.labels().media_type.as_deref().unwrap_or_default());
            Some(Mark::Binary(RAW_AUDIO.into_iter().find(|&raw| raw == said).unwrap_or(assumed)))
        };
        match mark {
            Some(Mark::SealedIn(needed)) => {
                (self.labels().r#type.as_deref() == Some(needed)).then_some(Mark::Sealed)
            }
            Some(Mark::Binary(_)) if self.labels().r#type.as_deref() == Some("text") => None,
            Some(Mark::Binary(assumed)) => binary(assumed),
            None if FILE_FIELDS.contains(&name)
                && value.trim_ascii_start().starts_with('"')
                && self.labels().name_a_file() =>
            {
                binary(UNKNOWN)
            }
            other => other,
        }
    }

    fn labels(&self) -> &Labels {
        self.labels.get_or_init(|| {
            Labels::deserialize(&mut serde_json::Deserializer::from_str(self.text)).unwrap_or_default()
        })
    }
}

/// The edits that make `object` say that its file is plain text.
pub(super) fn labelled_as_text(object: &str) -> impl Iterator<Item = Edit> {
    let fields = Node::root(object).fields();
    let labels = LABEL_FIELDS.into_iter().flat_map(move |name| fields.all(name));
    labels.map(|label| Edit::new(label.range(), "\"text/plain\""))
}

impl Labels {
    fn name_a_file(&self) -> bool {
        self.media_type.is_some()
            || [&self.r#type, &self.encoding].iter().any(|label| label.as_deref() == Some("base64"))
    }
}
