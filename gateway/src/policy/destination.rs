//! A recipient's `url`: a URL prefix, a host pattern, or `*`.

use std::{fmt, str::FromStr};

use http::Uri;

use super::{Origin, Target};
use crate::dial::is_public;

pub struct Destination {
    hosts: Hosts,
    /// Without a slash at its end.
    prefix: String,
    pub(super) lenient_prefix: String,
    /// Whether it is one URL, and nothing below it.
    is_exact: bool,
}

enum Hosts {
    One(Origin),
    /// Every host under this one.
    Below(Origin),
    Any,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "write a URL such as \"https://api.example.com/v2\", a pattern such as \"https://*.example.com\", or \"*\", \
     with no user, query or `..`"
)]
pub struct InvalidDestination;

impl Destination {
    /// The origin, unless this is a pattern.
    pub fn origin(&self) -> Option<&Origin> {
        if let Hosts::One(origin) = &self.hosts { Some(origin) } else { None }
    }

    pub fn exact(self) -> Self {
        Self { is_exact: true, ..self }
    }

    pub fn prefix(&self) -> &str {
        &self.prefix
    }

    /// All of it but the path.
    pub fn hosts(&self) -> String {
        match &self.hosts {
            Hosts::One(origin) => origin.to_string(),
            Hosts::Below(origin) => origin.to_string().replacen("://", "://*.", 1),
            Hosts::Any => "*".to_owned(),
        }
    }

    pub fn is_anywhere(&self) -> bool {
        matches!(self.hosts, Hosts::Any)
    }

    /// Whether the URL itself says that it is on this machine or a private network.
    pub fn is_private(&self) -> bool {
        self.origin().is_some_and(|origin| {
            origin.host == "localhost" || origin.address().is_some_and(|ip| !is_public(ip))
        })
    }

    pub fn holds(&self, target: &Target) -> bool {
        self.has_origin(&target.origin) && self.covers(&target.path, &self.prefix)
    }

    pub(super) fn holds_leniently(&self, origin: &Origin, lenient_path: &str) -> bool {
        self.has_origin(origin) && self.covers(lenient_path, &self.lenient_prefix)
    }

    /// Of two destinations that hold a target, the one with the greater rank is the longer match.
    pub(super) fn rank(&self) -> (usize, usize) {
        let hosts = match &self.hosts {
            Hosts::One(_) => usize::MAX,
            Hosts::Below(origin) => origin.host.len(),
            Hosts::Any => 0,
        };
        (hosts, self.lenient_prefix.len())
    }

    pub fn has_origin(&self, origin: &Origin) -> bool {
        match &self.hosts {
            Hosts::One(own) => own == origin,
            Hosts::Below(own) => {
                (own.is_tls, own.port) == (origin.is_tls, origin.port)
                    && origin.host.strip_suffix(own.host.as_str()).is_some_and(|name| name.ends_with('.'))
            }
            Hosts::Any => true,
        }
    }

    fn covers(&self, path: &str, prefix: &str) -> bool {
        path.strip_prefix(prefix)
            .is_some_and(|rest| matches!(rest, "" | "/") || (rest.starts_with('/') && !self.is_exact))
    }
}

impl FromStr for Destination {
    type Err = InvalidDestination;

    fn from_str(text: &str) -> Result<Self, InvalidDestination> {
        if text == "*" {
            return Ok(Self {
                hosts: Hosts::Any,
                prefix: String::new(),
                lenient_prefix: String::new(),
                is_exact: false,
            });
        }
        let text = if text.starts_with("*.") { format!("https://{text}") } else { text.to_owned() };
        let url = text.replacen("://*.", "://", 1);
        let uri: Uri =
            url.parse().ok().filter(|_| !url.contains(['*', '?', '#'])).ok_or(InvalidDestination)?;
        let target = Target::new(Origin::of(&uri).ok_or(InvalidDestination)?, &uri);
        Ok(Self {
            lenient_prefix: target.lenient_path().ok_or(InvalidDestination)?,
            prefix: target.path.trim_end_matches('/').to_owned(),
            is_exact: false,
            hosts: if url == text { Hosts::One(target.origin) } else { Hosts::Below(target.origin) },
        })
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}{}", self.hosts(), self.prefix)
    }
}
