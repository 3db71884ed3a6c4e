//! A browser's session, which stands for an operator's key.
//!
//! Its cookie is the key's digest and an end, sealed. So any node can read it, and it is worth no more than
//! the key is at that moment. It opens only with a token that the console keeps in its origin's storage and
//! sends as a header. Another site can have the cookie sent, and any server on another port of this host
//! receives it, but neither has the token.

use std::sync::Arc;

use axum::{
    Json, Router,
    extract::State,
    http::{
        HeaderMap, StatusCode,
        header::{COOKIE, ORIGIN, SET_COOKIE},
    },
    response::IntoResponse,
    routing::get,
};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use jiff::Timestamp;
use maskgate_schemas::Session;
use maskgate_store::Store;

use super::{Reply, error::ApiError, extract};
use crate::{
    gateway::Gateway,
    policy::{KeyDigest, Operator},
};

const COOKIE_START: &str = "maskgate_session=";
const TOKEN_HEADER: &str = "maskgate-session";
/// The store remembers a log-out for a day, so this must be less.
const LIFETIME_SECONDS: i64 = 12 * 60 * 60;

pub fn routes() -> Router<Arc<Gateway>> {
    Router::new().route("/v1/session", get(show).post(log_in).delete(log_out))
}

/// The key that the request's session stands for, unless it was logged out.
pub async fn key(store: &Store, headers: &HeaderMap) -> Result<Option<KeyDigest>, maskgate_store::Error> {
    let Some((token, key)) = open(store, headers, Timestamp::now()) else { return Ok(None) };
    Ok((!store.has_session_ended(token).await?).then_some(key))
}

/// The session's token and key, if the request has both of its halves.
fn open<'h>(store: &Store, headers: &'h HeaderMap, now: Timestamp) -> Option<(&'h str, KeyDigest)> {
    let token = headers.get(TOKEN_HEADER)?.to_str().ok()?;
    let purpose = purpose(token);
    let lines = headers.get_all(COOKIE).iter().map(|line| line.as_bytes());
    lines.flat_map(|line| line.split(|&byte| byte == b';')).find_map(|cookie| {
        let value = cookie.trim_ascii().strip_prefix(COOKIE_START.as_bytes())?;
        let sealed = BASE64_URL_SAFE_NO_PAD.decode(value).ok().filter(|sealed| store.is_recent(sealed))?;
        let note = store.unseal(&purpose, &sealed)?;
        let (end, key) = note.split_first_chunk()?;
        (now.as_second() < i64::from_be_bytes(*end)).then_some((token, key.try_into().ok()?))
    })
}

/// It takes only the key itself, so that no session can renew itself.
async fn log_in(
    State(gateway): State<Arc<Gateway>>,
    headers: HeaderMap,
) -> Result<impl IntoResponse, ApiError> {
    let key = extract::bearer(&headers).ok_or(ApiError::NoOperator)?;
    let (operator, _) = extract::identify(&headers, &gateway).await?;
    let token = crate::config::new_key().or(Err(maskgate_store::Error::Random))?;
    let cookie = cookie(&seal(&gateway.store, key, &token, Timestamp::now())?, LIFETIME_SECONDS, &headers);
    let session = Session { token: Some(token.as_str().into()), ..session(operator) };
    Ok((StatusCode::CREATED, [(SET_COOKIE, cookie)], Json(session)))
}

async fn show(State(gateway): State<Arc<Gateway>>, headers: HeaderMap) -> Reply<Session> {
    Ok(Json(session(extract::identify(&headers, &gateway).await?.0)))
}

async fn log_out(
    State(gateway): State<Arc<Gateway>>,
    headers: HeaderMap,
) -> Result<impl IntoResponse, ApiError> {
    extract::identify(&headers, &gateway).await?;
    let now = Timestamp::now();
    if let Some((token, _)) = open(&gateway.store, &headers, now) {
        gateway.store.end_session(token, now).await?;
    }
    Ok((StatusCode::NO_CONTENT, [(SET_COOKIE, cookie("", 0, &headers))]))
}

fn seal(store: &Store, key: KeyDigest, token: &str, now: Timestamp) -> Result<String, maskgate_store::Error> {
    let end = (now.as_second() + LIFETIME_SECONDS).to_be_bytes();
    Ok(BASE64_URL_SAFE_NO_PAD.encode(store.seal(&purpose(token), &[&end[..], &key].concat())?))
}

fn purpose(token: &str) -> String {
    format!("session:{token}")
}

fn session(Operator { name, role }: Operator) -> Session {
    Session { operator: name, role, token: None }
}

/// With no `Path`, it goes to `/v1` under whatever prefix the browser sees. Only the browser knows whether
/// TLS ends in front.
fn cookie(value: &str, seconds: i64, headers: &HeaderMap) -> String {
    let is_secure = headers.get(ORIGIN).is_some_and(|origin| origin.as_bytes().starts_with(b"https:"));
    let secure = if is_secure { "; Secure" } else { "" };
    format!("{COOKIE_START}{value}; Max-Age={seconds}; HttpOnly; SameSite=Strict{secure}")
}

#[cfg(test)]
mod tests {
    use jiff::SignedDuration;
    use maskgate_store::Use;

    use super::*;

    #[tokio::test]
    async fn a_session_ends_after_twelve_hours() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(&folder.path().join("state"), None, Use::Commands).await.unwrap();
        let (now, mut headers) = (Timestamp::now(), HeaderMap::new());
        let cookie = format!("other=1; {COOKIE_START}{}", seal(&store, [7; 32], "t", now).unwrap());
        headers.insert(COOKIE, cookie.parse().unwrap());
        headers.insert(TOKEN_HEADER, "t".parse().unwrap());
        let after = |minutes| open(&store, &headers, now + SignedDuration::from_mins(minutes));
        assert_eq!((after(719), after(720)), (Some(("t", [7; 32])), None));
    }
}
