//! A JSON value that knows where it stands in its document, for the few edits that depend on its neighbours.

use std::{collections::HashMap, ops::Range};

use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

#[derive(Clone, Copy)]
pub(crate) struct Node<'a> {
    document: &'a str,
    pub(super) raw: &'a str,
}

/// The fields of an object.
#[derive(Default)]
pub(crate) struct Fields<'a>(HashMap<String, Node<'a>>);

impl<'a> Node<'a> {
    pub(crate) fn root(document: &'a str) -> Self {
        Self { document, raw: document.trim_start_matches('\u{feff}').trim_ascii() }
    }

    pub(crate) fn range(self) -> Range<usize> {
        let start = self.raw.as_ptr().addr() - self.document.as_ptr().addr();
        start..start + self.raw.len()
    }

    pub(super) fn parse<T: DeserializeOwned>(self) -> Option<T> {
        serde_json::from_str(self.raw).ok()
    }

    pub(crate) fn fields(self) -> Fields<'a> {
        let fields: Option<HashMap<String, &RawValue>> =
            self.raw.starts_with('{').then(|| serde_json::from_str(self.raw).ok()).flatten();
        Fields(
            fields
                .into_iter()
                .flatten()
                .map(|(name, value)| (name, Self { raw: value.get(), ..self }))
                .collect(),
        )
    }

    pub(super) fn items(self) -> Vec<Self> {
        let items: Option<Vec<&RawValue>> =
            self.raw.starts_with('[').then(|| serde_json::from_str(self.raw).ok()).flatten();
        items.into_iter().flatten().map(|value| Self { raw: value.get(), ..self }).collect()
    }
}

impl<'a> Fields<'a> {
    /// The values at `path`: names with dots between, in which `*` stands for every item of an array.
    pub(crate) fn all(&self, path: &str) -> Vec<Node<'a>> {
        let mut steps = path.split('.');
        let first = steps.next().and_then(|name| self.0.get(name)).copied();
        steps.fold(Vec::from_iter(first), |nodes, step| {
            let next = |node: Node<'a>| if step == "*" { node.items() } else { node.fields().all(step) };
            nodes.into_iter().flat_map(next).collect()
        })
    }

    pub(super) fn get<T: DeserializeOwned>(&self, path: &str) -> Option<T> {
        self.all(path).first()?.parse()
    }

    pub(super) fn is(&self, name: &str, values: &[&str]) -> bool {
        self.get::<String>(name).is_some_and(|value| values.contains(&value.as_str()))
    }
}
