//! What agents ask of the gateway itself, where that is no exchange: the quarantine, their holds and their conversations.

use std::{net::SocketAddr, sync::Arc};

use http::{HeaderValue, Response, StatusCode, header::CONTENT_TYPE};
use maskgate_schemas::{Capability, Personal, Record};
use maskgate_store::{Actor, Attested};
use percent_encoding::percent_decode_str;
use serde::Serialize;
use uuid::Uuid;

use crate::{
    body::{self, Body},
    exchange::{self, Asker, Inbound, Refusal, Refused},
    gateway::Gateway,
    policy::Policy,
    quarantine, reply, review, topics,
};

pub enum Route {
    Ingest,
    Transform(Capability),
    Plan,
    Hold(Uuid),
    Apply(Uuid),
    Notices(Personal),
    Controls(Personal),
}

/// One request to such a route.
pub struct Call {
    pub gateway: Arc<Gateway>,
    pub policy: Arc<Policy>,
    pub asker: Asker,
}

impl Route {
    pub fn of(inbound: &Inbound, address: SocketAddr) -> Option<Self> {
        let path: Vec<_> = exchange::own_path(inbound, address)?.split_terminator('/').collect();
        match (inbound.head.method.as_str(), &path[..]) {
            ("POST", ["quarantine"]) => Some(Self::Ingest),
            ("POST", ["quarantine", transform]) => transform.parse().ok().map(Self::Transform),
            ("POST", ["holds"]) => Some(Self::Plan),
            ("GET", ["holds", id]) => id.parse().ok().map(Self::Hold),
            ("POST", ["holds", id, "apply"]) => id.parse().ok().map(Self::Apply),
            ("GET", ["conversations", id, "notices"]) => decoded(id).map(Self::Notices),
            ("POST", ["conversations", id, "controls"]) => decoded(id).map(Self::Controls),
            _ => None,
        }
    }

    pub async fn serve(
        self,
        gateway: &Arc<Gateway>,
        inbound: &mut Inbound,
    ) -> Result<Response<Body>, Refused> {
        let call =
            Call::of(gateway, inbound).await.map_err(|refusal| Refused::unrecorded(gateway, refusal))?;
        match self {
            Self::Ingest => quarantine::ingest(&call, inbound).await.map_err(|refusal| call.refused(refusal)),
            Self::Transform(capability) => quarantine::transform(&call, capability, inbound).await,
            Self::Plan => review::submit(&call, inbound).await,
            Self::Hold(id) => review::status(&call, id).await.map_err(|refusal| call.refused(refusal)),
            Self::Notices(id) => topics::notices(&call, id).await.map_err(|refusal| call.refused(refusal)),
            Self::Controls(id) => {
                topics::control(&call, id, inbound).await.map_err(|refusal| call.refused(refusal))
            }
            // An agent that hangs up must not stop a plan half way.
            Self::Apply(id) => {
                gateway.drain.spawn(review::apply_for_agent(call, id)).await.unwrap_or_else(|_| {
                    Err(Refused::unrecorded(gateway, maskgate_store::Error::Stopped.into()))
                })
            }
        }
    }
}

impl Call {
    async fn of(gateway: &Arc<Gateway>, inbound: &mut Inbound) -> Result<Self, Refusal> {
        let facts = gateway.fresh_facts().await?;
        facts.is_current.then_some(()).ok_or(Refusal::Outdated)?;
        let asker = Asker::of(gateway, &facts.policy, inbound)?;
        inbound.charge(gateway, &asker.agent)?;
        Ok(Self { asker, gateway: gateway.clone(), policy: facts.policy })
    }

    /// What every record of this call has.
    pub fn record(&self) -> Record {
        let (agent, run) = (Some(self.asker.agent.name.clone()), self.asker.run);
        Record { agent, policy: self.policy.digest.clone(), run, ..Record::default() }
    }

    pub fn actor(&self) -> Actor {
        self.policy.actor(None)
    }

    /// For a call that read and sent nothing, and so needs no record.
    pub fn refused(&self, refusal: impl Into<Refusal>) -> Refused {
        Refused::new(&self.gateway, refusal.into(), &self.record(), None)
    }
}

fn decoded(segment: &str) -> Option<Personal> {
    percent_decode_str(segment).decode_utf8().ok().filter(|id| !id.is_empty()).map(|id| id.as_ref().into())
}

pub fn json(status: StatusCode, document: &impl Serialize, attested: Option<Attested>) -> Response<Body> {
    let mut reply = Response::new(body::full(serde_json::to_vec(document).unwrap_or_default()));
    *reply.status_mut() = status;
    reply.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    reply::stamp(reply, attested)
}
