//! Names and values as free text writes them: `name: value`, `"name" = "value"`, `<name>value</name>`.

use std::ops::Range;

use super::{
    Check, Rule,
    checks::{padded_integer, secrets},
};
use crate::text::words::is_word_byte;

const MAX_VALUE: usize = 4096;
const MAX_PADDING: usize = 32;

/// The text up to the end of the name before the `=`, `:` or `>` at `operator`.
pub(super) fn name_before(text: &[u8], operator: usize) -> Option<&[u8]> {
    let before = &text[..operator];
    if text[operator] == b'>' {
        let is_name = |byte: u8| is_word_byte(byte) || b"_-:.".contains(&byte);
        let opening = before.iter().rev().take(64).find(|&&byte| !is_name(byte));
        return (opening == Some(&b'<')).then_some(before);
    }
    let padding =
        before.iter().rev().take(MAX_PADDING).take_while(|byte| b" \t\"'`]*".contains(byte)).count();
    // The words before `name=value` are no part of the name, unless it is `User Id` in a connection string.
    let is_pair = text[operator] == b'=' && padding == 0;
    let space = before
        .iter()
        .rev()
        .take(MAX_PADDING)
        .position(|&byte| byte == b' ')
        .filter(|&length| is_pair && length > 3);
    Some(&before[space.map_or(0, |length| operator - length)..operator - padding])
}

/// The value after `operator`, if it is one that `rule` looks for.
pub(super) fn value_after(text: &[u8], operator: usize, rule: &Rule) -> Option<Range<usize>> {
    let start = value_start(text, operator)?;
    let rest = &text[start..text.len().min(start + MAX_VALUE)];
    let enclosed = if text[operator] == b'>' { Some(element(rest)?) } else { quoted(rest) };
    let value = match enclosed.or_else(|| Some(0..padded_integer(rest)?.len() + ".0".len())) {
        Some(value) => rule.admits_whole(&rest[value.clone()]).then_some(value),
        None if rule.check == Check::Password => bare_secret(rest, is_environment(&text[..start])),
        None => bare(rest, rule, text[..start].ends_with(b"= ")),
    }?;
    Some(start + value.start..start + value.end)
}

fn value_start(text: &[u8], operator: usize) -> Option<usize> {
    let after = match text[operator..] {
        [b':', b'*', b'*', b' ', ..] => operator + 3,
        [b'=', b'>', ..] | [b':', b'=', ..] | [b':' | b'=', b'[', b'"', ..] => operator + 2,
        [b':' | b'=', b' ', b'[', b'"', ..] => operator + 3,
        [b'=', b'=', ..] | [b':', b':', ..] => return None,
        _ => operator + 1,
    };
    Some(after + text[after..].iter().take(MAX_PADDING).take_while(|byte| b" \t".contains(byte)).count())
}

/// In `NAME=value`, as in an environment file, even a plain word is a value.
fn is_environment(before: &[u8]) -> bool {
    matches!(before, [.., b'A'..=b'Z', b'='])
}

/// The text of an element that holds nothing else.
fn element(rest: &[u8]) -> Option<Range<usize>> {
    let end = memchr::memchr2(b'<', 0, rest).filter(|&end| rest[end..].starts_with(b"</"))?;
    let start = end - rest[..end].trim_ascii_start().len();
    Some(start..start + rest[start..end].trim_ascii_end().len())
}

/// An unquoted value runs for as long as it has the rule's shape. After ` = `, a word is a variable.
fn bare(rest: &[u8], rule: &Rule, is_statement: bool) -> Option<Range<usize>> {
    let shaped = rule.shape.as_ref().map_or(Some(bare_length(rest)), |shape| shape.opening(rest))?;
    let value = rule.check.apply(rest, 0..shaped)?;
    let goes_on = match rest[value.end..] {
        [b'.' | b':' | b'-' | b'/', next, ..] => is_word_byte(next) || next == b':',
        [next, ..] => is_word_byte(next) || b"_([<{=@".contains(&next),
        [] => false,
    };
    let word = &rest[value.clone()];
    let is_variable = secrets::is_identifier(word) && (is_statement || secrets::is_variable_name(word));
    (!goes_on && !is_variable && !secrets::is_stand_in(word)).then_some(value)
}

fn bare_secret(rest: &[u8], is_literal: bool) -> Option<Range<usize>> {
    let value = &rest[..bare_length(rest)];
    let is_value = !secrets::is_code(value) || (is_literal && !value.iter().any(|byte| b"([".contains(byte)));
    let is_type = rest[value.len()..].starts_with(b" = ");
    (is_value && !is_type && !secrets::is_placeholder(value)).then_some(0..value.len())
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
