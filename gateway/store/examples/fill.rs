//! Fills a state's log with usual exchanges, for `bench/speed`. Ten records name each subject.
//!
//! `fill STATE COUNT`

use std::{env, error::Error, path::Path};

use maskgate_schemas::Record;
use maskgate_store::{Store, Use};
use tokio::task::JoinSet;

const WRITERS: usize = 2048;
const RECORDS_OF_SUBJECT: usize = 10;

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let [_, state, count] = &env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: fill STATE COUNT".into());
    };
    let (store, count) = (Store::open(Path::new(state), None, Use::Commands).await?, count.parse::<usize>()?);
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
    let mut writers = JoinSet::new();
    for number in 0..count {
        let subject = format!("sub_{:024}", number % count.div_ceil(RECORDS_OF_SUBJECT));
        let (store, record) = (store.clone(), Record { subject: Some(subject.parse()?), ..usual.clone() });
        writers.spawn(async move { store.append(record).await });
        if writers.len() == WRITERS {
            writers.join_next().await.transpose()?.transpose()?;
        }
    }
    Ok(writers.join_all().await.into_iter().try_for_each(|appended| appended.map(drop))?)
}
