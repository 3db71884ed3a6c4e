//! URLs and cookies in a reply's head. Behind the reverse proxy, they must lead back through the gateway.

use http::Uri;
use url::Url;

use super::{Restorer, screen::Returns};
use crate::{
    exchange::{Caller, Door, Refusal},
    policy::{Origin, Target},
};

pub struct Links<'a>(pub &'a Caller);

impl Links<'_> {
    /// The URL that the agent should see. One that it would follow around the gateway gets no real value.
    pub async fn url(&self, written: &str, restorer: &Restorer) -> Result<String, Refusal> {
        let (url, returns) = match self.through_gateway(written) {
            Some(url) => (url, Returns::Inspected),
            None => (written.to_owned(), Returns::Uninspected),
        };
        let after_host = url
            .split_once("://")
            .filter(|(scheme, _)| !scheme.contains(['/', '?']))
            .map(|(_, rest)| rest.find(['/', '?', '#']).map_or(0, |at| rest.len() - at));
        let (origin, rest) = url.split_at(after_host.map_or(0, |length| url.len() - length));
        let changed = restorer.text(rest, returns, |walk, rest| walk.url(rest)).await?;
        Ok([origin, changed.as_deref().unwrap_or(rest)].concat())
    }

    /// The same for each `<url>` in a `Link` header.
    pub async fn list(&self, mut written: &str, restorer: &Restorer) -> Result<String, Refusal> {
        let between = async |text: &str| {
            let screened = restorer
                .text(text, Returns::Uninspected, |walk, text| walk.header("link", text.as_bytes()))
                .await;
            screened.map(|screened| screened.unwrap_or_else(|| text.to_owned()))
        };
        let mut list = String::new();
        while let Some((before, (url, after))) =
            written.split_once('<').and_then(|(before, rest)| Some((before, rest.split_once('>')?)))
        {
            list.extend([&between(before).await?, "<", &self.url(url, restorer).await?, ">"]);
            written = after;
        }
        Ok(list + &between(written).await?)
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
