//! Known values, and when a piece of text counts as one of them.

use std::ops::Range;

use foldhash::HashMap;
use maskgate_schemas::{Personal, Pseudonym};
use maskgate_vocab::{Kind, Spelling};

use super::{Canonical, Filter, Reach, phone};
use crate::{Texts, text::plain};

/// A value with more words than this has only its single words and lines as parts.
const MAX_WORDS_FOR_RUNS: usize = 12;

#[derive(Clone)]
pub struct Known {
    pub kind: Kind,
    pub value: Personal,
    pub source: Source,
}

#[derive(Clone, PartialEq, Eq)]
pub enum Source {
    /// From `terms.mask`.
    Term,
    /// From `terms.keep`: never a finding, whatever its kind.
    Keep,
    Registered(Pseudonym),
    /// Part of a registered value, such as a given name. It counts only where it fills a field.
    Part(Pseudonym),
    /// Masked in this exchange or an earlier one.
    Masked,
}

/// A set of known values that is small enough to hold in memory.
pub struct KnownValues {
    pub(crate) filter: Filter,
    by_form: HashMap<Canonical, Vec<Known>>,
}

impl KnownValues {
    pub(crate) fn get(&self, form: &Canonical) -> &[Known] {
        self.by_form.get(form).map_or(&[], Vec::as_slice)
    }

    /// The registered values among these, in any order.
    pub fn registered(&self) -> impl Iterator<Item = &Known> {
        let spelt = self.by_form.iter().flat_map(|(form, known)| known.iter().map(move |one| (form, one)));
        spelt
            .filter(|(form, one)| {
                matches!(one.source, Source::Registered(_)) && **form == Canonical::of(one.value.reveal())
            })
            .map(|(_, one)| one)
    }

    /// The parts of a name or an address that a form could ask for separately.
    pub fn parts_of(kind: Kind, value: &str) -> Vec<&str> {
        parts(kind, value)
    }

    /// A subject's own values, with the parts of their names and addresses.
    pub fn of_subject<'a>(owner: &Pseudonym, values: impl Iterator<Item = (Kind, &'a Personal)>) -> Self {
        let with_parts = values.flat_map(|(kind, value)| {
            let whole = Known { kind, value: value.clone(), source: Source::Registered(owner.clone()) };
            let part =
                move |part: &str| Known { kind, value: part.into(), source: Source::Part(owner.clone()) };
            std::iter::once(whole).chain(parts(kind, value.reveal()).into_iter().map(part))
        });
        with_parts.collect()
    }
}

impl FromIterator<Known> for KnownValues {
    fn from_iter<I: IntoIterator<Item = Known>>(values: I) -> Self {
        let mut by_form: HashMap<Canonical, Vec<Known>> = HashMap::default();
        for known in values {
            for form in Canonical::forms(known.kind, known.value.reveal()) {
                by_form.entry(form).or_default().push(known.clone());
            }
        }
        let filter = Filter::with_capacity(by_form.len());
        for (form, known) in by_form.iter().filter(|(form, _)| form.reach() != Reach::Nowhere) {
            match known.iter().all(|one| one.source == Source::Masked) {
                true => filter.insert(form),
                false => filter.insert_marked(form),
            }
        }
        Self { filter, by_form }
    }
}

impl Known {
    /// A value that counts wherever one that was masked before would.
    pub fn masked(kind: Kind, value: Personal) -> Self {
        Self { kind, value, source: Source::Masked }
    }

    /// Where this value stands, given that the words at `range` have its letters and digits.
    pub(crate) fn locate(
        &self,
        texts: &Texts,
        range: Range<usize>,
        form: &Canonical,
    ) -> Option<Range<usize>> {
        let (value, range) = (self.value.reveal(), self.with_edges(texts.as_str(), range));
        let text = &texts.as_str()[range.clone()];
        let fills_field = || texts.is_whole_value(&range);
        let counts = match &self.source {
            Source::Keep => form.is_number() || spelt_alike(text, value),
            _ if self.kind.spelling() == Spelling::Exact && !spelt_alike(text, value) => false,
            _ if has_wide_gap(text) && !spelt_alike(text, value) => false,
            Source::Part(_) => fills_field() && (!form.is_number() || form.as_bytes().len() >= 4),
            Source::Term => true,
            _ if form.reach() == Reach::Everywhere => true,
            // "12.34" is not the PIN 1234, "will" is not Will, and a key named "type" is nobody's data.
            _ => {
                let is_lowered = text != value && !text.contains(char::is_uppercase);
                spelt_alike(text, value)
                    && (fills_field() || (!is_lowered && texts.field_at(range.start).is_some()))
            }
        };
        counts.then_some(range)
    }

    /// The subject who owns `text`, a value of `kind` with this one's letters and digits.
    pub(crate) fn owner_of(
        &self,
        kind: Kind,
        text: &str,
        fills_field: impl Fn() -> bool,
    ) -> Option<&Pseudonym> {
        let owner = match &self.source {
            Source::Registered(owner) => owner,
            Source::Part(owner) if fills_field() => owner,
            _ => return None,
        };
        let value = self.value.reveal();
        let is_same = match kind.spelling() {
            Spelling::Exact => spelt_alike(text, value),
            // Two numbers that both name a country must name the same one.
            Spelling::Digits
                if kind == "phone" && phone::is_international(text) && phone::is_international(value) =>
            {
                phone::forms(text) == phone::forms(value)
            }
            Spelling::Digits => true,
            Spelling::Words => digit_groups(&plain(text)).eq(digit_groups(&plain(value))),
        };
        (kind == self.kind && is_same).then_some(owner)
    }

    /// Widens `range` over the punctuation that the value starts or ends with, where the text has it too.
    fn with_edges(&self, text: &str, range: Range<usize>) -> Range<usize> {
        let value = self.value.reveal().trim();
        let opening = &value[..value.len() - value.trim_start_matches(is_edge).len()];
        let closing = &value[value.trim_end_matches(is_edge).len()..];
        let openings = [opening, if text[range.clone()].contains(')') { "(" } else { "" }];
        let before =
            openings.iter().filter(|opening| text[..range.start].ends_with(*opening)).map(|o| o.len()).max();
        let after = if text[range.end..].starts_with(closing) { closing.len() } else { 0 };
        range.start - before.unwrap_or(0)..range.end + after
    }
}

/// Words this far apart are one value only if it is spelt that way.
fn has_wide_gap(text: &str) -> bool {
    plain(text).split(char::is_alphanumeric).any(|gap| gap.chars().filter(|c| !c.is_whitespace()).count() > 3)
}

fn is_edge(character: char) -> bool {
    !character.is_alphanumeric() && character != '\0'
}

/// Whether two values differ only in case, accents, spaces and the punctuation around them.
fn spelt_alike(a: &str, b: &str) -> bool {
    let spelling = |value: &str| {
        plain(value).trim_matches(is_edge).to_ascii_lowercase().replace(char::is_whitespace, "")
    };
    a == b || spelling(a) == spelling(b)
}

fn digit_groups(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_digit()).filter(|group| !group.is_empty())
}

/// The runs of whole words that a form could ask for separately.
fn parts(kind: Kind, value: &str) -> Vec<&str> {
    if kind != "person" && kind != "address" {
        return Vec::new();
    }
    let offset = |word: &str| word.as_ptr().addr() - value.as_ptr().addr();
    let words: Vec<&str> =
        value.split(|c: char| c.is_whitespace() || c == ',').filter(|word| !word.is_empty()).collect();
    let longest = if words.len() <= MAX_WORDS_FOR_RUNS { words.len().saturating_sub(1) } else { 1 };
    let runs = (1..=longest).flat_map(|count| words.windows(count)).filter_map(|run| {
        let (first, last) = run.first().zip(run.last())?;
        Some(&value[offset(first)..offset(last) + last.len()])
    });
    runs.chain(value.split([',', '\n']).map(str::trim).filter(|line| line.len() < value.len())).collect()
}
