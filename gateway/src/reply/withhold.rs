//! Masks a source's reply. The masks are the agent's own, and are on disk with a record before it has them.

use jiff::Timestamp;
use maskgate_rules::{Blocked, Canonical, Decision, Persona};
use maskgate_schemas::{Action, Record, Verdict};
use maskgate_store::{Attempt, Attested, Minting, ScopeName, Snapshot};

use super::{
    Restorer,
    screen::{Gathered, Returns},
    swaps::Swapped,
};
use crate::{
    exchange::{Admitted, Refusal},
    pieces::Patch,
};

pub(super) async fn mask(
    restorer: &Restorer,
    persona: &Persona,
    returns: Returns,
    gathered: Gathered,
    swapped: &Swapped,
    now: Timestamp,
) -> Result<Vec<Patch>, Refusal> {
    let snapshot = restorer.gateway.store.fresh_snapshot().await?;
    if snapshot.erasure_revision() != restorer.masks.carried.erasure_revision
        && snapshot.has_erased(&restorer.masks.scope).await?
    {
        return Err(Refusal::Erased);
    }
    let admitted = Admitted::uncovering_nothing(&snapshot, &restorer.scope, now).await?;
    let mut findings =
        admitted.findings(&snapshot, restorer.policy.rules.inspect(gathered.texts), now).await?;
    let restored = swapped.patches.iter().filter(|(_, restores)| *restores);
    findings.drop_covered(&restored.map(|(patch, _)| patch.range.clone()).collect::<Vec<_>>());

    // A mask in a session's cookie would never be translated back.
    let secrets =
        restorer.policy.kinds.iter().filter(|&&kind| kind == "secret" && returns == Returns::Uninspected);
    let persona = persona.extended(secrets.map(|&kind| (kind, Action::Clear)));
    let blocked =
        |Blocked { kind, .. }| Refusal::BlockedReply { recipient: restorer.recipient.name().clone(), kind };
    let mut decision = findings.decide(&persona, &admitted.permit).map_err(blocked)?;
    if decision.tallies().is_empty() {
        return Ok(Vec::new());
    }

    let record = Record { uninspected: gathered.uninspected, ..restorer.record.clone() };
    let text = (&swapped.spelt[..], &gathered.numbers[..]);
    Ok(mint_own(&snapshot, &restorer.scope, &admitted, &mut decision, text, record).await?.0)
}

/// Gives the agent of `scope` its own masks, with `record`. `spelt` and `numbers` are as for [`Minting`].
pub async fn mint_own(
    snapshot: &Snapshot<'_>,
    scope: &ScopeName,
    admitted: &Admitted,
    decision: &mut Decision,
    (spelt, numbers): (&[Canonical], &[usize]),
    record: Record,
) -> Result<(Vec<Patch>, Attested), Refusal> {
    let own = snapshot.scope(&scope.for_replies()).await?;
    let minting = Minting { scope: &own, alias_scope: Some(&own), spelt, numbers, now: Timestamp::now() };
    let mut minted = snapshot.mint(&minting, decision).await?;
    minted.tie(&own, &admitted.scope);
    let record = Record {
        conversation: admitted.scope.conversation().cloned(),
        findings: decision.tallies().to_vec(),
        subject: admitted.scope.subject().cloned(),
        verdict: Some(Verdict::Forwarded),
        ..record
    };
    let attested =
        snapshot.attest(record.into(), Some(&admitted.scope), minted.pending, Attempt::Again).await?;
    Ok((Patch::all(decision, &minted.entries), attested))
}
