//! One line, read as a URL, a header, a selector, a trace context and a time.

#[path = "../../../gateway/src/traces/context.rs"]
#[expect(dead_code, reason = "only its parser is fuzzed")]
mod context;
#[path = "../../../gateway/src/policy/target.rs"]
#[expect(dead_code, reason = "only its parsers are fuzzed")]
mod target;
#[path = "../../../gateway/src/cli/time.rs"]
#[expect(dead_code, reason = "the others read the clock")]
mod time;

use http::{HeaderMap, HeaderValue, Uri};
use maskgate_wire::{Error, Mark, Marks, Protocol, Walk};

use self::{
    context::{Context, TRACEPARENT},
    target::{Origin, Target},
};
use crate::{
    body::assert_gone,
    visitor::{Edits, Witness, inspected_and_edited},
};

/// The `http` crate takes none much longer.
const MAX_URL_BYTES: usize = 1 << 15;

pub fn check(input: &[u8]) {
    let Ok(text) = str::from_utf8(input) else { return };
    if let Ok(selector) = text.parse() {
        Marks::default().insert(&selector, Mark::Field(0));
    }
    if let Ok(time) = time::written(text) {
        assert_eq!(time::written(&time.to_string()), Ok(time));
    }
    if let Ok(uri) = text.parse::<Uri>() {
        let url = edited(text, |walk, url| walk.url(url));
        // `Uri` takes anything in a fragment, which an edit may turn into a path.
        let url = url.filter(|url| text.starts_with('/') && !text.contains('#') && url.len() < MAX_URL_BYTES);
        assert!(url.iter().all(|url| url.parse::<Uri>().is_ok()), "{url:?}");
        Origin::of(&uri).into_iter().for_each(|origin| check_target(&Target::new(origin, &uri)));
    }
    if let Ok(value) = HeaderValue::from_bytes(input) {
        let header = edited(text, |walk, value| walk.header("x-note", value.as_bytes()));
        assert!(header.iter().all(|header| HeaderValue::from_bytes(header.as_bytes()).is_ok()), "{header:?}");
        if let Some(context) = Context::of(&HeaderMap::from_iter([(TRACEPARENT, value)])) {
            assert!(text[2..].starts_with(&context.to_string()[2..]));
        }
    }
}

/// Checks that masking leaves no word, and returns `text` with awkward edits.
fn edited(text: &str, part: impl Fn(&mut Walk<'_>, &str) -> Result<Option<String>, Error>) -> Option<String> {
    let with = |edits| inspected_and_edited(edits, Protocol::Mcp, |walk| part(walk, text));
    let sent = with(Edits::Word)?.unwrap_or_else(|| text.to_owned());
    let mut reader = Witness::new(Edits::None);
    reader.walk(Protocol::Mcp, |walk| part(walk, &sent)).unwrap();
    reader.assert_masked(Protocol::Mcp, |walk| part(walk, text));
    assert_gone(&sent);
    with(Edits::Spans)?
}

/// The origin that is checked is the one that is written, and no path that climbs has a lenient form.
fn check_target(target: &Target) {
    let written: Uri = target.to_string().parse().unwrap();
    assert_eq!(Origin::of(&written).as_ref(), Some(&target.origin));
    if let Some(lenient) = target.lenient_path() {
        assert!(!lenient.split('/').chain(target.path.split(['/', '\\'])).any(|segment| segment == ".."));
    }
}
