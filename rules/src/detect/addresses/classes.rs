//! The letter that stands for a word in a layout.

use std::{collections::BTreeMap, ops::Range};

use foldhash::{HashMap, HashSet};
use maskgate_vocab::WordKey;

use crate::{
    detect::phrases::Phrases,
    text::{plain, words},
};

/// The class of a word that ends in one of the words listed for it, as `Hauptstraße` does.
pub(super) const COMPOUND: char = 'E';
/// The same after a hyphen, as in `Shibuya-ku`.
const HYPHENATED: char = 'H';
/// The class whose words count only in capitals, and then before any other class.
const REGION: char = 'R';
/// The letters of countries that write them before a postcode, as in `CH-8005`.
const COUNTRY_MARKS: &str = "A AT B BE CH CZ D DE DK E EE F FI FIN FL HR I L LT LV N NL NO PL S SE SI SK";

pub(super) struct Classes {
    listed: HashMap<WordKey, u8>,
    regions: HashSet<WordKey>,
    hyphenated: HashSet<WordKey>,
    endings: Phrases<()>,
}

impl Classes {
    pub(super) fn new(words: &BTreeMap<char, Vec<String>>) -> Self {
        let of = |class: char| words.get(&class).into_iter().flatten().map(String::as_str);
        let plain_classes = words.keys().filter(|class| ![COMPOUND, HYPHENATED, REGION].contains(class));
        Self {
            listed: plain_classes
                .flat_map(|&class| of(class).map(move |word| (WordKey::of(&*plain(word)), class as u8)))
                .collect(),
            regions: of(REGION).map(WordKey::of).collect(),
            hyphenated: of(HYPHENATED).map(WordKey::of).collect(),
            endings: of(COMPOUND).map(|ending| (ending, ())).collect(),
        }
    }

    /// The class that the word is listed under, whatever its case.
    pub(super) fn listed(&self, text: &[u8], word: &Range<usize>) -> Option<u8> {
        self.listed.get(&words::key(text, word)).copied()
    }

    pub(super) fn of(&self, text: &[u8], word: &Range<usize>) -> u8 {
        let (bytes, key) = (&text[word.clone()], words::key(text, word));
        let is_capital = !bytes[0].is_ascii_lowercase();
        let last_part = memchr::memrchr(b'-', bytes).map(|hyphen| WordKey::of(&bytes[hyphen + 1..]));
        if is_capital && last_part.is_some_and(|part| self.hyphenated.contains(&part)) {
            return HYPHENATED as u8;
        }
        if bytes.iter().any(u8::is_ascii_digit) {
            let lead = text[..word.start].strip_suffix(b"#");
            let follows_hash = lead.is_some_and(|lead| !lead.last().is_some_and(u8::is_ascii_alphabetic));
            return number_class(without_country(bytes), follows_hash);
        }
        let is_upper = !bytes.iter().any(u8::is_ascii_lowercase);
        match self.listed.get(&key) {
            _ if is_upper && self.regions.contains(&key) => return REGION as u8,
            Some(b'f') if is_capital => {}
            Some(b'p') if is_capital => return b'O',
            Some(b'W' | b'Q' | b'V' | b'L') if !is_capital => {}
            Some(&class) => return class,
            None => {}
        }
        let traits = key.traits();
        match bytes.len() {
            1 if text[word.start..].starts_with(b"C/ ") => b'P',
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

fn without_country(word: &[u8]) -> &[u8] {
    let code = |mark: &str| word.strip_prefix(mark.as_bytes())?.strip_prefix(b"-");
    word.contains(&b'-').then(|| COUNTRY_MARKS.split(' ').find_map(code)).flatten().unwrap_or(word)
}

pub(super) fn number_class(word: &[u8], follows_hash: bool) -> u8 {
    let digits = word.iter().take_while(|byte| byte.is_ascii_digit()).count();
    let is_numeric = |rest: &[u8]| rest.iter().all(u8::is_ascii_digit);
    match (digits, &word[digits..]) {
        _ if follows_hash => b'h',
        (1.., b"st" | b"nd" | b"rd" | b"th" | b"ST" | b"ND" | b"RD" | b"TH") => b'o',
        (1 | 2, b"F" | b"/F" | b"FL" | b"Fl" | [b'F', b'-', _]) => b'F',
        (4, []) if matches!(word, [b'1', b'8' | b'9', ..] | [b'2', b'0', b'0'..=b'3', _]) => b'y',
        (4..=8, [])
        | (4, [b'A'..=b'Z', b'A'..=b'Z'])
        | (0, [_, b'0'..=b'9', b'A'..=b'Z', b'0'..=b'9', b'A'..=b'Z', _]) => b'z',
        (2..=5, [b'-', rest @ ..]) if matches!(rest.len(), 3 | 4) && is_numeric(rest) => b'z',
        (1..=5, [] | [_] | b"bis" | b"ter") => b'n',
        (1..=5, [b'-' | b'/', rest @ ..]) if rest.len() <= 5 => b'n',
        _ if word.len() <= 8 && !word.iter().any(u8::is_ascii_lowercase) && !is_numeric(word) => b'k',
        _ => b'x',
    }
}
