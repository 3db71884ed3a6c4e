//! A grant as a consent receipt, with the fields of ISO/IEC TS 27560.

use jiff::Timestamp;
use maskgate_vocab::Kind;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{GrantId, Language, Personal, Purpose, RoleName};

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct ConsentReceipt {
    pub schema_version: String,
    pub record_id: GrantId,
    pub pii_principal_id: Personal,
    pub privacy_notice: Option<Personal>,
    pub language: Option<Language>,
    pub purpose: Purpose,
    pub lawful_basis: String,
    pub pii_information: Vec<Kind>,
    /// Each is the `party_id` of one of `parties`.
    pub pii_controllers: Vec<String>,
    pub storage_locations: Vec<String>,
    pub retention_period: String,
    pub jurisdiction: String,
    /// Each is the `party_id` of one of `parties`.
    pub recipient_third_parties: Vec<String>,
    pub withdrawal_method: String,
    pub parties: Vec<Party>,
    pub events: Vec<ConsentEvent>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Party {
    pub party_id: String,
    pub party_name: String,
    pub party_address: Option<String>,
    pub party_contact: Option<String>,
    pub party_type: PartyType,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct ConsentEvent {
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub event_time: Timestamp,
    /// An ISO 8601 duration. Consent that has no end has none.
    pub validity_duration: Option<String>,
    /// The role of whoever acted. Only giving names one.
    pub entity_id: Option<RoleName>,
    pub event_type: String,
    pub event_state: ConsentState,
}

keyword! {
    pub enum PartyType {
        Controller = "controller",
        Recipient = "recipient",
    }
}

keyword! {
    pub enum ConsentState {
        Given = "given",
        Withdrawn = "withdrawn",
        Expired = "expired",
    }
}
