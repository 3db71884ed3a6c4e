//! Recognises the profile's documents by their keys, wherever they stand.
//!
//! It reads words and braces and passes over quotes. So it finds a document in JSON, in a string, in the
//! middle of a prompt, in Markdown, or as a language prints it, and needs none of them to be well formed.

use std::{collections::BTreeSet, sync::LazyLock};

use aho_corasick::{AhoCorasick, MatchKind};
use maskgate_vocab::{ConstraintType, FacetType, Privacy, Travel};

use crate::{Texts, text::plain};

/// Each document has one of these in it, or else escapes a letter or a dot, which no encoder does.
const SIGNS: [&str; 16] = [
    ".facet.",
    "cw.incident.",
    "HouseholdContext",
    "erasureWindowDays",
    "DerivedConstraint",
    "derivedFrom",
    "recipientRole",
    "DerivedFrom",
    "RecipientRole",
    "derived_from",
    "recipient_role",
    r"\u002e",
    r"\u004",
    r"\u005",
    r"\u006",
    r"\u007",
];
/// The keys that tell documents apart.
const KEYS: [&str; 17] = [
    "value",
    "summary",
    "subject",
    "reason",
    "disclosure",
    "involved",
    "resolved",
    "note",
    "lesson",
    "holder",
    "facets",
    "consents",
    "retention",
    "type",
    "derivedFrom",
    "recipientRole",
    "source",
];
/// Objects deeper than this count as part of the one around them.
const MAX_DEPTH: usize = 1024;

static FINDER: LazyLock<Option<AhoCorasick>> =
    LazyLock::new(|| AhoCorasick::builder().match_kind(MatchKind::LeftmostFirst).build(SIGNS).ok());

/// Reads along while a request's text is gathered.
#[derive(Default)]
pub struct Scout {
    pub(super) shapes: BTreeSet<Shape>,
    /// What the detectors are not shown, such as `clear` fields.
    pub(super) spared: Texts,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Shape {
    /// A document that never leaves, by its name.
    Local(&'static str),
    /// Absent if the type is none of the profile's.
    Constraint(Option<ConstraintType>),
    /// A constraint that names a facet which outsiders must not know of.
    ForHome,
    /// Absent if the facet's type is not in the registry.
    Disclosure(Option<&'static str>),
}

/// What stands between a pair of braces, without the objects inside it.
#[derive(Default)]
struct Object<'t> {
    /// A bit for each of [`KEYS`].
    keys: u32,
    kind: &'t str,
    facet: Option<&'t str>,
    is_incident: bool,
    types: BTreeSet<ConstraintType>,
    names_private_facet: bool,
}

impl Scout {
    pub fn spare(&mut self, text: &str) {
        self.spared.push_name(text);
    }

    /// Takes a document as it is written, or pieces of text with a zero byte after each.
    pub fn read(&mut self, text: &str) {
        let has_sign = |text: &&str| FINDER.as_ref().is_none_or(|finder| finder.is_match(*text));
        for piece in
            Some(text).filter(has_sign).into_iter().flat_map(|text| text.split('\0')).filter(has_sign)
        {
            self.scan(&plain(piece));
            self.scan(&plain(&without_quoted_braces(piece)));
        }
    }

    fn scan(&mut self, mut text: &str) {
        let is_word = |c: char| c.is_ascii_alphanumeric() || "_.-".contains(c);
        let is_filler = |c: char| c.is_ascii_whitespace() || "\"'\\+`*>".contains(c);
        let (mut around, mut object) = (Vec::new(), Object::default());
        while let Some(start) = text.find(|c| is_word(c) || c == '{' || c == '}') {
            let rest = text[start..].trim_start_matches(is_word);
            let word = &text[start..text.len() - rest.len()];
            text = if word.is_empty() { &rest[1..] } else { rest };
            match rest.trim_start_matches(is_filler).strip_prefix([':', '=']) {
                _ if word.is_empty() && rest.starts_with('{') => {
                    around.extend((around.len() < MAX_DEPTH).then(|| std::mem::take(&mut object)));
                }
                _ if word.is_empty() => {
                    around
                        .pop()
                        .into_iter()
                        .for_each(|outer| self.close(std::mem::replace(&mut object, outer)));
                }
                Some(value) => {
                    let value = value.trim_start_matches(is_filler);
                    if value.starts_with(['{', '[']) && FacetType::named(word).is_some() {
                        self.shapes.insert(Shape::Local("Facet"));
                    }
                    object.field(word, &value[..value.len() - value.trim_start_matches(is_word).len()]);
                }
                None => object.word(word),
            }
        }
        around.into_iter().chain([object]).for_each(|object| self.close(object));
    }

    fn close(&mut self, object: Object<'_>) {
        let has = |name: &str| object.keys & bit(name) != 0;
        let has_any = |names: &[&str]| names.iter().any(|name| has(name));
        let local = match object.facet {
            _ if object.kind == "HouseholdContext" => Some("HouseholdContext"),
            _ if has("facets") && has("consents") && has_any(&["holder", "retention"]) => {
                Some("HouseholdContext")
            }
            _ if object.is_incident && has_any(&["involved", "resolved", "note", "lesson"]) => {
                Some("LocalIncident")
            }
            Some(_) if has_any(&["value", "summary", "subject", "source"]) => Some("Facet"),
            Some(_) if has("reason") => Some("list of withheld facets"),
            _ => None,
        };
        self.shapes.extend(local.map(Shape::Local));
        if let Some(id) = object.facet.filter(|_| has("disclosure")) {
            self.shapes.insert(Shape::Disclosure(FacetType::named(id).map(|entry| entry.id.as_str())));
        }
        let says_so = object.kind == "DerivedConstraint" && has_any(&["type", "value"]);
        if says_so || (!object.types.is_empty() && has_any(&["derivedFrom", "recipientRole"])) {
            self.shapes.extend(object.types.iter().map(|&wanted| Shape::Constraint(Some(wanted))));
            self.shapes.extend(object.types.is_empty().then_some(Shape::Constraint(None)));
            self.shapes.extend(object.names_private_facet.then_some(Shape::ForHome));
        }
    }
}

impl<'t> Object<'t> {
    /// `value` is the first word of the field's value, if that starts with one.
    fn field(&mut self, key: &str, value: &'t str) {
        self.keys |= bit(key);
        match ["kind", "facet", "category", "type"].into_iter().find(|name| is_key(key, name)).unwrap_or("") {
            "kind" if matches!(value, "HouseholdContext" | "DerivedConstraint") => self.kind = value,
            "facet" if value.contains(".facet.") && (value.starts_with("cw.") || value.starts_with("x-")) => {
                self.facet = Some(value);
            }
            "category" => self.is_incident |= value.starts_with("cw.incident."),
            "type" => self.types.extend(ConstraintType::ALL.iter().find(|known| known.as_str() == value)),
            _ => {}
        }
    }

    fn word(&mut self, word: &str) {
        let is_private = |entry: &FacetType| {
            let is_about_people = entry.family.starts_with("household.");
            entry.stays_home()
                || entry.travel == Travel::Never
                || (is_about_people && entry.privacy == Privacy::Secret)
        };
        self.names_private_facet |=
            word.starts_with("cw.facet.") && FacetType::named(word).is_some_and(is_private);
    }
}

/// A brace in a string would seem to end its object, so `text` is read a second time without such strings.
fn without_quoted_braces(text: &str) -> String {
    let (mut open, mut is_escaped, mut before) = (None, false, ' ');
    let is_quote = |c: char| {
        // A stray quote in the prose around a document stands where no string can start.
        let starts = || "\"'".contains(c) && "{[,:".contains(before);
        let is_quote = !is_escaped && open.map_or_else(starts, |quote| c == quote);
        open = open.xor(is_quote.then_some(c));
        is_escaped = c == '\\' && !is_escaped;
        before = if c.is_whitespace() { before } else { c };
        is_quote
    };
    let is_kept = |(index, part): &(usize, &str)| index % 2 == 0 || !plain(part).contains(['{', '}']);
    text.split(is_quote).enumerate().filter(is_kept).flat_map(|(_, part)| [part, "\""]).collect()
}

fn bit(key: &str) -> u32 {
    KEYS.iter().position(|known| is_key(key, known)).map_or(0, |place| 1 << place)
}

/// Languages have their own spellings of `derivedFrom`, such as `DerivedFrom` and `derived_from`.
fn is_key(written: &str, name: &str) -> bool {
    let letters = written.bytes().filter(|&byte| byte != b'_');
    letters.map(|byte| byte.to_ascii_lowercase()).eq(name.bytes().map(|byte| byte.to_ascii_lowercase()))
}
