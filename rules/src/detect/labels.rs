//! Secrets with no shape of their own, known by the name that they are assigned to.

use std::ops::Range;

use compact_str::CompactString;
use maskgate_vocab::Kind;
use serde::Deserialize;

use super::{pack::Examples, secrets};
use crate::Finding;

const MAX_VALUE: usize = 4096;
/// A shorter name counts only as a word of its own, so that `bypass` is not `pass`.
const MIN_SUFFIX: usize = 6;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct LabelRule {
    pub(super) name: CompactString,
    kind: Kind,
    /// Endings of a name, without separators. Lower case matches any case, and upper case only itself.
    endings: Vec<String>,
    pub(super) examples: Examples,
}

pub(super) struct Labels {
    pub(super) rules: Vec<LabelRule>,
    /// A bit for each pair of letters that an ending closes with. It dismisses most names at once.
    last_pairs: [u32; 32],
}

impl Labels {
    pub(super) fn new(rules: Vec<LabelRule>) -> Self {
        let mut last_pairs = [0; 32];
        for (row, bit) in
            rules.iter().flat_map(|rule| &rule.endings).filter_map(|ending| last_pair(ending.as_bytes()))
        {
            last_pairs[row] |= bit;
        }
        Self { rules, last_pairs }
    }

    pub(super) fn of_field(&self, name: &[u8], value: &[u8]) -> Option<&LabelRule> {
        self.rule_for(name).filter(|_| !secrets::is_placeholder(value))
    }

    /// The value after the `=` or `:` at `operator`, if the name before it is a label.
    pub(super) fn assigned_at(&self, text: &[u8], operator: usize) -> Option<(&LabelRule, Range<usize>)> {
        let padding =
            text[..operator].iter().rev().take(32).take_while(|byte| b" \t\"'`]".contains(byte)).count();
        let name = &text[..operator - padding];
        let rule = self.rule_for(name)?;
        let after = match text[operator..] {
            [b'=', b'>', ..] | [b':', b'=', ..] => operator + 2,
            [b'=', b'=', ..] | [b':', b':', ..] => return None,
            _ => operator + 1,
        };
        let start = after + text[after..].iter().take(32).take_while(|byte| b" \t".contains(byte)).count();
        let rest = &text[start..text.len().min(start + MAX_VALUE)];
        let value = quoted(rest).or_else(|| {
            let length = bare_length(rest);
            // In `NAME=value`, as in an environment file, even a plain word is a value.
            let is_literal = start == operator + 1 && padding == 0 && name.last()?.is_ascii_uppercase();
            let value = &rest[..length];
            (!secrets::is_code(value) || (is_literal && !value.iter().any(|byte| b"([".contains(byte))))
                .then_some(0..length)
        })?;
        (!secrets::is_placeholder(&rest[value.clone()]))
            .then_some((rule, start + value.start..start + value.end))
    }

    fn rule_for(&self, name: &[u8]) -> Option<&LabelRule> {
        last_pair(name).filter(|&(row, bit)| self.last_pairs[row] & bit != 0)?;
        self.rules.iter().find(|rule| rule.endings.iter().any(|ending| ends_with(name, ending.as_bytes())))
    }
}

impl LabelRule {
    pub(super) fn finding(&self, range: Range<usize>) -> Finding {
        Finding::new(range, self.kind, self.name.clone())
    }
}

fn last_pair(name: &[u8]) -> Option<(usize, u32)> {
    name.last_chunk().map(|[first, second]| (usize::from(first % 32), 1 << (second % 32)))
}

fn ends_with(name: &[u8], ending: &[u8]) -> bool {
    let mut at = name.len();
    for expected in ending.iter().rev() {
        at -= usize::from(at < name.len() && matches!(name[..at], [.., b'_' | b'-' | b' ']));
        match name[..at].last() {
            Some(found) if found == expected || found.to_ascii_lowercase() == *expected => at -= 1,
            _ => return false,
        }
    }
    let opens_word = name[..at].last().is_none_or(|before| {
        !before.is_ascii_alphanumeric() || (before.is_ascii_lowercase() && name[at].is_ascii_uppercase())
    });
    opens_word || ending.len() >= MIN_SUFFIX
}

/// The range between the quotes that `rest` opens with. An unclosed string runs to the end of its line.
fn quoted(rest: &[u8]) -> Option<Range<usize>> {
    let quote = *rest.first().filter(|byte| b"\"'`".contains(byte))?;
    let closes =
        |&at: &usize| matches!(rest[at], b'\n' | b'\r' | 0) || (rest[at] == quote && rest[at - 1] != b'\\');
    let end = (1..rest.len()).find(closes).unwrap_or(rest.len());
    // In `"password: " + name`, the quote closes a string and opens none.
    let is_closing = rest.get(end) != Some(&quote) && rest.get(1).is_some_and(|next| b" ),;+".contains(next));
    Some(if is_closing { 0..0 } else { 1..end })
}

/// How much of `rest` an unquoted value takes: up to a space or the next `&name=` or `;name=`.
fn bare_length(rest: &[u8]) -> usize {
    let opens_pair = |after: &[u8]| {
        let name = after
            .iter()
            .take(32)
            .take_while(|byte| byte.is_ascii_alphanumeric() || b"_- ".contains(byte))
            .count();
        name > 0 && after.get(name) == Some(&b'=')
    };
    let ends = |&at: &usize| {
        rest[at] <= b' '
            || b"\"`".contains(&rest[at])
            || (b"&;,".contains(&rest[at]) && opens_pair(&rest[at + 1..]))
    };
    let value = &rest[..(0..rest.len()).find(ends).unwrap_or(rest.len())];
    let is_open = |open: u8| value.contains(&open);
    let trails = |byte: &&u8| match byte {
        b')' => !is_open(b'('),
        b']' => !is_open(b'['),
        b'}' => !is_open(b'{'),
        _ => b",;:'\\".contains(byte),
    };
    value.len() - value.iter().rev().take(8).take_while(trails).count()
}
