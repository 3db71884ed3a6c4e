//! The codes that say how a cell shows its number.

use compact_str::CompactString;

/// Fewer digits in a row are an amount.
const MIN_DIGITS: usize = 5;
const MAX_PATTERN_BYTES: usize = 32;

#[derive(Clone, Default)]
pub(super) enum NumberFormat {
    #[default]
    Plain,
    Date,
    /// Groups of digits, as in `(###) ###-####`. Only so does a number look like a phone number or an id.
    Digits(CompactString),
}

impl NumberFormat {
    pub(super) fn of(code: &str) -> Self {
        let code = html_escape::decode_html_entities(code).to_ascii_lowercase().replace(['\\', '"'], "");
        if ["yy", "dd", "mmm", "m/d", "d/m"].iter().any(|sign| code.contains(sign)) {
            return Self::Date;
        }
        // The section without a condition is for the longest numbers.
        let section = code.split(';').find(|section| !section.starts_with("[<")).unwrap_or_default();
        let pattern = section.rsplit(']').next().unwrap_or_default();
        let is_digits = pattern.len() <= MAX_PATTERN_BYTES && pattern.chars().all(|c| "0# ()-+/".contains(c))
            && pattern.matches(['0', '#']).count() >= MIN_DIGITS
            // Spaces alone may only set thousands apart.
            && (pattern.contains('-') || !pattern.contains('#'));
        if is_digits { Self::Digits(pattern.into()) } else { Self::Plain }
    }

    pub(super) fn built_in(id: &str) -> Self {
        if matches!(id.parse(), Ok(14..=17 | 22 | 27..=31 | 36 | 50..=58_u8)) {
            Self::Date
        } else {
            Self::Plain
        }
    }

    /// Fills a pattern from the right, if there is one and `number` is whole.
    pub(super) fn group(&self, number: CompactString) -> CompactString {
        let Self::Digits(pattern) = self else { return number };
        if !number.bytes().all(|byte| byte.is_ascii_digit()) {
            return number;
        }
        let mut digits = number.chars().rev();
        let fill = |place| match place {
            '0' => digits.next().or(Some('0')),
            '#' => digits.next(),
            _ => Some(place),
        };
        let filled: CompactString = pattern.chars().rev().filter_map(fill).collect();
        let shown: CompactString = digits.rev().chain(filled.chars().rev()).collect();
        shown.trim_start_matches("()").trim().into()
    }
}

/// `code` with line breaks over its placeholders, which are nobody's number.
pub(super) fn without_placeholders(code: &str) -> String {
    let mut is_quoted = false;
    let blanked = code.chars().map(|character| {
        is_quoted ^= character == '"';
        if !is_quoted && (character.is_ascii_digit() || character == '#') { '\n' } else { character }
    });
    blanked.collect()
}
