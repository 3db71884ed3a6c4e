//! Which recipient a request is for.

use std::sync::Arc;

use http::Uri;
use maskgate_schemas::RecipientName;

use super::{Agent, Handling, Origin, Policy, Recipient, Target};

/// Why a request has no recipient. A path may hold personal data, so none of these repeats one.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Unroutable {
    #[error("the path must start with a declared recipient's name; `maskgate recipient list` shows them")]
    UnknownName,
    #[error("no recipient is declared for this URL at {0}")]
    UnknownUrl(Origin),
    #[error("this agent may not send to `{0}`, which is not among its `recipients`")]
    NotListed(RecipientName),
    #[error("`{0}` is a host pattern, so it has no one address; reach it through the forward proxy")]
    Pattern(RecipientName),
    #[error("the path could be read as leaving the recipient's URL; send it without `..`")]
    Climbs,
    #[error("the path could be read as belonging to the recipient `{0}`; send it there, plainly spelt")]
    BelongsTo(RecipientName),
    #[error(
        "`{0}` and `{1}` are both declared for this URL; name a purpose that only one has, or use the reverse proxy"
    )]
    Ambiguous(RecipientName, RecipientName),
    #[error("the tunnel, its TLS server name and the request's `Host` must name the same host and port")]
    HostsDisagree,
    #[error(
        "the gateway's own routes are POST /_maskgate/mask?recipient=NAME, which may add &dry_run=true, \
         POST /_maskgate/restore?recipient=NAME, POST /_maskgate/quarantine and /_maskgate/quarantine/TRANSFORM, \
         POST /_maskgate/holds, GET /_maskgate/holds/ID and POST /_maskgate/holds/ID/apply"
    )]
    OwnRoute,
    #[error("the target is not an http or https URL without a user")]
    Malformed,
}

impl Policy {
    /// For the reverse proxy, where `/<recipient>/<path>` goes to the recipient's URL and `/<path>`.
    pub fn route_by_name(&self, uri: &Uri) -> Result<(&Arc<Recipient>, Target), Unroutable> {
        let path = uri.path().strip_prefix('/').unwrap_or_default();
        let (name, rest) = path.split_at(path.find('/').unwrap_or(path.len()));
        let recipient = self.recipient(name).ok_or(Unroutable::UnknownName)?;
        let origin =
            recipient.destination.origin().ok_or_else(|| Unroutable::Pattern(recipient.name().clone()))?;
        let path = match [recipient.destination.prefix(), rest] {
            ["", ""] => "/".to_owned(),
            parts => parts.concat(),
        };
        let target = Target { origin: origin.clone(), path, query: uri.query().map(String::from) };
        Ok((
            recipient
                .token_endpoint
                .as_ref()
                .filter(|endpoint| endpoint.destination.holds(&target))
                .unwrap_or(recipient),
            target,
        ))
    }

    /// The longest match. `agent` and the named `purpose` only choose among recipients with the same URL:
    /// an agent that may not use the longest match does not get a shorter one.
    pub fn route_by_url(
        &self,
        target: &Target,
        agent: &Agent,
        purpose: Option<&[u8]>,
    ) -> Result<&Arc<Recipient>, Unroutable> {
        let rank = |recipient: &&Arc<Recipient>| {
            let is_listed = agent.recipients.contains(recipient.name());
            let serves = purpose.is_some() && recipient.consent.purpose(purpose).is_some();
            (recipient.destination.rank(), is_listed, serves)
        };
        let matching = || self.destinations().filter(|recipient| recipient.destination.holds(target));
        let best = matching().max_by_key(rank).filter(|best| !best.destination.is_anywhere() || rank(best).1);
        let best = best.ok_or_else(|| Unroutable::UnknownUrl(target.origin.clone()))?;
        match matching()
            .find(|other| !Arc::ptr_eq(other, best) && rank(other) == rank(&best) && rank(other).1)
        {
            Some(other) => Err(Unroutable::Ambiguous(other.name().clone(), best.name().clone())),
            None => Ok(best),
        }
    }

    /// The origin to which a CONNECT may pass unread: all of it must belong to one `tunnel` recipient.
    pub fn tunnelled(&self, origin: &Origin) -> Option<Origin> {
        [true, false].map(|is_tls| Origin { is_tls, ..origin.clone() }).into_iter().find(|origin| {
            let there = self.destinations().filter(|recipient| recipient.destination.has_origin(origin));
            let longest = there.max_by_key(|recipient| {
                (recipient.destination.rank(), recipient.handling != Handling::Tunnel)
            });
            longest.is_some_and(|longest| {
                longest.handling == Handling::Tunnel && longest.destination.prefix().is_empty()
            })
        })
    }

    /// Whether a recipient is declared on this loopback port, under any of loopback's names.
    pub fn has_loopback(&self, port: u16) -> bool {
        self.destinations()
            .filter_map(|recipient| recipient.destination.origin())
            .any(|origin| origin.port == port && origin.is_loopback())
    }

    fn destinations(&self) -> impl Iterator<Item = &Arc<Recipient>> {
        self.recipients.iter().flat_map(|recipient| [recipient].into_iter().chain(&recipient.token_endpoint))
    }

    /// Checks that `agent` may use `recipient`, and that no server could read `target` as another's.
    pub fn confine(&self, recipient: &Recipient, target: &Target, agent: &Agent) -> Result<(), Unroutable> {
        if !agent.recipients.contains(recipient.name()) {
            return Err(Unroutable::NotListed(recipient.name().clone()));
        }
        let path = target.lenient_path().ok_or(Unroutable::Climbs)?;
        let is_longer = |other: &&Arc<Recipient>| {
            other.destination.rank() > recipient.destination.rank()
                && other.destination.holds_leniently(&target.origin, &path)
        };
        self.destinations()
            .find(is_longer)
            .map_or(Ok(()), |other| Err(Unroutable::BelongsTo(other.name().clone())))
    }
}
