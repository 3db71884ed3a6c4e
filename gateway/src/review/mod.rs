//! Holds that wait for an approver. What they would send is sealed in the quarantine.

mod apply;
mod plan;

use std::collections::BTreeSet;

use http::{Response, StatusCode};
use jiff::Timestamp;
use maskgate_schemas::{HoldState, ItemContent, Metadata, Preview, Record, RefusalCode, Review, ReviewKind};
use maskgate_store::{Attested, Deposit, Error, HeldReview, NewReview, REVIEW_LIFETIME, Snapshot};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use uuid::Uuid;

pub use self::{
    apply::{apply_for_agent, run},
    plan::submit,
};
use crate::{
    body::Body,
    exchange::{Held, Refusal, Saved},
    gateway::{Facts, Gateway},
    own_routes::{self, Call},
    policy::Policy,
    quarantine::{self, Release},
};

/// No transform reads a blob of this channel.
pub const CHANNEL: &str = "maskgate.review";

/// What a hold's blob has in it.
#[derive(Serialize, Deserialize)]
pub enum Contents {
    Steps(Vec<Step>),
    Release(Release),
}

#[derive(Serialize, Deserialize)]
pub struct Step {
    request: Sealed,
    undo: Option<Sealed>,
}

/// A request, and what was shown of it.
#[derive(Serialize, Deserialize)]
struct Sealed {
    saved: Saved,
    preview: Preview,
    digest: [u8; 32],
}

pub struct Opening {
    pub kind: ReviewKind,
    pub contents: Contents,
    pub metadata: Metadata,
    pub replaces: Option<(Uuid, Vec<Option<u32>>)>,
    pub record: Record,
}

#[derive(Debug, Clone, thiserror::Error)]
pub enum Obstacle {
    #[error("nothing was sent; this waits for an approver, and then for POST /_maskgate/holds/{0}/apply")]
    Waiting(Uuid),
    #[error("this would wait for an approver")]
    WouldWait,
    #[error("an approver denied this")]
    Denied,
    #[error("this agent has no such hold")]
    Unknown,
    #[error("this hold is {0}, so this cannot be done to it")]
    State(HoldState),
    #[error(
        "the content of this hold has expired, or has been purged or erased, so no more of it can be sent"
    )]
    Gone,
    #[error("its apply was interrupted and is not taken up again{}", unknown(.0))]
    Interrupted(Vec<u32>),
    #[error("what would leave now is not what was approved, so it needs a new decision; submit it again")]
    Changed,
    #[error("this would have to wait for an approver, and only a plain request to a recipient can")]
    Unholdable,
    #[error("its method, URL or a header is not valid in HTTP")]
    NoRequest,
    #[error("only its agent can apply a release from the quarantine")]
    ForAgent,
    #[error("only a plan can be rolled back")]
    NoPlan,
    #[error("a plan has 1 to {} items", plan::MAX_ITEMS)]
    Count,
}

/// Opens the hold of an exchange that must be reviewed, and returns what the agent is told.
pub async fn hold_exchange(
    gateway: &Gateway,
    facts: &Facts<'_>,
    held: &Held,
    record: &mut Record,
) -> Result<Refusal, Error> {
    let opening = Opening {
        kind: ReviewKind::Exchange,
        contents: Contents::Steps(vec![Step { request: held.into(), undo: None }]),
        metadata: quarantine::metadata(&held.scope, CHANNEL, "").or(Err(Error::Damaged))?,
        replaces: None,
        record: record.clone(),
    };
    let (review, _) = opening.open(gateway, &facts.policy, &facts.snapshot).await?;
    record.hold = Some(review.id);
    Ok(if review.state == HoldState::Denied { Obstacle::Denied } else { Obstacle::Waiting(review.id) }.into())
}

/// How far an agent's own hold has come. It shows nothing of what would leave, which may be withheld from it.
pub async fn status(call: &Call, id: Uuid) -> Result<Response<Body>, Refusal> {
    Ok(match call.gateway.store.hold(id).await?.filter(|hold| hold.ask.agent == call.asker.agent.name) {
        Some(hold) => {
            own_routes::json(StatusCode::OK, &serde_json::json!({"id": id, "state": hold.state}), None)
        }
        None => own_routes::json(StatusCode::OK, &own(call, id).await?.review, None),
    })
}

pub fn obstacle(error: Error) -> Refusal {
    if let Error::Decided(state) = error { Obstacle::State(state).into() } else { error.into() }
}

async fn own(call: &Call, id: Uuid) -> Result<HeldReview, Refusal> {
    let held = call.gateway.store.review(id).await?;
    Ok(held.filter(|held| held.review.agent == call.asker.agent.name).ok_or(Obstacle::Unknown)?)
}

impl Opening {
    pub async fn open(
        self,
        gateway: &Gateway,
        policy: &Policy,
        snapshot: &Snapshot<'_>,
    ) -> Result<(Review, Option<Attested>), Error> {
        let Self { kind, contents, metadata, replaces, record } = self;
        let previews = || contents.steps().iter().flat_map(Step::both).map(|sealed| &sealed.preview);
        let owners =
            previews().flat_map(|preview| &preview.findings).flat_map(|tally| tally.owners().cloned());
        let (content, access) = (serde_json::to_vec(&contents)?, record.access.as_deref());
        let review = Review {
            id: Uuid::nil(),
            state: HoldState::Open,
            review: kind,
            agent: metadata.agent.clone(),
            recipients: Vec::from_iter(BTreeSet::from_iter(
                previews().map(|preview| preview.recipient.clone()),
            )),
            count: contents.steps().len().max(1) as u32,
            pointer_id: access.and_then(|access| access.pointer_id.clone()),
            justification: access.and_then(|access| access.justification.clone()),
            opened_at: Timestamp::now(),
            expires_at: Timestamp::now(),
            items: Vec::new(),
        };
        let digests = contents.steps().iter().map(|step| Sha256::digest(step.digests().concat()));
        let start = Sha256::new_with_prefix(if contents.steps().is_empty() {
            &content
        } else {
            kind.as_str().as_bytes()
        });
        let deposit = Deposit {
            lifetime: REVIEW_LIFETIME,
            owners: Vec::from_iter(BTreeSet::from_iter(owners)),
            same_as: Some(digests.fold(start, Sha256::chain_update).finalize().into()),
            ..quarantine::deposit(policy, metadata)
        };
        let new =
            NewReview { review, content, deposit, replaces, record, notifies: policy.webhook.is_some() };
        snapshot.open_review(new).await.inspect(|_| gateway.notifications.notify_one())
    }
}

impl Contents {
    /// Absent once they have expired, or been purged.
    pub fn of(held: &HeldReview) -> Result<Option<Self>, Error> {
        let read = |stored: &maskgate_store::Stored| {
            Ok(serde_json::from_slice(&stored.content.read(0..usize::MAX)?)?)
        };
        tokio::task::block_in_place(|| held.stored.as_ref().map(read).transpose())
    }

    /// What an approver sees of each item.
    pub fn shown(self) -> Vec<ItemContent> {
        match self {
            Self::Release(release) => {
                vec![ItemContent { request: None, undo: None, text: release.call.text }]
            }
            Self::Steps(steps) => (steps.into_iter())
                .map(|Step { request, undo }| ItemContent {
                    request: Some(request.preview),
                    undo: undo.map(|undo| undo.preview),
                    text: None,
                })
                .collect(),
        }
    }

    fn steps(&self) -> &[Step] {
        if let Self::Steps(steps) = self { steps } else { &[] }
    }
}

impl Step {
    fn both(&self) -> impl Iterator<Item = &Sealed> {
        std::iter::once(&self.request).chain(&self.undo)
    }

    fn digests(&self) -> Vec<[u8; 32]> {
        self.both().map(|sealed| sealed.digest).collect()
    }
}

impl From<&Held> for Sealed {
    fn from(held: &Held) -> Self {
        Self { saved: held.saved.clone(), preview: held.preview.clone(), digest: held.digest }
    }
}

impl Obstacle {
    pub fn class(&self) -> (RefusalCode, StatusCode) {
        match self {
            Self::Waiting(_) | Self::WouldWait => (RefusalCode::Held, StatusCode::FORBIDDEN),
            Self::State(HoldState::Open) => (RefusalCode::Held, StatusCode::CONFLICT),
            Self::Denied | Self::Unholdable | Self::ForAgent => (RefusalCode::Blocked, StatusCode::FORBIDDEN),
            Self::Unknown => (RefusalCode::Blocked, StatusCode::NOT_FOUND),
            Self::State(_) | Self::Gone | Self::Interrupted(_) | Self::Changed | Self::NoPlan => {
                (RefusalCode::Blocked, StatusCode::CONFLICT)
            }
            Self::NoRequest => (RefusalCode::Unreadable, StatusCode::BAD_REQUEST),
            Self::Count => (RefusalCode::TooLarge, StatusCode::PAYLOAD_TOO_LARGE),
        }
    }
}

fn unknown(items: &[u32]) -> String {
    items.iter().map(|item| format!("; the outcome of item {item} is unknown")).collect()
}
