//! The live feed behind `maskgate watch`. It costs nothing while nobody watches, and stores nothing.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use bytes::Bytes;
use futures_util::{Stream, stream};
use http::Request;
use jiff::Timestamp;
use maskgate_schemas::{Record, Watched};
use maskgate_store::{Attested, Store};
use tokio::sync::broadcast::{self, error::RecvError};

use crate::exchange::Refusal;

/// A watcher that falls further behind than this misses lines.
const MAX_QUEUED: usize = 256;
/// The end of a body is what is new in it.
const MAX_BODY_BYTES: usize = 16 << 10;
const TICKET: &str = "watch";

pub struct Watchers(broadcast::Sender<Bytes>);

/// Lets a command that has the state watch without an operator's key.
pub fn ticket(store: &Store) -> Result<String, maskgate_store::Error> {
    Ok(BASE64_URL_SAFE_NO_PAD.encode(store.seal(TICKET, b"")?))
}

pub fn is_ticket(store: &Store, key: &[u8]) -> bool {
    BASE64_URL_SAFE_NO_PAD
        .decode(key)
        .is_ok_and(|sealed| store.is_recent(&sealed) && store.unseal(TICKET, &sealed).is_some())
}

impl Watchers {
    pub fn new() -> Self {
        Self(broadcast::Sender::new(MAX_QUEUED))
    }

    pub fn are_there(&self) -> bool {
        self.0.receiver_count() > 0
    }

    /// One line of JSON for each exchange from now on.
    pub fn subscribe(&self) -> impl Stream<Item = Bytes> + use<> {
        stream::unfold(self.0.subscribe(), async |mut lines| {
            loop {
                match lines.recv().await {
                    Ok(line) => return Some((line, lines)),
                    Err(RecvError::Lagged(_)) => {}
                    Err(RecvError::Closed) => return None,
                }
            }
        })
    }

    /// `masked` is the request, unless a subject's value is in it. It is not shown if any of it went unread.
    pub fn cleared(&self, record: Record, attested: Attested, masked: Option<&Request<Bytes>>) {
        let shown = masked.filter(|_| record.uninspected.is_empty());
        let end = |body: &Bytes| {
            String::from_utf8_lossy(&body[body.len().saturating_sub(MAX_BODY_BYTES)..]).into_owned()
        };
        let is_plain =
            |request: &&Request<Bytes>| !request.headers().contains_key(http::header::CONTENT_ENCODING);
        let (request, body) = (
            shown.map(|sent| format!("{} {}", sent.method(), sent.uri())),
            shown.filter(is_plain).map(|sent| end(sent.body())),
        );
        self.send(Watched { attestation: Some(attested.id()), record, request, body, message: None });
    }

    pub fn refused(&self, record: &Record, refusal: &Refusal, message: &str, attested: Option<Attested>) {
        if self.are_there() {
            let record =
                Record { verdict: Some(refusal.verdict()), refusal: Some(refusal.code()), ..record.clone() };
            self.send(Watched {
                attestation: attested.map(Attested::id),
                record,
                request: None,
                body: None,
                message: Some(message.to_owned()),
            });
        }
    }

    fn send(&self, mut watched: Watched) {
        (watched.record.id, watched.record.time) =
            (watched.attestation.unwrap_or_default(), Timestamp::now());
        if let Ok(line) = serde_json::to_string(&watched) {
            // The last watcher may just have left.
            _ = self.0.send((line + "\n").into());
        }
    }
}
