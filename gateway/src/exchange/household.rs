//! Keeps a household's facts at home, whatever the persona and the field rules say.

use jiff::Timestamp;
use maskgate_rules::{
    Texts,
    household::{Audience, Breach, Scout},
};
use maskgate_schemas::Record;

use super::{Admitted, Caller, Refusal};
use crate::gateway::Facts;

pub async fn check(
    facts: &Facts<'_>,
    caller: &Caller,
    admitted: &Admitted,
    scout: Scout,
    texts: &Texts,
    record: &mut Record,
) -> Result<(), Refusal> {
    let household = facts.snapshot.household().await?;
    let Some(suspects) = scout.suspects(texts, &household) else { return Ok(()) };
    let (recipient, is_private) = (&caller.recipient, admitted.context.controls.private);
    let grants = if is_private { Vec::new() } else { facts.snapshot.household_terms().await? };
    let audience = recipient.household_role().zip(caller.purpose.as_ref()).map(|(role, purpose)| Audience {
        role,
        recipient: Some(recipient.name()),
        purpose,
        is_in_home: recipient.is_in_home,
        grants: &grants,
        now: Timestamp::now(),
    });
    match suspects.judge(audience.as_ref(), facts.policy.household) {
        Ok(shared) => record.household = Some(shared.into()),
        Err(Breach::NoGrant) if is_private => {
            caller.enforce(Refusal::Private(recipient.name().clone()), record)?
        }
        Err(breach) => caller.enforce(breach.into(), record)?,
    }
    Ok(())
}
