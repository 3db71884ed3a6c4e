//! The two ways out that need an approver: a text that becomes public, and a raw export.

use bytes::Bytes;
use futures_util::stream;
use http::{HeaderValue, Response, StatusCode, header::CONTENT_TYPE};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::Frame;
use maskgate_schemas::{
    Capability, Class, HoldState, Metadata, Output, ReviewKind, TransformCall, Transformed,
};
use maskgate_store::{Content, Direction, HeldReview};

use super::{
    Denied,
    access::{Allowed, guarded},
    transforms::attest_output,
    verifier,
};
use crate::{
    body::Body,
    exchange::{Refusal, Refused},
    own_routes::{self, Call},
    reply,
    review::{self, Contents, Opening},
};

const PIECE_BYTES: usize = 256 << 10;

/// The call that a hold keeps. Applying the hold makes it again, so every rule is checked again.
#[derive(serde::Serialize, serde::Deserialize)]
pub struct Release {
    capability: Capability,
    pub call: TransformCall,
}

pub async fn ask(
    allowed: &Allowed<'_>,
    capability: Capability,
    request: &TransformCall,
) -> Result<Response<Body>, Refusal> {
    verify(allowed, capability, request).await?;
    let (call, source) = (allowed.call, &allowed.stored.blob);
    let metadata = super::metadata(&allowed.scope, review::CHANNEL, "")?;
    let opening = Opening {
        kind: if capability == Capability::RawExport {
            ReviewKind::RawExport
        } else {
            ReviewKind::Declassify
        },
        contents: Contents::Release(Release { capability, call: request.clone() }),
        metadata: Metadata { sender_id: source.metadata.sender_id.clone(), ..metadata },
        replaces: None,
        record: allowed.record.clone(),
    };
    let (review, attested) = opening.open(&call.gateway, &call.policy, &allowed.snapshot).await?;
    Ok(own_routes::json(StatusCode::ACCEPTED, &review, attested))
}

pub async fn release(
    call: &Call,
    held: &HeldReview,
    Release { capability, call: request }: &Release,
) -> Result<Response<Body>, Refused> {
    guarded(call, *capability, Ok(request), |allowed, request| {
        Box::pin(hand_over(allowed, held, *capability, request))
    })
    .await
}

async fn hand_over(
    mut allowed: Allowed<'_>,
    held: &HeldReview,
    capability: Capability,
    request: &TransformCall,
) -> Result<Response<Body>, Refusal> {
    verify(&allowed, capability, request).await?;
    let turn = allowed.call.gateway.store.take_turn(held, Direction::Apply, allowed.call.actor()).await;
    // It counts as used from here, whether or not the agent gets all of it.
    turn.map_err(review::obstacle)?.end(HoldState::Applied).await?;
    allowed.record.hold = Some(held.review.id);
    let Some(text) = request.text.as_ref().filter(|_| capability == Capability::Declassify) else {
        let attested = attest_output(&allowed, vec![Capability::RawExport.to_string()]).await?;
        return Ok(reply::stamp(raw(allowed.stored.content, &allowed.stored.blob.metadata), Some(attested)));
    };
    let public = Transformed {
        class: Class::Public,
        output: Output::Public { text: text.reveal().into() },
        next: None,
    };
    Ok(own_routes::json(StatusCode::OK, &public, Some(attest_output(&allowed, Vec::new()).await?)))
}

async fn verify(
    allowed: &Allowed<'_>,
    capability: Capability,
    request: &TransformCall,
) -> Result<(), Refusal> {
    let flaws = if capability == Capability::Declassify {
        verifier::flaws(allowed, request).await?
    } else {
        Vec::new()
    };
    if flaws.is_empty() { Ok(()) } else { Err(Denied::Flawed(flaws).into()) }
}

fn raw(content: Content, metadata: &Metadata) -> Response<Body> {
    let pieces = (0..).step_by(PIECE_BYTES).map(move |start| content.read(start..start + PIECE_BYTES));
    let pieces = pieces.take_while(|piece| !piece.as_ref().is_ok_and(Vec::is_empty));
    let frames =
        pieces.map(|piece| piece.map(|piece| Frame::data(Bytes::from(piece))).map_err(std::io::Error::other));
    let mut reply = Response::new(StreamBody::new(stream::iter(frames)).boxed_unsync());
    reply.headers_mut().extend(
        HeaderValue::try_from(metadata.content_type.reveal()).ok().map(|label| (CONTENT_TYPE, label)),
    );
    reply
}
