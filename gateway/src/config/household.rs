//! Compiles the `[household]` table.

use maskgate_schemas::household::Retention;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Spanned, compile::within, error::Mistake};

const MAX_DAYS: usize = 3650;

#[derive(Deserialize, JsonSchema, Default)]
#[serde(deny_unknown_fields)]
pub struct Household {
    facets_days: Option<Spanned<usize>>,
    incidents_days: Option<Spanned<usize>>,
    erasure_window_days: Option<Spanned<usize>>,
}

impl Household {
    /// Facets are kept by default: an allergy must not lapse unnoticed.
    pub(super) fn retention(&self) -> Result<Retention, Mistake> {
        let facets_days = within(&self.facets_days, MAX_DAYS, 1..=MAX_DAYS)? as u16;
        Ok(Retention {
            facets_days: self.facets_days.is_some().then_some(facets_days),
            incidents_days: Some(within(&self.incidents_days, 365, 1..=MAX_DAYS)? as u16),
            erasure_window_days: within(&self.erasure_window_days, 7, 1..=30)? as u16,
        })
    }
}
