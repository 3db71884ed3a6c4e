//! Takes an agent's plan in, as one hold.

use std::sync::Arc;

use base64::{Engine, prelude::BASE64_STANDARD};
use foldhash::HashMap;
use futures_util::{StreamExt, TryStreamExt, stream};
use http::{Response, StatusCode};
use jiff::Timestamp;
use maskgate_schemas::{AgentName, Metadata, Personal, Plan, PlannedRequest, ReviewKind};
use maskgate_store::Error::Stale;
use uuid::Uuid;

use super::{CHANNEL, Contents, Obstacle, Opening, Step, obstacle, own};
use crate::{
    body::Body,
    exchange::{self, Held, Inbound, MAX_ATTEMPTS, Refusal, Refused, Saved},
    gateway::Gateway,
    own_routes::{self, Call},
    work::apart,
};

pub const MAX_ITEMS: usize = 5000;
/// So many previews share each sync.
const AT_ONCE: usize = 64;

/// A request, and its undo.
type Pair<T> = (T, Option<T>);

pub async fn submit(call: &Call, inbound: &mut Inbound) -> Result<Response<Body>, Refused> {
    let Plan { items, replaces } =
        inbound.document(call.policy.limits.body_bytes).await.map_err(|refusal| call.refused(refusal))?;
    if !(1..=MAX_ITEMS).contains(&items.len()) {
        return Err(call.refused(Obstacle::Count));
    }
    let saved = items.iter().enumerate().map(|(index, item)| {
        save_both(call, item).map_err(|refusal| call.refused(refusal).at(format_args!("item {index}")))
    });
    let saved = saved.collect::<Result<Vec<_>, _>>()?;
    for _ in 0..MAX_ATTEMPTS {
        let snapshot = call.gateway.store.fresh_snapshot().await.map_err(|error| call.refused(error))?;
        let all =
            || previews(&call.gateway, &call.asker.agent.name, saved.iter().cloned().enumerate().collect());
        // A value that one item gives away is from then on found in the others too.
        all().await?;
        let steps = all()
            .await?
            .iter()
            .map(|(request, undo)| Step {
                request: (&**request).into(),
                undo: undo.as_deref().map(Into::into),
            })
            .collect();
        let opened = async {
            opening(call, steps, replaces)
                .await?
                .open(&call.gateway, &call.policy, &snapshot)
                .await
                .map_err(obstacle)
        };
        match opened.await {
            Ok((review, attested)) => return Ok(own_routes::json(StatusCode::ACCEPTED, &review, attested)),
            Err(Refusal::Store(Stale)) => {}
            Err(refusal) => return Err(call.refused(refusal)),
        }
    }
    Err(call.refused(Stale))
}

/// What each of these numbered items would send now.
pub(super) async fn previews(
    gateway: &Gateway,
    agent: &AgentName,
    items: Vec<(usize, Pair<Saved>)>,
) -> Result<Vec<Pair<Arc<Held>>>, Refused> {
    let both = |(index, (request, undo)): (usize, Pair<Saved>)| async move {
        let request = exchange::preview(gateway, &request, agent)
            .await
            .map_err(|refused| refused.at(format_args!("item {index}")))?;
        let Some(undo) = undo else { return Ok((request, None)) };
        let undo = exchange::preview(gateway, &undo, agent).await;
        Ok((request, Some(undo.map_err(|refused| refused.at(format_args!("the undo of item {index}")))?)))
    };
    let work: futures_util::future::BoxFuture<'_, _> =
        Box::pin(stream::iter(items).map(both).buffered(AT_ONCE).try_collect());
    apart(work).await
}

async fn opening(call: &Call, steps: Vec<Step>, replaces: Option<Uuid>) -> Result<Opening, Refusal> {
    let asker = &call.asker;
    let metadata = Metadata {
        agent: asker.agent.name.clone(),
        channel: CHANNEL.parse().or(Err(maskgate_store::Error::Damaged))?,
        source: None,
        content_type: "".into(),
        subject: asker.subject.clone(),
        session_id: asker.conversation.clone(),
        sender_id: None,
        thread_id: None,
        created_at: Timestamp::now(),
    };
    let replaces = match replaces {
        Some(id) => Some((id, places_in(call, id, &steps).await?)),
        None => None,
    };
    Ok(Opening {
        kind: ReviewKind::Plan,
        contents: Contents::Steps(steps),
        metadata,
        replaces,
        record: call.record(),
    })
}

/// Where each step stands in the plan `id`, if it does. One decision carries over to one step.
async fn places_in(call: &Call, id: Uuid, steps: &[Step]) -> Result<Vec<Option<u32>>, Refusal> {
    let (earlier, mut places) = (Contents::of(&own(call, id).await?)?, HashMap::<_, Vec<_>>::default());
    for (place, step) in earlier.iter().flat_map(Contents::steps).enumerate() {
        places.entry(step.digests()).or_default().insert(0, place as u32);
    }
    Ok(steps.iter().map(|step| places.get_mut(&step.digests())?.pop()).collect())
}

fn save_both(call: &Call, item: &PlannedRequest) -> Result<Pair<Saved>, Refusal> {
    if item.undo.as_ref().is_some_and(|undo| undo.undo.is_some()) {
        return Err(Refusal::Malformed("an undo has no undo".into()));
    }
    Ok((save(call, item)?, item.undo.as_ref().map(|undo| save(call, undo)).transpose()?))
}

/// A plan has one subject and one conversation, whose erasure takes it along. Each item may name its purpose.
fn save(Call { asker, policy, .. }: &Call, request: &PlannedRequest) -> Result<Saved, Refusal> {
    if request.method.eq_ignore_ascii_case("CONNECT") {
        return Err(Obstacle::Unholdable.into());
    }
    let (body, label) = match (&request.json, &request.text, &request.base64) {
        (None, None, None) => (Vec::new(), None),
        (Some(json), None, None) => (json.get().into(), Some("application/json")),
        (None, Some(text), None) => (text.reveal().into(), Some("text/plain; charset=utf-8")),
        (None, None, Some(encoded)) => {
            let bytes = BASE64_STANDARD.decode(encoded.reveal());
            (bytes.or(Err(Refusal::Malformed("`base64` is not standard base64".into())))?, None)
        }
        _ => return Err(Refusal::Malformed("give at most one of `json`, `text` and `base64`".into())),
    };
    let mut headers: HashMap<_, _> =
        request.headers.iter().map(|(name, value)| (name.to_lowercase(), value.reveal())).collect();
    label.into_iter().for_each(|label| _ = headers.entry("content-type".into()).or_insert(label));
    headers.extend(asker.purpose.as_ref().map(|purpose| ("maskgate-purpose".into(), purpose.reveal())));
    for (name, value) in
        [("maskgate-subject", &asker.subject), ("maskgate-conversation", &asker.conversation)]
    {
        let value = value.as_ref().map_or("", Personal::reveal);
        if headers.insert(name.into(), value).is_some_and(|own| own != value) {
            return Err(Refusal::Malformed(format!(
                "a plan has one `{name}`, which is that of its own request"
            )));
        }
    }
    let headers = headers.iter().map(|(name, value)| (name.as_str(), value.as_bytes()));
    Ok(Saved::new(policy, &request.method.to_uppercase(), request.url.reveal(), headers, &body))
}
