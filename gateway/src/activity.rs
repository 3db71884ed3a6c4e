//! Counts of exchanges over time, rolled up in memory from the log.
//!
//! What has been counted is one unbroken run of records, which each call extends at both ends by a bounded
//! amount. So it covers every node, costs nothing while nobody asks, and needs no table of its own.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use maskgate_schemas::{
    Activity, AgentName, AttestationFilter, Counted, Counts, Event, Flow, Period, RecipientName, Record,
    Span, Verdict,
};
use maskgate_store::{Error, Store};
use tokio::sync::Mutex;
use uuid::Uuid;

const PAGE: u32 = 1000;
/// How many pages one call reads in one direction.
const MAX_PAGES: usize = 20;
/// A record gets its id before it is on disk, so among the newest one may still appear between two others.
/// Those are counted afresh by each call.
const SETTLING: SignedDuration = SignedDuration::from_secs(10);

#[derive(Default)]
pub struct Rollup(Mutex<Run>);

type Flows = BTreeMap<(Option<AgentName>, Option<RecipientName>), Counts>;

#[derive(Default)]
struct Run {
    oldest: Edge,
    newest: Edge,
    /// By span, and by the second at which each of its periods starts.
    periods: BTreeMap<(Span, i64), Flows>,
}

/// The last record counted in one direction, and the time up to which none is missing.
#[derive(Clone, Copy, Default)]
struct Edge {
    id: Option<Uuid>,
    time: Timestamp,
}

impl Rollup {
    pub async fn activity(&self, store: &Store, span: Span, now: Timestamp) -> Result<Activity, Error> {
        let mut run = self.0.lock().await;
        let (start, settled) = (first_period(span, now), now - SETTLING);
        if run.newest.time < start {
            *run = Run::starting(store, settled).await?;
        }
        let has_caught_up = run.extend_forward(store, settled).await?;
        run.extend_back(store, start).await?;
        run.periods.retain(|&(span, second), _| second >= first_period(span, now).as_second());

        let mut unsettled = Run { newest: run.newest, ..Run::default() };
        if has_caught_up {
            unsettled.extend_forward(store, Timestamp::MAX).await?;
        }
        let partial = (!has_caught_up || run.oldest.time >= start)
            .then(|| Counted { since: run.oldest.time.max(start), until: run.newest.time });
        Ok(Activity { partial, ..summarise(span, start, [&run, &unsettled]) })
    }
}

impl Run {
    /// Of the last record before `time`.
    async fn starting(store: &Store, time: Timestamp) -> Result<Self, Error> {
        let filter = AttestationFilter { until: Some(time), newest_first: true, ..Default::default() };
        let mut run = Self { newest: Edge { id: None, time }, ..Self::default() };
        if let Some(record) = read(store, filter).await?.0.first() {
            (run.oldest, run.newest.id) = (run.count(record), Some(record.id));
        }
        Ok(run)
    }

    /// Returns whether it reached `end`.
    async fn extend_forward(&mut self, store: &Store, end: Timestamp) -> Result<bool, Error> {
        for _ in 0..MAX_PAGES {
            let (records, has_more) = read(store, self.newest.beyond(false)).await?;
            let due = records.iter().take_while(|record| record.time < end).count();
            for record in &records[..due] {
                self.newest = self.count(record);
            }
            if due < records.len() || !has_more {
                self.newest.time = end;
                return Ok(true);
            }
        }
        Ok(false)
    }

    async fn extend_back(&mut self, store: &Store, start: Timestamp) -> Result<(), Error> {
        for _ in 0..MAX_PAGES {
            if self.oldest.time < start {
                break;
            }
            let (records, has_more) = read(store, self.oldest.beyond(true)).await?;
            for record in &records {
                self.oldest = self.count(record);
            }
            if !has_more {
                self.oldest.time = Timestamp::UNIX_EPOCH;
            }
        }
        Ok(())
    }

    fn count(&mut self, record: &Record) -> Edge {
        if let (Event::Exchange, Some(verdict)) = (record.event, record.verdict) {
            for &span in Span::ALL {
                let flows = self.periods.entry((span, period_of(span, record.time))).or_default();
                tally(
                    flows.entry((record.agent.clone(), record.recipient.clone())).or_default(),
                    verdict,
                    record,
                );
            }
        }
        Edge { id: Some(record.id), time: record.time }
    }
}

impl Edge {
    fn beyond(self, newest_first: bool) -> AttestationFilter {
        AttestationFilter { after: self.id.map(|id| id.to_string()), newest_first, ..Default::default() }
    }
}

/// One page, and whether there are more. It selects by no event, so that no read passes over many records.
async fn read(store: &Store, filter: AttestationFilter) -> Result<(Vec<Record>, bool), Error> {
    let page = store.attestations(AttestationFilter { limit: Some(PAGE), ..filter }).await?;
    Ok((page.items.iter().flat_map(|attestation| attestation.parse()).collect(), page.next.is_some()))
}

fn tally(counts: &mut Counts, verdict: Verdict, record: &Record) {
    *counts.verdicts.entry(verdict).or_default() += 1;
    if let (Verdict::Refused, Some(code)) = (verdict, record.refusal) {
        *counts.refusals.entry(code).or_default() += 1;
    }
    counts.uninspected += u64::from(record.has_left() && !record.uninspected.is_empty());
    for found in record.findings.iter().filter(|_| record.has_left()) {
        let kinds = if record.shows(found) { &mut counts.clear } else { &mut counts.masked };
        *kinds.entry(found.kind).or_default() += u64::from(found.count);
    }
}

fn summarise(span: Span, start: Timestamp, runs: [&Run; 2]) -> Activity {
    let ((step_minutes, length), mut flows) = (steps(span), Flows::new());
    let period = |index: u32| {
        let start = start + SignedDuration::from_mins((index * step_minutes).into());
        let mut counts = Counts::default();
        for (names, own) in
            runs.iter().filter_map(|run| run.periods.get(&(span, start.as_second()))).flatten()
        {
            add(&mut counts, own);
            add(flows.entry(names.clone()).or_default(), own);
        }
        Period { start, counts }
    };
    let periods = (0..length).map(period).collect();
    let flows = flows.into_iter().map(|((agent, recipient), counts)| Flow { agent, recipient, counts });
    Activity { step_minutes, periods, flows: flows.collect(), partial: None }
}

fn add(total: &mut Counts, Counts { verdicts, refusals, masked, clear, uninspected }: &Counts) {
    fn each<K: Ord + Copy>(total: &mut BTreeMap<K, u64>, more: &BTreeMap<K, u64>) {
        more.iter().for_each(|(&key, count)| *total.entry(key).or_default() += count);
    }
    each(&mut total.verdicts, verdicts);
    each(&mut total.refusals, refusals);
    each(&mut total.masked, masked);
    each(&mut total.clear, clear);
    total.uninspected += uninspected;
}

/// How many minutes each of its periods has, and how many of them there are.
fn steps(span: Span) -> (u32, u32) {
    match span {
        Span::Hour => (1, 60),
        Span::Day => (30, 48),
        Span::Week => (180, 56),
    }
}

fn period_of(span: Span, time: Timestamp) -> i64 {
    time.as_second() - time.as_second().rem_euclid(i64::from(steps(span).0) * 60)
}

fn first_period(span: Span, now: Timestamp) -> Timestamp {
    let (minutes, length) = steps(span);
    Timestamp::from_second(period_of(span, now) - i64::from((length - 1) * minutes) * 60).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use maskgate_store::Use;

    use super::*;

    async fn append(store: &Store, count: usize) {
        let record = Record { verdict: Some(Verdict::Forwarded), ..Record::default() };
        let appends = (0..count).map(|_| store.append(record.clone()));
        futures_util::future::try_join_all(appends).await.unwrap();
    }

    fn exchanges(activity: &Activity) -> usize {
        activity.periods.iter().flat_map(|period| period.counts.verdicts.values()).sum::<u64>() as usize
    }

    #[tokio::test]
    async fn a_long_log_is_counted_in_bounded_steps_and_each_record_once() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(&folder.path().join("state"), None, Use::Commands).await.unwrap();
        let (rollup, step) = (Rollup::default(), MAX_PAGES * PAGE as usize);
        let mut now = Timestamp::now();
        let mut look = async |span| {
            now = now.max(Timestamp::now()) + SETTLING;
            let activity = rollup.activity(&store, span, now).await.unwrap();
            (exchanges(&activity), activity.partial.is_some())
        };

        append(&store, step + 500).await;
        assert_eq!(look(Span::Hour).await, (step + 1, true));
        assert_eq!(look(Span::Hour).await, (step + 500, false));
        append(&store, step + 7).await;
        assert_eq!(look(Span::Day).await, (2 * step + 500, true));
        assert_eq!(look(Span::Week).await, (2 * step + 507, false));
    }

    #[tokio::test]
    async fn a_record_is_counted_from_its_first_moment_until_it_leaves_the_span() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(&folder.path().join("state"), None, Use::Commands).await.unwrap();
        let rollup = Rollup::default();
        append(&store, 3).await;
        let looks = [(0, Span::Hour, 3), (0, Span::Hour, 3), (1, Span::Hour, 3), (120, Span::Hour, 0)];
        for (minutes, span, expected) in looks.into_iter().chain([(120, Span::Day, 3), (1500, Span::Day, 0)])
        {
            let now = Timestamp::now() + SignedDuration::from_mins(minutes);
            let activity = rollup.activity(&store, span, now).await.unwrap();
            assert_eq!(exchanges(&activity), expected, "the {span} after {minutes} minutes");
        }
    }
}
