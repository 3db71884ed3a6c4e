//! Sends what was approved, at most once, and takes it back if a later step fails.

use std::{sync::Arc, time::Duration};

use futures_util::StreamExt;
use http::{Response, StatusCode};
use http_body_util::BodyExt;
use maskgate_schemas::{HoldState, Item, Journal, Progress, Review, ReviewKind};
use maskgate_store::{Actor, Direction, HeldReview, Turn};
use uuid::Uuid;

use super::{Contents, Obstacle, Sealed, Step, obstacle, own, plan};
use crate::{
    body::Body,
    exchange::{self, Approved, Forwarded, Inbound, Refusal, Refused, Replay},
    gateway::Gateway,
    outcomes::Underway,
    own_routes::{self, Call},
    quarantine, reply,
};

/// How long a reply that nobody wants is read, so that its connection serves the next step.
const DRAIN: Duration = Duration::from_secs(1);

struct Run<'a> {
    gateway: &'a Arc<Gateway>,
    turn: Turn,
    steps: &'a [Step],
    /// Kept up with the journal.
    items: Vec<Item>,
}

/// A request that was tried.
type Tried = Result<(Forwarded, Inbound), Refused>;

/// The agent of a single exchange gets its reply, as if it had never been held.
pub async fn apply_for_agent(call: Call, id: Uuid) -> Result<Response<Body>, Refused> {
    let (gateway, refused) = (&call.gateway, |refusal| call.refused(refusal));
    let held = own(&call, id).await.map_err(refused)?;
    let steps = match contents(&held, Direction::Apply).map_err(refused)? {
        Contents::Release(release) => return quarantine::release(&call, &held, &release).await,
        Contents::Steps(steps) => steps,
    };
    let mut run = Run::start(gateway, &held, &steps, Direction::Apply, call.actor()).await?;
    if held.review.review == ReviewKind::Plan {
        let attested = run.turn.attested;
        let review = run.apply().await.map_err(refused)?;
        let status = if review.state == HoldState::Applied { StatusCode::OK } else { StatusCode::CONFLICT };
        return Ok(own_routes::json(status, &review, Some(attested)));
    }
    let tried = run.send(0, Direction::Apply).await.map_err(refused)?;
    let state = if run.progress(0) == Some(Progress::Done) { HoldState::Applied } else { HoldState::Failed };
    run.turn.end(state).await.map_err(|error| refused(error.into()))?;
    let (forwarded, mut inbound) = tried?;
    reply::restore(gateway, forwarded, &mut inbound).await
}

/// Applies or rolls back for an operator.
pub async fn run(
    gateway: Arc<Gateway>,
    held: HeldReview,
    direction: Direction,
    actor: Actor,
) -> Result<Review, Refused> {
    let refused = |refusal| Refused::unrecorded(&gateway, refusal);
    let Contents::Steps(steps) = contents(&held, direction).map_err(refused)? else {
        return Err(refused(Obstacle::ForAgent.into()));
    };
    let run = Run::start(&gateway, &held, &steps, direction, actor).await?;
    if direction == Direction::Apply { run.apply().await } else { run.roll_back().await }.map_err(refused)
}

fn contents(held: &HeldReview, direction: Direction) -> Result<Contents, Refusal> {
    let Review { state, review: kind, items, .. } = &held.review;
    match (direction, *state) {
        (Direction::Rollback, _) if *kind != ReviewKind::Plan => Err(Obstacle::NoPlan.into()),
        (Direction::Apply, HoldState::Interrupted) => {
            let is_unknown = |item: &&Item| {
                matches!(item.journal.progress, Some(Progress::Unknown | Progress::UndoUnknown))
            };
            Err(Obstacle::Interrupted(items.iter().filter(is_unknown).map(|item| item.index).collect())
                .into())
        }
        (Direction::Apply, HoldState::Approved) | (Direction::Rollback, _) => {
            Contents::of(held)?.ok_or(Obstacle::Gone.into())
        }
        (_, state) => Err(Obstacle::State(state).into()),
    }
}

impl<'a> Run<'a> {
    async fn start(
        gateway: &'a Arc<Gateway>,
        held: &HeldReview,
        steps: &'a [Step],
        direction: Direction,
        actor: Actor,
    ) -> Result<Self, Refused> {
        let refused = |refusal| Refused::unrecorded(gateway, refusal);
        if direction == Direction::Apply {
            gateway.fresh_facts().await.map_err(|error| refused(error.into()))?;
            check_unchanged(gateway, &held.review, steps).await?;
        }
        let turn = gateway
            .store
            .take_turn(held, direction, actor)
            .await
            .map_err(|error| refused(obstacle(error)))?;
        Ok(Self { gateway, items: turn.held.review.items.clone(), turn, steps })
    }

    async fn apply(mut self) -> Result<Review, Refusal> {
        for index in 0..self.items.len() {
            if self.items[index].is_approved()
                && self.step(index, Direction::Apply).await? != Some(Progress::Done)
            {
                self.undo_all().await?;
                return Ok(self.turn.end(HoldState::Failed).await?);
            }
        }
        Ok(self.turn.end(HoldState::Applied).await?)
    }

    async fn roll_back(mut self) -> Result<Review, Refusal> {
        let state = if self.undo_all().await? { HoldState::RolledBack } else { HoldState::Failed };
        Ok(self.turn.end(state).await?)
    }

    /// Stops at an undo that fails, since those before it may depend on it. Returns whether none did.
    async fn undo_all(&mut self) -> Result<bool, Refusal> {
        for index in (0..self.items.len()).rev() {
            let is_due = self.progress(index) == Some(Progress::Done) && self.steps[index].undo.is_some();
            if is_due && self.step(index, Direction::Rollback).await? != Some(Progress::Undone) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    async fn step(&mut self, index: usize, direction: Direction) -> Result<Option<Progress>, Refusal> {
        if let Ok((Forwarded { caller, reply, attested, .. }, _)) = self.send(index, direction).await? {
            match reply {
                Ok(reply) => {
                    Underway::new(self.gateway.clone(), &caller, attested).status = Some(reply.status());
                    let read = reply
                        .into_body()
                        .into_data_stream()
                        .take_while(|chunk| std::future::ready(chunk.is_ok()));
                    _ = tokio::time::timeout(DRAIN, read.count()).await;
                }
                Err(refusal) => _ = reply::record_failure(self.gateway, &caller, refusal, attested).await,
            }
        }
        Ok(self.progress(index))
    }

    /// Fails only if the journal cannot be kept.
    async fn send(&mut self, index: usize, direction: Direction) -> Result<Tried, Refusal> {
        let (step, review) = (&self.steps[index], &self.turn.held.review);
        let (Sealed { saved, digest, .. }, [unknown, done, failed]) =
            match step.undo.as_ref().filter(|_| direction == Direction::Rollback) {
                None => (&step.request, [Progress::Unknown, Progress::Done, Progress::Failed]),
                Some(undo) => (undo, [Progress::UndoUnknown, Progress::Undone, Progress::Done]),
            };
        let approved = Some(Approved { hold: review.id, item: index as u32, digest: *digest });
        let mut inbound = saved.replay(Replay { agent: review.agent.clone(), approved })?;
        let cleared = match self.turn.is_purged()? {
            true => Err(Refused::unrecorded(self.gateway, Obstacle::Gone.into())),
            false => exchange::clear(self.gateway, &mut inbound).await,
        };
        let cleared = match cleared {
            Ok(cleared) => cleared,
            Err(refused) => {
                let (attestation, problem) =
                    (refused.attested.map(|attested| attested.id()), Some(refused.message.clone()));
                return self
                    .note(index, Journal { progress: Some(failed), attestation, status: None, problem })
                    .await
                    .map(|()| Err(refused));
            }
        };
        let entry = |progress| Journal {
            progress: Some(progress),
            attestation: Some(cleared.attested.id()),
            ..Journal::default()
        };
        let [unknown, done, failed] = [unknown, done, failed].map(entry);
        // A crash from here on leaves this entry, and so the request is never sent again.
        self.note(index, unknown.clone()).await?;
        let forwarded = exchange::forward(self.gateway, cleared).await;
        let journal = match forwarded.reply.as_ref().map(|reply| reply.status().as_u16()) {
            Ok(status @ (200..=299 | 303)) => Journal { status: Some(status), ..done },
            // A proxy in front of the recipient has given up on it, and it may be at work still.
            Ok(status @ (502 | 504)) => Journal { status: Some(status), ..unknown },
            Ok(status) => Journal { status: Some(status), ..failed },
            Err(refusal @ Refusal::Upstream { is_unsent: true, .. }) => {
                Journal { problem: Some(refusal.to_string()), ..failed }
            }
            Err(refusal) => Journal { problem: Some(refusal.to_string()), ..unknown },
        };
        self.note(index, journal).await.map(|()| Ok((forwarded, inbound)))
    }

    async fn note(&mut self, index: usize, journal: Journal) -> Result<(), Refusal> {
        self.turn.note(index as u32, &journal).await?;
        self.items[index].journal = journal;
        Ok(())
    }

    fn progress(&self, index: usize) -> Option<Progress> {
        self.items[index].journal.progress
    }
}

/// Each step is checked as it is sent. Checking all first keeps a plan from starting that could not finish, and
/// leaves its approval unused.
async fn check_unchanged(gateway: &Gateway, review: &Review, steps: &[Step]) -> Result<(), Refused> {
    let approved: Vec<_> =
        steps.iter().enumerate().filter(|(index, _)| review.items[*index].is_approved()).collect();
    let saved = |&(index, step): &(usize, &Step)| {
        (index, (step.request.saved.clone(), step.undo.as_ref().map(|undo| undo.saved.clone())))
    };
    let now = plan::previews(gateway, &review.agent, approved.iter().map(saved).collect()).await?;
    for ((index, step), (request, undo)) in approved.into_iter().zip(now) {
        if !std::iter::once(request).chain(undo).map(|held| held.digest).eq(step.digests()) {
            return Err(
                Refused::unrecorded(gateway, Obstacle::Changed.into()).at(format_args!("item {index}"))
            );
        }
    }
    Ok(())
}
