use maskgate_rules::{KnownValues, Rules};

#[test]
fn every_rule_does_what_its_examples_say() {
    let rules = Rules::new(KnownValues::from_iter([]), &[], Vec::new()).unwrap();
    let count = rules.run_examples().unwrap_or_else(|failures| panic!("{failures:#?}"));
    assert!(count > 400);
}
