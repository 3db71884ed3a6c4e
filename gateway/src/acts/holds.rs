//! Deciding holds, and minting links to the consent page.

use std::net::SocketAddr;

use jiff::{SignedDuration, Timestamp};
use maskgate_schemas::{
    Access, AnyHold, Approval, Capability, Decision, Denial, Event, Hold, Link, LinkRequest, Listing, Page,
    Record,
};
use maskgate_store::{Concern, HeldReview, Items, Ruling, page_size};
use uuid::Uuid;

use super::{ActError, Acts, grants::notice, require};
use crate::review::Contents;

/// What a cursor starts with once a listing has come to the reviews.
const REVIEWS: &str = "review-";
const NO_ITEMS: &str = "this hold asks for a subject's consent, and has no items";
const DEFAULT_LINK_SECONDS: u32 = 24 * 60 * 60;
const MAX_LINK_SECONDS: u32 = 30 * DEFAULT_LINK_SECONDS;

impl Acts {
    /// The open holds for subjects, and then those for approvers.
    pub async fn holds(&self, Page { after, limit }: Page) -> Result<Listing<AnyHold>, ActError> {
        let mut items = Vec::new();
        let after = match after.as_deref().and_then(|after| after.strip_prefix(REVIEWS)) {
            Some(number) => number.parse().or(Err(maskgate_store::Error::Cursor))?,
            None => {
                let Listing { items: holds, next } = self.store.holds(Page { after, limit }).await?;
                items.extend(holds.into_iter().map(AnyHold::Consent));
                if next.is_some() {
                    return Ok(Listing { items, next });
                }
                0
            }
        };
        let room = page_size(limit) - items.len() as u32;
        let Listing { items: reviews, next } = self.store.reviews(after, Some(room)).await?;
        let next = if room == 0 && !reviews.is_empty() { Some("0".into()) } else { next };
        items.extend(reviews.into_iter().take(room as usize).map(AnyHold::Review));
        Ok(Listing { items, next: next.map(|number| format!("{REVIEWS}{number}")) })
    }

    /// Without what a review would send.
    pub async fn hold(&self, id: Uuid) -> Result<AnyHold, ActError> {
        match self.store.hold(id).await? {
            Some(hold) => Ok(AnyHold::Consent(hold)),
            None => Ok(AnyHold::Review(self.review(id).await?.review)),
        }
    }

    /// With what a review would send. That is an access to the quarantine, and is attested.
    pub async fn examine(&self, id: Uuid) -> Result<AnyHold, ActError> {
        let Some(held) = self.store.review(id).await? else { return self.hold(id).await };
        let (mut review, Some(stored)) = (held.review.clone(), &held.stored) else {
            return self.hold(id).await;
        };
        let access = Access {
            capability: Some(Capability::Review),
            capability_version: Capability::VERSION,
            input_class: Some(stored.blob.class),
            output_class: Some(stored.blob.class),
            pointer_id: Some(stored.blob.pointer_id.clone()),
            rule: "approver".into(),
            ..Access::default()
        };
        let record = Record {
            access: Some(access.into()),
            decision: Some(Decision::Allow),
            ..self.actor().record(Event::QuarantineAccess)
        };
        self.store.attest_review(held.clone(), record).await?;
        let shown = Contents::of(&held)?.map(Contents::shown).unwrap_or_default();
        review.items.iter_mut().zip(shown).for_each(|(item, content)| item.content = Some(content));
        Ok(AnyHold::Review(review))
    }

    pub async fn review(&self, id: Uuid) -> Result<HeldReview, ActError> {
        self.store.review(id).await?.ok_or(ActError::NotFound("hold"))
    }

    pub async fn approve(
        &self,
        id: Uuid,
        Approval { granted_by, notice: text, language, items }: Approval,
    ) -> Result<AnyHold, ActError> {
        match self.hold(id).await? {
            AnyHold::Consent(hold) => {
                require(items.is_none(), || NO_ITEMS.into())?;
                self.check_hold(&hold)?;
                let granted_by = granted_by.map_or_else(|| "approver".parse(), Ok)?;
                self.store
                    .decide(id, Ruling::Approve { granted_by, notice: notice(text, language)? }, self.actor())
                    .await
                    .map(drop)?
            }
            AnyHold::Review(_) => {
                self.store
                    .decide_review(
                        id,
                        Decision::Allow,
                        items.map_or(Items::Undecided, Items::Listed),
                        self.actor(),
                    )
                    .await?
            }
        }
        self.hold(id).await
    }

    pub async fn deny(&self, id: Uuid, denial: Denial) -> Result<AnyHold, ActError> {
        let items = match (denial.items, denial.rest) {
            (None, false) => Items::All,
            (None, true) => Items::Undecided,
            (Some(listed), false) => Items::Listed(listed),
            (Some(_), true) => return Err(ActError::Invalid("give `items` or `rest`, not both".into())),
        };
        match self.hold(id).await? {
            AnyHold::Consent(_) => {
                require(!matches!(items, Items::Listed(_)), || NO_ITEMS.into())?;
                self.store.decide(id, Ruling::Deny, self.actor()).await.map(drop)?
            }
            AnyHold::Review(_) => self.store.decide_review(id, Decision::Deny, items, self.actor()).await?,
        }
        self.hold(id).await
    }

    /// `listener` is where a running gateway serves the page, if that is known.
    pub async fn link(
        &self,
        concern: Concern,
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
            if matches!(concern, Concern::Hold(_)) { "hold" } else { "grant" },
        );
        let granted_by = request.granted_by.map_or_else(|| "subject".parse(), Ok)?;
        let secret = self
            .store
            .mint_link(concern, granted_by, expires_at, self.actor())
            .await?
            .ok_or(ActError::NotFound(missing))?;
        Ok(Link {
            url: format!(
                "{}/{}",
                page.url(listener, self.policy.tls.of(crate::policy::Port::Consent)),
                secret.reveal()
            )
            .as_str()
            .into(),
            expires_at,
        })
    }

    /// The configuration may have changed since the hold opened.
    pub fn check_hold(&self, Hold { ask, .. }: &Hold) -> Result<(), ActError> {
        self.check_reach(|recipient| *recipient.name() == ask.recipient, &ask.purpose)
    }
}
