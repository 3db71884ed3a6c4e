//! The detectors, the views of text that they read, and the masks of what they find. The first line is a label.

use std::{collections::HashMap, sync::LazyLock};

use maskgate_rules::{
    Canonical, Decision, Filter, Findings, Heed, Known, KnownValues, MaskKey, Permit, Persona, Rules, Source,
    Spot, Texts, starts_anew, undecided_value,
};
use maskgate_schemas::Action;
use maskgate_vocab::Kind;
use maskgate_wire::{Edit, splice};

use crate::spot::SPOTTER;

const TERM: &str = "Amber Falcon";

static RULES: LazyLock<Rules> = LazyLock::new(|| {
    let term = Known { kind: "account".parse().unwrap(), value: TERM.into(), source: Source::Term };
    Rules::new(KnownValues::from_iter([term]), &Vec::from_iter(Kind::built_in()), Vec::new()).unwrap()
});

pub fn check(input: &[u8]) {
    let Some((label, Ok(text))) = crate::first_line(input).map(|(label, text)| (label, str::from_utf8(text)))
    else {
        return;
    };
    let (key, decision) = (MaskKey::new(&[7; 32]), decide(find(label, text), Action::Token));
    let (mut edits, mut values) = (Vec::new(), HashMap::new());
    for replacement in decision.replacements() {
        let (kind, value) = (replacement.kind, decision.value(replacement));
        let id = key.token_id(kind, value);
        edits.push(Edit::new(replacement.range.clone(), decision.mask(replacement, id, None)));
        values.insert(id, value);
        assert!(key.aliases(kind, value, None).take(2).all(|alias| alias.text.reveal() != value));
    }
    let masked = splice(text, &edits);
    assert!(!masked.contains(&format!(" {TERM} ")), "{masked:?}");
    let restore = |spot: &Spot| Some(Edit::new(spot.range.clone(), spot.dress(values.get(&spot.id)?)));
    assert_eq!(splice(&masked, &Vec::from_iter(SPOTTER.spots(&masked).iter().filter_map(restore))), text);

    if !edits.is_empty() {
        let less = decide(find(label, text), Action::Generalize);
        less.replacements().iter().for_each(|one| _ = less.mask(one, key.token_id(one.kind, ""), None));
    }
    check_cuts(text);
}

fn find(label: &str, text: &str) -> Findings {
    let mut texts = Texts::default();
    texts.push_value(text, label, None);
    let findings =
        RULES.inspect(texts).heeding_topics(Heed::Mask).sight(&[], &Filter::with_capacity(0)).resolve(&[]);
    for finding in findings.outermost() {
        assert!(text.get(finding.range.clone()).is_some_and(|value| !value.is_empty()), "{}", finding.rule);
    }
    findings
}

fn decide(findings: Findings, action: Action) -> Decision {
    findings.decide(&Persona::uniform(action), &Permit::for_nobody()).ok().unwrap()
}

/// A stream is cut where these say.
fn check_cuts(text: &str) {
    let filter = Filter::with_capacity(1);
    filter.insert(&Canonical::of(TERM));
    assert!(text.is_char_boundary(undecided_value(text, &[&filter])));
    assert!(text.is_char_boundary(RULES.undecided_finding(text, &[&filter])));
    let (before, piece) = text.split_at(text.floor_char_boundary(text.len() / 2));
    starts_anew(before, piece, &[&filter]);
}
