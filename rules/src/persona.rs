//! The face shown to one recipient.

use std::collections::BTreeMap;

use maskgate_schemas::Action;
use maskgate_vocab::Kind;
use serde::Deserialize;

use crate::{
    PackError,
    mask::{alias, generalize},
};

pub(crate) const BUILT_IN: &str = include_str!("../personas.toml");

/// An action for each kind.
#[derive(Debug, Clone, Deserialize)]
pub struct Persona {
    default: Action,
    #[serde(flatten)]
    actions: BTreeMap<Kind, Action>,
}

impl Persona {
    /// The persona of a recipient that names none, and the one that a user's own extends by default.
    pub const DEFAULT: &str = "assistant";

    pub fn built_in() -> Result<BTreeMap<String, Self>, PackError> {
        Ok(toml::from_str(BUILT_IN)?)
    }

    pub fn uniform(action: Action) -> Self {
        Self { default: action, actions: BTreeMap::new() }
    }

    pub fn extended(&self, actions: impl IntoIterator<Item = (Kind, Action)>) -> Self {
        let mut persona = self.clone();
        persona.actions.extend(actions);
        persona
    }

    /// Whether any of its masks can be restored.
    pub fn is_reversible(&self) -> bool {
        self.all_actions().any(Action::is_reversible)
    }

    pub fn generalizes(&self) -> bool {
        self.all_actions().any(|action| action == Action::Generalize)
    }

    pub fn has_aliases(&self) -> bool {
        self.all_actions().any(|action| action == Action::Alias)
    }

    /// A kind that has no look-alike gets a token, and one that has no coarser form is redacted.
    pub fn action(&self, kind: Kind) -> Action {
        match self.actions.get(&kind).copied().unwrap_or(self.default) {
            Action::Alias if !alias::exists_for(kind) => Action::Token,
            Action::Generalize if !generalize::exists_for(kind) => Action::Redact,
            action => action,
        }
    }

    fn all_actions(&self) -> impl Iterator<Item = Action> {
        self.actions.values().copied().chain([self.default])
    }
}
