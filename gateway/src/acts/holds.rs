//! Deciding holds, and minting links to the consent page.

use std::net::SocketAddr;

use jiff::{SignedDuration, Timestamp};
use maskgate_schemas::{Approval, Hold, Link, LinkRequest};
use maskgate_store::{Ruling, Topic};
use uuid::Uuid;

use super::{ActError, Acts, grants::notice, require};

const DEFAULT_LINK_SECONDS: u32 = 24 * 60 * 60;
const MAX_LINK_SECONDS: u32 = 30 * DEFAULT_LINK_SECONDS;

impl Acts {
    pub async fn hold(&self, id: Uuid) -> Result<Hold, ActError> {
        self.store.hold(id).await?.ok_or(ActError::NotFound("hold"))
    }

    pub async fn approve(&self, id: Uuid, approval: Approval) -> Result<Hold, ActError> {
        self.check_hold(&self.hold(id).await?)?;
        let granted_by = approval.granted_by.map_or_else(|| "approver".parse(), Ok)?;
        self.decide(id, Ruling::Approve { granted_by, notice: notice(approval.notice, approval.language)? })
            .await
    }

    pub async fn deny(&self, id: Uuid) -> Result<Hold, ActError> {
        self.decide(id, Ruling::Deny).await
    }

    /// `listener` is where a running gateway serves the page, if that is known.
    pub async fn link(
        &self,
        topic: Topic,
        request: LinkRequest,
        listener: Option<SocketAddr>,
    ) -> Result<Link, ActError> {
        let page = self.policy.page.as_ref().ok_or_else(|| {
            ActError::Invalid("the consent page is off; set `listen.consent` and `listen.public_url`".into())
        })?;
        let listener = listener.unwrap_or(page.address);
        require(listener.port() != 0 || page.public_url.is_some(), || {
            "the consent page has no fixed port; set `listen.public_url`".into()
        })?;
        let seconds = request.seconds.unwrap_or(DEFAULT_LINK_SECONDS);
        require((1..=MAX_LINK_SECONDS).contains(&seconds), || {
            format!("a link works for 1 to {MAX_LINK_SECONDS} seconds")
        })?;
        let (expires_at, missing) = (
            Timestamp::now() + SignedDuration::from_secs(seconds.into()),
            if matches!(topic, Topic::Hold(_)) { "hold" } else { "grant" },
        );
        let granted_by = request.granted_by.map_or_else(|| "subject".parse(), Ok)?;
        let secret = self
            .store
            .mint_link(topic, granted_by, expires_at, self.actor())
            .await?
            .ok_or(ActError::NotFound(missing))?;
        Ok(Link { url: format!("{}/{}", page.url(listener), secret.reveal()).as_str().into(), expires_at })
    }

    /// The configuration may have changed since the hold opened.
    pub fn check_hold(&self, Hold { ask, .. }: &Hold) -> Result<(), ActError> {
        self.check_reach(|recipient| *recipient.name() == ask.recipient, &ask.purpose)
    }

    async fn decide(&self, id: Uuid, ruling: Ruling) -> Result<Hold, ActError> {
        self.store.decide(id, ruling, self.actor()).await?.ok_or(ActError::NotFound("hold"))
    }
}
