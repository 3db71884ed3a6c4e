//! Base64 as it stands in text: in either alphabet, wrapped and indented, or percent-encoded.

use std::{iter, mem, ops::Range};

use base64::{
    Engine, alphabet,
    engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig, general_purpose::STANDARD_NO_PAD},
};
use multiversion::multiversion;
use smallvec::SmallVec;
use wide::u8x16;

use super::opaque;

/// A shorter run holds at most eleven bytes, and too many words decode to that by chance.
pub(super) const MIN_RUN: usize = 16;
/// How many symbols of a run are decoded to tell what it is.
pub(super) const HEAD: usize = 64;
/// The shortest line of base64 that is wrapped.
const MIN_LINE: usize = 60;
/// How many bytes are tested at once.
const BLOCK: usize = 64;
const PERCENT_ESCAPES: [(&str, u8); 3] = [("%2B", b'+'), ("%2F", b'/'), ("%3D", b'=')];

const LENIENT: GeneralPurposeConfig = GeneralPurposeConfig::new()
    .with_decode_allow_trailing_bits(true)
    .with_decode_padding_mode(DecodePaddingMode::Indifferent);
const STANDARD: GeneralPurpose = GeneralPurpose::new(&alphabet::STANDARD, LENIENT);

static IS_SYMBOL: [bool; 256] = {
    let (mut table, mut byte) = ([false; 256], 0);
    while byte < table.len() {
        table[byte] = is_symbol(byte as u8);
        byte += 1;
    }
    table
};

/// The runs of symbols in `text`, each with its padding and the line breaks of its wrapping.
pub(super) fn runs(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut at = 0;
    iter::from_fn(move || {
        loop {
            let inside = at + next_long_row(&text[at..])?;
            let start = at + run_start(&text[at..inside]);
            at = run_end(text, start);
            if at - start >= MIN_RUN {
                return Some(start..at);
            }
        }
    })
}

pub(crate) fn decode(run: &[u8]) -> Option<Vec<u8>> {
    STANDARD.decode(run).ok().or_else(|| {
        let mut symbols: Vec<u8> = symbols(run).collect();
        // Text that was cut short may end in a symbol that is no whole byte.
        symbols.truncate(symbols.len() - usize::from(symbols.len() % 4 == 1));
        STANDARD.decode(symbols).ok()
    })
}

/// Hex and most identifiers are in one case, and base64 is not.
pub(super) fn is_mixed(run: &str) -> bool {
    let start = || run.bytes().take(HEAD);
    start().any(|byte| byte.is_ascii_uppercase()) && start().any(|byte| byte.is_ascii_lowercase())
}

/// The first bytes that `run` decodes to.
pub(super) fn head(run: &[u8]) -> SmallVec<u8, HEAD> {
    let symbols: SmallVec<u8, HEAD> = symbols(run).take(HEAD).collect();
    let mut head = SmallVec::from([0; HEAD]);
    let length = STANDARD.decode_slice(&symbols[..symbols.len() / 4 * 4], &mut head).unwrap_or(0);
    head.truncate(length);
    head
}

/// How many symbols `run` has.
pub(super) fn count(run: &str) -> usize {
    symbols(run.as_bytes()).count()
}

/// Whether an encoder could have stopped at the end of `run`, which leaves no stray symbol or bits.
pub(super) fn is_complete(run: &str) -> bool {
    STANDARD_NO_PAD.decode(symbols(run.as_bytes()).collect::<SmallVec<u8, HEAD>>()).is_ok()
}

/// `bytes` in the alphabet, padding, escaping and lines of `original`.
pub(super) fn encode_like(original: &str, bytes: &[u8]) -> String {
    let alphabet = if original.contains(['-', '_']) { &alphabet::URL_SAFE } else { &alphabet::STANDARD };
    let is_padded = original.ends_with('=') || original.ends_with("%3D") || count(original).is_multiple_of(4);
    let encoded = GeneralPurpose::new(alphabet, LENIENT.with_encode_padding(is_padded)).encode(bytes);
    if original.contains('%') {
        return PERCENT_ESCAPES
            .iter()
            .fold(encoded, |text, &(escape, symbol)| text.replace(char::from(symbol), escape));
    }
    let Some(width) = original.find(['\r', '\n']).filter(|&width| width > 0) else { return encoded };
    let lines: Vec<_> = (0..encoded.len())
        .step_by(width)
        .map(|start| &encoded[start..encoded.len().min(start + width)])
        .collect();
    let gap = &original[width..original.len() - original[width..].trim_ascii_start().len()];
    // The first gap stands after every line, so one that is far longer than a line would multiply the size.
    lines.join(if gap.len() > 4 * width { "\r\n" } else { gap })
}

/// The symbols of `run` in the standard alphabet, without padding or spaces.
fn symbols(mut run: &[u8]) -> impl Iterator<Item = u8> {
    let next = move || {
        let (symbol, length) = escape(run).map_or((*run.first()?, 1), |symbol| (symbol, 3));
        run = &run[length..];
        Some(symbol)
    };
    iter::from_fn(next).filter(|&symbol| symbol != b'=' && !symbol.is_ascii_whitespace()).map(|symbol| {
        match symbol {
            b'-' => b'+',
            b'_' => b'/',
            symbol => symbol,
        }
    })
}

fn escape(text: &[u8]) -> Option<u8> {
    let start = text.get(..3).filter(|start| start[0] == b'%')?;
    PERCENT_ESCAPES
        .iter()
        .find(|(escape, _)| start.eq_ignore_ascii_case(escape.as_bytes()))
        .map(|&(_, symbol)| symbol)
}

/// A place in the first row of symbols that may be long enough to be a run. Percent escapes break such a row,
/// so twelve symbols are enough.
#[multiversion(targets("x86_64+avx2+bmi1+bmi2+lzcnt+popcnt"))]
fn next_long_row(text: &[u8]) -> Option<usize> {
    let (blocks, rest) = text.as_chunks::<BLOCK>();
    let (mut last, mut before) = ([0; BLOCK], 0_u64);
    last[..rest.len()].copy_from_slice(rest);
    for index in 0..=blocks.len() {
        let bits = symbol_bits(blocks.get(index).unwrap_or(&last));
        let carried = mem::replace(&mut before, bits).leading_ones() as usize;
        let fours = [1, 2].iter().fold(bits, |row, shift| row & row >> shift);
        let twelves = fours & fours >> 4 & fours >> 8;
        if carried + bits.trailing_ones() as usize >= 12 {
            return Some(BLOCK * index - carried + 2);
        }
        if twelves != 0 {
            return Some(BLOCK * index + twelves.trailing_zeros() as usize + 2);
        }
    }
    None
}

/// A bit for each byte that is a symbol.
#[inline(always)]
fn symbol_bits(block: &[u8; BLOCK]) -> u64 {
    let mut flags = [0; BLOCK];
    iter::zip(&mut flags, block).for_each(|(flag, &byte)| *flag = u8::from(is_symbol(byte)).wrapping_neg());
    flags
        .as_chunks()
        .0
        .iter()
        .rfold(0, |bits, &lane| bits << 16 | u64::from(u8x16::from_array(lane).to_bitmask()))
}

/// Without short-circuiting, a loop over this compiles to vector instructions.
const fn is_symbol(byte: u8) -> bool {
    let is_letter = (byte | 0x20).wrapping_sub(b'a') < 26;
    // Between `+` and `9`, only the comma and the full stop are no symbols.
    is_letter | (byte == b'_') | ((byte.wrapping_sub(b'+') <= b'9' - b'+') & (byte | 2 != b'.'))
}

/// Where the run starts that `before` ends in.
fn run_start(before: &[u8]) -> usize {
    let mut start = before.len();
    loop {
        start -= before[..start].iter().rev().take_while(|&&byte| IS_SYMBOL[usize::from(byte)]).count();
        match start.checked_sub(1).filter(|&percent| before[percent] == b'%') {
            Some(percent) if matches!(escape(&before[percent..]), Some(b'+' | b'/')) => start = percent,
            // The digits of any other escape are no symbols.
            Some(_) => return before.len().min(start + 2),
            None => return start,
        }
    }
}

fn run_end(text: &[u8], start: usize) -> usize {
    let mut end = line_end(text, start);
    let (width, mut last) = (end - start, end - start);
    let is_text = || opaque::is_textual(&head(&text[start..start + width]));
    while last == width
        && width >= MIN_LINE
        && width % 4 == 0
        && matches!(text[end..], [b'\n', ..] | [b'\r', b'\n', ..])
    {
        let line_break = 1 + usize::from(text[end] == b'\r');
        let next = end
            + line_break
            + text[end + line_break..].iter().take_while(|byte| b" \t".contains(byte)).count();
        last = line_end(text, next) - next;
        let line = &text[next..padding_end(text, next + last)];
        // A word that follows on the next line is no part of it.
        let is_word = || {
            last == line.len()
                && last < width
                && is_text()
                && !str::from_utf8(&head(line)).is_ok_and(|text| opaque::is_textual(text.as_bytes()))
        };
        if last == 0 || last > width || !line.len().is_multiple_of(4) || is_word() {
            break;
        }
        end = next + last;
    }
    padding_end(text, end)
}

fn line_end(text: &[u8], mut at: usize) -> usize {
    loop {
        at += text[at..].iter().take_while(|&&byte| IS_SYMBOL[usize::from(byte)]).count();
        match escape(&text[at..]) {
            Some(b'+' | b'/') => at += 3,
            _ => return at,
        }
    }
}

fn padding_end(text: &[u8], end: usize) -> usize {
    let step = |at: usize| {
        at + if text.get(at) == Some(&b'=') { 1 } else { 3 * usize::from(escape(&text[at..]) == Some(b'=')) }
    };
    step(step(end))
}
