//! An extractive summary: the sentences that have the most of a text's frequent words, in their order.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};
use maskgate_schemas::Output;

pub const MAX_CHARS: usize = 600;
const MAX_SENTENCES: usize = 3;
const MAX_TOPICS: usize = 5;
/// Shorter words are mostly grammar, and so are these.
const MIN_WORD_CHARS: usize = 4;
const GRAMMAR: &str = "about after again also been before being both could dear does each from have hello here into just \
    many more most much only other over please regards same should some such than thank thanks that their them then there \
    these they this those very want were what when where which while will with would your yours";

/// `text` is masked already.
pub fn of(text: &str) -> Output {
    let (grammar, mut counts) =
        (HashSet::from_iter(GRAMMAR.split(' ')), HashMap::<String, (usize, usize)>::default());
    for (place, word) in words(text, &grammar).enumerate() {
        counts.entry(word).or_insert((0, place)).0 += 1;
    }
    let weight = |sentence: &str| {
        let distinct: HashSet<_> = words(sentence, &grammar).collect();
        let total: usize = distinct.iter().filter_map(|word| counts.get(word)).map(|(count, _)| count).sum();
        100 * total / (distinct.len() + 4)
    };
    let mut seen = HashSet::default();
    let mut ranked: Vec<_> = sentences(text).filter(|sentence| seen.insert(*sentence)).enumerate().collect();
    ranked.sort_by_cached_key(|(_, sentence)| Reverse(weight(sentence)));
    ranked.truncate(MAX_SENTENCES);
    ranked.sort_unstable();
    let share = MAX_CHARS / ranked.len().max(1) - 1;
    let summary = ranked.iter().map(|(_, sentence)| shortened(sentence, share)).collect::<Vec<_>>().join(" ");

    let mut topics = Vec::from_iter(counts);
    topics.sort_unstable_by_key(|&(_, (count, first))| (Reverse(count), first));
    Output::Summary { summary, topics: topics.into_iter().take(MAX_TOPICS).map(|(word, _)| word).collect() }
}

/// Leaves out tokens, which have an underscore.
fn words<'a>(text: &'a str, grammar: &'a HashSet<&str>) -> impl Iterator<Item = String> + 'a {
    let all = text.split(|c: char| !c.is_alphanumeric() && c != '_');
    all.filter(|word| word.chars().all(char::is_alphabetic) && word.chars().count() >= MIN_WORD_CHARS)
        .map(str::to_lowercase)
        .filter(|word| !grammar.contains(word.as_str()))
}

fn sentences(text: &str) -> impl Iterator<Item = &str> {
    let mut before = ' ';
    let ends = move |c: char| {
        let follows_stop = matches!(std::mem::replace(&mut before, c), '.' | '!' | '?');
        matches!(c, '\n' | '\u{3002}') || (follows_stop && c.is_whitespace())
    };
    text.split_inclusive(ends).map(str::trim).filter(|sentence| sentence.contains(char::is_alphanumeric))
}

/// It never ends inside a token.
fn shortened(sentence: &str, chars: usize) -> &str {
    let Some((end, _)) = sentence.char_indices().nth(chars) else { return sentence };
    let start = &sentence[..end];
    start[..start.rfind([' ', '[']).filter(|&at| at > 0).unwrap_or(end)].trim_end()
}
