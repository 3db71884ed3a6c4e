//! The signed record of an exchange or an act.
//!
//! Every struct in a record declares its fields in alphabetical order and holds no floats, so its plain
//! serialisation is its RFC 8785 form. A test holds them to that.

use compact_str::CompactString;
use jiff::Timestamp;
use maskgate_vocab::{Kind, Topic};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use uuid::Uuid;

use crate::{
    Access, AgentName, Basis, Control, Decision, GrantId, GrantTerms, OperatorName, Pointer, Pseudonym,
    Purpose, RecipientName, RefusalCode, RetentionAudit, RoleName, TopicNotice, household::Shared,
};

/// A record and its signature.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Attestation {
    /// Kept as the bytes that were signed.
    #[schemars(with = "Record")]
    pub record: Box<RawValue>,
    /// Names the key behind `hmac`.
    pub key_id: String,
    /// HMAC-SHA256 of the record's RFC 8785 form, in hex.
    pub hmac: String,
}

impl Attestation {
    pub fn parse(&self) -> serde_json::Result<Record> {
        serde_json::from_str(self.record.get())
    }
}

/// What happened. It holds no personal value.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Record {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub access: Option<Box<Access>>,
    pub agent: Option<AgentName>,
    /// How many records, from the log's first, have now been taken off the store.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub archived: Option<u64>,
    /// Where nodes have several logs, how many of those are from each.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub archived_by_log: Vec<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub audit: Option<Box<RetentionAudit>>,
    /// The one that was used on the conversation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub control: Option<Control>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub conversation: Option<Pseudonym>,
    /// On an access to the quarantine, or an approver's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub decision: Option<Decision>,
    /// Keyed digests of an erased value or of a household's erased items, by which a restore erases them again.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub erased: Vec<String>,
    pub event: Event,
    /// The record of the exchange whose reply this is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exchange: Option<Uuid>,
    pub findings: Vec<Tally>,
    /// The grant that was given or withdrawn.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub grant: Option<GrantTerms>,
    /// The hold that the exchange waits on, or that the act decides.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hold: Option<Uuid>,
    /// What was derived from a household, or what the exchange carried of that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub household: Option<Box<Shared>>,
    pub id: Uuid,
    /// The items of `hold` that were decided, or the one that the exchange is for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub items: Vec<u32>,
    /// The keys that were rotated.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub keys: Vec<KeyName>,
    /// For an act on the consent page, the `link.mint` record of the link that led there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub link: Option<Uuid>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub notice: Option<Box<TopicNotice>>,
    /// Who called the admin API. An act by the command line has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub operator: Option<OperatorName>,
    /// How the replies to earlier exchanges ended.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub outcomes: Vec<Outcome>,
    /// The blobs that were quarantined or purged.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pointers: Vec<Pointer>,
    /// The digest of the policy in force.
    pub policy: String,
    pub purpose: Option<Purpose>,
    pub recipient: Option<RecipientName>,
    /// Why it was refused or, if it was observed, why it would have been.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub refusal: Option<RefusalCode>,
    /// The recipient's role, which a grant may name in its place.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub role: Option<RoleName>,
    /// The `maskgate run` whose command made the exchange.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run: Option<Uuid>,
    pub schema: Version,
    /// Of quarantined content.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sender: Option<Pseudonym>,
    /// Stands in for `sent_sha256` when a subject's value left in clear. Erasure destroys its key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sent_hmac: Option<String>,
    /// SHA-256 of the body as it left, in hex.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sent_sha256: Option<String>,
    /// On PostgreSQL, how many changes to grants, subjects and the like had been made. It orders records across logs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sequence: Option<u64>,
    pub subject: Option<Pseudonym>,
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub time: Timestamp,
    /// Those that the exchange brings up, or whose notices were dismissed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub topics: Vec<Topic>,
    /// What the configuration let leave unread.
    pub uninspected: Vec<String>,
    /// An act has none.
    pub verdict: Option<Verdict>,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
pub enum Version {
    #[default]
    #[serde(rename = "maskgate.attestation.v1")]
    V1,
}

/// The findings of one exchange that were decided alike.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Tally {
    pub action: Action,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub basis: Option<Basis>,
    /// Other subjects to whom the value is registered. The named subject shares none of theirs.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub co_owners: Vec<Pseudonym>,
    pub count: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub grant: Option<GrantId>,
    pub kind: Kind,
    /// The subject to whom the value is registered.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub owner: Option<Pseudonym>,
    #[schemars(with = "String")]
    pub rule: CompactString,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize, JsonSchema)]
pub struct Outcome {
    /// The record of the exchange.
    pub exchange: Uuid,
    /// How many masks were restored.
    pub restored: u32,
    /// The recipient's.
    pub status: u16,
}

keyword! {
    #[derive(Default)]
    pub enum Event {
        #[default]
        Exchange = "exchange",
        Reply = "reply",
        Outcomes = "outcomes",
        Restore = "restore",
        DryRun = "dry_run",
        SubjectRegister = "subject.register",
        SubjectErase = "subject.erase",
        ConversationErase = "conversation.erase",
        ValueErase = "value.erase",
        HoldApprove = "hold.approve",
        HoldDeny = "hold.deny",
        HouseholdWrite = "household.write",
        HouseholdDerive = "household.derive",
        HouseholdErase = "household.erase",
        HouseholdExpire = "household.expire",
        LinkMint = "link.mint",
        GrantGive = "grant.give",
        GrantWithdraw = "grant.withdraw",
        ConsentWithdraw = "consent.withdraw",
        MessageIngest = "message.ingest",
        QuarantineAccess = "quarantine.access",
        TransformOutput = "transform.output",
        QuarantinePurge = "quarantine.purge",
        ApprovalRequest = "approval.request",
        ApprovalDecision = "approval.decision",
        HoldApply = "hold.apply",
        HoldRollback = "hold.rollback",
        PrivacyNotice = "privacy.notice",
        PrivacyControl = "privacy.control",
        RetentionAudit = "retention.audit",
        PolicyChange = "policy.change",
        KeyRotate = "key.rotate",
        LogArchive = "log.archive",
        StoreRestore = "store.restore",
    }
}

keyword! {
    pub enum KeyName {
        Master = "master",
        Hmac = "hmac",
        Checkpoint = "checkpoint",
        /// The key that signs requests to one recipient.
        Recipient = "recipient",
    }
}

keyword! {
    pub enum Verdict {
        Forwarded = "forwarded",
        Refused = "refused",
        Held = "held",
        Observed = "observed",
    }
}

keyword! {
    /// What a persona does with a finding.
    pub enum Action {
        Clear = "clear",
        Alias = "alias",
        Token = "token",
        Generalize = "generalize",
        Pseudonym = "pseudonym",
        Redact = "redact",
        Block = "block",
    }
}

impl Action {
    /// Whether a reply can have the value back.
    pub fn is_reversible(self) -> bool {
        matches!(self, Self::Alias | Self::Token)
    }
}

impl Tally {
    /// The rule of a withheld value that goes back to its source.
    pub const RETURNED_RULE: &str = "returned";

    pub fn owners(&self) -> impl Iterator<Item = &Pseudonym> {
        self.owner.iter().chain(&self.co_owners)
    }
}

impl Record {
    /// Whether it is of an exchange that was let out.
    pub fn has_left(&self) -> bool {
        self.event == Event::Exchange && matches!(self.verdict, Some(Verdict::Forwarded | Verdict::Observed))
    }

    /// Whether the values in `tally` were not masked. Those of an observed exchange never are.
    pub fn shows(&self, tally: &Tally) -> bool {
        tally.action == Action::Clear || self.verdict == Some(Verdict::Observed)
    }

    /// The earlier exchanges that it tells more of.
    pub fn follows(&self) -> impl Iterator<Item = Uuid> {
        self.exchange.into_iter().chain(self.outcomes.iter().map(|outcome| outcome.exchange))
    }

    /// The subject, conversation and sender that it names, and the owners of its findings. One may come twice.
    pub fn parties(&self) -> impl Iterator<Item = &Pseudonym> {
        let owners = self.findings.iter().flat_map(Tally::owners);
        let owners = owners.chain(self.household.iter().flat_map(|shared| &shared.owner));
        self.subject.iter().chain(&self.conversation).chain(&self.sender).chain(owners)
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;
    use crate::{AuditAction, AuditResult, AuditVersion, NoticeVersion};

    fn full_record(text: &str, count: u32) -> Result<Record, Box<dyn std::error::Error>> {
        let grant = GrantTerms {
            expires_at: Some(Timestamp::MAX),
            facets: vec![text.into()],
            granted_at: Timestamp::UNIX_EPOCH,
            granted_by: "subject".parse()?,
            id: "g".parse()?,
            kinds: vec!["email".parse()?],
            purpose: "p".parse()?,
            recipient: Some("r".parse()?),
            role: Some("r".parse()?),
        };
        let tally = Tally {
            action: Action::Clear,
            basis: Some("contract".parse()?),
            co_owners: vec!["c".parse()?],
            count,
            grant: Some("g".parse()?),
            kind: "email".parse()?,
            owner: Some("o".parse()?),
            rule: text.into(),
        };
        Ok(Record {
            agent: Some("a".parse()?),
            access: Some(Box::new(Access { rule: text.into(), ..Access::default() })),
            decision: Some(Decision::Deny),
            items: vec![count],
            pointers: vec![Pointer::new([7; 16])],
            sender: Some("s".parse()?),
            archived: Some(count.into()),
            archived_by_log: vec![count.into()],
            sequence: Some(count.into()),
            audit: Some(Box::new(RetentionAudit {
                id: Uuid::max(),
                policy_version: count,
                ran_at: Timestamp::MAX,
                results: vec![AuditResult { action: AuditAction::Report, count: count.into() }],
                schema: AuditVersion::V1,
            })),
            control: Some(Control::Dismiss),
            notice: Some(Box::new(TopicNotice {
                controls: Control::ALL.into(),
                conversation_id: "c".into(),
                schema: NoticeVersion::V1,
                shown_at: Timestamp::MAX,
                text: text.into(),
                topic: Topic::Health,
            })),
            topics: Topic::ALL.into(),
            keys: KeyName::ALL.into(),
            outcomes: vec![Outcome { exchange: Uuid::max(), restored: count, status: 200 }],
            role: Some("r".parse()?),
            conversation: Some("c".parse()?),
            erased: vec![text.into()],
            event: Event::Exchange,
            exchange: Some(Uuid::max()),
            findings: vec![tally],
            grant: Some(grant),
            hold: Some(Uuid::max()),
            household: Some(Box::new(Shared {
                constraints: count,
                grants: vec!["g".parse()?],
                owner: Some("o".parse()?),
            })),
            id: Uuid::max(),
            link: Some(Uuid::max()),
            operator: Some("o".parse()?),
            policy: text.into(),
            purpose: Some("p".parse()?),
            recipient: Some("r".parse()?),
            refusal: Some(RefusalCode::Blocked),
            run: Some(Uuid::max()),
            schema: Version::V1,
            sent_hmac: Some(text.into()),
            sent_sha256: Some(text.into()),
            subject: Some("s".parse()?),
            time: Timestamp::UNIX_EPOCH,
            uninspected: vec![text.into()],
            verdict: Some(Verdict::Refused),
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_record_serialises_to_its_canonical_form(text in "(?s).*", count: u32) {
            let record = full_record(&text, count).unwrap();
            prop_assert_eq!(serde_json::to_string(&record)?, serde_json_canonicalizer::to_string(&record)?);
        }
    }
}
