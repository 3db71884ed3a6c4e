//! Street addresses. The words around a number are each reduced to a letter for their class, and the rules'
//! layouts are patterns over those letters. `packs/addresses.toml` lists the classes.

use std::{collections::BTreeMap, ops::Range};

use foldhash::{HashMap, HashSet};
use maskgate_vocab::WordKey;
use smallvec::SmallVec;

use super::{PackError, pattern::Shape, phrases::Phrases};
use crate::text::{Run, plain, words};

/// How many words of an address may stand before its first number.
const MAX_LEAD: usize = 6;
/// How many words after a number are searched for a sign that it is a house number.
pub(super) const LOOK_AHEAD: usize = 3;
const MAX_WORDS: usize = 48;
const MAX_GAP: usize = 24;
/// This many words in lower case end the reading.
const MAX_PLAIN_RUN: usize = 3;
/// The class of a word that ends in one of the words listed for it, as `Hauptstraße` does.
const COMPOUND: char = 'E';
/// The class whose words count only in capitals, and then before any other class.
const REGION: char = 'R';

pub(super) struct Grammar {
    classes: HashMap<WordKey, u8>,
    regions: HashSet<WordKey>,
    endings: Phrases<()>,
    layouts: Vec<(usize, Shape)>,
    /// All layouts at once. It rules out most starts in one search.
    any_layout: Shape,
}

/// A run of words as their classes, with a comma for each comma or line break between them.
#[derive(Default)]
struct Sentence {
    classes: SmallVec<[u8; 64]>,
    ranges: SmallVec<[Range<usize>; 64]>,
}

impl Grammar {
    pub(super) fn new<'a>(
        words: &BTreeMap<char, Vec<String>>,
        layouts: impl Iterator<Item = (&'a str, usize)>,
    ) -> Result<Self, PackError> {
        let listed =
            || words.iter().flat_map(|(&class, words)| words.iter().map(move |word| (word.as_str(), class)));
        let whole_words = listed().filter(|&(_, class)| class != COMPOUND && class != REGION);
        let (layouts, rules): (Vec<_>, Vec<_>) = layouts.unzip();
        let shape = |layout: &str| Shape::try_from(format!("(?x){layout}"));
        Ok(Self {
            classes: whole_words.map(|(word, class)| (WordKey::of(&*plain(word)), class as u8)).collect(),
            regions: words.get(&REGION).into_iter().flatten().map(WordKey::of).collect(),
            endings: listed().filter(|&(_, class)| class == COMPOUND).map(|(word, _)| (word, ())).collect(),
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
            matches!(self.classes.get(&words::key(text, word)), Some(b'S' | b'B' | b'P' | b'T' | b'U'))
        };
        let is_name = |word: &Range<usize>| {
            !matches!(text[word.start], b'a'..=b'z' | b'0'..=b'9')
                && self.classes.get(&words::key(text, word)) != Some(&b'x')
        };
        let is_compound = |word: &Range<usize>| word.len() > 7 && self.class(text, word) == COMPOUND as u8;
        let left =
            run.word(index.wrapping_sub(1)).filter(|left| commas_between(text, left, &number).is_some());
        let right = run.word(index + 1).filter(|right| commas_between(text, &number, right).is_some());
        left.is_some_and(|left| is_name(&left) || is_street(&left) || is_compound(&left))
            || right.is_some_and(|right| {
                is_name(&right)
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
            let is_plain = text[before.start].is_ascii_lowercase()
                && !self.classes.contains_key(&words::key(text, &before));
            plain_run += usize::from(is_plain);
            (plain_run < MAX_PLAIN_RUN).then_some(before)
        };
        let mut next = std::iter::successors(Some(number.clone()), earlier).take(MAX_LEAD + 1).last();
        let (mut sentence, mut plain_run) = (Sentence::default(), 0);
        while let Some(word) = next.take().map(|word| joined(text, word)) {
            let class = self.class(text, &word);
            plain_run =
                if matches!(class, b'l' | b'f') && word.start > number.start { plain_run + 1 } else { 0 };
            sentence.push(class, word.clone());
            if let Some(after) = words::after(text, word.end)
                && let Some(commas) = commas_between(text, &word, &after)
                && plain_run < MAX_PLAIN_RUN
                && sentence.classes.len() < MAX_WORDS
            {
                (0..commas.min(1)).for_each(|_| sentence.push(b',', word.clone()));
                next = Some(after);
            }
        }
        sentence
    }

    fn class(&self, text: &[u8], word: &Range<usize>) -> u8 {
        let (bytes, key) = (&text[word.clone()], words::key(text, word));
        if bytes.iter().any(u8::is_ascii_digit) {
            return number_class(bytes, text[..word.start].ends_with(b"#"));
        }
        let is_capital = !bytes[0].is_ascii_lowercase();
        let is_upper = !bytes.iter().any(u8::is_ascii_lowercase);
        match self.classes.get(&key) {
            _ if is_upper && self.regions.contains(&key) => return REGION as u8,
            Some(b'f') if is_capital => {}
            Some(b'W' | b'Q') if !is_capital => {}
            Some(&class) => return class,
            None => {}
        }
        let traits = key.traits();
        match bytes.len() {
            1 if is_capital => b'i',
            2..=3 if is_upper => b'A',
            _ if !traits.is_english() && self.endings.suffixes(bytes).any(|(start, ())| start > 2) => {
                COMPOUND as u8
            }
            _ if traits.frequency() == 7 && traits.capitals() < 4 && !is_capital => b'f',
            _ if !is_capital => b'l',
            _ if traits.town() > u16::from(traits.is_english()) && traits.capitals() != 1 => b'G',
            _ if traits.is_english() || traits.is_foreign() || traits.frequency() > 5 => b'K',
            _ => b'C',
        }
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
        [.., b'0'..=b'9', b'.' | b',' | b':' | b'-'] | [.., b'_' | b'/' | b'$' | b'%' | b'+' | b'=' | b'\\']
    );
    !is_led && number.len() <= 6 && !matches!(text[number.end..], [b'.' | b':' | b'_', b'0'..=b'9', ..])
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

fn number_class(word: &[u8], follows_hash: bool) -> u8 {
    let digits = word.iter().take_while(|byte| byte.is_ascii_digit()).count();
    let is_numeric = |rest: &[u8]| rest.iter().all(u8::is_ascii_digit);
    match (digits, &word[digits..]) {
        _ if follows_hash => b'h',
        (1.., b"st" | b"nd" | b"rd" | b"th" | b"ST" | b"ND" | b"RD" | b"TH") => b'o',
        (4, []) if matches!(word, [b'1', b'8' | b'9', ..] | [b'2', b'0', b'0'..=b'3', _]) => b'y',
        (4..=6, [])
        | (4, [b'A'..=b'Z', b'A'..=b'Z'])
        | (0, [_, b'0'..=b'9', b'A'..=b'Z', b'0'..=b'9', b'A'..=b'Z', _]) => b'z',
        (2..=5, [b'-', rest @ ..]) if matches!(rest.len(), 3 | 4) && is_numeric(rest) => b'z',
        (1..=5, [] | [_] | b"bis" | b"ter") => b'n',
        (1..=5, [b'-' | b'/', rest @ ..]) if rest.len() <= 5 => b'n',
        _ if word.len() <= 8 && !word.iter().any(u8::is_ascii_lowercase) && !is_numeric(word) => b'k',
        _ => b'x',
    }
}

/// How many commas and line breaks part two words, unless they cannot belong to one address.
fn commas_between(text: &[u8], first: &Range<usize>, second: &Range<usize>) -> Option<usize> {
    let gap = &text[first.end..second.start];
    if gap == b" " || gap.len() > MAX_GAP {
        return (gap.len() == 1).then_some(0);
    }
    let last_part = text[first.clone()].rsplit(|&byte| byte == b'-').next().unwrap_or_default();
    let is_abbreviation = last_part.len() <= 4 || last_part.ends_with(b"str");
    let gap = gap.strip_prefix(b".").filter(|_| is_abbreviation).unwrap_or(gap);
    let count = |byte: u8| gap.iter().filter(|&&other| other == byte).count();
    let is_plain = gap.iter().all(|byte| b" ,\r\n\t#-/'^>".contains(byte)) && count(b'\n') <= 1;
    is_plain.then(|| count(b',') + count(b'\n') + usize::from(gap == b" - "))
}
