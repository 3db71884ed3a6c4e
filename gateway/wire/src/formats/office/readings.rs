//! Visits each sort of text in an Office file in such a way that its edits leave it valid.

use compact_str::{CompactString, ToCompactString};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

use super::{
    formula::{self, Token},
    names::{Names, Sort},
    number_format::without_placeholders,
    vocabulary::Reading,
};
use crate::{
    Edit, Error, Place, Walk,
    edit::{changed, merged},
    escaping::{Escape, Escaping},
    formats::form::{self, Percent},
};

/// What programs write for an author. Taken for a person, such a word would be masked in all later exchanges.
const NOBODY: [&str; 14] = [
    "admin",
    "administrator",
    "apache poi",
    "author",
    "docx4j",
    "microsoft office user",
    "openpyxl",
    "pptxgenjs",
    "python-docx",
    "python-pptx",
    "unknown",
    "unknown author",
    "user",
    "windows user",
];
/// The words of a field code that a bookmark's name follows.
const BEFORE_BOOKMARK: [&str; 4] = ["REF", "PAGEREF", "NOTEREF", "\\l"];
const NOT_IN_URL: &AsciiSet =
    &CONTROLS.add(b' ').add(b'"').add(b'#').add(b'%').add(b'<').add(b'>').add(b'?').add(b'[').add(b']');

pub(super) struct Readings<'r, 'w> {
    pub(super) walk: &'r mut Walk<'w>,
    pub(super) place: &'r Place<'r>,
    pub(super) names: Names,
}

/// A link before its query. Only what would break it is escaped, so that `mailto:` comes back as it was.
struct Link;

impl Readings<'_, '_> {
    pub(super) fn read(&mut self, text: &str, reading: Reading<'_>) -> Result<Vec<Edit>, Error> {
        match reading {
            Reading::Value(label) => self.value(text, label),
            Reading::Typed(label) if self.value(text, label)?.is_empty() => Ok(Vec::new()),
            Reading::Typed(_) => Err(Error::Office(
                "a pivot table or a property holds a personal number or date, where no mask may stand",
            )),
            Reading::Keyword => Ok(self.walk.name(text, self.place)),
            Reading::Author => self.value(text, author_label(text)),
            Reading::Name(sort) => Ok(Vec::from_iter(self.rename(text, sort, text))),
            Reading::Formula => self.formula(text, ""),
            Reading::FieldCode => self.field_code(text),
            Reading::Margin => self.value(&without_codes(text), ""),
            Reading::NumberFormat => Ok(self.walk.name(&without_placeholders(text), self.place)),
            Reading::Url => self.url(text),
            Reading::PartName => Ok(self.part_name(text)),
        }
    }

    pub(super) fn value(&mut self, text: &str, label: &str) -> Result<Vec<Edit>, Error> {
        if text.is_empty() { Ok(Vec::new()) } else { self.walk.value(text, &self.place.field(label)) }
    }

    /// `label` is for a formula that is one constant, such as `="07700 900123"`.
    pub(super) fn formula(&mut self, formula: &str, label: &str) -> Result<Vec<Edit>, Error> {
        let mut edits = Vec::new();
        for (token, range) in formula::tokens(formula) {
            let label = if range.len() + 2 >= formula.len() { label } else { "" };
            let found = self.token(token, &formula[range.clone()], label)?;
            edits.extend(found.into_iter().map(|edit| edit.shifted(range.start)));
        }
        Ok(edits)
    }

    pub(super) fn part_name(&mut self, raw: &str) -> Vec<Edit> {
        let path = Percent::Path.decode(raw);
        let stems = path.split('/').map(|segment| segment.strip_suffix(".rels").unwrap_or(segment));
        let stems = stems.map(|name| name.rsplit_once('.').map_or(name, |(stem, _)| stem));
        let edits =
            stems.filter(|stem| !is_usual_part(stem)).filter_map(|stem| self.rename(&path, Sort::Part, stem));
        Percent::Path.lift(raw, edits.collect()).collect()
    }

    fn token(&mut self, token: Token, raw: &str, label: &str) -> Result<Vec<Edit>, Error> {
        let text = token.decode(raw);
        let edits = match token {
            Token::Literal | Token::Column | Token::Number => self.value(&text, label)?,
            Token::Name => Vec::from_iter(self.rename(&text, Sort::Identifier, &text)),
            Token::Sheet | Token::QuotedSheet => {
                text.split([':', '[', ']']).filter_map(|name| self.rename(&text, Sort::Sheet, name)).collect()
            }
        };
        let quote = match token {
            Token::Number => '"',
            Token::Sheet => '\'',
            _ => return Ok(token.lift(raw, edits).collect()),
        };
        let quoted = changed(raw, &edits).map(|new| format!("{quote}{}{quote}", token.escape(&new)));
        Ok(Vec::from_iter(quoted.map(|quoted| Edit::new(0..raw.len(), quoted))))
    }

    fn field_code(&mut self, code: &str) -> Result<Vec<Edit>, Error> {
        let words = || code.split_ascii_whitespace();
        let bookmarks = words().zip(words().skip(1)).filter(|(before, _)| BEFORE_BOOKMARK.contains(before));
        let mut edits: Vec<_> = bookmarks
            .filter_map(|(_, name)| self.rename(code, Sort::Identifier, name.trim_matches('"')))
            .collect();
        edits.extend(self.value(code, "")?);
        Ok(merged(edits))
    }

    fn url(&mut self, url: &str) -> Result<Vec<Edit>, Error> {
        let (link, query) = url.split_once('?').unwrap_or((url, ""));
        let mut edits = self.walk.escaped(link, &Link, &self.place.field("url"))?;
        let in_query = form::walk(self.walk, query, self.place)?;
        edits.extend(in_query.into_iter().map(|edit| edit.shifted(link.len() + 1)));
        Ok(edits)
    }

    /// The edit of `text` that renames `name`, which is a slice of it.
    fn rename(&mut self, text: &str, sort: Sort, name: &str) -> Option<Edit> {
        let new = self.names.rename(self.walk, &self.place.field(""), sort, name)?;
        let start = name.as_ptr().addr() - text.as_ptr().addr();
        Some(Edit::new(start..start + name.len(), new))
    }
}

fn author_label(author: &str) -> &'static str {
    if NOBODY.iter().any(|nobody| nobody.eq_ignore_ascii_case(author)) {
        ""
    } else if !author.contains(' ') && author.contains(|c: char| c.is_ascii_digit() || "._\\".contains(c)) {
        "username"
    } else {
        "author name"
    }
}

/// Whether `stem` is like `slideLayout12`.
fn is_usual_part(stem: &str) -> bool {
    let word = stem.trim_end_matches(|c: char| c.is_ascii_digit());
    stem.len() - word.len() <= 4
        && word.starts_with(|c: char| c.is_ascii_lowercase())
        && word.bytes().all(|byte| byte.is_ascii_alphabetic())
}

/// A header or footer with line breaks over its codes, such as `&L`, `&12`, `&KFF0000` and `&"Arial,Bold"`.
fn without_codes(margin: &str) -> String {
    let mut pieces = margin.split('&');
    let (mut text, mut is_escaped) = (pieces.next().unwrap_or_default().to_owned(), false);
    for piece in pieces {
        let length = match piece.as_bytes() {
            _ if is_escaped => 0,
            [b'"', ..] => piece[1..].find('"').map_or(1, |end| end + 2),
            [b'K', ..] => piece.floor_char_boundary("KFF0000".len()),
            [b'0'..=b'9', ..] => piece.bytes().take(2).take_while(u8::is_ascii_digit).count(),
            _ => piece.ceil_char_boundary(1),
        };
        text.push_str(&if length == 0 { "&".to_owned() } else { "\n".repeat(1 + length) });
        text.push_str(&piece[length..]);
        is_escaped = piece.is_empty() && !is_escaped;
    }
    text
}

impl Escaping for Link {
    fn next_escape(&self, raw: &str, from: usize) -> Option<Escape> {
        Percent::Path.next_escape(raw, from)
    }

    fn escape(&self, text: &str) -> CompactString {
        utf8_percent_encode(text, NOT_IN_URL).to_compact_string()
    }
}
