//! Street addresses. The words around a number are each reduced to a letter for their class, and the rules'
//! layouts are patterns over those letters. `packs/addresses.toml` lists the classes.

mod classes;

use std::{collections::BTreeMap, ops::Range};

use classes::{COMPOUND, Classes, number_class};
use smallvec::SmallVec;

use super::{PackError, pattern::Shape};
use crate::text::{Run, words};

/// How many words of an address may stand before its first number.
const MAX_LEAD: usize = 6;
/// How many words after a number are searched for a sign that it is a house number.
pub(super) const LOOK_AHEAD: usize = 3;
const BEFORE_YEARS: [&[u8]; 7] = [b"in", b"the", b"of", b"since", b"until", b"by", b"and"];
const MAX_WORDS: usize = 48;
const MAX_GAP: usize = 24;
/// This many words in lower case end the reading.
const MAX_PLAIN_RUN: usize = 3;

pub(super) struct Grammar {
    classes: Classes,
    layouts: Vec<(usize, Shape)>,
    /// All layouts at once. It rules out most starts in one search.
    any_layout: Shape,
}

/// A run of words as their classes, with a comma for each comma or line break between them.
#[derive(Default)]
struct Sentence {
    classes: SmallVec<u8, 64>,
    ranges: SmallVec<Range<usize>, 64>,
}

impl Grammar {
    pub(super) fn new<'a>(
        words: &BTreeMap<char, Vec<String>>,
        layouts: impl Iterator<Item = (&'a str, usize)>,
    ) -> Result<Self, PackError> {
        let (layouts, rules): (Vec<_>, Vec<_>) = layouts.unzip();
        let shape = |layout: &str| Shape::try_from(format!("(?x){layout}"));
        Ok(Self {
            classes: Classes::new(words),
            any_layout: shape(&layouts.join("|"))?,
            layouts: rules
                .into_iter()
                .zip(layouts)
                .map(|(rule, layout)| Ok((rule, shape(layout)?)))
                .collect::<Result<_, PackError>>()?,
        })
    }

    /// Offers each address around `number` to `accept`, with its rule, and returns how far it has read.
    pub(super) fn parse(
        &self,
        text: &[u8],
        number: Range<usize>,
        mut accept: impl FnMut(usize, Range<usize>) -> bool,
    ) -> usize {
        let Sentence { classes, ranges } = self.read(text, &number);
        let mut reached = 0;
        for first in 0..classes.len() {
            let rest = &classes[first..];
            if self.any_layout.opening(rest).is_none_or(|length| first + length <= reached) {
                continue;
            }
            for (rule, layout) in &self.layouts {
                let end = first + layout.opening(rest).unwrap_or(0);
                if end > reached.max(first) && accept(*rule, ranges[first].start..ranges[end - 1].end) {
                    reached = end;
                }
            }
        }
        // A run that was cut short is read again from its middle, so that no address is cut with it.
        let last = if classes.len() >= MAX_WORDS { ranges.get(MAX_WORDS / 2) } else { ranges.last() };
        last.map_or(0, |word| word.end).max(number.end)
    }

    /// A house number stands free, and next to a capital or near a word for a street.
    pub(super) fn may_be_house_number(&self, text: &[u8], run: &Run<'_>, index: usize) -> bool {
        let Some(number) = run.word(index).filter(|number| stands_free(text, number)) else { return false };
        let is_street = |word: &Range<usize>| {
            matches!(self.classes.listed(text, word), Some(b'S' | b'B' | b'P' | b'T' | b'U'))
        };
        let is_name = |word: &Range<usize>| {
            !matches!(text[word.start], b'a'..=b'z' | b'0'..=b'9')
                && self.classes.listed(text, word) != Some(b'x')
        };
        let is_compound =
            |word: &Range<usize>| word.len() > 7 && self.classes.of(text, word) == COMPOUND as u8;
        let left =
            run.word(index.wrapping_sub(1)).filter(|left| commas_between(text, left, &number).is_some());
        let right = run.word(index + 1).filter(|right| commas_between(text, &number, right).is_some());
        let is_year = |left: &Range<usize>| {
            number_class(&text[number.clone()], false) == b'y'
                && BEFORE_YEARS.iter().any(|word| word.eq_ignore_ascii_case(&text[left.clone()]))
        };
        let may_be_unmarked = !left.as_ref().is_some_and(is_year);
        left.is_some_and(|left| (may_be_unmarked && is_name(&left)) || is_street(&left) || is_compound(&left))
            || right.is_some_and(|right| {
                (may_be_unmarked && is_name(&right))
                    || (1..=LOOK_AHEAD)
                        .filter_map(|ahead| run.word(index + ahead))
                        .any(|word| is_street(&word))
            })
    }

    fn read(&self, text: &[u8], number: &Range<usize>) -> Sentence {
        let mut plain_run = 0;
        let earlier = |word: &Range<usize>| {
            let before = words::before(text, word.start)
                .filter(|before| commas_between(text, before, word).is_some())?;
            let is_plain =
                text[before.start].is_ascii_lowercase() && self.classes.listed(text, &before).is_none();
            plain_run += usize::from(is_plain);
            (plain_run < MAX_PLAIN_RUN).then_some(before)
        };
        let mut next = std::iter::successors(Some(number.clone()), earlier).take(MAX_LEAD + 1).last();
        let (mut sentence, mut plain_run) = (Sentence::default(), 0);
        while let Some(word) = next.take().map(|word| joined(text, word)) {
            let class = self.classes.of(text, &word);
            plain_run =
                if matches!(class, b'l' | b'f') && word.start > number.start { plain_run + 1 } else { 0 };
            sentence.push(class, word.start..word.end + usize::from(is_bracketed_province(text, &word)));
            if let Some(after) = words::after(text, word.end)
                && let Some(commas) = commas_between(text, &word, &after)
                && plain_run < MAX_PLAIN_RUN
                && sentence.classes.len() < MAX_WORDS
            {
                if commas > 0 {
                    sentence.push(b',', word);
                    plain_run = 0;
                }
                next = Some(after);
            }
        }
        sentence
    }
}

impl Sentence {
    fn push(&mut self, class: u8, range: Range<usize>) {
        self.classes.push(class);
        self.ranges.push(range);
    }
}

/// Whether a number is short, and no part of a decimal, a time, a price, a path or an identifier.
fn stands_free(text: &[u8], number: &Range<usize>) -> bool {
    let is_led = matches!(
        text[..number.start],
        [.., b'0'..=b'9', b'.' | b',' | b':']
            | [.., b'0'..=b'9', b'0'..=b'9', b'0'..=b'9', b'-']
            | [.., b'_' | b'$' | b'%' | b'+' | b'=' | b'\\']
            | [.., b'a'..=b'z' | b'/', b'/']
    );
    // Three groups of digits in a row are a card, a phone or a table.
    let is_grouped = matches!(
        text[number.end..],
        [b' ' | b'-', b'0'..=b'9', _, _, b'0'..=b'9', b' ' | b'-', b'0'..=b'9', ..]
            | [b'-', b'0'..=b'9', _, _, b'-', ..]
    );
    !is_led
        && !is_grouped
        && number.len() <= 6
        && !matches!(text[number.end..], [b'.' | b':' | b'_', b'0'..=b'9', ..])
}

/// `word` with what is hyphenated to it: `Karl-Marx-Allee`, `12-14`, `3/21`, `King's`.
fn joined(text: &[u8], mut word: Range<usize>) -> Range<usize> {
    for _ in 0..5 {
        match words::after(text, word.end) {
            Some(next) if next.start == word.end + 1 && b"-/'".contains(&text[word.end]) => {
                word.end = next.end
            }
            _ => break,
        }
    }
    word
}

/// As in `Padova (PD)`.
fn is_bracketed_province(text: &[u8], word: &Range<usize>) -> bool {
    text[..word.start].ends_with(b" (") && matches!(text[word.start..], [b'A'..=b'Z', b'A'..=b'Z', b')', ..])
}

/// How many commas and line breaks part two words, unless they cannot belong to one address.
fn commas_between(text: &[u8], first: &Range<usize>, second: &Range<usize>) -> Option<usize> {
    let gap = &text[first.end..second.start];
    if gap == b" " || gap.len() > MAX_GAP {
        return (gap.len() == 1).then_some(0);
    }
    if gap == b" (" {
        return is_bracketed_province(text, second).then_some(0);
    }
    let last_part = text[first.clone()].rsplit(|&byte| byte == b'-').next().unwrap_or_default();
    let is_abbreviation = (last_part.len() <= 4 && !last_part.last().is_some_and(u8::is_ascii_digit))
        || last_part.ends_with(b"str")
        || gap.starts_with(b".,");
    let gap = gap.strip_prefix(b".").filter(|_| is_abbreviation).unwrap_or(gap);
    let count = |byte: u8| gap.iter().filter(|&&other| other == byte).count();
    let is_plain = gap.iter().all(|byte| b" ,\r\n\t#-/'^>&".contains(byte)) && count(b'\n') <= 1;
    // A line of code may end in a number, and a comment or a prompt come next.
    let ends_code = last_part.iter().all(u8::is_ascii_digit)
        && gap.starts_with(b"\n ")
        && (gap.ends_with(b"# ") || gap.ends_with(b">>> "));
    (is_plain && !ends_code).then(|| count(b',') + count(b'\n') + usize::from(gap == b" - "))
}
