//! A grant as a consent receipt.

use jiff::Timestamp;
use maskgate_schemas::{ConsentEvent, ConsentReceipt, ConsentState, Grant, GrantId, Party, PartyType};

use super::{ActError, Acts};
use crate::policy::{Controller, Recipient};

const CONTROLLER_ID: &str = "controller";
const NO_CONTROLLER: &str = "a receipt names who answers for the data; add `[controller]` to the configuration, with \
    `name`, `address`, `contact`, `jurisdiction`, `storage_locations` and `retention`";

impl Acts {
    pub async fn receipt(&self, id: GrantId) -> Result<ConsentReceipt, ActError> {
        let grant = self.grant(id).await?;
        let controller =
            self.policy.controller.as_ref().ok_or_else(|| ActError::Invalid(NO_CONTROLLER.into()))?;
        let (events, Grant { subject, terms, notice, .. }) = (events(&grant, Timestamp::now()), grant);
        let reached =
            self.policy.recipients.iter().filter(|one| terms.reaches(one.name(), one.consent.role.as_ref()));
        let mut recipients: Vec<_> = reached.map(|recipient| declared(recipient)).collect();
        recipients.extend(
            terms
                .recipient
                .as_ref()
                .filter(|_| recipients.is_empty())
                .map(|name| recipient(name.as_str(), name.to_string(), None)),
        );
        Ok(ConsentReceipt {
            schema_version: "ISO/IEC TS 27560:2023".into(),
            record_id: terms.id,
            pii_principal_id: subject,
            privacy_notice: notice.text,
            language: notice.language,
            purpose: terms.purpose,
            lawful_basis: "consent".into(),
            pii_information: terms.kinds,
            pii_controllers: vec![CONTROLLER_ID.into()],
            storage_locations: controller.storage_locations.clone(),
            retention_period: controller.retention.clone(),
            jurisdiction: controller.jurisdiction.clone(),
            recipient_third_parties: recipients.iter().map(|party| party.party_id.clone()).collect(),
            withdrawal_method: controller
                .withdrawal
                .clone()
                .unwrap_or_else(|| format!("Contact {}", controller.contact)),
            parties: [own(controller)].into_iter().chain(recipients).collect(),
            events,
        })
    }
}

fn events(Grant { terms, withdrawn_at, .. }: &Grant, now: Timestamp) -> Vec<ConsentEvent> {
    let event = |event_time, event_state| ConsentEvent {
        event_time,
        validity_duration: None,
        entity_id: None,
        event_type: "explicit consent".into(),
        event_state,
    };
    let given = ConsentEvent {
        validity_duration: terms.expires_at.map(|end| terms.granted_at.duration_until(end).to_string()),
        entity_id: Some(terms.granted_by.clone()),
        ..event(terms.granted_at, ConsentState::Given)
    };
    let expired = terms
        .expires_at
        .filter(|&end| end <= withdrawn_at.unwrap_or(now))
        .map(|end| event(end, ConsentState::Expired));
    [given]
        .into_iter()
        .chain(expired)
        .chain(withdrawn_at.map(|time| event(time, ConsentState::Withdrawn)))
        .collect()
}

fn own(controller: &Controller) -> Party {
    Party {
        party_id: CONTROLLER_ID.into(),
        party_name: controller.name.clone(),
        party_address: Some(controller.address.clone()),
        party_contact: Some(controller.contact.clone()),
        party_type: PartyType::Controller,
    }
}

/// Only its origin is shown, since the rest of its URL may hold a secret.
fn declared(declared: &Recipient) -> Party {
    recipient(
        declared.name().as_str(),
        declared.title.clone(),
        declared.destination.origin().map(|origin| origin.to_string()),
    )
}

fn recipient(name: &str, party_name: String, party_address: Option<String>) -> Party {
    Party {
        party_id: format!("recipient:{name}"),
        party_name,
        party_address,
        party_contact: None,
        party_type: PartyType::Recipient,
    }
}
