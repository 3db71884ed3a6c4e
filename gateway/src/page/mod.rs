//! The consent page, where a subject who holds a link grants, refuses or withdraws.

mod view;
mod words;

use std::{convert::Infallible, sync::Arc};

use axum::{
    Form, Router,
    extract::{DefaultBodyLimit, State, rejection::FormRejection},
    http::{HeaderName, HeaderValue, StatusCode, Uri},
    response::{IntoResponse, Redirect, Response},
    routing::get,
};
use maskgate_schemas::{Notice, Personal};
use maskgate_store::{Choice, Matter};
use serde::Deserialize;

use self::view::View;
use crate::{
    acts::{ActError, Acts},
    gateway::Gateway,
    listen,
};

const MAX_FORM_BYTES: usize = 1024;
/// The URL is the secret, so it must reach no other site, frame or cache.
const HEADERS: [(&str, &str); 5] = [
    (
        "content-security-policy",
        "default-src 'none'; style-src 'self'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'",
    ),
    ("referrer-policy", "no-referrer"),
    ("cache-control", "no-store"),
    ("x-content-type-options", "nosniff"),
    ("x-robots-tag", "noindex"),
];

#[derive(Deserialize)]
#[serde(tag = "choice", rename_all = "lowercase")]
enum Pressed {
    Agree,
    Refuse,
    Withdraw,
}

/// Only the last segment of a path counts, and every URL on the page is relative. So it works under any
/// prefix, whether or not a proxy in front takes that off.
pub async fn serve(listener: listen::Listener, gateway: Arc<Gateway>) -> Infallible {
    let router = Router::new()
        .fallback(get(show).post(choose))
        .layer(DefaultBodyLimit::max(MAX_FORM_BYTES))
        .layer(axum::middleware::map_response(async |mut reply: Response| {
            reply.headers_mut().extend(
                HEADERS.map(|(name, value)| (HeaderName::from_static(name), HeaderValue::from_static(value))),
            );
            reply
        }))
        .with_state(gateway);
    listen::routes(listener, router).await
}

async fn show(State(gateway): State<Arc<Gateway>>, uri: Uri) -> Result<Response, View> {
    let secret = secret(&uri);
    if secret.reveal() == view::STYLE_NAME {
        return Ok(([("content-type", "text/css")], include_str!("style.css")).into_response());
    }
    let acts = acts(&gateway).await?;
    Ok(view::of(&acts.policy, &matter(&acts, &secret).await?).into_response())
}

async fn choose(
    State(gateway): State<Arc<Gateway>>,
    uri: Uri,
    form: Result<Form<Pressed>, FormRejection>,
) -> Result<Response, View> {
    let Ok(Form(pressed)) = form else { return Err(view::unclear()) };
    let (acts, secret) = (acts(&gateway).await?, secret(&uri));
    let (choice, done) = match (pressed, matter(&acts, &secret).await?) {
        (Pressed::Agree, Matter::Hold(hold)) => {
            let text = words::Terms::asked(&acts.policy, &hold.ask).notice();
            (
                Choice::Agree(Notice {
                    text: Some(text.as_str().into()),
                    language: "en".parse().ok(),
                    consent: None,
                }),
                view::gone(),
            )
        }
        (Pressed::Refuse, Matter::Hold(_)) => (Choice::Refuse, view::refused()),
        (Pressed::Withdraw, Matter::Grant(grant)) => {
            (Choice::Withdraw(acts.alike(&grant.terms)), view::withdrawn())
        }
        _ => return Err(view::gone()),
    };
    let next = acts
        .store
        .use_link(secret, choice, acts.actor())
        .await
        .map_err(ActError::from)?
        .ok_or_else(view::gone)?;
    gateway.notifications.notify_one();
    Ok(next.map_or_else(|| done.into_response(), |next| Redirect::to(next.reveal()).into_response()))
}

fn secret(uri: &Uri) -> Personal {
    uri.path().rsplit('/').next().unwrap_or_default().into()
}

async fn acts(gateway: &Gateway) -> Result<Acts, ActError> {
    Ok(Acts { store: gateway.store.clone(), policy: gateway.fresh_facts().await?.policy, operator: None })
}

async fn matter(acts: &Acts, secret: &Personal) -> Result<Matter, View> {
    let matter =
        acts.store.follow_link(secret.clone()).await.map_err(ActError::from)?.ok_or_else(view::gone)?;
    if let Matter::Hold(hold) = &matter {
        acts.check_hold(hold)?;
    }
    Ok(matter)
}

impl From<ActError> for View {
    fn from(error: ActError) -> Self {
        match error {
            ActError::Store(_) => view::notice(
                StatusCode::SERVICE_UNAVAILABLE,
                "Please try again later",
                "Your choice could not be saved just now.",
            ),
            ActError::Invalid(_) | ActError::NotFound(_) => view::gone(),
        }
    }
}
