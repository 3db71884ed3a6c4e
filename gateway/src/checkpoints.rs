//! Sends checkpoints, on a schedule, to where the auditor holds them.

use std::{convert::Infallible, fs::File, io::Write, path::Path, time::Duration};

use anyhow::Context;
use http::{Request, header::CONTENT_TYPE};
use http_body_util::Full;
use tokio::time::Instant;
use tower::BoxError;

use crate::{gateway::Gateway, policy::Checkpoints, webhook};

/// How often to look at the schedule, which an edit may change.
const POLL: Duration = Duration::from_secs(1);
const RETRY: Duration = Duration::from_secs(30);

#[derive(Clone, Copy)]
enum Holder {
    File,
    Webhook,
}

/// A webhook that is down keeps no checkpoint from the file.
pub async fn publish(gateway: &Gateway) -> Infallible {
    tokio::join!(publish_to(gateway, Holder::File), publish_to(gateway, Holder::Webhook)).0
}

/// At a clean stop, so that no record waits for the next start.
pub async fn publish_last(gateway: &Gateway) {
    let policy = gateway.facts().policy;
    for (schedule, holder) in
        policy.checkpoints.iter().flat_map(|schedule| [(schedule, Holder::File), (schedule, Holder::Webhook)])
    {
        send(gateway, schedule, holder, 0).await.err().into_iter().for_each(warn);
    }
}

async fn publish_to(gateway: &Gateway, holder: Holder) -> Infallible {
    let (mut due, mut held) = (Instant::now(), 0);
    loop {
        if let Some(schedule) = gateway.facts().policy.checkpoints.as_ref().filter(|_| due <= Instant::now())
        {
            due = Instant::now() + schedule.every;
            match send(gateway, schedule, holder, held).await {
                Ok(size) => held = size,
                Err(error) => {
                    warn(error);
                    due = due.min(Instant::now() + RETRY);
                }
            }
        }
        tokio::time::sleep(POLL).await;
    }
}

/// Sends nothing if the log still has the size that is `held`. Returns its size.
async fn send(gateway: &Gateway, schedule: &Checkpoints, holder: Holder, held: u64) -> Result<u64, BoxError> {
    // Another process may have rotated the key.
    gateway.fresh_facts().await?;
    let (size, note) = gateway.store.checkpoint(None).await?;
    match (holder, &schedule.file, &schedule.webhook) {
        _ if size == held => {}
        (Holder::File, Some(path), _) => tokio::task::block_in_place(|| append(path, &note))?,
        (Holder::Webhook, _, Some((url, line))) => {
            let request = Request::post(url).header(CONTENT_TYPE, "text/plain; charset=utf-8");
            webhook::post(gateway, line, request.body(Full::from(note))?).await?
        }
        _ => {}
    }
    Ok(size)
}

fn append(path: &Path, note: &str) -> anyhow::Result<()> {
    let write = || {
        let mut file = File::options().create(true).append(true).open(path)?;
        let length = file.metadata()?.len();
        // Part of a note would spoil the next one too.
        file.write_all(note.as_bytes()).inspect_err(|_| _ = file.set_len(length))?;
        file.sync_data()
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

fn warn(error: BoxError) {
    tracing::warn!("a checkpoint was not delivered: {:#}", anyhow::Error::from_boxed(error));
}
