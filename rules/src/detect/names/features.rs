//! What the network is told about a word. Each feature picks one row of its first layer.

use super::{Class, candidates::Word};
use crate::text::words::{bits, within};

pub const FEATURES: usize = 44;
pub const ROWS: usize = 1 << 14;
/// The first rows belong to one feature each. Words and affixes share the rest by their hashes.
const OWN_ROWS: usize = 1 << 12;
/// A rarer word is known only by its traits, so that the network learns names and not its training text.
const MIN_FREQUENCY: u16 = 4;

/// How many bytes on each side of a word show whether it stands in code.
const SURROUNDINGS: usize = 32;
/// Words further apart than this are not neighbours.
const MAX_GAP: usize = 24;

/// Flags among the marks of a gap: it has a space, and no neighbour lies beyond it.
const SPACE: u32 = 1 << 16;
pub(super) const EDGE: u32 = 1 << 17;

pub type Features = [u16; FEATURES];

struct Rows {
    features: Features,
    count: usize,
    next_row: u16,
}

/// The word to judge in the middle of its neighbours, and the marks between each two.
pub(super) struct Context<'a> {
    pub(super) words: [&'a Word; 5],
    pub(super) gaps: [u32; 4],
}

impl Context<'_> {
    pub(super) fn foreign_words(&self) -> usize {
        // "Allen" is a German word too.
        self.words.iter().filter(|word| word.traits.language() > 0 && word.traits.person() < 10).count()
    }
}

/// `previous` is the class of a word that this one would continue, and `listed` of one shortly before it.
pub(super) fn of(text: &[u8], context: &Context<'_>, previous: Class, listed: Class) -> Features {
    let [far_left, left, word, right, far_right] = context.words;
    let mut rows = Rows { features: [0; FEATURES], count: 0, next_row: 0 };
    rows.own(previous as u16 * 4 + listed as u16, 16);
    for gap in context.gaps {
        rows.shared(gap.into());
    }
    rows.own(context.foreign_words().min(2) as u16 * 4 + word.traits.dictionaries(), 12);
    rows.own(symbols_around(text, word.range.start), 8);
    rows.spelling(text, word);
    rows.near_word(left);
    rows.near_word(word);
    rows.near_word(right);
    rows.far_word(far_left);
    rows.far_word(far_right);
    debug_assert!(rows.count == FEATURES && usize::from(rows.next_row) <= OWN_ROWS);
    rows.features
}

impl Rows {
    #[inline(always)]
    fn spelling(&mut self, text: &[u8], word: &Word) {
        let (bytes, traits) = (&text[word.range.clone()], word.traits);
        // Affixes say something only about a word that the lexicon knows little of.
        let letters = |at: usize, count: usize| match text[at..].first_chunk() {
            Some(&letters) if traits.frequency() < 3 && bytes.len() >= 3 => {
                (u32::from_le_bytes(letters) | 0x20) << (32 - 8 * count)
            }
            _ => 0,
        };
        let ending = letters(word.range.end.saturating_sub(3), 3);
        self.shared(letters(word.range.start, 3).into());
        self.shared(ending.into());
        self.shared((ending >> 16).into());
        self.own(bytes.len().min(11) as u16 * 2 + traits.acronym(), 24);
        self.own(word.case as u16 * 8 + traits.lower_person(), 72);
        self.own(traits.given(), 8);
        self.own(traits.family() * 4 + traits.town(), 16);
    }

    #[inline(always)]
    fn near_word(&mut self, word: &Word) {
        let traits = word.traits;
        self.own(traits.place() * 8 + traits.organisation(), 64);
        self.own(traits.given() / 2 * 4 + traits.family(), 16);
        self.own(word.case as u16 * 8 + traits.capitals(), 72);
        self.own(traits.frequency() * 4 + traits.dictionaries(), 32);
        self.own(traits.language() * 4 + traits.town(), 16);
        self.far_word(word);
    }

    #[inline(always)]
    fn far_word(&mut self, word: &Word) {
        let traits = word.traits;
        let is_frequent = traits.frequency() >= MIN_FREQUENCY || traits.language() > 0;
        self.shared(if is_frequent { word.key.digest() } else { 0 });
        self.own(word.case as u16 * 16 + traits.person(), 144);
        self.own(traits.cluster(), 512);
    }

    /// A feature with `count` values, each of which has a row to itself.
    #[inline(always)]
    fn own(&mut self, value: u16, count: u16) {
        self.push(self.next_row + value);
        self.next_row += count;
    }

    #[inline(always)]
    fn shared(&mut self, value: u64) {
        let hash = (value ^ (self.count as u64) << 56).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
        self.push((OWN_ROWS as u64 + ((hash * (ROWS - OWN_ROWS) as u64) >> 32)) as u16);
    }

    #[inline(always)]
    fn push(&mut self, row: u16) {
        self.features[self.count] = row;
        self.count += 1;
    }
}

/// How much the text around `at` looks like code, from 0 to 7. Quotes, colons and braces do not count, since
/// names are at home in JSON.
fn symbols_around(text: &[u8], at: usize) -> u16 {
    let mut window = [0; 2 * SURROUNDINGS];
    match at.checked_sub(SURROUNDINGS).and_then(|start| text[start..].first_chunk()) {
        Some(whole) => window = *whole,
        None => {
            let part = &text[at.saturating_sub(SURROUNDINGS)..text.len().min(at + SURROUNDINGS)];
            window[SURROUNDINGS.saturating_sub(at)..][..part.len()].copy_from_slice(part);
        }
    }
    let symbols = bits(&window, |b| {
        within(b, b'(', b')') | within(b, b';', b'>') | within(b, b'_', b'`') | within(b, b'[', b'[')
    });
    let zeros = bits(&window, |b| within(b, 0, 0));
    // What lies beyond a zero is another piece.
    let (before, after) = ((zeros as u32).leading_zeros(), ((zeros >> 32) as u32).trailing_zeros());
    let own = symbols & u64::MAX << (32 - before) & u64::MAX >> (32 - after);
    own.count_ones().min(7) as u16
}

/// The two marks of `gap` that say most and whether it has a space, and whether it joins two words of one
/// piece. `is_leading` says that the gap is before the word to judge.
#[inline]
pub(super) fn marks(gap: &[u8], is_leading: bool) -> (u32, bool) {
    if gap == b" " {
        return (SPACE, true);
    }
    let near =
        if is_leading { &gap[gap.len().saturating_sub(MAX_GAP)..] } else { &gap[..gap.len().min(MAX_GAP)] };
    let mut pieces = near.split(|&byte| byte == 0);
    let own = if is_leading { pieces.next_back() } else { pieces.next() }.unwrap_or_default();
    let mut marks =
        own.iter().filter(|byte| !matches!(byte, b' ' | b'\r' | b'\t')).map(|&byte| u32::from(byte));
    let (first, last) = (marks.next().unwrap_or(0), marks.next_back().unwrap_or(0));
    let is_joined = own.len() == gap.len();
    ((u32::from(!is_joined) * EDGE) | (u32::from(own.contains(&b' ')) * SPACE) | first << 8 | last, is_joined)
}
