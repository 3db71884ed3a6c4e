//! Spotting tokens, in whole text and in text that is still arriving.

use std::sync::LazyLock;

use maskgate_rules::Spotter;
use maskgate_vocab::Kind;
use maskgate_wire::{Edit, Place, Visitor, splice};

use crate::visitor::AWKWARD;

const MAX_TOKEN_BYTES: usize = 96;

pub static SPOTTER: LazyLock<Spotter> = LazyLock::new(|| Spotter::new(&Vec::from_iter(Kind::built_in())));

/// Restores every token, as the gateway does those that it knows.
pub struct Restorer;

/// `|` marks where the text is cut into pieces.
pub fn check(input: &[u8]) {
    let Ok(cut) = str::from_utf8(input) else { return };
    let whole = cut.replace('|', "");
    assert!(SPOTTER.spots(&whole).is_empty() || Spotter::may_hold_token(whole.as_bytes()));
    SPOTTER.count_without_id(&whole);
    if has_glued_token(&whole) {
        return;
    }

    let (mut held, mut output) = (String::new(), String::new());
    for piece in cut.split('|') {
        held.push_str(piece);
        let decided = SPOTTER.undecided_from(&held);
        output += &restored(held.drain(..decided).as_str());
    }
    assert_eq!(output + &restored(&held), restored(&whole));
}

/// A token without brackets that runs on from a word is restored only if a piece starts with it.
pub fn has_glued_token(text: &str) -> bool {
    let opens_token = |at: usize| {
        let spots = SPOTTER.spots(&text[at..text.floor_char_boundary(at + MAX_TOKEN_BYTES)]);
        spots.first().is_some_and(|spot| spot.range.start == 0)
    };
    let mut pairs = (1..).zip(text.as_bytes().windows(2));
    pairs.any(|(at, pair)| pair[0].is_ascii_alphanumeric() && pair[1].is_ascii_uppercase() && opens_token(at))
}

pub fn restored(text: &str) -> String {
    splice(text, &Restorer.text(text, &Place::default()))
}

impl Visitor for Restorer {
    fn text(&mut self, text: &str, _: &Place<'_>) -> Vec<Edit> {
        SPOTTER.spots(text).iter().map(|spot| Edit::new(spot.range.clone(), spot.dress(AWKWARD))).collect()
    }

    fn undecided_from(&self, text: &str) -> usize {
        SPOTTER.undecided_from(text)
    }
}
