//! From the network's odds for single words to whole names.

use std::ops::Range;

use foldhash::HashSet;
use maskgate_vocab::{Traits, WordKey};

use super::{
    CLASSES, Class,
    candidates::{Word, is_amid_code, whole_name},
};
use crate::text::words;

/// A missed name is a leak and a false one only a nuisance, so less than even odds are enough.
const PERSON_ODDS: f32 = 0.28;
/// A word that is surely a name of some sort is masked if it may well be a person's.
const DOUBTFUL_PERSON_ODDS: f32 = 0.1;
/// Needed for a common word that no list of names has.
const UNLIKELY_PERSON_ODDS: f32 = 0.75;
const SURE: f32 = 0.9;
/// Enough for a word that the same text surely uses as a name elsewhere.
const ECHO_ODDS: f32 = 0.03;
/// Enough for a word beside a person's name.
const NEIGHBOUR_ODDS: f32 = 0.02;
const PLACE_ODDS: f32 = 0.7;
const TITLES: [&[u8]; 11] =
    [b"dr", b"frau", b"herr", b"mlle", b"mme", b"mr", b"mrs", b"ms", b"prof", b"sr", b"sra"];
const MONTHS: [&[u8]; 5] = [b"Jan", b"April", b"May", b"June", b"August"];

pub(super) struct Verdict {
    pub(super) range: Range<usize>,
    key: WordKey,
    pub(super) class: Class,
    person_odds: f32,
    /// Whether it is a common word that no list of names has.
    is_unlikely: bool,
    /// Whether it could be one name with the word of the verdict before.
    is_joined: bool,
}

impl Verdict {
    pub(super) fn open(word: &Word, is_joined: bool) -> Self {
        let is_unlikely = word.traits.dictionaries() != 0 && !word.traits.is_listed_name();
        Self {
            range: word.range.clone(),
            key: word.key,
            class: Class::None,
            person_odds: 0.0,
            is_unlikely,
            is_joined,
        }
    }

    pub(super) fn settled_by(self, [none, person, place, other]: [f32; CLASSES]) -> Self {
        let person = if self.is_unlikely && person < UNLIKELY_PERSON_ODDS { 0.0 } else { person };
        let class = if person > PERSON_ODDS || (person > DOUBTFUL_PERSON_ODDS && none < 1.0 - SURE) {
            Class::Person
        } else if place > PLACE_ODDS {
            Class::Place
        } else if place + other > none {
            Class::Other
        } else {
            Class::None
        };
        Self { class, person_odds: person, ..self }
    }
}

/// Revises the verdicts in the light of each other, and joins their words into names.
pub(super) fn names(text: &[u8], mut verdicts: Vec<Verdict>) -> Vec<(Class, Range<usize>)> {
    let in_one_piece =
        |a: &Verdict, b: &Verdict| memchr::memchr(0, &text[a.range.end..b.range.start]).is_none();
    verdicts.chunk_by_mut(in_one_piece).for_each(echo);
    complete(&mut verdicts);
    let in_one_name = |a: &Verdict, b: &Verdict| a.class == b.class && b.is_joined;
    let names = verdicts.chunk_by(in_one_name).filter_map(|name| {
        let name = &name[name.iter().position(|word| !is_title(&text[word.range.clone()]))?..];
        let (first, last) = name.first().zip(name.last())?;
        let is_name = matches!(first.class, Class::Person | Class::Place)
            && !is_empty_name(text, name)
            && !is_thing(text, name)
            && (is_unmistakable(text, name) || !is_amid_code(text, first.range.start));
        is_name.then(|| {
            (first.class, with_family_name(text, first, whole_name(text, first.range.start..last.range.end)))
        })
    });
    names.collect()
}

/// Lets a given name in lower case take in the initial and the rare word after it, as in "eric g. samoylova".
fn with_family_name(text: &[u8], first: &Verdict, name: Range<usize>) -> Range<usize> {
    if first.class != Class::Person
        || !text[name.start].is_ascii_lowercase()
        || first.key.traits().given() < 4
    {
        return name;
    }
    let gap = match text[name.end..] {
        [b' ', b'a'..=b'z', b'.', b' ', ..] => 4,
        [b' ', b'a'..=b'z', b' ', ..] => 3,
        [b' ', ..] if name == first.range => 1,
        _ => return name,
    };
    let is_family_name = |word: &Range<usize>| {
        let traits = words::key(text, word).traits();
        let is_rare = traits.dictionaries() == 0 && !traits.is_common() && word.len() > 4;
        word.start == name.end + gap && is_rare
    };
    words::after(text, name.end + gap)
        .filter(is_family_name)
        .map_or(name.clone(), |word| name.start..word.end)
}

fn is_title(word: &[u8]) -> bool {
    word.len() <= 4 && TITLES.iter().any(|title| title.eq_ignore_ascii_case(word))
}

/// Lets a person's name take in the doubtful word on either side of it, since half a name is a leak.
fn complete(verdicts: &mut [Verdict]) {
    let pairs = 1..verdicts.len();
    for (sure, doubtful) in pairs.clone().rev().map(|at| (at, at - 1)).chain(pairs.map(|at| (at - 1, at))) {
        if verdicts[sure.max(doubtful)].is_joined
            && verdicts[sure].class == Class::Person
            && verdicts[doubtful].person_odds > NEIGHBOUR_ODDS
        {
            verdicts[doubtful].class = Class::Person;
        }
    }
}

/// Whether the words are one letter or part of a heading, or name software, as "Claude Code" does and "Claude
/// Monet" does not.
fn is_empty_name(text: &[u8], name: &[Verdict]) -> bool {
    let Some((first, rest)) = name.split_first() else { return true };
    let is_product_word = |word: &Verdict| word.key.is_namesake() || word.key.traits().is_english();
    (rest.is_empty() && (first.range.len() == 1 || is_in_heading(text, first)))
        || (first.key.is_namesake() && rest.iter().all(is_product_word))
}

/// Whether a lone word is an acronym, or a month before its day.
fn is_thing(text: &[u8], name: &[Verdict]) -> bool {
    let [word @ Verdict { class: Class::Person, .. }] = name else { return false };
    let (letters, traits) = (&text[word.range.clone()], word.key.traits());
    let is_acronym = letters.len() <= 4 && letters.iter().all(u8::is_ascii_uppercase) && traits.given() < 5;
    let is_date = MONTHS.contains(&letters) && matches!(text[word.range.end..], [b' ', b'0'..=b'9', ..]);
    is_date || (is_acronym && word.person_odds < SURE)
}

/// Among words in capitals, as in "QUESTION MARK", a capital says nothing, so only a well-known name counts.
fn is_in_heading(text: &[u8], word: &Verdict) -> bool {
    let is_upper =
        |word: &Range<usize>| word.len() > 1 && text[word.clone()].iter().all(u8::is_ascii_uppercase);
    let is_known = |traits: Traits| {
        traits.capitals() >= 6 && (traits.given() >= 5 || traits.family() == 3 || traits.town() > 1)
    };
    is_upper(&word.range)
        && words::before(text, word.range.start).is_some_and(|before| is_upper(&before))
        && !is_known(word.key.traits())
}

/// Code is full of words that could be names, so there a name must open with a well-known given name, or be
/// several words of which the network is sure.
fn is_unmistakable(text: &[u8], name: &[Verdict]) -> bool {
    let Some((first, last)) = name.first().zip(name.last()) else { return false };
    let (traits, words) = (first.key.traits(), &text[first.range.start..last.range.end]);
    let is_given = traits.given() >= 5 && traits.capitals() >= 6 && first.person_odds > 0.5;
    let is_full = words.contains(&b' ') && name.iter().all(|word| word.person_odds > 0.5);
    (is_full || is_given) && words[0].is_ascii_uppercase() && words.iter().any(u8::is_ascii_lowercase)
}

/// Lets the sure names of one text settle their doubtful repetitions.
fn echo(verdicts: &mut [Verdict]) {
    let is_doubtful = |verdict: &Verdict| verdict.class != Class::Person && verdict.person_odds > ECHO_ODDS;
    if verdicts.iter().any(is_doubtful) {
        let sure = verdicts.iter().filter(|verdict| verdict.person_odds > SURE && verdict.range.len() > 2);
        let sure: HashSet<_> = sure.map(|verdict| verdict.key).collect();
        let echoes =
            verdicts.iter_mut().filter(|verdict| is_doubtful(verdict) && sure.contains(&verdict.key));
        echoes.for_each(|verdict| verdict.class = Class::Person);
    }
}
