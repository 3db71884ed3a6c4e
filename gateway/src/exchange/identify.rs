//! Who is calling, whom they want to reach, and why.

use std::sync::{Arc, OnceLock};

use base64::{Engine, prelude::BASE64_STANDARD};
use http::{HeaderMap, HeaderName, Method, header::PROXY_AUTHORIZATION};
use maskgate_rules::Consent;
use maskgate_schemas::{DEFAULT_CONVERSATION, Event, Personal, Purpose, Record};
use maskgate_store::ScopeName;
use uuid::Uuid;

use super::{Door, Errand, Inbound, Refusal, door};
use crate::{
    gateway::Gateway,
    headers,
    listen::Secured,
    policy::{Agent, Handling, Origin, Policy, Recipient, Target, Unroutable},
    runs::Pass,
};

/// A known agent, a recipient that it may use, and a declared purpose. Only [`identify`] makes one.
pub struct Caller {
    pub door: Door,
    pub errand: Errand,
    /// Whether it is a PUT or a PATCH, which replaces what the recipient has.
    pub replaces: bool,
    pub policy: Arc<Policy>,
    pub agent: Arc<Agent>,
    pub recipient: Arc<Recipient>,
    pub target: Target,
    /// Absent only where the recipient is observed, and the exchange would have been refused for that.
    pub purpose: Option<Purpose>,
    pub scope: ScopeName,
    pub run: Option<Uuid>,
    /// The first refusal that an observed exchange or a dry run went on after.
    noted: OnceLock<Refusal>,
}

/// A known agent that asks something of the gateway itself, and the context that it names.
pub struct Asker {
    pub agent: Arc<Agent>,
    pub run: Option<Uuid>,
    pub subject: Option<Personal>,
    pub conversation: Option<Personal>,
    pub purpose: Option<Personal>,
}

/// An agent, and what it showed.
struct Identity<'p> {
    agent: &'p Arc<Agent>,
    pass: Option<Pass>,
    /// Whether its key stood in the place of an SDK's API key.
    is_api_key: bool,
}

struct Route {
    errand: Errand,
    recipient: Arc<Recipient>,
    target: Target,
    /// If not, the recipient is a server that the agent's own command runs.
    is_declared: bool,
}

pub fn identify(
    gateway: &Gateway,
    policy: &Arc<Policy>,
    inbound: &Inbound,
    record: &mut Record,
) -> Result<Caller, Refusal> {
    let (door, origin) = door::enter(&inbound.head, inbound.tunnel.as_deref(), gateway.address);
    let identity =
        Identity::behind(gateway, policy, inbound).ok_or_else(|| Refusal::UnknownAgent(door.clone()))?;
    let route = origin.and_then(|origin| identity.route(policy, inbound, &door, origin));
    if identity.is_api_key
        && route
            .as_ref()
            .is_ok_and(|route| route.errand == inbound.errand && route.recipient.credential.is_none())
    {
        // Without a credential of its own to put there, the gateway has no claim to an SDK's API key.
        return Err(Refusal::UnknownAgent(door));
    }
    let (agent, run) = (identity.agent.clone(), identity.pass.as_ref().map(|pass| pass.run));
    (record.agent, record.run) = (Some(agent.name.clone()), run);

    let route = route?;
    (record.recipient, record.role) =
        (Some(route.recipient.name().clone()), route.recipient.consent.role.clone());
    record.event = match route.errand {
        Errand::Restore => Event::Restore,
        Errand::DryRun => Event::DryRun,
        _ => Event::Exchange,
    };
    record.purpose = identity.purpose(policy, inbound, &route)?;

    let Route { errand, recipient, target, .. } = route;
    let (scope, purpose) = (identity.scope(inbound, &recipient)?, record.purpose.clone());
    let caller = Caller {
        door,
        errand,
        replaces: errand == Errand::Request && matches!(inbound.head.method, Method::PUT | Method::PATCH),
        policy: policy.clone(),
        agent,
        recipient,
        target,
        purpose,
        scope,
        run,
        noted: OnceLock::new(),
    };
    if caller.purpose.is_none() {
        let Consent { recipient, purposes, .. } = &caller.recipient.consent;
        caller
            .enforce(Refusal::Purpose { recipient: recipient.clone(), declared: purposes.clone() }, record)?;
    }
    Ok(caller)
}

/// Checks the key on a CONNECT, and returns the pass if it is one.
pub async fn authenticate_tunnel(
    gateway: &Gateway,
    headers: &HeaderMap,
    secured: Option<&Secured>,
) -> Result<Option<Pass>, Refusal> {
    let check = |policy: &Policy| {
        Identity::of(gateway, policy, headers, secured)
            .filter(|identity| !identity.is_api_key)
            .map(|identity| identity.pass)
    };
    let known = match check(&gateway.facts().policy) {
        None => gateway.fresh_facts().await.ok().and_then(|facts| check(&facts.policy)),
        known => known,
    };
    known.ok_or(Refusal::UnknownAgent(Door::Forward))
}

impl Asker {
    pub fn of(gateway: &Gateway, policy: &Policy, inbound: &Inbound) -> Result<Self, Refusal> {
        let unknown = || Refusal::UnknownAgent(Door::Reverse(gateway.address.into()));
        let identity = Identity::behind(gateway, policy, inbound).ok_or_else(unknown)?;
        Ok(Self {
            agent: identity.agent.clone(),
            run: identity.pass.as_ref().map(|pass| pass.run),
            subject: identity.context(inbound, &headers::SUBJECT, |pass| &pass.subject)?,
            conversation: identity.conversation(inbound)?,
            purpose: identity.named_purpose(inbound)?,
        })
    }
}

impl Caller {
    pub(super) fn reviews_all(&self) -> bool {
        self.recipient.review.has_all() || self.policy.confirmed.contains(self.recipient.name())
    }

    pub fn is_inspected(&self) -> bool {
        (self.recipient.handling != Handling::Tunnel || self.errand == Errand::DryRun)
            && self.errand != Errand::Restore
    }

    /// Fails with `refusal` or, if the exchange is only observed or a dry run, notes it and goes on.
    pub(super) fn enforce(&self, refusal: Refusal, record: &mut Record) -> Result<(), Refusal> {
        let goes_on = self.recipient.handling == Handling::Observe || self.errand == Errand::DryRun;
        if !goes_on || matches!(refusal, Refusal::Store(_)) {
            return Err(refusal);
        }
        record.refusal = Some(self.noted.get_or_init(|| refusal).code());
        Ok(())
    }

    pub(super) fn noted(&self) -> Option<&Refusal> {
        self.noted.get()
    }
}

impl<'p> Identity<'p> {
    fn behind(gateway: &Gateway, policy: &'p Policy, inbound: &Inbound) -> Option<Self> {
        match (&inbound.replay, &inbound.tunnel) {
            (Some(replay), _) => {
                Some(Self { agent: policy.agent(replay.agent.as_str())?, pass: None, is_api_key: false })
            }
            (None, Some(tunnel)) => Self::of(gateway, policy, &tunnel.headers, inbound.secured()),
            (None, None) => Self::of(gateway, policy, &inbound.head.headers, inbound.secured()),
        }
    }

    fn of(
        gateway: &Gateway,
        policy: &'p Policy,
        headers: &HeaderMap,
        secured: Option<&Secured>,
    ) -> Option<Self> {
        let names = secured.map_or(&[][..], |secured| &secured.names);
        let is_shown = |agent: &Agent| agent.certificate.as_ref().is_none_or(|name| names.contains(name));
        let by_key = |key: &[u8], is_api_key| match Pass::open(&gateway.store, &gateway.state, key) {
            Some(pass) => {
                Some(Self { agent: policy.agent(pass.agent.as_str())?, pass: Some(pass), is_api_key })
            }
            None => Some(Self {
                agent: policy.keys.agent(key).filter(|agent| is_shown(agent))?,
                pass: None,
                is_api_key,
            }),
        };
        if let Some(basic) = headers.get(PROXY_AUTHORIZATION) {
            let pair = BASE64_STANDARD.decode(headers::without_scheme(basic.as_bytes(), "basic ")?).ok()?;
            let (name, key) = str::from_utf8(&pair).ok()?.split_once(':')?;
            return by_key(key.as_bytes(), false).filter(|identity| identity.agent.name.as_str() == name);
        }
        if let Some(key) = headers.get(headers::KEY) {
            return by_key(key.as_bytes(), false);
        }
        let mut credentials = headers.iter().filter(|(name, _)| headers::is_credential(name));
        credentials.find_map(|(_, value)| by_key(headers::bare_key(value.as_bytes()), true)).or_else(|| {
            // An agent without a key has a certificate. One certificate that fits two of them names neither.
            let mut fitting = policy.agents.iter().filter(|agent| !agent.has_key && is_shown(agent));
            let agent = fitting.next().filter(|_| fitting.next().is_none())?;
            Some(Self { agent, pass: None, is_api_key: false })
        })
    }

    /// What `maskgate run` was told, which its command cannot override, or else what the header `name` says.
    fn context(
        &self,
        inbound: &Inbound,
        name: &HeaderName,
        fixed: fn(&Pass) -> &Option<Personal>,
    ) -> Result<Option<Personal>, Refusal> {
        let text = inbound.context(name)?.map(|value| str::from_utf8(value.as_bytes())).transpose();
        let sent = text.map_err(|_| Refusal::Context(name.clone()))?.map(Personal::from);
        Ok(self.pass.as_ref().and_then(|pass| fixed(pass).clone()).or(sent))
    }

    fn route(
        &self,
        policy: &Policy,
        inbound: &Inbound,
        door: &Door,
        origin: Origin,
    ) -> Result<Route, Unroutable> {
        let (head, errand) = (&inbound.head, inbound.errand);
        let declared = |errand, recipient: &Arc<Recipient>, target| Route {
            errand,
            recipient: recipient.clone(),
            target,
            is_declared: true,
        };
        if let Door::Forward = door {
            let target = Target::new(origin, &head.uri);
            if let Some(own) = self.pass.as_ref().and_then(|pass| pass.own_server(policy, &target.origin)) {
                return Ok(Route { errand, recipient: Arc::new(own), target, is_declared: false });
            }
            let purpose = self.named_purpose(inbound).unwrap_or_default();
            let recipient = policy.route_by_url(
                &target,
                self.agent,
                purpose.as_ref().map(|purpose| purpose.reveal().as_bytes()),
            )?;
            return Ok(declared(errand, recipient, target));
        }
        let Some((errand, name)) = door::own_route(head).transpose()? else {
            return policy
                .route_by_name(&head.uri)
                .map(|(recipient, target)| declared(errand, recipient, target));
        };
        let recipient = policy.recipient(name).ok_or(Unroutable::UnknownName)?;
        Ok(declared(
            errand,
            recipient,
            Target { origin, path: format!("{}/", recipient.destination.prefix()), query: None },
        ))
    }

    /// The declared purpose that the agent may follow `route` for, if it names one.
    fn purpose(&self, policy: &Policy, inbound: &Inbound, route: &Route) -> Result<Option<Purpose>, Refusal> {
        if route.is_declared {
            policy.confine(&route.recipient, &route.target, self.agent)?;
        }
        let named = self.named_purpose(inbound)?.filter(|_| route.is_declared);
        Ok(route
            .recipient
            .consent
            .purpose(named.as_ref().map(|purpose| purpose.reveal().as_bytes()))
            .cloned())
    }

    fn named_purpose(&self, inbound: &Inbound) -> Result<Option<Personal>, Refusal> {
        self.context(inbound, &headers::PURPOSE, |pass| &pass.purpose)
    }

    fn conversation(&self, inbound: &Inbound) -> Result<Option<Personal>, Refusal> {
        let named = self.context(inbound, &headers::CONVERSATION, |pass| &pass.conversation)?;
        Ok(named.filter(|id| id.reveal() != DEFAULT_CONVERSATION))
    }

    fn scope(&self, inbound: &Inbound, recipient: &Recipient) -> Result<ScopeName, Refusal> {
        Ok(ScopeName {
            agent: self.agent.name.clone(),
            recipient: recipient.name().clone(),
            subject: self.context(inbound, &headers::SUBJECT, |pass| &pass.subject)?,
            conversation: self.conversation(inbound)?,
            is_agents: false,
        })
    }
}
