//! Numbers that a line break cuts in two. The rules read the words around each such break again, without it.

use std::ops::Range;

use super::{Check, Detector, Hit, Search};
use crate::{Texts, text::View};

const KINDS: [&str; 3] = ["card", "phone", "national_id"];
/// How much of each line is read: half a number, and a cue before it.
const CONTEXT: usize = 72;
const MAX_INDENT: usize = 24;
const MIN_DIGITS: usize = 7;
/// A phone number with this many digits, not counting one of a country's code, needs none from the next line.
const WHOLE_PHONE: usize = 10;
const MAX_PHONE: usize = 13;

/// A break with digits on both sides.
struct Wrap {
    before: Range<usize>,
    after: Range<usize>,
}

/// The hits that cross a line break in `span`. `found` are those of the text as it stands.
pub(super) fn find<'d>(
    detector: &'d Detector,
    texts: &Texts,
    span: &Range<usize>,
    found: &[Hit<'_>],
) -> Vec<Hit<'d>> {
    let text = texts.as_str();
    let breaks = memchr::memchr_iter(b'\n', texts.get(span).as_bytes());
    let wraps: Vec<_> = breaks.filter_map(|at| Wrap::at(text, span.start + at)).collect();
    if wraps.is_empty() {
        return Vec::new();
    }
    // A break took the place of a space, or else cut a group of digits.
    let (mut joined, mut readings) = (Texts::default(), Vec::new());
    for (wrap, joint) in wraps.iter().flat_map(|wrap| [(wrap, " "), (wrap, "")]) {
        readings.push((joined.end(), wrap, joint));
        let label = texts.field_at(wrap.before.start).map_or("", |(_, label)| label);
        joined.push_value(
            &[&text[wrap.before.clone()], joint, &text[wrap.after.clone()]].concat(),
            label,
            None,
        );
    }
    let mut found: Vec<_> = found.iter().collect();
    found.sort_by_key(|hit| hit.range.start);

    let hits =
        Search::new(detector, &joined, &View::folded(joined.as_str(), joined.span())).run().hits.into_iter();
    let crossing = hits.filter(|hit| KINDS.contains(&hit.rule.kind.as_str())).filter_map(|hit| {
        let (start, wrap, joint) =
            readings[readings.partition_point(|&(start, ..)| start <= hit.range.start) - 1];
        let first = wrap.before.start + hit.range.start - start..wrap.before.end;
        let rest = hit.range.end.checked_sub(start + wrap.before.len() + joint.len())?;
        let second = wrap.after.start..wrap.after.start + rest;
        let is_one = !first.is_empty()
            && !second.is_empty()
            && !is_taken(&found, &hit, &first, &second)
            && (hit.rule.kind != "phone"
                || is_one_phone(&hit, &text[first.clone()], joint, &text[second.clone()]));
        is_one.then_some(Hit { rule: hit.rule, range: first.start..second.end })
    });
    // Of two rules that find one span, the earlier gives it its kind.
    let mut crossing: Vec<_> = crossing.collect();
    crossing.sort_by_key(|hit| std::ptr::from_ref(hit.rule));
    crossing
}

/// Whether the `first` part is a whole number with a check of its own, or the `second` opens a longer value.
fn is_taken(found: &[&Hit<'_>], hit: &Hit<'_>, first: &Range<usize>, second: &Range<usize>) -> bool {
    let starting = |start: usize| {
        found[found.partition_point(|other| other.range.start < start)..]
            .iter()
            .take_while(move |other| other.range.start == start)
    };
    starting(second.start).any(|other| other.range.end > second.end)
        || (hit.rule.kind != "phone" && starting(first.start).any(|other| other.rule.kind == hit.rule.kind))
}

/// Phone numbers have no checksum and many lengths, so nearly any digits could go on with one.
fn is_one_phone(hit: &Hit<'_>, first: &str, joint: &str, second: &str) -> bool {
    let whole = WHOLE_PHONE + usize::from(first.contains('+'));
    let joined = [first, joint, second].concat();
    let groups = joined.split(|c: char| !c.is_ascii_digit()).filter(|group| !group.is_empty()).count();
    // With only its grouping to go by, two plain numbers are not enough.
    let is_guess =
        hit.rule.check == Check::NationalPhone && groups < 3 && !(groups == 2 && first.starts_with('0'));
    let is_short =
        digits(first) < whole || (digits(first) == whole && first.starts_with('0') && digits(second) == 1);
    is_short && digits(&joined) <= MAX_PHONE && !is_guess
}

impl Wrap {
    #[inline]
    fn at(text: &str, line_break: usize) -> Option<Self> {
        let is_indent = |byte: &&u8| matches!(byte, b' ' | b'\t' | b'>');
        let indent = text.as_bytes()[line_break + 1..].iter().take(MAX_INDENT).take_while(is_indent).count();
        let start = line_break + 1 + indent;
        matches!(text.as_bytes()[start..], [b'0'..=b'9', ..] | [b'(' | b'-', b'0'..=b'9', ..])
            .then(|| Self::between(text, line_break, start))?
    }

    fn between(text: &str, line_break: usize, start: usize) -> Option<Self> {
        let context = &text[text.ceil_char_boundary(line_break.saturating_sub(CONTEXT))..line_break];
        let (earlier, line) = context.split_at(context.rfind(['\n', '\0']).map_or(0, |at| at + 1));
        let (line_start, line) = (line_break - line.len(), line.trim_ascii_end());
        let (words, tail) = line.split_at(line.trim_end_matches(is_in_number).len());
        (digits(tail) > 0).then_some(())?;

        let next = text[start..text.floor_char_boundary(start + CONTEXT)].split(['\n', '\0']).next()?;
        let (head, rest) = next.split_at(next.len() - next.trim_start_matches(is_in_number).len());
        let is_column = words.is_empty()
            && earlier.ends_with('\n')
            && earlier.trim_ascii_end().ends_with(|c: char| c.is_ascii_digit());
        let is_cell = words.ends_with([',', ';', '|']) && !tail.starts_with(' ');
        // A line's number, a date, a time, a cell or an item of a list.
        let is_label = (!head.ends_with(' ') && rest.starts_with(['\t', '→', '|', ':']))
            || matches!(rest.as_bytes(), [b',', b'0'..=b'9', ..])
            || matches!(
                head.as_bytes(),
                [b'1' | b'2', b'9' | b'0', _, _, b'-' | b'/', _, _, b'-' | b'/', ..]
            )
            || matches!(head.as_bytes(), [_, b'.' | b')', b' ']);
        (digits(tail) + digits(head) >= MIN_DIGITS && !is_column && !is_cell && !is_label)
            .then_some(Self { before: line_start..line_start + line.len(), after: start..start + next.len() })
    }
}

fn is_in_number(character: char) -> bool {
    matches!(character, '0'..='9' | ' ' | '-' | '.' | '/' | '(' | ')' | '+' | '\u{a0}')
}

fn digits(text: &str) -> usize {
    text.bytes().filter(u8::is_ascii_digit).count()
}
