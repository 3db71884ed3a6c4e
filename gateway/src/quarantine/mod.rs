//! Raw content that stays sealed. This puts it in, and [`access`] guards every way out.

mod access;
mod cuts;
mod masking;
mod pages;
mod release;
mod sheets;
mod summary;
mod transforms;
mod verifier;

use std::convert::Infallible;

use axum::extract::Query;
use bytes::Bytes;
use futures_util::StreamExt;
use http::{HeaderMap, HeaderValue, Request, Response, StatusCode, header::RETRY_AFTER};
use http_body_util::BodyExt;
use jiff::Timestamp;
use maskgate_schemas::{Blob, Channel, Class, Event, Intake, Metadata, Pointer, Quarantined, Record};
use maskgate_store::{Attested, Deposit, ScopeName};
use maskgate_wire::Format;
use sha2::{Digest, Sha256};

pub use self::{
    access::{Denied, transform},
    release::{Release, release},
};
use crate::{
    body::{Body, STALL_TIMEOUT},
    coding::{Chunks, Codings},
    exchange::{Caller, Inbound, Refusal},
    gateway::Gateway,
    headers,
    own_routes::{self, Call},
    policy::Policy,
    quote,
};

const MAX_BLOB_BYTES: usize = 64 << 20;
const DEFAULT_CHANNEL: &str = "default";
const ATTACHMENTS: &str = "attachments";
const EXPIRY_CHECK: std::time::Duration = std::time::Duration::from_secs(10);

pub async fn ingest(call: &Call, inbound: &mut Inbound) -> Result<Response<Body>, Refusal> {
    let Query(intake) = Query::<Intake>::try_from_uri(&inbound.head.uri)
        .map_err(|error| Refusal::Malformed(quote::without_values(error.body_text())))?;
    let (asker, content_type) = (&call.asker, headers::content_type(&inbound.head.headers));
    if intake.channel.as_ref().is_some_and(|channel| channel.as_str() == crate::review::CHANNEL) {
        return Err(Refusal::Malformed("this channel is the gateway's own".into()));
    }
    if asker.agent.requires_subject && asker.subject.is_none() {
        return Err(Refusal::NoSubject);
    }
    let metadata = Metadata {
        agent: asker.agent.name.clone(),
        channel: intake.channel.map_or_else(|| channel(DEFAULT_CHANNEL), Ok)?,
        source: None,
        content_type: content_type.into(),
        subject: asker.subject.clone(),
        session_id: access::session(asker, intake.session_id)?,
        sender_id: intake.sender_id,
        thread_id: intake.thread_id,
        created_at: Timestamp::now(),
    };
    let mut deposit = deposit(&call.policy, metadata);
    match intake.class {
        Some(class) if class.strictness() < deposit.class.strictness() => return Err(Denied::Lowered.into()),
        class => deposit.class = class.unwrap_or(deposit.class),
    }
    let (blob, attested) =
        put(&call.gateway, inbound.stream(MAX_BLOB_BYTES)?, deposit, call.record()).await?;
    Ok(own_routes::json(StatusCode::CREATED, &Quarantined::from(blob), Some(attested)))
}

/// A transform finds nothing in a piece of a value, and the answer to a range past the end has the size.
pub fn refuse_part(caller: &Caller, request: &Request<Bytes>) -> Result<(), Denied> {
    let routes = &caller.recipient.quarantine;
    let has_range = || {
        request.headers().keys().any(|name| matches!(name.as_str(), "range" | "x-ms-range" | "request-range"))
    };
    if !routes.is_empty() && has_range() && routes.hold(request) { Err(Denied::Part) } else { Ok(()) }
}

/// Gives the agent a pointer in the place of a reply. Of its head, only a status other than success and a
/// pause to keep come through: an error's text, or the URL of a redirect, may hold anything.
pub async fn take_reply(
    gateway: &Gateway,
    caller: &Caller,
    reply: Response<Body>,
    record: Record,
) -> Result<Response<Body>, Refusal> {
    let (head, body) = reply.into_parts();
    let failure = |cause: &str| Refusal::upstream(caller.recipient.name(), cause);
    if head.status.is_informational() {
        return Err(failure("its replies are quarantined, and a WebSocket cannot be"));
    }
    if head.status == StatusCode::PARTIAL_CONTENT {
        return Err(Denied::Part.into());
    }
    let status = if head.status.is_success() { StatusCode::OK } else { head.status };
    let is_seconds = |value: &&HeaderValue| value.to_str().is_ok_and(|value| value.parse::<u16>().is_ok());
    let pause = head.headers.get(RETRY_AFTER).filter(is_seconds).cloned();
    let chunks = decoded(&head.headers, body).ok_or_else(|| failure("its reply has an unknown coding"))?;
    let metadata =
        metadata(&caller.scope, caller.recipient.name().as_str(), headers::content_type(&head.headers))?;
    let deposit =
        deposit(&caller.policy, Metadata { source: Some(caller.recipient.name().clone()), ..metadata });
    match put(gateway, chunks, deposit, record).await {
        Ok((blob, _)) => {
            let mut reply = own_routes::json(status, &Quarantined::from(blob), None);
            reply.headers_mut().extend(pause.map(|pause| (RETRY_AFTER, pause)));
            Ok(reply)
        }
        Err(Refusal::Broken(_)) => Err(failure("its reply was cut short")),
        Err(Refusal::Store(maskgate_store::Error::Stale)) => Err(Refusal::Erased),
        Err(refusal) => Err(refusal),
    }
}

/// Keeps a file that a request could not leave with. A conversation sends it again, and gets the same pointer.
pub async fn keep_attachment(
    gateway: &Gateway,
    caller: &Caller,
    bytes: &[u8],
    media_type: &str,
) -> Result<Pointer, Refusal> {
    let deposit = deposit(&caller.policy, metadata(&caller.scope, ATTACHMENTS, media_type)?);
    let deposit =
        Deposit { class: Class::Attachment, same_as: Some(Sha256::digest(bytes).into()), ..deposit };
    if let Some(blob) = gateway.store.renew(&deposit).await? {
        return Ok(blob.pointer_id);
    }
    let mut upload = gateway.store.upload()?;
    upload.draft.write(bytes).await?;
    let (agent, policy) = (Some(caller.agent.name.clone()), caller.policy.digest.clone());
    let record = Record { agent, event: Event::MessageIngest, policy, run: caller.run, ..Record::default() };
    Ok(gateway.store.quarantine(upload, deposit, record).await?.0.pointer_id)
}

pub async fn purge_expired(gateway: &Gateway) -> Infallible {
    loop {
        if let Err(error) =
            gateway.store.purge_expired(Timestamp::now(), gateway.facts().policy.actor(None)).await
        {
            tracing::warn!(%error, "purging the quarantine failed");
        }
        tokio::time::sleep(EXPIRY_CHECK).await;
    }
}

pub fn metadata(scope: &ScopeName, channel_name: &str, content_type: &str) -> Result<Metadata, Refusal> {
    Ok(Metadata {
        agent: scope.agent.clone(),
        channel: channel(channel_name)?,
        source: None,
        content_type: content_type.into(),
        subject: scope.subject.clone(),
        session_id: scope.conversation.clone(),
        sender_id: None,
        thread_id: None,
        created_at: Timestamp::now(),
    })
}

pub fn deposit(policy: &Policy, metadata: Metadata) -> Deposit {
    let is_file = Format::of(metadata.content_type.reveal()) == Format::Binary;
    let class = if is_file { Class::Attachment } else { Class::Message };
    Deposit {
        class,
        lifetime: policy.quarantine.ttl(&metadata.channel),
        metadata,
        owners: Vec::new(),
        same_as: None,
    }
}

async fn put(
    gateway: &Gateway,
    mut chunks: Chunks,
    deposit: Deposit,
    record: Record,
) -> Result<(Blob, Attested), Refusal> {
    let (mut upload, mut room) = (gateway.store.upload()?, MAX_BLOB_BYTES);
    let broken = |error| Refusal::Broken(std::sync::Arc::new(error));
    while let Some(chunk) =
        tokio::time::timeout(STALL_TIMEOUT, chunks.next()).await.map_err(|elapsed| broken(elapsed.into()))?
    {
        let chunk = chunk.map_err(broken)?;
        room = room.checked_sub(chunk.len()).ok_or(Denied::TooLarge)?;
        upload.draft.write(&chunk).await?;
    }
    Ok(gateway.store.quarantine(upload, deposit, Record { event: Event::MessageIngest, ..record }).await?)
}

fn decoded(headers: &HeaderMap, body: Body) -> Option<Chunks> {
    Some(Codings::of(headers).ok()?.decode(body.into_data_stream()))
}

fn channel(name: &str) -> Result<Channel, Refusal> {
    name.parse().map_err(|error| Refusal::Malformed(format!("{error}")))
}
