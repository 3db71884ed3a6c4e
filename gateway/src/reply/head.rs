//! A reply's headers, screened and restored.

use http::{HeaderMap, HeaderName, StatusCode, header};
use maskgate_rules::Spotter;
use maskgate_wire::{Error, Walk};

use super::{Restorer, links::Links, screen::Returns};
use crate::{
    exchange::{Caller, Refusal},
    headers,
    policy::Handling,
};

pub async fn restore(
    restorer: &Restorer,
    caller: &Caller,
    received: &HeaderMap,
    status: StatusCode,
) -> Result<HeaderMap, Refusal> {
    let mut kept = HeaderMap::with_capacity(received.len() + 1);
    // An alternative service would lead the client around the gateway.
    for (name, value) in headers::end_to_end(received).filter(|(name, _)| *name != header::ALT_SVC) {
        let restored = match str::from_utf8(value.as_bytes()) {
            Ok(text) if holds_no_data(name, text) => Some(value.clone()),
            Ok(text) => match restore_header(restorer, &Links(caller), status, name, text).await? {
                Some(changed) => changed.try_into().ok(),
                None => Some(value.clone()),
            },
            Err(_) if name == header::LOCATION => return Err(Links(caller).foreign_redirect()),
            Err(_) => restorer.reply_persona().is_none().then(|| value.clone()),
        };
        if let Some(value) = restored {
            kept.append(name, value);
        }
    }
    Ok(kept)
}

async fn restore_header(
    restorer: &Restorer,
    links: &Links<'_>,
    status: StatusCode,
    name: &HeaderName,
    text: &str,
) -> Result<Option<String>, Refusal> {
    let walk = |walk: &mut Walk<'_>, text: &str| walk.header(name.as_str(), text.as_bytes());
    let must_lead_back =
        name == header::LOCATION && status.is_redirection() && restorer.recipient.handling == Handling::Mask;
    match *name {
        _ if must_lead_back && links.through_gateway(text).is_none() => Err(links.foreign_redirect()),
        header::LOCATION | header::CONTENT_LOCATION => links.url(text, restorer).await.map(Some),
        header::LINK => links.list(text, restorer).await.map(Some),
        header::SET_COOKIE => {
            let screened = restorer.text(text, Returns::Uninspected, walk).await?;
            Ok(links.cookie(screened.as_deref().unwrap_or(text)).or(screened))
        }
        _ if headers::is_credential(name) => restorer.text(text, Returns::Uninspected, walk).await,
        _ => restorer.text(text, Returns::Inspected, walk).await,
    }
}

/// What frames a reply, and what a gateway further on has to say.
fn holds_no_data(name: &HeaderName, value: &str) -> bool {
    let is_framing = |parameter: &str| {
        ["charset=", "boundary="]
            .iter()
            .any(|name| headers::without_scheme(parameter.trim().as_bytes(), name).is_some())
    };
    let name = name.as_str();
    matches!(name, "content-length" | "content-encoding" | "date" | "sec-websocket-accept")
        || (name == "content-type" && value.split(';').skip(1).all(is_framing))
        || matches!(name, "maskgate-attestation" | "maskgate-hold" | "maskgate-refusal")
}

impl Restorer {
    /// Takes one short text through both stages. Returns it if it changed.
    pub(super) async fn text(
        &self,
        text: &str,
        returns: Returns,
        walk: impl Fn(&mut Walk<'_>, &str) -> Result<Option<String>, Error>,
    ) -> Result<Option<String>, Refusal> {
        let screened = match self.strictness() {
            Some(_) if self.reply_persona().is_some() => self.screen(returns, |own| walk(own, text)).await?,
            Some(_) => self.screen(returns, |own| Ok(walk(own, text).unwrap_or_default())).await?,
            None => None,
        };
        let text = screened.as_deref().unwrap_or(text);
        let may_hold_token = || Spotter::may_hold_token(text.as_bytes()) || Walk::header_hides_text(text);
        if returns == Returns::Uninspected || !may_hold_token() {
            return Ok(screened);
        }
        Ok(self.run(|own| walk(own, text)).await?.unwrap_or_default().or(screened))
    }
}
