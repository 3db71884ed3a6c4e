//! Which rules a field's name calls for.

use smallvec::SmallVec;

use super::phrases::Phrases;
use crate::text::words::is_word_byte;

pub(super) struct Labels(Phrases<Label>);

struct Label {
    rule: usize,
    /// Written `^name`: it must be all of the name, so that `file_name` is not meant.
    is_whole: bool,
    /// Written in capitals: it must stand in capitals.
    is_upper: bool,
}

impl Labels {
    pub(super) fn new<'a>(labels: impl Iterator<Item = (&'a str, usize)>) -> Self {
        let label = |(text, rule): (&'a str, usize)| {
            let is_upper = text.contains(|c: char| c.is_ascii_uppercase());
            (text, Label { rule, is_whole: text.starts_with('^'), is_upper })
        };
        Self(labels.map(label).collect())
    }

    /// The rules with a label that `name` ends in. A number or bracket after it, as in `phone[2]`, is
    /// ignored.
    pub(super) fn ending(&self, name: &[u8]) -> SmallVec<usize, 4> {
        let trailing = name
            .iter()
            .rev()
            .take(4)
            .take_while(|byte| matches!(byte, b'0'..=b'9' | b'[' | b']' | b'_' | b' ' | b'.' | b'#'));
        let name = &name[..name.len() - trailing.count()];
        let fits = |(start, label): &(usize, &Label)| {
            (!label.is_whole || opens_name(&name[..*start]))
                && (!label.is_upper || !name[*start..].iter().any(u8::is_ascii_lowercase))
        };
        let mut rules: SmallVec<_, _> =
            self.0.ending(name).filter(fits).map(|(_, label)| label.rule).collect();
        rules.dedup();
        rules
    }
}

/// Whether a name that follows `before` has no word that qualifies it.
fn opens_name(before: &[u8]) -> bool {
    match *before {
        [.., byte, b' ' | b'_' | b'-' | b'.'] | [.., byte] => !is_word_byte(byte) || byte.is_ascii_digit(),
        [] => true,
    }
}
