//! Who is calling, whom they want to reach, and why.

use std::{net::SocketAddr, sync::Arc};

use base64::{Engine, prelude::BASE64_STANDARD};
use http::{
    HeaderMap, HeaderName, Method, Version,
    header::{HOST, PROXY_AUTHORIZATION},
    uri::Authority,
};
use maskgate_schemas::{Personal, Purpose, Record};
use maskgate_store::ScopeName;

use super::{Refusal, inbound::Inbound};
use crate::{
    gateway::Gateway,
    headers,
    policy::{Agent, Origin, Policy, Recipient, Target, Unroutable},
};

/// A known agent, a recipient that it may use, and a declared purpose. Only [`identify`] makes one.
#[non_exhaustive]
pub struct Caller {
    pub door: Door,
    pub agent: Arc<Agent>,
    pub recipient: Arc<Recipient>,
    pub target: Target,
    pub purpose: Purpose,
    pub scope: ScopeName,
}

/// How a request came in.
#[derive(Debug, Clone)]
pub enum Door {
    /// Addressed to the gateway, by this name.
    Reverse(Origin),
    Forward,
}

pub fn identify(
    policy: &Policy,
    inbound: &Inbound<'_>,
    address: SocketAddr,
    record: &mut Record,
) -> Result<Caller, Refusal> {
    let (door, origin) = door(inbound, address);
    let (agent, is_api_key) = agent(policy, inbound).ok_or_else(|| Refusal::UnknownAgent(door.clone()))?;
    let purpose = inbound.context(&headers::PURPOSE).map(|purpose| purpose.map(|purpose| purpose.as_bytes()));
    let route = origin.and_then(|origin| match door {
        Door::Reverse(_) => policy.route_by_name(&inbound.head.uri),
        Door::Forward => {
            let target = Target::new(origin, &inbound.head.uri);
            Ok((policy.route_by_url(&target, agent, purpose.clone().unwrap_or_default())?, target))
        }
    });
    // Without a credential of its own to put there, the gateway has no claim to an SDK's API key.
    if is_api_key && route.as_ref().is_ok_and(|(recipient, _)| recipient.credential.is_none()) {
        return Err(Refusal::UnknownAgent(door));
    }
    record.agent = Some(agent.name.clone());

    let (recipient, target) = route?;
    record.recipient = Some(recipient.name().clone());
    policy.confine(recipient, &target, agent)?;
    let purpose = recipient.consent.purpose(purpose?).ok_or_else(|| Refusal::Purpose {
        recipient: recipient.name().clone(),
        declared: recipient.consent.purposes.clone(),
    })?;
    record.purpose = Some(purpose.clone());

    let scope = ScopeName {
        agent: agent.name.clone(),
        recipient: recipient.name().clone(),
        subject: id(inbound, &headers::SUBJECT)?,
        conversation: id(inbound, &headers::CONVERSATION)?,
    };
    Ok(Caller {
        door,
        agent: agent.clone(),
        recipient: recipient.clone(),
        target,
        purpose: purpose.clone(),
        scope,
    })
}

/// Checks the key on a CONNECT.
pub async fn authenticate_tunnel(gateway: &Gateway, headers: &HeaderMap) -> Result<(), Refusal> {
    let is_known = |policy: &Policy| named_agent(policy, headers).is_some();
    let is_known = is_known(&gateway.facts().policy)
        || gateway.fresh_facts().await.is_ok_and(|facts| is_known(&facts.policy));
    is_known.then_some(()).ok_or(Refusal::UnknownAgent(Door::Forward))
}

/// The door, and the origin that the request is addressed to.
fn door(inbound: &Inbound<'_>, address: SocketAddr) -> (Door, Result<Origin, Unroutable>) {
    let head = &inbound.head;
    let hosts = head.headers.get_all(HOST).into_iter().map(|host| Authority::try_from(host.as_bytes()).ok());
    let mut named = head.uri.authority().cloned().map(Some).into_iter().chain(hosts);
    // HTTP/2 always names a scheme and a host, so there only proxy credentials tell the doors apart.
    let is_absolute = head.uri.scheme().is_some()
        && (head.version != Version::HTTP_2 || head.headers.contains_key(PROXY_AUTHORIZATION));
    let origin = match inbound.tunnel {
        Some(tunnel) => {
            let agrees = |origin: &Origin| {
                named.all(|name| {
                    name.and_then(|name| Origin::new(origin.is_tls, &name)).as_ref() == Some(origin)
                })
            };
            tunnel.origin.clone().filter(agrees).ok_or(Unroutable::HostsDisagree)
        }
        None if is_absolute => Origin::of(&head.uri).ok_or(Unroutable::Malformed),
        None => {
            let origin = named
                .next()
                .flatten()
                .and_then(|name| Origin::new(false, &name))
                .unwrap_or_else(|| address.into());
            return (Door::Reverse(origin.clone()), Ok(origin));
        }
    };
    match origin {
        _ if head.method == Method::CONNECT || !head.uri.path().starts_with('/') => {
            (Door::Forward, Err(Unroutable::Malformed))
        }
        // A client with both a proxy setting and the gateway as its base URL.
        Ok(origin) if origin.is(address) => (Door::Reverse(origin.clone()), Ok(origin)),
        origin => (Door::Forward, origin),
    }
}

/// The agent, and whether its key stood in the place of an SDK's API key.
fn agent<'p>(policy: &'p Policy, inbound: &Inbound<'_>) -> Option<(&'p Arc<Agent>, bool)> {
    let headers = inbound.tunnel.map_or(&inbound.head.headers, |tunnel| &tunnel.headers);
    if headers.contains_key(PROXY_AUTHORIZATION) || headers.contains_key(headers::KEY) {
        return named_agent(policy, headers).map(|agent| (agent, false));
    }
    let mut credentials = headers.iter().filter(|(name, _)| headers::is_credential(name));
    credentials
        .find_map(|(_, value)| policy.keys.agent(headers::bare_key(value.as_bytes())))
        .map(|agent| (agent, true))
}

fn named_agent<'p>(policy: &'p Policy, headers: &HeaderMap) -> Option<&'p Arc<Agent>> {
    let Some(basic) = headers.get(PROXY_AUTHORIZATION) else {
        return policy.keys.agent(headers.get(headers::KEY)?.as_bytes());
    };
    let pair = BASE64_STANDARD.decode(headers::without_scheme(basic.as_bytes(), "basic ")?).ok()?;
    let (name, key) = str::from_utf8(&pair).ok()?.split_once(':')?;
    policy.keys.agent(key.as_bytes()).filter(|agent| agent.name.as_str() == name)
}

fn id(inbound: &Inbound<'_>, name: &HeaderName) -> Result<Option<Personal>, Refusal> {
    let text = inbound.context(name)?.map(|value| str::from_utf8(value.as_bytes())).transpose();
    Ok(text.map_err(|_| Refusal::Context(name.clone()))?.map(Personal::from))
}
