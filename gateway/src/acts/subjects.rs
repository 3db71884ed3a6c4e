//! Registering, exporting and erasing.

use maskgate_rules::{Canonical, Reach};
use maskgate_schemas::{
    Erasure, ErasureReceipt, Personal, Purge, Purged, Registration, SubjectExport, SubjectSummary,
};

use super::{ActError, Acts, require};

pub const MAX_VALUES: usize = 1000;
const MAX_ID_BYTES: usize = 512;
const MAX_VALUE_BYTES: usize = 1024;

impl Acts {
    pub async fn purge(&self, purge: Purge) -> Result<Purged, ActError> {
        let purged = match (purge.session_id, purge.sender_id) {
            (Some(session), None) => self.store.purge_session(session, self.actor()).await?,
            (None, Some(sender)) => self.store.purge_sender(sender, self.actor()).await?,
            _ => return Err(ActError::Invalid("name exactly one of `session_id` and `sender_id`".into())),
        };
        Ok(Purged { purged })
    }

    pub async fn register(
        &self,
        id: Personal,
        registration: Registration,
    ) -> Result<SubjectSummary, ActError> {
        self.check_registration(&id, &registration)?;
        Ok(self.store.register(id, registration, self.actor()).await?)
    }

    pub async fn add_values(&self, id: Personal, added: Registration) -> Result<SubjectSummary, ActError> {
        self.check_registration(&id, &added)?;
        Ok(self.store.add_values(id, added, MAX_VALUES, self.actor()).await?)
    }

    pub async fn export(&self, id: Personal) -> Result<SubjectExport, ActError> {
        self.store.export(id).await?.ok_or(ActError::NotFound("subject"))
    }

    pub async fn erase(&self, erasure: Erasure) -> Result<ErasureReceipt, ActError> {
        let missing = if matches!(erasure, Erasure::Subject(_)) { "subject" } else { "conversation" };
        if let Erasure::Value(value) = &erasure {
            require(value.reveal().contains(char::is_alphanumeric), || {
                "a value has at least one letter or digit".into()
            })?;
        }
        self.store.erase(erasure, self.actor()).await?.ok_or(ActError::NotFound(missing))
    }

    pub fn check_registration(&self, id: &Personal, registration: &Registration) -> Result<(), ActError> {
        check_id(id)?;
        require(registration.values.values().map(Vec::len).sum::<usize>() <= MAX_VALUES, || {
            maskgate_store::Error::TooManyValues(MAX_VALUES).to_string()
        })?;
        for (&kind, values) in &registration.values {
            self.check_kind(kind)?;
            let is_findable = |value: &Personal| {
                value.reveal().len() <= MAX_VALUE_BYTES
                    && Canonical::of(value.reveal()).reach() != Reach::Nowhere
            };
            if let Some(index) = values.iter().position(|value| !is_findable(value)) {
                let limit = Canonical::MAX_BYTES;
                return Err(ActError::Invalid(format!(
                    "value {} of `{kind}` could never be found; it needs 2 to {limit} letters, or at least 3 digits",
                    index + 1
                )));
            }
        }
        Ok(())
    }
}

/// An id must be one that an agent can name in a header.
pub(super) fn check_id(id: &Personal) -> Result<(), ActError> {
    let id = id.reveal();
    let is_valid =
        (1..=MAX_ID_BYTES).contains(&id.len()) && id == id.trim() && !id.contains(char::is_control);
    require(is_valid, || {
        format!("a subject's id is one line of 1 to {MAX_ID_BYTES} bytes, with no spaces around it")
    })
}
