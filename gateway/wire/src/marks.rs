//! Selectors that mark positions in a message, matched step by step during the walk.

use std::str::FromStr;

use compact_str::CompactString;
use smallvec::SmallVec;

/// Each step of a selector is a level of a tree that is walked by recursion.
const MAX_STEPS: usize = 256;

/// What a selector says about the positions that it matches. Of two marks, the later variant wins.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mark {
    /// An identifier that a protocol needs intact.
    Structural,
    /// A JSON Schema: its names and types are structural, and its descriptions and examples are text.
    Schema,
    /// Base64, and the media type to assume if its content shows none.
    Binary(&'static str),
    /// Text as a model's token ids, and whether that model's vocabulary is known.
    TokenIds(bool),
    /// The part that a position plays in a stream.
    Stream(usize),
    /// Signed or encrypted by the recipient, which wants it back byte for byte.
    Sealed,
    /// The same, but only in an object of this `type`.
    SealedIn(&'static str),
    /// A piece of such a text, in a stream. The next [`Mark::Sealed`] ends it.
    SealedPiece,
    /// The caller's field rule with this number.
    Field(usize),
}

/// A position: `$.a.b[0]`, `$.a[*].b`, `$..b`, `$['a b']`, `form:NAME`, `query:NAME` or `header:NAME`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Selector(Vec<Test>);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum SelectorError {
    #[error("start it with `$` for a JSON path, or with `form:`, `query:` or `header:` and a name")]
    Start,
    #[error("`{0}` is not a step; use `.name`, `['name']`, `[0]`, `[*]`, `.*` or `..name`")]
    Step(String),
    #[error("it has more than {MAX_STEPS} steps")]
    TooLong,
}

/// Selectors and their marks, as a tree that shares their first steps.
#[derive(Debug, Default)]
pub struct Marks {
    mark: Option<Mark>,
    children: Vec<(Test, Marks)>,
    /// Set after `..`: this node stays in play however deep the walk goes.
    descends: bool,
    /// Whether this tree is one of this crate's own tables.
    is_protocol: bool,
}

/// The part of a message that a walk starts in.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Part {
    Body,
    Form,
    Path,
    Query,
    Header,
}

#[derive(Clone, Copy)]
pub(crate) enum Step<'a> {
    Part(Part),
    Field(&'a str),
    Element(usize),
}

#[derive(Debug, Clone, PartialEq, Eq)]
enum Test {
    Part(Part),
    Field(CompactString),
    Element(usize),
    Any,
    Descend,
}

/// The nodes that the steps so far have reached.
#[derive(Clone, Default)]
pub(crate) struct Cursor<'a>(SmallVec<&'a Marks, 4>);

impl Mark {
    /// Whether the mark also applies to everything inside the position.
    pub(crate) fn is_inherited(self) -> bool {
        matches!(self, Self::Field(_) | Self::Schema)
    }
}

impl Marks {
    /// For the tables in this crate.
    pub(crate) fn of<S: AsRef<str>>(table: impl IntoIterator<Item = (S, Mark)>) -> Self {
        let mut marks = Self { is_protocol: true, ..Self::default() };
        for (selector, mark) in table {
            let parsed = selector.as_ref().parse();
            debug_assert!(parsed.is_ok(), "{} is no selector", selector.as_ref());
            parsed.iter().for_each(|selector| marks.insert(selector, mark));
        }
        marks
    }

    pub fn insert(&mut self, selector: &Selector, mark: Mark) {
        let node = selector.0.iter().fold(self, |node, test| {
            let index = node.children.iter().position(|(known, _)| known == test).unwrap_or_else(|| {
                let child = Self {
                    descends: *test == Test::Descend,
                    is_protocol: node.is_protocol,
                    ..Self::default()
                };
                node.children.push((test.clone(), child));
                node.children.len() - 1
            });
            &mut node.children[index].1
        });
        node.mark = Some(mark);
    }
}

impl<'a> Cursor<'a> {
    pub(crate) fn start(marks: &[&'a Marks], part: Part) -> Self {
        Self(marks.into()).step(Step::Part(part))
    }

    pub(crate) fn step(&self, step: Step<'_>) -> Self {
        let mut next = Self::default();
        for &node in &self.0 {
            if node.descends {
                next.add(node);
            }
            for (_, child) in node.children.iter().filter(|(test, _)| test.passes(step)) {
                next.add(child);
            }
        }
        next
    }

    pub(crate) fn mark(&self) -> Option<Mark> {
        self.0.iter().filter_map(|node| node.mark).max()
    }

    /// Whether a protocol names fields of the object here.
    pub(crate) fn is_described(&self) -> bool {
        let is_structural = |(_, child): &(Test, Marks)| child.mark == Some(Mark::Structural);
        self.0.iter().any(|node| node.is_protocol && node.children.iter().any(is_structural))
    }

    pub(crate) fn without_protocols(&self) -> Self {
        Self(self.0.iter().copied().filter(|node| !node.is_protocol).collect())
    }

    fn add(&mut self, node: &'a Marks) {
        if !self.0.iter().any(|known| std::ptr::eq(*known, node)) {
            self.0.push(node);
            node.children.iter().filter(|(_, child)| child.descends).for_each(|(_, child)| self.add(child));
        }
    }
}

impl Test {
    fn passes(&self, step: Step<'_>) -> bool {
        match (self, step) {
            (Self::Part(part), Step::Part(reached)) => *part == reached,
            (Self::Field(name), Step::Field(reached)) => name == reached,
            (Self::Element(index), Step::Element(reached)) => *index == reached,
            (Self::Any, _) => true,
            _ => false,
        }
    }
}

impl Selector {
    /// The header that this selector names, in lower case.
    pub fn header(&self) -> Option<&str> {
        match self.0.as_slice() {
            [Test::Part(Part::Header), Test::Field(name)] => Some(name),
            _ => None,
        }
    }
}

impl FromStr for Selector {
    type Err = SelectorError;

    fn from_str(text: &str) -> Result<Self, SelectorError> {
        if let Some(path) = text.strip_prefix('$') {
            return json_path(path).map(Self);
        }
        let (part, name) = match text.split_once(':').filter(|(_, name)| !name.is_empty()) {
            Some(("form", name)) => (Part::Form, name.into()),
            Some(("query", name)) => (Part::Query, name.into()),
            Some(("header", name)) => (Part::Header, name.to_ascii_lowercase().into()),
            _ => return Err(SelectorError::Start),
        };
        Ok(Self(vec![Test::Part(part), Test::Field(name)]))
    }
}

fn json_path(mut rest: &str) -> Result<Vec<Test>, SelectorError> {
    let mut tests = vec![Test::Part(Part::Body)];
    while !rest.is_empty() {
        if tests.len() > MAX_STEPS {
            return Err(SelectorError::TooLong);
        }
        let step = rest;
        if let Some(after) = rest.strip_prefix("..") {
            tests.push(Test::Descend);
            rest = if after.starts_with('[') { after } else { &rest[1..] };
        }
        let (test, after) =
            dotted(rest).or_else(|| bracketed(rest)).ok_or_else(|| SelectorError::Step(step.to_owned()))?;
        tests.push(test);
        rest = after;
    }
    Ok(tests)
}

fn dotted(text: &str) -> Option<(Test, &str)> {
    let text = text.strip_prefix('.')?;
    let (name, rest) = text.split_at(text.find(['.', '[']).unwrap_or(text.len()));
    let plain = !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_-$@".contains(c));
    match name {
        "*" => Some((Test::Any, rest)),
        _ => plain.then(|| (Test::Field(name.into()), rest)),
    }
}

fn bracketed(text: &str) -> Option<(Test, &str)> {
    let text = text.strip_prefix('[')?;
    if let Some(quote) = text.chars().next().filter(|c| matches!(c, '\'' | '"')) {
        let (name, rest) = text[1..].split_once(quote)?;
        return Some((Test::Field(name.into()), rest.strip_prefix(']')?));
    }
    match text.split_once(']')? {
        ("*", rest) => Some((Test::Any, rest)),
        (index, rest) => Some((Test::Element(index.parse().ok()?), rest)),
    }
}

/// Each selector that a table's `pattern` stands for: `$.{a,b}.c` is `$.a.c` and `$.b.c`.
pub(crate) fn expand(pattern: &str) -> Vec<String> {
    let Some((before, (choices, after))) =
        pattern.split_once('{').and_then(|(before, rest)| Some((before, rest.split_once('}')?)))
    else {
        return vec![pattern.to_owned()];
    };
    choices.split(',').flat_map(|choice| expand(&format!("{before}{choice}{after}"))).collect()
}
