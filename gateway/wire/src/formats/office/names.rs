//! Sheets, ranges, bookmarks and parts have names by which other places refer to them. Each is read once,
//! and then has the same new name wherever it stands.

use std::collections::{HashMap, HashSet};

use crate::{Edit, Place, Walk, edit::merged, splice};

/// How the names start that Office itself gives.
const GENERATED: [&str; 7] = ["_xl", "_Toc", "_Ref", "_Hlk", "_GoBack", "_rels", "[Content_Types]"];
const MAX_SHEET_CHARACTERS: usize = 31;
const MAX_NAME_CHARACTERS: usize = 255;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Sort {
    Sheet,
    /// Of a range, a table or a bookmark.
    Identifier,
    /// Of a part or its folder, without an extension.
    Part,
}

/// Its keys are in lower case, because Office ignores case in names.
#[derive(Default)]
pub(super) struct Names {
    renamed: HashMap<(Sort, String), Option<String>>,
    taken: HashSet<(Sort, String)>,
}

impl Names {
    /// The new name, if `old` needs one.
    pub(super) fn rename(
        &mut self,
        walk: &mut Walk<'_>,
        place: &Place<'_>,
        sort: Sort,
        old: &str,
    ) -> Option<String> {
        if old.is_empty() || GENERATED.iter().any(|start| old.starts_with(start)) {
            return None;
        }
        let key = (sort, old.to_lowercase());
        if let Some(known) = self.renamed.get(&key) {
            return known.clone();
        }
        let edits = visit(walk, place, old);
        let new = (!edits.is_empty()).then(|| self.unique(sort, &sort.fitted(old, &edits)));
        self.taken.insert((sort, new.as_deref().unwrap_or(old).to_lowercase()));
        self.renamed.insert(key, new.clone());
        new
    }

    /// Redaction gives many values one mask.
    fn unique(&self, sort: Sort, name: &str) -> String {
        let is_taken = self.taken.contains(&(sort, name.to_lowercase()));
        let suffix = if is_taken { format!("_{}", self.renamed.len()) } else { String::new() };
        name.chars().take(sort.max_characters() - suffix.len()).chain(suffix.chars()).collect()
    }
}

/// An underscore may be part of a value, or stand for a space.
fn visit(walk: &mut Walk<'_>, place: &Place<'_>, name: &str) -> Vec<Edit> {
    let mut edits = walk.scalar(name, place);
    if name.contains('_') {
        edits.extend(walk.scalar(&name.replace('_', " "), place));
    }
    merged(edits)
}

impl Sort {
    /// `old` with `edits`, as a valid name. If that is too long, the first mask alone is kept whole.
    fn fitted(self, old: &str, edits: &[Edit]) -> String {
        let name = self.spelt(&splice(old, edits));
        let fits = name.chars().count() <= self.max_characters();
        edits.first().filter(|_| !fits).map_or(name, |first| self.spelt(&first.with))
    }

    fn spelt(self, text: &str) -> String {
        let is_allowed = |c: char| match self {
            Self::Sheet => !"\\/?*:".contains(c) && !c.is_control(),
            Self::Identifier => c.is_alphanumeric() || c == '.',
            Self::Part => c.is_ascii_alphanumeric() || c == '-',
        };
        let name = text.replace(['[', ']'], "").replace(|c| !is_allowed(c), "_");
        let name = name.trim_matches('\'');
        let starts_well = name.starts_with(|c: char| self == Self::Sheet || c.is_alphabetic() || c == '_');
        if starts_well { name.to_owned() } else { format!("_{name}") }
    }

    fn max_characters(self) -> usize {
        if self == Self::Sheet { MAX_SHEET_CHARACTERS } else { MAX_NAME_CHARACTERS }
    }
}
