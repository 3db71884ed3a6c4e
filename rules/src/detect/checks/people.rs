//! Names, handles and email addresses, told from the code and the common words that stand where they do.

use std::ops::Range;

use maskgate_vocab::{Traits, WordKey};

use super::secrets;
use crate::{
    detect::names::{is_amid_code, is_particle},
    text::words::{self, is_boundary, is_word_byte},
};

/// Tags of documentation and style sheets that the dictionary lacks.
const AT_WORDS: [&str; 25] = [
    "abstractmethod",
    "api",
    "arg",
    "async",
    "charset",
    "classmethod",
    "const",
    "dataclass",
    "enum",
    "func",
    "impl",
    "inheritdoc",
    "jsx",
    "keyframes",
    "mixin",
    "namespace",
    "param",
    "params",
    "readonly",
    "ref",
    "retval",
    "staticmethod",
    "todo",
    "tparam",
    "typedef",
];
/// Accounts that belong to no person.
const SERVICE_USERS: [&str; 27] = [
    "admin",
    "anonymous",
    "app",
    "appuser",
    "circleci",
    "coder",
    "ec2-user",
    "git",
    "gitpod",
    "guest",
    "jovyan",
    "linuxbrew",
    "mysql",
    "myuser",
    "nobody",
    "node",
    "postgres",
    "root",
    "runner",
    "test",
    "ubuntu",
    "user",
    "username",
    "vagrant",
    "vscode",
    "www-data",
    "yourname",
];

/// Extends a match of `@domain` over the local part.
pub(super) fn email(text: &[u8], domain: Range<usize>) -> Option<Range<usize>> {
    let at = domain.start;
    let is_local = |byte: u8| is_word_byte(byte) || b"._+-'".contains(&byte);
    let mut start = at - text[..at].iter().rev().take_while(|&&byte| is_local(byte)).count();
    // Text without spaces may run straight into an address in Latin letters.
    let latin = at - text[start..at].iter().rev().take_while(|byte| byte.is_ascii()).count();
    if latin < at && is_boundary(text, latin) {
        start = latin;
    }
    let is_url_password = text[..start].ends_with(b":") && secrets::ends_in_url_user(&text[..start - 1]);
    start += text[start..at].iter().position(|&byte| is_word_byte(byte))?;
    let is_image = matches!(text[domain.clone()], [b'@', b'1'..=b'4', b'x', b'.', ..]);
    (!is_url_password && !is_image && &text[start..at] != b"git").then_some(start..domain.end)
}

/// The words at the start of `range` that can be a name, where a label or a cue says that one stands there.
pub(super) fn name(text: &[u8], range: Range<usize>) -> Option<Range<usize>> {
    let first = parts(text, range.clone()).next()?;
    let traits = words::key(text, &first).traits();
    let is_sole = first == range
        && traits.is_listed_name()
        && !is_among(&text[first.clone()], &SERVICE_USERS)
        && (range.start == 0 || traits.frequency() < 7);
    let is_popular = first.len() > 3 && (traits.given() >= 5 || traits.family() >= 2);
    if !is_sole && !is_popular && !is_particle(&text[first.clone()]) && !is_name_word(text, &first) {
        return None;
    }
    let goes_on = |word: &Range<usize>| {
        let is_capital = text[word.start].is_ascii_uppercase() && text.get(word.end) != Some(&b':');
        let is_family = words::key(text, word).traits().family() == 3 && word.len() > 3;
        (is_capital && word.len() > 1)
            || is_family
            || is_name_word(text, word)
            || is_particle(&text[word.clone()])
    };
    let rest = parts(text, first.end..range.end).take_while(goes_on);
    Some(range.start..rest.filter(|word| !is_particle(&text[word.clone()])).last().unwrap_or(first).end)
}

/// A given name and a family name that are nothing else, in any case.
pub(super) fn full_name(text: &[u8], range: Range<usize>) -> Option<Range<usize>> {
    let name = name(text, range)?;
    let traits = |word: Range<usize>| words::key(text, &word).traits();
    let (first, last) = (parts(text, name.clone()).next()?, parts(text, name.clone()).skip(1).last()?);
    let is_spaced = text[name.clone()].contains(&b' ');
    let is_inverted = text.get(first.end) == Some(&b',');
    let [given, family] = if is_inverted { [last, first] } else { [first, last] }.map(traits);
    let is_family = family.family() >= 2 || !family.is_common();
    (is_spaced && given.given() >= 3 && is_mostly_name(given) && is_family).then_some(name)
}

/// Whether a value under the label `name` is more likely a person's than a product's or a package's.
pub(super) fn is_uncommon_name(value: &[u8]) -> bool {
    let is_lone = !value.contains(&b' ') && value.is_ascii();
    let fits = |word: Range<usize>| {
        let key = words::key(value, &word);
        let is_given = (key.traits().given() >= 3 || key.traits().family() >= 2) && !key.is_namesake();
        let is_family = word.start > 0 && key.traits().family() >= 2;
        is_particle(&value[word.clone()])
            || is_family
            || (is_name_word(value, &word) && (is_given || !is_lone))
    };
    parts(value, 0..value.len()).all(fits)
}

/// Whether a value under a label for streets is one, and not words about one, such as "Street address".
pub(super) fn is_street(value: &[u8]) -> bool {
    let traits = || parts(value, 0..value.len()).map(|word| words::key(value, &word).traits());
    let is_sentence = traits().filter(|traits| traits.frequency() == 7).count() > 2;
    let is_about_streets = value.to_ascii_lowercase().windows(7).any(|word| word == b"address");
    !is_sentence && !is_about_streets && !value.contains(&b'_') && !value.eq_ignore_ascii_case(b"street")
}

pub(super) fn is_user_name(value: &[u8]) -> bool {
    let key = WordKey::of(value);
    let is_word = key.is_namesake() || (key.traits().is_english() && !is_mostly_name(key.traits()));
    value.len() > 2 && !is_word && !is_among(value, &SERVICE_USERS) && !secrets::is_variable_name(value)
}

/// Whether `@word` addresses someone, and is no decorator, package scope or documentation tag.
pub(super) fn is_handle(text: &[u8], range: &Range<usize>) -> bool {
    let (before, word) = (&text[..range.start], &text[range.start + 1..range.end]);
    let indent = before.iter().rev().take(64).take_while(|byte| b" \t*/".contains(byte)).count();
    let opens_line = matches!(before[..before.len() - indent], [] | [.., b'\n' | 0]);
    let is_code = match text[range.end..] {
        [b'(' | b'/' | b'_' | b'{' | b'[' | b'=' | b'@', ..]
        | [b' ', b'=', ..]
        | [b'.' | b'-', b'a'..=b'z', ..] => true,
        [next, ..] if is_word_byte(next) => true,
        [b'\n' | b'\r', ..] => opens_line,
        _ => opens_line && indent > 1,
    };
    let is_free = matches!(
        before,
        [] | [.., 0 | b' ' | b'\n' | b'\t' | b'"' | b'^'] | [b'.'] | [.., b' ', b'(' | b'.']
    );
    is_free
        && !is_code
        && !is_among(word, &AT_WORDS)
        && is_user_name(word)
        && !is_amid_code(text, range.start)
}

/// Extends a match of `_1234` over the given and family names before it, as in `ana_ruiz_1234`.
pub(super) fn name_handle(text: &[u8], number: Range<usize>) -> Option<Range<usize>> {
    let family = words::before(text, number.start).filter(|word| word.end == number.start)?;
    let given = words::before(text, family.start)
        .filter(|word| matches!(text[word.end..family.start], [b'_' | b'.']))?;
    let [first, last] = [&given, &family].map(|word| words::key(text, word).traits());
    (first.given() >= 3 && is_mostly_name(first) && last.family() > 0).then_some(given.start..number.end)
}

fn is_name_word(text: &[u8], word: &Range<usize>) -> bool {
    let (bytes, traits) = (&text[word.clone()], words::key(text, word).traits());
    let is_camel_case = bytes.windows(2).skip(3).any(|pair| matches!(pair, [b'a'..=b'z', b'A'..=b'Z']));
    let is_initial = bytes.len() == 1 && matches!(text.get(word.end), Some(b'.' | b'\''));
    let is_plain = traits.is_common() || traits.frequency() > 5 || traits.language() > 0;
    !bytes.is_ascii() || is_initial || is_mostly_name(traits) || (!is_plain && !is_camel_case)
}

fn is_mostly_name(traits: Traits) -> bool {
    traits.is_listed_name() && traits.person() >= 6 && traits.capitals() >= 3
}

fn is_among(word: &[u8], list: &[&str]) -> bool {
    list.iter().any(|listed| listed.as_bytes().eq_ignore_ascii_case(word))
}

fn parts(text: &[u8], range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let text = &text[..range.end];
    std::iter::successors(words::after(text, range.start), |word| words::after(text, word.end))
}
