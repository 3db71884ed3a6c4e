//! Serves the console's files, which are in `gateway/console` and are built into the binary.

use std::sync::Arc;

use axum::{
    Router,
    http::{HeaderName, HeaderValue, header::CONTENT_TYPE},
    response::{Html, Response},
    routing::get,
};

use crate::gateway::Gateway;

/// With Trusted Types required and no policy allowed, no string can become markup or script.
const CONTENT_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; form-action 'none'; frame-ancestors 'none'; base-uri 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";
const HEADERS: [(&str, &str); 5] = [
    ("content-security-policy", CONTENT_POLICY),
    ("cache-control", "no-store"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
];

macro_rules! files {
    ($($name:literal,)*) => {
        &[$((concat!("/console/", $name), include_str!(concat!("../../console/", $name)))),*]
    };
}

const FILES: &[(&str, &str)] = files![
    "activity.js",
    "api.js",
    "chart.js",
    "dialogs.js",
    "dom.js",
    "icons.js",
    "logo.svg",
    "main.js",
    "pages/boundary.js",
    "pages/exchange.js",
    "pages/exchanges.js",
    "pages/grants.js",
    "pages/holds.js",
    "pages/map.js",
    "pages/overview.js",
    "pages/retention.js",
    "pages/review.js",
    "pages/subjects.js",
    "pages/trial.js",
    "parts.js",
    "shell.js",
    "styles/charts.css",
    "styles/parts.css",
    "styles/shell.css",
    "styles/theme.css",
    "words.js",
];

pub fn routes() -> Router<Arc<Gateway>> {
    let page = Router::new().route("/", get(Html(include_str!("../../console/index.html"))));
    FILES.iter().fold(page, |router, &(path, text)| {
        let content_type = match path.rsplit('.').next() {
            Some("css") => "text/css; charset=utf-8",
            Some("svg") => "image/svg+xml",
            _ => "text/javascript; charset=utf-8",
        };
        router.route(path, get(([(CONTENT_TYPE, content_type)], text)))
    })
}

/// For every reply of the admin port, since a browser reads personal values from it.
pub async fn protect(mut reply: Response) -> Response {
    let headers =
        HEADERS.map(|(name, value)| (HeaderName::from_static(name), HeaderValue::from_static(value)));
    reply.headers_mut().extend(headers);
    reply
}
