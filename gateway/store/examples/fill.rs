//! Fills a state for `bench/speed`, through the code that a gateway uses.
//!
//! `fill log STATE COUNT` appends usual exchanges. Ten records name each subject.
//! `fill vault STATE COUNT` masks invented values of five kinds, a thousand in each conversation.

use std::{env, error::Error, ops::Range, path::Path, sync::Arc};

use jiff::Timestamp;
use maskgate_rules::{Filter, KnownValues, Permit, Persona, Rules, Texts};
use maskgate_schemas::Record;
use maskgate_store::{Attempt, Minted, Minting, ScopeName, Store, Use};
use tokio::task::JoinSet;

type Outcome<T = ()> = Result<T, Box<dyn Error + Send + Sync>>;

const RECORDS_OF_SUBJECT: usize = 10;
const RECORDS_AT_ONCE: usize = 2048;
const VALUES_OF_CONVERSATION: usize = 1000;
const CONVERSATIONS_AT_ONCE: usize = 500;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Outcome {
    const USAGE: &str = "usage: fill log|vault STATE COUNT";
    let [_, part, state, count] = &env::args().collect::<Vec<_>>()[..] else { return Err(USAGE.into()) };
    let (store, count) = (Store::open(Path::new(state), None, Use::Commands).await?, count.parse()?);
    match part.as_str() {
        "log" => log(&store, count).await,
        "vault" => vault(&store, count).await,
        _ => Err(USAGE.into()),
    }
}

async fn log(store: &Store, count: usize) -> Outcome {
    let tally = |kind| serde_json::json!({"action": "token", "count": 2, "kind": kind, "rule": kind});
    let usual = Record {
        agent: Some("bench".parse()?),
        findings: serde_json::from_value(["email", "person", "phone"].map(tally).into_iter().collect())?,
        policy: "5".repeat(64),
        purpose: Some("benchmark".parse()?),
        recipient: Some("v1".parse()?),
        sent_sha256: Some("7".repeat(64)),
        verdict: Some("forwarded".parse()?),
        ..Record::default()
    };
    let appends = (0..count).map(|number| {
        let subject = format!("sub_{:024}", number % count.div_ceil(RECORDS_OF_SUBJECT));
        let (store, usual) = (store.clone(), usual.clone());
        async move { Ok(store.append(Record { subject: Some(subject.parse()?), ..usual }).await.map(drop)?) }
    });
    all(appends, RECORDS_AT_ONCE).await
}

async fn vault(store: &Store, count: usize) -> Outcome {
    let rules = Arc::new(Rules::new(KnownValues::from_iter([]), &[], Vec::new())?);
    let persona = Arc::new(Persona::built_in()?[Persona::DEFAULT].clone());
    let conversations = (0..count).step_by(VALUES_OF_CONVERSATION).map(|first| {
        let (store, rules, persona) = (store.clone(), rules.clone(), persona.clone());
        async move { mask(&store, &rules, &persona, first..count.min(first + VALUES_OF_CONVERSATION)).await }
    });
    all(conversations, CONVERSATIONS_AT_ONCE).await
}

async fn all(
    jobs: impl Iterator<Item: Future<Output = Outcome> + Send + 'static>,
    at_once: usize,
) -> Outcome {
    let mut running = JoinSet::new();
    for job in jobs {
        running.spawn(job);
        if running.len() == at_once {
            running.join_next().await.transpose()?.transpose()?;
        }
    }
    running.join_all().await.into_iter().collect()
}

/// One exchange, in a conversation of its own.
async fn mask(store: &Store, rules: &Rules, persona: &Persona, numbers: Range<usize>) -> Outcome {
    let (snapshot, conversation) = (store.snapshot(), Some(format!("c{}", numbers.start).as_str().into()));
    let (agent, recipient) = ("bench".parse()?, "v1".parse()?);
    let name = ScopeName { agent, recipient, subject: None, conversation, is_agents: false };
    let (scope, mut texts) = (snapshot.scope(&name).await?, Texts::default());
    for (kind, value) in numbers.map(invent) {
        texts.push_value(&value, "", Some(kind.parse()?));
    }
    let findings = rules.inspect(texts).sight(&[], &Filter::with_capacity(0)).resolve(&[]);
    let mut decision = findings.decide(persona, &Permit::for_nobody()).map_err(|_| "a value is blocked")?;
    let minting =
        Minting { scope: &scope, alias_scope: None, spelt: &[], numbers: &[], now: Timestamp::now() };
    let Minted { pending, .. } = snapshot.mint(&minting, &mut decision).await?;
    let record = Record { policy: "5".repeat(64), ..Record::default() };
    Ok(snapshot.attest(record.into(), Some(&scope), pending, Attempt::Again).await.map(drop)?)
}

/// A kind and a value. Names are made of syllables, so they start as many words of prose do.
fn invent(number: usize) -> (&'static str, String) {
    let mut state = number as u64;
    let mut below = |limit: u64| {
        state = state.wrapping_mul(0x5851_f42d_4c95_7f2d).wrapping_add(0x1405_7b7e_f767_814f);
        (state >> 32) % limit
    };
    let mut word = |syllables: usize| -> String {
        let parts = ["bcdfghjklmnprstvwz", "aeiou", " lnrs"].into_iter().cycle().take(3 * syllables);
        let letters = parts.map(|part| char::from(part.as_bytes()[below(part.len() as u64) as usize]));
        letters.filter(|&letter| letter != ' ').collect()
    };
    let (given, family) = (word(2), word(3));
    match number % 5 {
        0 => ("person", format!("{given} {family}")),
        1 => ("email", format!("{given}.{family}@larkpost.net")),
        2 => ("address", format!("{} {family} Road", 1 + below(999))),
        3 => ("phone", format!("{}-{}-{:04}", 201 + below(789), 200 + below(800), below(10_000))),
        _ => ("account", format!("{:06}{:06}", below(1_000_000), below(1_000_000))),
    }
}
