//! Text that is sent as a model's token ids, as some libraries do by default for embeddings.

use serde::Deserialize;

use crate::{Error, Mark, Place, Walk, splice};

#[derive(Deserialize)]
#[serde(untagged)]
enum Ids {
    One(Vec<u32>),
    Many(Vec<Vec<u32>>),
}

/// Whether the array that `json` starts with has numbers where it could have strings.
pub(super) fn starts(json: &str) -> bool {
    json.trim_start_matches(|c: char| matches!(c, '[' | ']' | ',') || c.is_whitespace())
        .starts_with(|c: char| c.is_ascii_digit())
}

/// Returns the length of the array that `json` starts with and, if its text was edited, that text as JSON.
/// Wherever an API takes ids it takes text too, and makes the same ids of it.
pub(super) fn walk(
    walk: &mut Walk<'_>,
    json: &str,
    place: &Place<'_>,
) -> Result<(usize, Option<String>), Error> {
    let unreadable =
        || Error::Unsupported("it has token ids of a model whose vocabulary is not known; send text");
    let mut values = serde_json::Deserializer::from_str(json).into_iter::<Ids>();
    let ids = values
        .next()
        .and_then(Result::ok)
        .filter(|_| place.mark == Some(Mark::TokenIds(true)))
        .ok_or_else(unreadable)?;
    let inside = place.inside()?;
    let mut is_edited = false;
    let mut text = |ids: &Vec<u32>| {
        let bytes = tiktoken_rs::cl100k_base_singleton().decode_bytes(ids).map_err(|_| unreadable())?;
        // A client that cuts its ids into chunks may cut a character in two.
        let text = String::from_utf8_lossy(&bytes);
        let edits = walk.value(&text, &inside)?;
        is_edited |= !edits.is_empty();
        Ok::<_, Error>(serde_json::Value::from(splice(&text, &edits)))
    };
    let texts = match &ids {
        Ids::One(ids) => text(ids)?,
        Ids::Many(lists) => lists.iter().map(text).collect::<Result<_, _>>()?,
    };
    Ok((values.byte_offset(), is_edited.then(|| texts.to_string())))
}
