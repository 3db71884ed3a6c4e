//! URLs and cookies in a reply's head. Behind the reverse proxy, they must lead back through the gateway.

use http::Uri;
use url::Url;

use super::Restorer;
use crate::{
    exchange::{Caller, Door, Refusal},
    policy::{Origin, Target},
};

pub struct Links<'a>(pub &'a Caller);

impl Links<'_> {
    /// The URL that the agent should see, restored. `None` is for one that the agent would follow around the
    /// gateway, and so must hold no real value.
    pub async fn url(&self, written: &str, restorer: &Restorer) -> Result<Option<String>, Refusal> {
        let Some(url) = self.through_gateway(written) else { return Ok(None) };
        let restored = restorer.run(|walk| walk.url(&url)).await?.unwrap_or_default();
        Ok(Some(restored.unwrap_or(url)))
    }

    /// The same for each `<url>` in a `Link` header.
    pub async fn list(&self, mut written: &str, restorer: &Restorer) -> Result<String, Refusal> {
        let mut list = String::new();
        while let Some((before, (url, after))) =
            written.split_once('<').and_then(|(before, rest)| Some((before, rest.split_once('>')?)))
        {
            list.extend([before, "<", self.url(url, restorer).await?.as_deref().unwrap_or(url), ">"]);
            written = after;
        }
        Ok(list + written)
    }

    /// All recipients share the gateway's host, so a cookie is tied to its recipient's path there.
    pub fn cookie(&self, written: &str) -> Option<String> {
        let (Door::Reverse(_), Some((pair, attributes))) = (&self.0.door, written.split_once(';')) else {
            return None;
        };
        let recipient = &self.0.recipient;
        let attributes = attributes.split(';').filter_map(|attribute| {
            let (name, value) = attribute.trim().split_once('=').unwrap_or_default();
            match name.trim().to_ascii_lowercase().as_str() {
                "domain" => None,
                "path" => {
                    let below = value
                        .trim()
                        .strip_prefix(recipient.destination.prefix())
                        .filter(|rest| rest.starts_with('/'));
                    Some(format!(
                        "; Path=/{}{}",
                        recipient.name(),
                        below.unwrap_or_default().trim_end_matches('/')
                    ))
                }
                _ => Some(format!(";{attribute}")),
            }
        });
        Some(attributes.fold(pair.to_owned(), |cookie, attribute| cookie + &attribute))
    }

    pub fn foreign_redirect(&self) -> Refusal {
        let cause = "it redirected to a URL that is not under a declared recipient, where the client would resend the \
                     request unmasked; declare a recipient for that URL";
        Refusal::upstream(self.0.recipient.name(), cause)
    }

    pub fn through_gateway(&self, written: &str) -> Option<String> {
        let Caller { door: Door::Reverse(gateway), policy, agent, recipient: own, target, .. } = self.0
        else {
            return Some(written.to_owned());
        };
        let url = Url::parse(&target.to_string()).ok()?.join(written).ok()?;
        let uri: Uri = url.as_str().parse().ok()?;
        let target = Target::new(Origin::of(&uri)?, &uri);
        let stays = own.destination.holds(&target) && policy.confine(own, &target, agent).is_ok();
        let recipient = if stays { own } else { policy.route_by_url(&target, agent, None).ok()? };
        recipient.destination.origin()?;
        let rest = url[url::Position::BeforePath..].strip_prefix(recipient.destination.prefix())?;
        Some(format!("{gateway}/{}{rest}", recipient.name()))
    }
}
