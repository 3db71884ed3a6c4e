//! Errors for the person editing the file: where, what, and how to fix it.

use std::{fmt::Display, ops::Range, path::Path};

use super::Spanned;

/// A wrong setting. It never quotes the line, which may hold a term or a pasted key.
pub struct Mistake {
    span: Range<usize>,
    message: String,
}

impl Mistake {
    pub fn at<T>(place: &Spanned<T>, message: impl Display) -> Self {
        Self { span: place.span(), message: message.to_string() }
    }

    /// `name` is not among the `known` names of its sort.
    pub fn unknown<T: Display>(
        sort: &str,
        name: &Spanned<T>,
        known: impl IntoIterator<Item = impl Display>,
    ) -> Self {
        let known: Vec<String> = known.into_iter().map(|name| name.to_string()).collect();
        let written = name.get_ref().to_string();
        let fix = match nearest(&written, known.iter().map(String::as_str)) {
            Some(nearest) => format!("did you mean `{nearest}`?"),
            None if known.is_empty() => "declare it first".to_owned(),
            None => format!("use one of: {}", known.join(", ")),
        };
        Self::at(name, format!("unknown {sort} `{written}`; {fix}"))
    }

    pub fn locate(self, path: &Path, text: &str) -> anyhow::Error {
        let line = 1 + text.bytes().take(self.span.start).filter(|&byte| byte == b'\n').count();
        anyhow::anyhow!("{}:{line}: {}", path.display(), self.message)
    }
}

impl From<toml::de::Error> for Mistake {
    fn from(error: toml::de::Error) -> Self {
        let mut message = crate::quote::without_values(error.message().trim_end());
        // serde quotes the unknown name and then each one that it expected.
        let mut quoted = error.message().split('`').skip(1).step_by(2);
        if let Some(nearest) =
            quoted.next().filter(|_| message.starts_with("unknown")).and_then(|name| nearest(name, quoted))
        {
            message += &format!("; did you mean `{nearest}`?");
        }
        Self { span: error.span().unwrap_or_default(), message }
    }
}

fn nearest<'a>(written: &str, known: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let scored = known.map(|name| (strsim::jaro_winkler(&written.to_lowercase(), name), name));
    scored.filter(|(score, _)| *score > 0.85).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, name)| name)
}
