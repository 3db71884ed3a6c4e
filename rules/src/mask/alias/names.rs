//! Aliases made of words. The words are invented from syllables, and none is a known name or town.

use maskgate_vocab::WordKey;

use super::{Dice, Draft, numbers};
use crate::Canonical;

/// A longer name has only this many words in its alias.
const MAX_WORDS: usize = 6;
const MAX_POSTCODE_BYTES: usize = 10;

/// A word is one syllable from each list.
const GIVEN: [&str; 3] = [
    "Ald Arv Bel Bren Cal Cor Dar Del Eld Emr Fen Fior Gal Gwen Hal Hes Ild Isk Jor Jov Kel Kor Lir Lov Mer Mir Nel Nor Olv Orl Per Quil Ren Ros Sel Sor Tal Tev Ulr Val Ver Wen Yar Zel",
    "ab ad al am an ar av ed el em en er ev id il im in ir iv od ol om on or ov ul un",
    "a an as el en et ia ie in io is o on us",
];
const FAMILY: [&str; 3] = [
    "Ash Bark Birch Black Brack Bram Brend Carn Cold Cran Dun Elm Fair Fal Fern Gars Glen Gran Hal Harl Haw Holl Kest Kirk Lang Lark Lind Marl Mill Nor Oak Pen Rad Red Rook Shel Stan Thorn Wal West Whit Wick Win Yar",
    "a an el en er i in ing is le o ol or",
    "beck bourne bridge brook bury combe cote croft dale dene field ford gate grave holme hurst leigh mere mont more ridge shaw stead stone thorpe well wold worth",
];
const STREETS: &str = "Street Road Avenue Lane Drive";

/// Each word stands for one word of the name, so that a part of the name gets that part of the alias.
pub(super) fn person(draft: &mut Draft<'_>) -> Option<String> {
    let (name, mut alias, mut reached) = (draft.value, String::new(), None);
    for word in words(name).take(MAX_WORDS) {
        let start = word.as_ptr().addr() - name.as_ptr().addr();
        alias.extend(reached.map(|reached| usual_gap(&name[reached..start])));
        let invented = word_for(draft, word, name);
        alias.push_str(if word.len() == 1 { &invented[..1] } else { &invented });
        reached = Some(start + word.len());
    }
    Some(in_case_of(name, alias))
}

/// RFC 2606 reserves the domain.
pub(super) fn email(draft: &mut Draft<'_>) -> Option<String> {
    let [given, family] = whole_name(draft);
    Some(format!("{given}.{family}{}@example.net", draft.dice.fill("####")).to_ascii_lowercase())
}

pub(super) fn username(draft: &mut Draft<'_>) -> Option<String> {
    let ([given, _], sign) = (whole_name(draft), if draft.value.starts_with('@') { "@" } else { "" });
    Some(format!("{sign}{given}_{}", draft.dice.fill("#####")).to_ascii_lowercase())
}

/// No ZIP code below 00500 is assigned.
pub(super) fn address(draft: &mut Draft<'_>) -> Option<String> {
    let Draft { value, dice, .. } = draft;
    let has_word = value.split(|c: char| !c.is_alphabetic()).any(|word| word.len() > 3);
    if value.len() <= MAX_POSTCODE_BYTES && !has_word {
        return numbers::same_shape(draft);
    }
    let street = format!("{} {} {}", 1 + dice.below(999), invent(dice, FAMILY), dice.pick(STREETS));
    let town = value
        .contains([',', '\n'])
        .then(|| format!(", {} 00{}", invent(dice, FAMILY), 100 + dice.below(400)));
    let address = street + &town.unwrap_or_default();
    // In a URL, a plus stands for a space.
    Some(if value.contains('+') && !value.contains(' ') { address.replace(' ', "+") } else { address })
}

pub(super) fn place(draft: &mut Draft<'_>) -> Option<String> {
    Some(invent(&mut draft.dice, FAMILY))
}

pub(super) fn words(name: &str) -> impl Iterator<Item = &str> + Clone {
    let is_gap = |c: char| c.is_whitespace() || (c.is_ascii_punctuation() && c != '\'');
    name.split(is_gap).filter(|word| !word.is_empty())
}

/// The given and family name of the value's face, or else new ones.
fn whole_name(draft: &mut Draft<'_>) -> [String; 2] {
    let name = draft.face.and_then(|face| face.names.first()).map(|name| name.reveal());
    match name.and_then(|name| Some((name, words(name).next()?, words(name).last()?))) {
        Some((name, first, last)) => {
            let first_choice = Draft { attempt: 0, dice: Dice(draft.dice.0), ..*draft };
            [first, last].map(|word| word_for(&first_choice, word, name))
        }
        None => [GIVEN, FAMILY].map(|syllables| invent(&mut draft.dice, syllables)),
    }
}

/// It depends on whose word it is, so that aliases do not show who shares a family name.
fn word_for(draft: &Draft<'_>, word: &str, name: &str) -> String {
    let (form, whole) = (Canonical::of(word), Canonical::of(name));
    let has_word = |name: &&str| words(name).any(|other| Canonical::of(other) == form);
    let registered =
        draft.face.into_iter().flat_map(|face| &face.names).map(|name| name.reveal()).find(has_word);
    let is_family =
        words(registered.unwrap_or(name)).skip(1).last().is_some_and(|last| Canonical::of(last) == form);
    let whose = draft.face.map_or(whole.as_bytes(), |face| &face.seed);
    let seed = draft.key.digest(&format!("word {}", draft.attempt), [whose, form.as_bytes()].join(&0));
    invent(&mut Dice(seed), if is_family { FAMILY } else { GIVEN })
}

fn invent(dice: &mut Dice, syllables: [&'static str; 3]) -> String {
    loop {
        let word = syllables.map(|list| dice.pick(list)).concat();
        let traits = WordKey::of(&word).traits();
        if !traits.is_listed_name() && !traits.is_common() && traits.town() == 0 {
            return word;
        }
    }
}

fn usual_gap(gap: &str) -> &str {
    if gap.len() <= 3 && gap.chars().all(|c| " ,.-_+\n".contains(c)) { gap } else { " " }
}

fn in_case_of(name: &str, alias: String) -> String {
    match (name.contains(char::is_uppercase), name.contains(char::is_lowercase)) {
        (true, false) => alias.to_ascii_uppercase(),
        (false, true) => alias.to_ascii_lowercase(),
        _ => alias,
    }
}
