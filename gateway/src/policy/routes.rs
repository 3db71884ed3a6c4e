//! Some of a recipient's methods and paths. In doubt a request is among them, however it is spelt.

use http::{Method, Request};
use url::form_urlencoded;

use super::{Destination, target::lenient};

/// Many frameworks take a request's method from these.
const METHOD_HEADERS: [&str; 3] = ["x-http-method-override", "x-http-method", "x-method-override"];
const METHOD_PARAMETER: &str = "_method";

#[derive(Default)]
pub struct Routes(Vec<Route>);

struct Route {
    written: String,
    method: Option<Method>,
    /// What the path starts with, split at each `*`.
    pieces: Vec<String>,
}

impl Routes {
    /// Each is `*`, a method, a path below the `destination`, or a method and a path.
    pub fn new<'a>(written: impl IntoIterator<Item = &'a str>, destination: &Destination) -> Option<Self> {
        written.into_iter().map(|route| Route::new(route, destination)).collect::<Option<_>>().map(Self)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn has_all(&self) -> bool {
        self.0.iter().any(|route| route.written == "*")
    }

    pub fn written(&self) -> Vec<String> {
        self.0.iter().map(|route| route.written.clone()).collect()
    }

    pub fn hold(&self, request: &Request<impl AsRef<[u8]>>) -> bool {
        let path = (!self.is_empty()).then(|| lenient(request.uri().path())).flatten();
        self.0.iter().any(|route| {
            path.as_ref().is_none_or(|path| route.starts(path))
                && route.method.as_ref().is_none_or(|method| may_be(request, method))
        })
    }
}

impl Route {
    fn new(written: &str, destination: &Destination) -> Option<Self> {
        let (method, path) = match written.split_whitespace().collect::<Vec<_>>()[..] {
            ["*"] => ("*", "/"),
            [path] if path.starts_with('/') => ("*", path),
            [method] => (method, "/"),
            [method, path] if path.starts_with('/') => (method, path),
            _ => return None,
        };
        let is_word = method.bytes().all(|byte| byte.is_ascii_alphabetic());
        let method =
            if method == "*" { None } else { Some(method.to_uppercase().parse().ok().filter(|_| is_word)?) };
        let path = destination.lenient_prefix.clone()
            + &lenient(path).filter(|path| !path.contains(['?', '{', '}']))?;
        Some(Self {
            written: written.trim().into(),
            method,
            pieces: path.split('*').map(Into::into).collect(),
        })
    }

    fn starts(&self, path: &str) -> bool {
        let mut pieces = self.pieces.iter();
        let rest = pieces.next().and_then(|first| path.strip_prefix(first));
        rest.and_then(|rest| pieces.try_fold(rest, |rest, piece| Some(rest.split_once(piece)?.1))).is_some()
    }
}

/// Whether some server would take `request` for one with `method`.
fn may_be(request: &Request<impl AsRef<[u8]>>, method: &Method) -> bool {
    let is_it = |name: &[u8]| name.trim_ascii().eq_ignore_ascii_case(method.as_str().as_bytes());
    let forms = [request.uri().query().unwrap_or_default().as_bytes(), request.body().as_ref()];
    is_it(request.method().as_str().as_bytes())
        || (request.method() == Method::HEAD && method == Method::GET)
        || METHOD_HEADERS
            .iter()
            .flat_map(|&name| request.headers().get_all(name))
            .any(|value| is_it(value.as_bytes()))
        || forms
            .into_iter()
            .flat_map(form_urlencoded::parse)
            .any(|(name, value)| name == METHOD_PARAMETER && is_it(value.as_bytes()))
}
