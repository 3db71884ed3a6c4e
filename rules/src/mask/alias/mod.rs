//! Look-alikes that pass a partner's validation and belong to nobody.

mod dice;
mod names;
mod numbers;

use maskgate_schemas::{Personal, Pseudonym};
use maskgate_vocab::Kind;

use self::dice::Dice;
use super::MaskKey;
use crate::{Canonical, Reach, text::plain};

/// How many aliases are tried for one value before it gets a token.
const ATTEMPTS: u8 = 16;
/// A shorter number is too likely to stand for something else.
const MIN_DISTINCTIVE_DIGITS: usize = 9;

#[derive(Clone, PartialEq, Eq)]
pub struct Alias {
    pub text: Personal,
    pub form: Canonical,
}

/// One person, whose aliases belong together.
pub struct Face {
    /// What tells them from others.
    seed: Vec<u8>,
    pub names: Vec<Personal>,
}

/// One attempt at an alias for one value.
struct Draft<'a> {
    key: &'a MaskKey,
    /// Without accents and escapes.
    value: &'a str,
    face: Option<&'a Face>,
    attempt: u8,
    dice: Dice,
}

type Maker = fn(&mut Draft<'_>) -> Option<String>;

pub(crate) fn exists_for(kind: Kind) -> bool {
    maker(kind).is_some()
}

fn maker(kind: Kind) -> Option<Maker> {
    Some(match kind.as_str() {
        "person" => names::person,
        "email" => names::email,
        "username" => names::username,
        "address" => names::address,
        "place" => names::place,
        "phone" => numbers::phone,
        "card" => numbers::card,
        "iban" => numbers::iban,
        "ip" => numbers::ip,
        "coordinates" => numbers::coordinates,
        "date_of_birth" => numbers::date,
        "national_id" => numbers::national_id,
        "account" => numbers::same_shape,
        _ => return None,
    })
}

impl MaskKey {
    /// The aliases that `value` may have, in order of preference. They are the same on every node.
    pub fn aliases<'a>(
        &'a self,
        kind: Kind,
        value: &'a str,
        face: Option<&'a Face>,
    ) -> impl Iterator<Item = Alias> + 'a {
        let (folded, form) = (plain(value), Canonical::of(value));
        let attempts = (0..ATTEMPTS).map_while(move |attempt| {
            let dice = Dice(self.digest(&format!("alias {kind} {attempt}"), value));
            maker(kind)?(&mut Draft { key: self, value: folded.trim(), face, attempt, dice })
        });
        attempts
            .map(|text| Alias::new(&text))
            .filter(move |alias| alias.form != form && alias.form.reach() != Reach::Nowhere)
    }
}

impl Alias {
    pub fn new(text: &str) -> Self {
        Self { text: text.into(), form: Canonical::of(text) }
    }

    /// Whether a recipient could write it without ever having been sent it.
    pub fn could_occur_by_chance(&self, kind: Kind) -> bool {
        match kind.as_str() {
            "email" | "username" | "iban" => false,
            "card" | "address" => self.form.as_bytes().len() < numbers::MIN_CARD_DIGITS,
            "ip" => !self.text.reveal().contains(':'),
            _ => true,
        }
    }

    /// Whether it is far more likely to be this alias than a real value, wherever an agent writes it.
    pub fn is_distinctive(&self) -> bool {
        let form = self.form.as_bytes();
        form.len() >= MIN_DISTINCTIVE_DIGITS
            || (form.iter().all(u8::is_ascii_alphabetic) && self.form.reach() == Reach::Everywhere)
    }

    /// What a recipient may repeat of it by itself, each with that part of `value`: a word of a name, the
    /// first line of an address, or a mailbox.
    pub fn parts<'a>(&'a self, kind: Kind, value: &'a str) -> Vec<(&'a str, &'a str)> {
        let firsts = |ends: &[char]| {
            self.text.reveal().split_once(ends).zip(value.split_once(ends)).map(|(own, real)| (own.0, real.0))
        };
        let (own, real) = (names::words(self.text.reveal()), names::words(value));
        match kind.as_str() {
            "email" => firsts(&['@']).into_iter().collect(),
            "address" => firsts(&[',', '\n']).into_iter().collect(),
            "person" if own.clone().count() == real.clone().count() && own.clone().nth(1).is_some() => {
                own.zip(real).filter(|(own, _)| own.len() > 1).collect()
            }
            _ => Vec::new(),
        }
    }
}

impl Face {
    pub fn of_subject(owner: &Pseudonym, names: Vec<Personal>) -> Self {
        Self { seed: owner.as_str().into(), names }
    }

    /// Somebody who is known only by this name.
    pub fn of_name(name: &str) -> Self {
        Self { seed: Canonical::of(name).as_bytes().into(), names: vec![name.into()] }
    }

    /// The words of a name, by which a part of it finds its face.
    pub fn words(name: &str) -> impl Iterator<Item = Canonical> {
        names::words(name).map(Canonical::of)
    }
}
