//! What is known of half a million words: whether each is a name, a town or a common word.
//!
//! `lexicon.bin` is a hash table with linear probing that is searched in place, so it costs nothing at
//! start-up. A slot is a little-endian `u64`: the low 24 bits of a word's hash above 40 bits of traits.
//! `rules/train/lexicon.py` builds it, and `NOTICE` gives the sources.

use std::sync::LazyLock;

use foldhash::HashSet;

static SLOTS: &[[u8; 8]] = include_bytes!("../lexicon.bin").as_chunks().0;
static NAMESAKES: LazyLock<HashSet<WordKey>> =
    LazyLock::new(|| include_str!("../namesakes.txt").lines().map(WordKey::of).collect());

const TRAIT_BITS: u32 = 40;
const KEY_BYTES: usize = 16;
const CASE_BITS: u128 = u128::from_le_bytes([0x20; KEY_BYTES]);
/// The bits that a word of each length fills.
const FILLED: [u128; KEY_BYTES + 1] = {
    let (mut masks, mut length) = ([0; KEY_BYTES + 1], 1);
    while length <= KEY_BYTES {
        masks[length] = masks[length - 1] << 8 | 0xff;
        length += 1;
    }
    masks
};

/// The first 16 bytes of a folded word, in lower case.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct WordKey(u128);

/// What the lexicon says of a word. Every trait of an unlisted word is zero.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Traits(u64);

impl WordKey {
    pub fn of(word: impl AsRef<[u8]>) -> Self {
        let (word, mut bytes) = (word.as_ref(), [0; KEY_BYTES]);
        let length = word.len().min(KEY_BYTES);
        bytes[..length].copy_from_slice(&word[..length]);
        Self::opening(bytes, length)
    }

    /// The key of the first `length` of `bytes`. Reading past the word spares a loop.
    #[inline]
    pub fn opening(bytes: [u8; KEY_BYTES], length: usize) -> Self {
        Self((u128::from_le_bytes(bytes) | CASE_BITS) & FILLED[length.min(KEY_BYTES)])
    }

    /// As [`Self::opening`] but quicker, and right only for a word of fewer than 16 small letters.
    #[inline]
    pub fn of_simple(bytes: &[u8; KEY_BYTES], length: usize) -> Self {
        Self(u128::from_le_bytes(*bytes) & FILLED[length % KEY_BYTES])
    }

    #[inline]
    pub fn digest(self) -> u64 {
        let (low, high) =
            (self.0 as u64 ^ 0x243f_6a88_85a3_08d3, (self.0 >> 64) as u64 ^ 0x9e37_79b9_7f4a_7c15);
        let product = u128::from(low) * u128::from(high);
        (product >> 64) as u64 ^ product as u64
    }

    #[inline]
    pub fn traits(self) -> Traits {
        let digest = self.digest();
        let mut slot = (((digest >> 32) * SLOTS.len() as u64) >> 32) as usize;
        loop {
            let entry = u64::from_le_bytes(SLOTS[slot]);
            if entry == 0 || (entry ^ digest << TRAIT_BITS) >> TRAIT_BITS == 0 {
                return Traits(entry);
            }
            slot = if slot + 1 == SLOTS.len() { 0 } else { slot + 1 };
        }
    }

    /// Whether the word by itself more often names software than a person, as Claude and Jenkins do.
    pub fn is_namesake(self) -> bool {
        NAMESAKES.contains(&self)
    }
}

macro_rules! traits {
    ($($(#[$doc:meta])* $name:ident: $bits:expr,)*) => {$(
        $(#[$doc])*
        #[inline]
        pub fn $name(self) -> u16 {
            (self.0 >> $bits.start) as u16 & ((1 << $bits.len()) - 1)
        }
    )*};
}

impl Traits {
    traits! {
        /// How common it is as a given name, up to 7.
        given: 0..3,
        /// How common it is as a family name, up to 3.
        family: 3..5,
        /// The size of the largest town or region of this name, up to 3.
        town: 5..7,
        /// Bit 0: in the English dictionary. Bit 1: a common word of German, French or Spanish.
        dictionaries: 7..9,
        /// How common it is in English text, up to 7.
        frequency: 9..12,
        /// How often it has a capital, from 1 to 7. At 4 it has one half the time.
        capitals: 12..15,
        /// 1 if it is mostly written all in capitals.
        acronym: 15..16,
        /// How likely its capitalised form is to name a person, from 1 to 15.
        person: 16..20,
        /// The same for a place, up to 7.
        place: 20..23,
        /// The same for an organisation, a product or a work, up to 7.
        organisation: 23..26,
        /// How likely its lower-case form is to name a person, from 1 to 7.
        lower_person: 26..29,
        /// 1, 2 or 3 for a word that marks a text as German, French or Spanish.
        language: 29..31,
        /// Words of like meaning share a cluster, from 1 to 511.
        cluster: 31..40,
    }

    /// Each listed word's traits, with the low 24 bits of its [`WordKey::digest`].
    pub fn all() -> impl Iterator<Item = (u64, Self)> {
        SLOTS.iter().map(|&slot| u64::from_le_bytes(slot)).map(|entry| (entry >> TRAIT_BITS, Self(entry)))
    }

    pub fn is_english(self) -> bool {
        self.dictionaries() & 1 != 0
    }

    pub fn is_foreign(self) -> bool {
        self.dictionaries() & 2 != 0
    }

    pub fn is_listed_name(self) -> bool {
        self.given() > 0 || self.family() > 0
    }

    /// Whether it turns up in text that is about nobody, even if it is a name too.
    pub fn is_common(self) -> bool {
        self.is_english()
            || (self.is_foreign() && self.person() < 12)
            || (self.frequency() >= 3 && self.person() < 8)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_builder_and_the_reader_agree_on_the_format() {
        let of = |word| WordKey::of(word).traits();
        assert!(of("will").is_english() && of("Will").given() > 3 && of("will").frequency() == 7);
        assert!(of("SMITH").family() == 3 && of("jennifer").person() > 12 && of("jennifer").capitals() > 4);
        assert!(of("berlin").town() == 3 && of("berlin").place() > 4 && of("nasa").acronym() == 1);
        assert!(of("rechnung").is_foreign() && of("nicht").language() == 1);
        assert!(of("monday").cluster() == of("tuesday").cluster() && of("monday").cluster() > 0);
        assert!(!of("zebediah").is_common() && of("qzxqzxqzx").0 == 0);
    }

    #[test]
    fn a_key_ignores_what_follows_the_word() {
        assert!(WordKey::opening(*b"Anna and a tail.", 4) == WordKey::of("anna"));
    }
}
