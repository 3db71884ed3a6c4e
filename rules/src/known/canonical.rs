//! The form that all spellings of a value share.

use foldhash::HashMap;
use maskgate_vocab::{Kind, WordKey};
use smallvec::SmallVec;

use super::phone;
use crate::text::{plain, scan::kept, words::is_word_byte};

/// A value's letters and digits, folded and in lower case. It is as personal as the value.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Canonical(SmallVec<u8, 32>);

/// Numbers each distinct form once.
#[derive(Default)]
pub(crate) struct Forms {
    pub(crate) list: Vec<Canonical>,
    numbers: HashMap<Canonical, usize>,
}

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
            let form = Self::of_plain(&form);
            if !forms.contains(&form) {
                forms.push(form);
            }
        }
        forms
    }

    /// Every form that a mask of a registered value may be filed under, however unlikely.
    pub fn possible_forms(kind: Kind, value: &str) -> Vec<Self> {
        let abroad = if kind == "phone" { phone::with_every_country_code(value) } else { Vec::new() };
        Self::forms(kind, value)
            .into_iter()
            .chain(abroad.into_iter().map(|form| Self::of_plain(&form)))
            .collect()
    }

    pub(crate) fn of_plain(text: &str) -> Self {
        Self(kept(text.as_bytes(), |byte| (byte.to_ascii_lowercase(), is_word_byte(byte)))[..].into())
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn contains(&self, other: &Self) -> bool {
        memchr::memmem::find(&self.0, &other.0).is_some()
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
        self.0.iter().all(u8::is_ascii_digit)
    }

    fn is_common_word(&self) -> bool {
        let is_common = |key: WordKey| key.traits().is_common() || key.is_namesake();
        self.0.len() <= 16 && !self.0.iter().any(u8::is_ascii_digit) && is_common(WordKey::of(&self.0))
    }
}

impl Forms {
    pub(crate) fn number(&mut self, form: Canonical) -> usize {
        *self.numbers.entry(form).or_insert_with_key(|form| {
            self.list.push(form.clone());
            self.list.len() - 1
        })
    }
}
