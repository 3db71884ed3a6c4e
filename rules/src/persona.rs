//! The face shown to one recipient.

use std::collections::BTreeMap;

use maskgate_schemas::Action;
use maskgate_vocab::Kind;
use serde::Deserialize;

use crate::PackError;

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

    pub fn extended(&self, actions: impl IntoIterator<Item = (Kind, Action)>) -> Self {
        let mut persona = self.clone();
        persona.actions.extend(actions);
        persona
    }

    /// Whether any of its masks can be restored.
    pub fn is_reversible(&self) -> bool {
        self.actions.values().chain([&self.default]).any(|&action| action == Action::Token)
    }

    pub fn action(&self, kind: Kind) -> Action {
        self.actions.get(&kind).copied().unwrap_or(self.default)
    }
}
