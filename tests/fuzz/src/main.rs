//! One libFuzzer binary for all targets. `FUZZ_TARGET` chooses one, and `FUZZ_GROWTH` times it on longer inputs.

#![no_main]

mod audit;
mod body;
mod deltas;
mod detect;
mod growth;
mod head;
mod image;
mod json;
#[path = "../../../gateway/wire/tests/laws/mod.rs"]
mod laws;
mod office;
mod patch;
mod pdf;
mod protocol;
#[path = "../../../gateway/src/quote.rs"]
mod quote;
mod spot;
mod stream;
mod tables;
mod visitor;

use std::{env, sync::LazyLock};

/// Each has its first inputs in `inputs/NAME.txt`.
static TARGET: LazyLock<fn(&[u8])> = LazyLock::new(|| match &*env::var("FUZZ_TARGET").unwrap() {
    "audit" => audit::check,
    "body" => body::check,
    "deltas" => deltas::check,
    "detect" => detect::check,
    "head" => head::check,
    "image" => image::check,
    "json" => json::check,
    "office" => office::check,
    "pdf" => pdf::check,
    "protocol" => protocol::check,
    "spot" => spot::check,
    "stream" => stream::check,
    "tables" => tables::check,
    other => panic!("there is no target named {other}"),
});
static TIMES_GROWTH: LazyLock<bool> = LazyLock::new(|| env::var_os("FUZZ_GROWTH").is_some());

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if *TIMES_GROWTH { growth::check(*TARGET, input) } else { TARGET(input) }
});

/// An input's first line, which says how to read the rest, and that rest.
fn first_line(input: &[u8]) -> Option<(&str, &[u8])> {
    let end = input.iter().position(|&byte| byte == b'\n')?;
    Some((str::from_utf8(&input[..end]).ok()?, &input[end + 1..]))
}

/// The same for a line that starts with a digit, which chooses among a target's options.
fn options(input: &[u8]) -> Option<(usize, &str, &[u8])> {
    let (digit, rest) = input.split_first()?;
    first_line(rest).map(|(line, rest)| (usize::from(digit.wrapping_sub(b'0')), line, rest))
}
