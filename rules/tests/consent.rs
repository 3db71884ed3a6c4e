//! The decision table, and what masks must never give away.

#![expect(clippy::unwrap_used, reason = "a test's helpers fail by panicking")]

use jiff::{SignedDuration, Timestamp};
use maskgate_rules::{
    Consent, Denial, Filter, Known, KnownValues, MaskKey, Persona, Rules, Source, Subject, Texts, Withheld,
};
use maskgate_schemas::{Action, GrantTerms, Personal};
use maskgate_vocab::Kind;
use proptest::{prelude::*, sample::select, test_runner::RngSeed};

const NOW: Timestamp = Timestamp::UNIX_EPOCH;
const CARD: &str = "5555 5555 5555 4444";

#[derive(Debug, Clone, Copy, PartialEq)]
enum Granted {
    Nothing,
    ToRecipient,
    ToRole,
    OtherKind,
    OtherPurpose,
    OtherRecipient,
    Expired,
    NotYet,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Named {
    Nobody,
    Stranger,
    Owner,
    AnotherSubject,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Sent {
    Value,
    Mask,
    MaskToItsSource,
}

/// One row of the table.
#[derive(Debug, Clone, Copy)]
struct Case {
    action: Action,
    is_secret: bool,
    sent: Sent,
    named: Named,
    granted: Granted,
    required: bool,
    accepted: bool,
    needed: bool,
    basis: bool,
}

#[derive(Debug, PartialEq)]
enum Outcome {
    Leaves(Action),
    Blocked,
    NoSubject,
    Asks,
    Unregistered,
}

impl Case {
    /// The rules as docs/consent.md gives them.
    fn expected(self) -> Outcome {
        let is_registered = matches!(self.named, Named::Owner | Named::AnotherSubject);
        let covers =
            is_registered && (self.basis || matches!(self.granted, Granted::ToRecipient | Granted::ToRole));
        let admits = covers || (is_registered && self.granted == Granted::OtherKind);
        let could_uncover = covers && self.accepted && !self.is_secret;
        let action = match self.action {
            Action::Block => Action::Block,
            _ if self.sent == Sent::MaskToItsSource || (could_uncover && self.named == Named::Owner) => {
                Action::Clear
            }
            Action::Alias if self.is_secret => Action::Token,
            Action::Generalize if self.is_secret => Action::Redact,
            action => action,
        };
        let asks = if self.named == Named::Nobody { Outcome::NoSubject } else { Outcome::Asks };
        match action {
            _ if self.required && !admits => asks,
            Action::Block => Outcome::Blocked,
            _ if action == Action::Clear || !self.needed => Outcome::Leaves(action),
            _ if could_uncover => Outcome::Unregistered,
            _ => asks,
        }
    }

    fn decided(self, rules: &Rules) -> Result<Outcome, Denial> {
        let (kind, consent, subject) = (self.kind(), self.consent(), self.subject());
        let permit = consent.admit(&consent.purposes[0], subject.as_ref(), NOW)?;
        let (mut texts, owner) = (Texts::default(), "owner".parse().unwrap());
        let text = if self.sent == Sent::Value { self.value() } else { "[CARD_000000000000]" };
        texts.push_value(text, "", (self.sent == Sent::Value).then_some(kind));
        let registered = KnownValues::from_iter([Known {
            kind,
            value: self.value().into(),
            source: Source::Registered(Clone::clone(&owner)),
        }]);
        let mut findings = rules.inspect(texts).sight(&[&registered], &Filter::with_capacity(0)).resolve(&[]);
        let is_returning = self.sent == Sent::MaskToItsSource;
        let mask = Withheld {
            range: 0..text.len(),
            kind,
            value: self.value().into(),
            owner: Some(owner),
            mask: text.into(),
            is_returning,
            is_number: false,
        };
        findings.translate((self.sent != Sent::Value).then_some(mask).into_iter().collect());

        let persona = Persona::built_in().unwrap()["assistant"].extended([(kind, self.action)]);
        let Ok(decision) = findings.decide(&persona, &permit) else { return Ok(Outcome::Blocked) };
        consent.check_needs(&decision, &permit)?;
        let token = MaskKey::new(&[0; 32]).token_id(kind, text);
        let left = decision.replacements().first().map_or(text.into(), |one| decision.mask(one, token, None));
        let action = decision.tallies()[0].action;
        assert_eq!(left == self.value(), action == Action::Clear, "{self:?}");
        Ok(Outcome::Leaves(action))
    }

    fn kind(self) -> Kind {
        if self.is_secret { "secret" } else { "card" }.parse().unwrap()
    }

    fn value(self) -> &'static str {
        if self.is_secret { "zq81xv77mm" } else { CARD }
    }

    fn consent(self) -> Consent {
        let kinds = |has: bool| has.then_some(self.kind()).into_iter().collect();
        Consent {
            recipient: "shop".parse().unwrap(),
            role: Some("seller".parse().unwrap()),
            purposes: vec!["payment".parse().unwrap()],
            required: self.required,
            accepts: kinds(self.accepted),
            needs: kinds(self.needed),
            basis: self.basis.then(|| "contract".parse().unwrap()),
        }
    }

    fn subject(self) -> Option<Subject> {
        let (hour, is) = (SignedDuration::from_hours(1), |granted| self.granted == granted);
        let grant = GrantTerms {
            facets: Vec::new(),
            expires_at: Some(if is(Granted::Expired) { NOW } else { NOW + hour * 2 }),
            granted_at: if is(Granted::NotYet) { NOW + hour } else { NOW - hour },
            granted_by: "subject".parse().unwrap(),
            id: "1".parse().unwrap(),
            kinds: vec![if is(Granted::OtherKind) { "email".parse().unwrap() } else { self.kind() }],
            purpose: if is(Granted::OtherPurpose) { "marketing" } else { "payment" }.parse().unwrap(),
            recipient: (!is(Granted::ToRole))
                .then(|| if is(Granted::OtherRecipient) { "other" } else { "shop" }.parse().unwrap()),
            role: is(Granted::ToRole).then(|| "seller".parse().unwrap()),
        };
        let is_registered = self.named != Named::Stranger;
        (self.named != Named::Nobody).then(|| Subject {
            pseudonym: if self.named == Named::Owner { "owner" } else { "other" }.parse().unwrap(),
            is_registered,
            values: KnownValues::from_iter([]),
            grants: (is_registered && !is(Granted::Nothing)).then_some(grant).into_iter().collect(),
        })
    }
}

#[test]
fn every_row_of_the_decision_table_holds() {
    use Granted::*;
    let rules =
        Rules::new(KnownValues::from_iter([]), &Kind::built_in().collect::<Vec<_>>(), Vec::new()).unwrap();
    let (sents, nameds) = (
        [Sent::Value, Sent::Mask, Sent::MaskToItsSource],
        [Named::Nobody, Named::Stranger, Named::Owner, Named::AnotherSubject],
    );
    let grants = [Nothing, ToRecipient, ToRole, OtherKind, OtherPurpose, OtherRecipient, Expired, NotYet];
    for mut row in 0..Action::ALL.len() * sents.len() * nameds.len() * grants.len() * 32 {
        let mut pick = |count: usize| {
            let choice = row % count;
            row /= count;
            choice
        };
        let (action, sent, named, granted) =
            (Action::ALL[pick(Action::ALL.len())], sents[pick(3)], nameds[pick(4)], grants[pick(8)]);
        let [is_secret, required, accepted, needed, basis] = [(); 5].map(|()| pick(2) == 1);
        let case = Case { action, is_secret, sent, named, granted, required, accepted, needed, basis };
        let decided = case.decided(&rules).unwrap_or_else(|denial| match denial {
            Denial::NoSubject => Outcome::NoSubject,
            Denial::NoGrant(_) | Denial::Needs(_) => Outcome::Asks,
            Denial::Unregistered(_) => Outcome::Unregistered,
        });
        assert_eq!(decided, case.expected(), "{case:?}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, failure_persistence: None, ..Default::default() })]

    #[test]
    fn an_alias_has_no_word_of_its_value_and_needs_no_escaping(
        key: [u8; 32],
        kind in select(Kind::built_in().collect::<Vec<_>>()),
        value in "[A-Za-z0-9éß田 ,.@+'\"\n-]{0,30}|\\PC{0,12}",
    ) {
        for alias in MaskKey::new(&key).aliases(kind, &value, None).take(2) {
            let text = Personal::reveal(&alias.text);
            prop_assert!(text.is_ascii() && !text.contains(['"', '\\', '<', '&']), "{text:?}");
            prop_assert!(value.split(|c: char| !c.is_alphanumeric()).all(|word| word.len() < 6 || !text.contains(word)));
        }
    }
}
