//! Which sensitive topics some texts bring up.

mod terms;

use std::{cmp::Reverse, ops::Range};

use maskgate_vocab::{Cue, Kind, Topic, Topics};

pub(crate) use self::terms::{MAX_WORDS, Term, Terms};
use crate::{Finding, Texts, text::words};

pub(crate) const TOPIC_RULE: &str = "topic";
const PERSONS: [&str; 3] = ["my", "his", "her"];
const GROUPS: [&str; 2] = ["our", "their"];
const HAVING: [&str; 3] = ["has", "have", "had"];
/// "Give her the address" says nothing of hers.
const ARTICLES: [&str; 3] = ["a", "an", "the"];
/// After these, `'s` is a verb.
const CONTRACTED: [&str; 6] = ["it", "that", "what", "there", "here", "let"];
/// How many words before a term its owner may stand, as in "my youngest daughter".
const OWNER_REACH: usize = 2;

/// What an inspection does about topics.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Heed {
    Ignore,
    Recognise,
    /// Their terms are findings too, whoever's they are.
    Mask,
}

/// The topics of `findings` and of the terms among `sighted`. To mask, it adds findings for both.
pub(crate) fn recognise(
    heed: Heed,
    texts: &Texts,
    sighted: &[(Range<usize>, &Term)],
    findings: &mut Vec<Finding>,
) -> Topics {
    if heed == Heed::Ignore {
        return Topics::default();
    }
    let terms = standing_in(texts, sighted);
    let counts =
        |(range, term): &&(Range<usize>, &Term)| has_owner(texts.as_str().as_bytes(), range.start, term.cue);
    let found = findings.iter().filter_map(|finding| Topic::of_finding(finding.kind));
    let topics = terms.iter().filter(counts).map(|(_, term)| term.topic).chain(found).collect();
    if heed == Heed::Mask {
        let of_health = findings.iter().filter(|one| Topic::of_finding(one.kind) == Some(Topic::Health));
        let ranges = of_health.map(|one| one.range.clone()).chain(terms.into_iter().map(|(range, _)| range));
        let added: Vec<_> =
            ranges.map(|range| Finding::new(range, Kind::topic(), TOPIC_RULE.into())).collect();
        findings.extend(added);
    }
    topics
}

/// The terms that are written as prose, and lie in no harmless phrase.
fn standing_in<'t>(texts: &Texts, sighted: &[(Range<usize>, &'t Term)]) -> Vec<(Range<usize>, &'t Term)> {
    let mut terms: Vec<_> = sighted.iter().filter(|(range, _)| is_prose(texts, range)).cloned().collect();
    terms.sort_by_key(|(range, _)| (range.start, Reverse(range.end)));
    let mut harmless_until = 0;
    terms.retain(|(range, term)| {
        if term.cue == Cue::Harmless {
            harmless_until = range.end.max(harmless_until);
        }
        range.end > harmless_until
    });
    terms
}

/// `mortgage_rate`, `loans.mortgage()` and `/mortgage/` are code.
fn is_prose(texts: &Texts, range: &Range<usize>) -> bool {
    let (before, after) = (&texts.as_str()[..range.start], &texts.as_str()[range.end..]);
    let is_member = before.strip_suffix('.').is_some_and(|rest| rest.ends_with(char::is_alphanumeric));
    let has_member = after.strip_prefix('.').is_some_and(|rest| rest.starts_with(char::is_lowercase));
    let is_code = before.ends_with(['_', '/', '$', '<']) || after.starts_with(['_', '/', '(', '[', '=']);
    let text = texts.get(range);
    !(is_member || has_member || is_code || text.contains(['_', '.', '/', '(', ',', ':', ';', '=']))
        && texts.is_free_text(range.start)
}

/// Whether the term at `start` has the owner that its `cue` asks for.
fn has_owner(text: &[u8], start: usize, cue: Cue) -> bool {
    let before = |at: usize| {
        words::before(text, at).filter(|word| text[word.end..at].iter().all(|byte| b" -\n".contains(byte)))
    };
    let is_among = |word: &Range<usize>, list: &[&str]| {
        list.iter().any(|listed| text[word.clone()].eq_ignore_ascii_case(listed.as_bytes()))
    };
    let is_possessive = |word: &Range<usize>| {
        let is_contraction = || words::before(text, word.start).is_some_and(|of| is_among(&of, &CONTRACTED));
        text[word.clone()].ends_with("’s".as_bytes())
            || (is_among(word, &["s"]) && text[..word.start].ends_with(b"'") && !is_contraction())
    };
    let earlier = || std::iter::successors(before(start), |word| before(word.start));
    let near = || earlier().take(OWNER_REACH).take_while(|word| !is_among(word, &ARTICLES));
    match cue {
        Cue::Sure => true,
        Cue::Harmless => false,
        _ if near().any(|word| is_among(&word, &PERSONS)) => true,
        Cue::Owned => false,
        Cue::Personal => {
            near().any(|word| is_among(&word, &GROUPS) || is_possessive(&word))
                || earlier().take(OWNER_REACH + 1).any(|word| is_among(&word, &HAVING))
        }
    }
}
