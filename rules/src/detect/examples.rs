//! Holds a rule to its examples.

use super::Rule;
use crate::Finding;

#[derive(Debug, thiserror::Error)]
#[error("rule `{rule}` finds {found:?} in its example {example:?}, not {expected:?}")]
pub struct ExampleFailure {
    rule: String,
    example: String,
    expected: Vec<String>,
    found: Vec<String>,
}

impl Rule {
    /// The outcome of each example. `find` runs all detectors on a text.
    pub(crate) fn run_examples(
        &self,
        find: impl Fn(&str) -> Vec<Finding>,
    ) -> impl Iterator<Item = Result<(), ExampleFailure>> {
        self.examples.iter().map(move |example| {
            let example = expand(example);
            let expected: Vec<_> = example.split(['«', '»']).skip(1).step_by(2).map(String::from).collect();
            let text = example.replace(['«', '»'], "");
            let mut findings = find(&text);
            findings.retain(|finding| finding.rule == self.name);
            findings.sort_by_key(Finding::order);
            findings.dedup_by(|inner, outer| inner.range.end <= outer.range.end);
            let found: Vec<_> = findings.into_iter().map(|finding| text[finding.range].to_owned()).collect();
            if found == expected {
                return Ok(());
            }
            Err(ExampleFailure { rule: self.name.to_string(), example: text, expected, found })
        })
    }
}

/// Fills in an example's `…36` with that many letters and digits, `…H36` with hex digits, and `…U36` with
/// capitals and digits.
fn expand(example: &str) -> String {
    let mut pieces = example.split('…');
    let start = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(start, |mut text, piece| {
        let (alphabet, piece) = match piece.split_at_checked(1) {
            Some(("H", rest)) => ("3f9a0c7e1b5d8", rest),
            Some(("U", rest)) => ("Q7WM2XK3RB4TZ", rest),
            _ => ("q7Wm2Xk9Rb4Tz", piece),
        };
        let rest = piece.trim_start_matches(|c: char| c.is_ascii_digit());
        let length: u16 = piece[..piece.len() - rest.len()].parse().unwrap_or(0);
        text.extend(alphabet.chars().cycle().take(length.into()));
        text + rest
    })
}
