//! Time must grow no faster than the input. libFuzzer's own inputs are too short to show that.

use std::{ops::Range, time::Duration};

use rustix::time::{ClockId, clock_gettime};

const SHORT: usize = 8 << 10;
const FACTOR: usize = 16;
/// An input that takes this long when it is short is timed from a smaller size.
const SLOW: Duration = Duration::from_millis(200);
/// Linear time gives 16, and quadratic time 256.
const MAX_RATIO: u32 = 48;
/// Below this, a ratio is noise.
const NEGLIGIBLE: Duration = Duration::from_millis(40);
const TRIES: usize = 3;
const MAX_UNIT: usize = 64;

/// Repeats each stretch of `input` that stands between « and », or else one that depends only on the input.
pub fn check(target: fn(&[u8]), input: &[u8]) {
    let pieces = marked(input).unwrap_or_else(|| {
        let Range { start, end } = chosen(input);
        vec![&input[..start], &input[start..end], &input[end..]]
    });
    let time = |bytes: usize| {
        let count = |index: usize, piece: &[u8]| if index % 2 == 1 { bytes / piece.len().max(1) } else { 1 };
        let grown: Vec<_> =
            pieces.iter().enumerate().flat_map(|(index, piece)| piece.repeat(count(index, piece))).collect();
        let start = cpu_time();
        target(&grown);
        cpu_time() - start
    };
    let short = if time(SHORT) < SLOW { SHORT } else { SHORT / FACTOR };
    let is_linear = || {
        let long = time(FACTOR * short);
        long < NEGLIGIBLE || long < MAX_RATIO * time(short)
    };
    assert!(
        (0..TRIES).any(|_| is_linear()),
        "{:?} becomes {:?} as the middle repeats in {:#?}",
        time(short),
        time(FACTOR * short),
        Vec::from_iter(pieces.iter().map(|piece| piece.escape_ascii().to_string()))
    );
}

fn marked(input: &[u8]) -> Option<Vec<&[u8]>> {
    let text = str::from_utf8(input).ok().filter(|text| text.contains('«'))?;
    Some(text.split(['«', '»']).map(str::as_bytes).collect())
}

fn chosen(input: &[u8]) -> Range<usize> {
    let mut dice = fastrand::Rng::with_seed(crc32fast::hash(input).into());
    let (start, longest) = (dice.usize(..=input.len()), dice.usize(1..=MAX_UNIT));
    start..input.len().min(start + dice.usize(1..=longest))
}

fn cpu_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap()
}
