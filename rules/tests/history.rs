//! Text that an agent sends again is judged as if it were new, whatever has become known since.

use std::{
    ops::Range,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    thread,
};

use maskgate_rules::{Canonical, Filter, Heed, Inspection, Known, KnownValues, Rules, Source, Texts};
use proptest::{prelude::*, sample::select, test_runner::RngSeed};

const PIECES: [&str; 16] = [
    "Ask Maria Gonzalez. ",
    "maria gonzalez ",
    "qt@example.test ",
    "QT%40example.test ",
    "call me on 2125550100, ",
    "212 555 0100 ",
    "zorblat ",
    "Zörb-Lat ",
    "my mortgage ",
    "5555 5555\n5555 4444 ",
    "\\n",
    "\n",
    "田",
    "and so on, ",
    "zip: 94110 ",
    "94110 ",
];
const LABELS: [&str; 2] = ["content", "user-agent"];

type Found = Vec<(Range<usize>, String, Option<String>)>;

#[expect(clippy::unwrap_used, reason = "this is a test")]
fn rules() -> Rules {
    Rules::new(KnownValues::from_iter([]), &[], Vec::new()).unwrap()
}

fn texts(turns: &[(String, &str)]) -> Texts {
    let mut texts = Texts::default();
    turns.iter().for_each(|(turn, label)| texts.push_value(turn, label, None));
    texts
}

/// With `known` for a store.
fn found(inspection: Inspection<'_>, filter: &Filter, known: &[Known]) -> (Found, Vec<String>) {
    let sightings = inspection.heeding_topics(Heed::Mask).sight(&[], filter);
    let recall = |form: &Canonical| -> Arc<[Known]> {
        known.iter().filter(|one| Canonical::of(one.value.reveal()) == *form).cloned().collect()
    };
    let recalled: Vec<_> = sightings.forms().iter().map(recall).collect();
    let findings = sightings.resolve(&recalled);
    let owner = |owner: &Option<_>| owner.as_ref().map(ToString::to_string);
    let all = findings.outermost().map(|one| (one.range.clone(), one.rule.to_string(), owner(&one.owner)));
    (all.collect(), findings.topics.iter().map(|topic| topic.to_string()).collect())
}

fn turn() -> impl Strategy<Value = (String, &'static str)> {
    let text = prop::collection::vec(select(&PIECES[..]), 0..8).prop_map(|pieces| pieces.concat());
    let padded = (text, select(&[0, 100][..])).prop_map(|(text, words)| text + &"and so on, ".repeat(words));
    (padded, select(&LABELS[..]))
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 300, ..Default::default() })]

    #[test]
    fn a_growing_history_is_found_as_if_it_were_new(turns in prop::collection::vec(turn(), 6)) {
        let (rules, filter, agent) = (rules(), Filter::with_capacity(0), "a".parse().unwrap());
        let owned = Source::Registered("sub_1".parse().unwrap());
        let news = [("person", "Zorblat", Source::Masked), ("email", "qt@example.test", Source::Masked), ("email", "qt@example.test", owned)];
        let mut known = Vec::new();
        for count in 1..=turns.len() {
            if let Some((kind, value, source)) = news.get(count / 2).filter(|_| count % 2 == 1) {
                let insert = if *source == Source::Masked { Filter::insert } else { Filter::insert_marked };
                insert(&filter, &Canonical::of(value));
                known.push(Known { kind: kind.parse().unwrap(), value: (*value).into(), source: source.clone() });
            }
            // The oldest turn goes, so the others move.
            let sent = || texts(&turns[count / 4..count]);
            let anew = found(rules.inspect(sent()), &filter, &known);
            prop_assert_eq!(found(rules.inspect_for(&agent, sent()), &filter, &known), anew);
        }
    }
}

#[test]
fn a_value_that_was_masked_before_gets_its_owner_once_it_is_registered() {
    let (rules, filter, form) = (rules(), Filter::with_capacity(0), Canonical::of("qt@example.test"));
    let source = Source::Registered("sub_1".parse().unwrap());
    let known = [Known { kind: "email".parse().unwrap(), value: "qt@example.test".into(), source }];
    filter.insert(&form);
    filter.insert_marked(&form);
    let (findings, _) = found(rules.inspect(Texts::of("to qt@example.test")), &filter, &known);
    assert_eq!(findings, [(3..18, "email".to_owned(), Some("sub_1".to_owned()))]);
}

/// Another exchange stores the value while this one's search is between the bare copy and the cued one.
#[test]
fn a_value_that_is_stored_during_the_search_is_found_in_all_its_copies() {
    const ROUNDS: usize = 100;
    let (rules, filter, round) = (rules(), Filter::with_capacity(0), AtomicUsize::new(0));
    let number = |round: usize| format!("21255{round:05}");
    filter.insert(&Canonical::of("zorblat"));
    thread::scope(|scope| {
        scope.spawn(|| {
            for next in 1..=ROUNDS {
                while round.load(SeqCst) < next {
                    thread::yield_now();
                }
                thread::sleep(std::time::Duration::from_micros(100));
                filter.insert(&Canonical::of(&number(next)));
            }
        });
        let counts = (1..=ROUNDS).map(|next| {
            let text = format!("so {0} {1} call me on {0}", number(next), "and so on, ".repeat(20_000));
            let inspection = rules.inspect(Texts::of(&text));
            round.store(next, SeqCst);
            found(inspection, &filter, &[]).0.len()
        });
        assert_eq!(counts.collect::<Vec<_>>(), [2; ROUNDS]);
    });
}
