//! Holds each agent to its rate and to its number of requests at once. Each node counts for itself.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use dashmap::DashMap;
use maskgate_schemas::AgentName;

use crate::{
    body::ReadError,
    policy::{Agent, Allowance, Rate},
};

/// Nobody knows when a request will end.
const RETRY_WHEN_BUSY: Duration = Duration::from_secs(1);

/// By name, so that it outlasts a reload. Only agents with an allowance are in it.
#[derive(Default)]
pub struct Usage(DashMap<AgentName, Used, foldhash::fast::RandomState>);

struct Used {
    rate: Option<Rate>,
    /// When the agent will have its whole burst again.
    rested_at: Instant,
    open: Arc<AtomicUsize>,
}

/// One of an agent's requests at once, until it is dropped.
pub struct Slot(Arc<AtomicUsize>);

#[derive(Debug, Clone, thiserror::Error)]
pub enum Exceeded {
    #[error(
        "this agent may have {per_minute} exchanges a minute; try again in {} s, or raise its `per_minute`",
        seconds(*.wait)
    )]
    Rate { per_minute: u32, wait: Duration },
    #[error(
        "this agent may have {0} requests open at once; try again when one has ended, or raise its `concurrent`"
    )]
    Concurrent(usize),
    #[error("{}", ReadError::NoRoom)]
    Buffers,
}

impl Usage {
    /// Counts one exchange, unless it is one too many. A message needs no slot, since its WebSocket has one.
    pub fn charge(&self, agent: &Agent, needs_slot: bool) -> Result<Option<Slot>, Exceeded> {
        if agent.allowance == Allowance::default() {
            return Ok(None);
        }
        let (Allowance { rate, concurrent }, now) = (agent.allowance, Instant::now());
        let fresh = || Used { rate, rested_at: now, open: Arc::default() };
        let mut used = self.0.entry(agent.name.clone()).or_insert_with(fresh);
        let concurrent = concurrent.filter(|_| needs_slot);
        if let Some(limit) = concurrent.filter(|&limit| used.open.load(Relaxed) >= limit) {
            return Err(Exceeded::Concurrent(limit));
        }
        rate.map_or(Ok(()), |rate| used.spend(rate, now))?;
        Ok(concurrent.map(|_| {
            used.open.fetch_add(1, Relaxed);
            Slot(used.open.clone())
        }))
    }
}

impl Used {
    /// The generic cell rate algorithm.
    fn spend(&mut self, rate: Rate, now: Instant) -> Result<(), Exceeded> {
        // A debt in time means nothing at another rate.
        if self.rate.replace(rate) != Some(rate) {
            self.rested_at = now;
        }
        let cost = Duration::from_secs(60) / rate.per_minute;
        let debt = self.rested_at.saturating_duration_since(now) + cost;
        match debt.saturating_sub(cost * rate.burst) {
            Duration::ZERO => self.rested_at = now + debt,
            wait => return Err(Exceeded::Rate { per_minute: rate.per_minute, wait }),
        }
        Ok(())
    }
}

impl Exceeded {
    /// The value of `Retry-After`.
    pub fn retry_after(&self) -> u64 {
        seconds(if let Self::Rate { wait, .. } = self { *wait } else { RETRY_WHEN_BUSY })
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}

fn seconds(wait: Duration) -> u64 {
    wait.as_secs_f64().ceil() as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_passes_at_once_and_the_rest_at_the_rate() {
        let (rate, start) = (Rate { per_minute: 30, burst: 3 }, Instant::now());
        let mut used = Used { rate: None, rested_at: start, open: Arc::default() };
        let waits = [0, 0, 0, 0, 1, 2, 2, 600, 600, 600, 600].map(|second| {
            used.spend(rate, start + Duration::from_secs(second)).err().map_or(0, |over| over.retry_after())
        });
        assert_eq!(waits, [0, 0, 0, 2, 1, 0, 2, 0, 0, 0, 2]);
    }
}
