//! The edits that protocols make to a request. The first line is a protocol's number and the path.

use std::collections::HashSet;

use maskgate_wire::{Protocol, Refusal, Storage, Walk};
use serde_json::Value;

use crate::{
    json::is_valid,
    visitor::{AWKWARD, Edits, MAX_DEPTH, PROTOCOLS, Witness, inspected_and_edited},
};

const LABEL: &str = "application/json";

pub fn check(input: &[u8]) {
    let Some((number, path, body)) = crate::options(input) else { return };
    let protocol = PROTOCOLS[number % PROTOCOLS.len()];
    Protocol::of(path, |_| false, body).asks_for_card(path, body);
    protocol.refusal(body, Refusal { status: 403, code: "blocked", message: "" });

    let is_json = serde_json::from_slice::<Value>(body).is_ok();
    let cited = inspected_and_edited(Edits::Spans, protocol, |walk| walk.body(body, LABEL)).flatten();
    let results = [
        cited.map(|cited| cited.bytes),
        unsealed(protocol, body),
        unstored(protocol, path, body).filter(|_| is_json),
        without_files(protocol, body),
    ];
    for result in results.into_iter().flatten() {
        assert!(is_valid(&result) || !is_json, "{}", result.escape_ascii());
    }
}

fn unsealed(protocol: Protocol, body: &[u8]) -> Option<Vec<u8>> {
    let dropped = Vec::from_iter(protocol.sealed_blocks(body).iter().map(|block| block.is_droppable));
    let rest = protocol.without_blocks(body, &dropped)?;
    // Gemini's signatures give way to a placeholder.
    let is_gone = protocol.sealed_blocks(&rest).iter().all(|block| !block.is_droppable);
    assert!(is_gone || protocol == Protocol::Gemini);
    Some(rest)
}

fn unstored(protocol: Protocol, path: &str, body: &[u8]) -> Option<Vec<u8>> {
    (Storage::of(protocol, "api.openai.com", path, body) == Storage::Optional).then_some(())?;
    let switched = Storage::switch_off(body)?;
    assert!(serde_json::from_slice(&switched).ok().is_none_or(|request: Value| request["store"] == false));
    Some(switched)
}

/// Once text stands for each file that was listed, none is left.
fn without_files(protocol: Protocol, body: &[u8]) -> Option<Vec<u8>> {
    let (marks, mut witness) = ([protocol.marks()], Witness::new(Edits::None));
    let files = Walk::new(&mut witness, &marks, MAX_DEPTH).attachments(body, LABEL, protocol).ok()?;
    let quoted =
        HashSet::from_iter(files.iter().filter(|file| file.is_quoted).map(|file| file.bytes.clone()));
    let mut quoting = Witness::new(Edits::Spans);
    let mut walk = Walk::new(&mut quoting, &marks, MAX_DEPTH);
    walk.quoted_files = Some(&quoted);
    _ = walk.body(body, LABEL);

    let texts = Vec::from_iter(files.into_iter().map(|file| (file, AWKWARD.to_owned())));
    let new = Walk::new(&mut witness, &marks, MAX_DEPTH).replace(body, LABEL, protocol, &texts).ok()?;
    let label = new.content_type.as_deref().unwrap_or(LABEL);
    let left = Walk::new(&mut witness, &marks, MAX_DEPTH).attachments(&new.bytes, label, protocol);
    assert!(left.ok().is_none_or(|left| left.is_empty()), "{}", new.bytes.escape_ascii());
    new.content_type.is_none().then_some(new.bytes)
}
