//! Puts the record of an exchange on disk before any of it leaves.

use bytes::Bytes;
use http::Request;
use maskgate_schemas::{Record, Verdict};
use maskgate_store::{Attempt, Attested};
use sha2::{Digest, Sha256};

use super::{Masks, Refusal, mask::Masked};
use crate::gateway::Facts;

/// A masked request whose record and new vault entries are synced. Only [`attest`] makes one.
pub struct Cleared {
    request: Request<Bytes>,
    masks: Masks,
    attested: Attested,
}

pub async fn attest(
    facts: &Facts<'_>,
    masked: Masked,
    draft: &Record,
    attempt: Attempt,
) -> Result<Cleared, Refusal> {
    let Masked { request, masks, pending, uninspected, uncovered_owner } = masked;
    let mut record = Record { verdict: Some(Verdict::Forwarded), uninspected, ..draft.clone() };
    match uncovered_owner {
        Some(owner) => {
            record.sent_hmac =
                Some(hex::encode(facts.snapshot.salted_digest(&masks.scope, &owner, request.body()).await?))
        }
        None => record.sent_sha256 = Some(hex::encode(Sha256::digest(request.body()))),
    }
    // A crash from here on leaves a record of a request that may not have left, and never the reverse.
    let attested = facts.snapshot.attest(record, Some(&masks.scope), pending, attempt).await?;
    Ok(Cleared { request, masks, attested })
}

impl Cleared {
    pub(super) fn into_parts(self) -> (Request<Bytes>, Masks, Attested) {
        (self.request, self.masks, self.attested)
    }
}
