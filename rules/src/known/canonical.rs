//! The form that all spellings of a value share.

use compact_str::CompactString;
use maskgate_vocab::{Kind, WordKey};
use smallvec::{SmallVec, smallvec};

use super::phone;
use crate::text::{plain, words::is_word_byte};

/// A value's letters and digits, folded and in lower case. It is as personal as the value.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Canonical(CompactString);

/// How far a known value is looked for. A common word or short number would turn up in unrelated text.
/// The store keeps these numbers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// Too short to tell from noise, or too long to look for.
    Nowhere = 0,
    /// In the same request, and under the same named subject or conversation.
    Near = 1,
    Everywhere = 2,
}

impl Canonical {
    /// The longest value that is looked for, in bytes of its letters and digits.
    pub const MAX_BYTES: usize = 4096;

    pub fn of(value: &str) -> Self {
        Self::of_plain(&plain(value))
    }

    /// The usual forms of a registered value: for a phone, national and international.
    pub fn forms(kind: Kind, value: &str) -> Vec<Self> {
        let mut forms = vec![Self::of(value)];
        for form in if kind == "phone" { phone::forms(value) } else { Vec::new() } {
            let form = Self(form.into());
            if !forms.contains(&form) {
                forms.push(form);
            }
        }
        forms
    }

    /// Every form that a mask of a registered value may be filed under, however unlikely.
    pub fn possible_forms(kind: Kind, value: &str) -> Vec<Self> {
        let abroad = if kind == "phone" { phone::with_every_country_code(value) } else { Vec::new() };
        Self::forms(kind, value).into_iter().chain(abroad.into_iter().map(|form| Self(form.into()))).collect()
    }

    pub(crate) fn of_plain(text: &str) -> Self {
        let mut kept: SmallVec<[u8; 64]> = smallvec![0; text.len()];
        let (bytes, mut length) = (&mut kept[..], 0);
        for byte in text.bytes() {
            bytes[length] = byte.to_ascii_lowercase();
            length += usize::from(is_word_byte(byte));
        }
        // Only whole characters were dropped, so this is still text.
        Self(str::from_utf8(&bytes[..length]).unwrap_or_default().into())
    }

    pub fn as_bytes(&self) -> &[u8] {
        self.0.as_bytes()
    }

    pub fn contains(&self, other: &Self) -> bool {
        self.0.contains(other.0.as_str())
    }

    pub fn reach(&self) -> Reach {
        let is_number = self.is_number();
        match self.0.len() {
            0..=1 => Reach::Nowhere,
            2 if is_number => Reach::Nowhere,
            2..=3 => Reach::Near,
            4..=6 if is_number => Reach::Near,
            length if length > Self::MAX_BYTES => Reach::Nowhere,
            _ if self.is_common_word() => Reach::Near,
            _ => Reach::Everywhere,
        }
    }

    pub(super) fn is_number(&self) -> bool {
        self.0.bytes().all(|byte| byte.is_ascii_digit())
    }

    fn is_common_word(&self) -> bool {
        let is_common = |key: WordKey| key.traits().is_common() || key.is_namesake();
        self.0.len() <= 16
            && !self.0.bytes().any(|byte| byte.is_ascii_digit())
            && is_common(WordKey::of(&self.0))
    }
}
