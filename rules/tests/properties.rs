//! What holds for every input.

use std::time::Duration;

use maskgate_rules::{Canonical, Filter, Findings, KnownValues, Rules, Texts};
use proptest::{prelude::*, sample::select, test_runner::RngSeed};
use rustix::time::{ClockId, clock_gettime};

/// Pieces that each wake a detector, or half of one.
const PIECES: [&str; 44] = [
    "Anna ", "Smith", "anna ", " van ", "O'", "J. ", "12 ", "1", "4111 ", "+4", "(0", "Main St", ", ",
    "rue ", "75002 ", "\n", "\0", "\"", "'", "-", ".", "_12", "@", "a.", "=", ": ", "<dob>", "</", "name",
    "password", "zip,", "phone ", "eyJ-", "sk-", "DE89", "://a:", "%41", "\\n", "&amp;", "é", "\u{200b}",
    "田", "１", "asthma ",
];

fn find(texts: Texts) -> Findings {
    #[expect(clippy::unwrap_used, reason = "this is a test")]
    let rules = Rules::new(KnownValues::from_iter([]), &[], Vec::new()).unwrap();
    rules.inspect(texts).sight(&[], &Filter::with_capacity(0)).resolve(&[])
}

fn text() -> impl Strategy<Value = String> {
    prop::collection::vec(select(&PIECES[..]), 0..40).prop_map(|pieces| pieces.concat())
}

fn fastest(work: impl Fn()) -> Duration {
    let cpu_time = || Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap_or_default();
    let once = |_| {
        let start = cpu_time();
        work();
        cpu_time() - start
    };
    (0..3).map(once).min().unwrap_or_default()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 3000, ..Default::default() })]

    #[test]
    fn a_finding_is_whole_characters_of_one_piece(first in text(), second in text()) {
        let mut texts = Texts::of(&first);
        texts.push_value(&second, "last_name", None);
        let all = format!("{first}\0{second}");
        for finding in find(texts).outermost() {
            prop_assert!(all.get(finding.range.clone()).is_some_and(|value| !value.is_empty()));
            prop_assert!(!finding.range.contains(&first.len()));
        }
    }
}

#[test]
fn nothing_is_guessed_among_names() {
    let text = "Ask Maria Gonzalez, 12 Main Street, dob: 1990-01-02";
    let mut names = Texts::default();
    names.push_name(text);
    assert_eq!((find(Texts::of(text)).outermost().count(), find(names).outermost().count()), (3, 0));
}

/// Sixteen times the text would take 256 times as long if time were quadratic.
#[test]
fn time_is_linear_on_repetitive_text() {
    let pairs =
        PIECES.iter().zip(PIECES.iter().cycle().skip(7)).map(|(first, second)| [*first, second].concat());
    let more =
        ["password=", "zip: \"", "name: Anna ", "1 A ", "-----BEGIN PRIVATE KEY-----", "zip,dob\n", "a@a.aa"];
    for piece in PIECES.into_iter().chain(more).map(String::from).chain(pairs) {
        let time = |bytes: usize| fastest(|| _ = find(Texts::of(&piece.repeat(bytes / piece.len()))));
        let (short, long) = (time(1 << 11), time(1 << 15));
        assert!(long < short * 64 + Duration::from_millis(20), "{piece:?} takes {short:?}, then {long:?}");
    }
}

#[test]
fn a_million_known_values_cost_little_more_than_a_thousand() {
    let rules = Rules::new(KnownValues::from_iter([]), &[], Vec::new()).unwrap();
    let text = "We wrote to CUSTOMER 7 mail about the parcel that was late. ".repeat(2000);
    let [few, many] = [1000, 1_000_000].map(|count| {
        let stored = Filter::with_capacity(count);
        (0..count).for_each(|number| stored.insert(&Canonical::of(&format!("customer{number}mail"))));
        fastest(|| {
            assert!(
                rules
                    .inspect(Texts::of(&text))
                    .sight(&[], &stored)
                    .forms()
                    .contains(&Canonical::of("customer7mail"))
            )
        })
    });
    assert!(many < few * 3 + Duration::from_millis(20), "{few:?}, then {many:?}");
}

#[test]
fn a_known_value_is_sighted_at_any_length_and_however_it_is_spaced() {
    let rules = Rules::new(KnownValues::from_iter([]), &[], Vec::new()).unwrap();
    for value in (2..=18).map(|length| &"qxzjvkwbqzxvjwkqbz"[..length]) {
        let (stored, form) = (Filter::with_capacity(1), Canonical::of(value));
        stored.insert(&form);
        for (head, tail) in (0..value.len()).map(|at| value.split_at(at)) {
            for text in [format!("see {head} {tail}"), format!("{head}-{tail} is late")] {
                assert!(
                    rules.inspect(Texts::of(&text)).sight(&[], &stored).forms().contains(&form),
                    "{text}"
                );
            }
        }
    }
}
