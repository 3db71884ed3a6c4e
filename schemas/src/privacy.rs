//! The topic policy, its notices and controls, and the retention audit.
//!
//! Notices and audits stand inside records, so their fields are in alphabetical order.

use jiff::Timestamp;
use maskgate_vocab::Topic;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TopicPolicy {
    /// Whether the last audit is more than 48 hours old. The gateway sets it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub audit_stale: Option<bool>,
    pub retention_audit: AuditPlan,
    pub schema: TopicPolicyVersion,
    pub topic_scoping: TopicScoping,
    /// One for each topic.
    pub topics: Vec<TopicRule>,
    #[schemars(range(min = 1))]
    pub version: u32,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TopicRule {
    #[schemars(range(min = 1, max = 365))]
    pub decay_days: u16,
    pub memory_write: MemoryWrite,
    #[schemars(length(min = 1, max = 280))]
    pub notice: String,
    pub sensitivity: Sensitivity,
    pub topic: Topic,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TopicScoping {
    pub cross_surface_sharing: Sharing,
    #[schemars(extend("const" = true))]
    pub scope_to_conversation: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AuditPlan {
    #[schemars(length(min = 1), extend("uniqueItems" = true))]
    pub actions: Vec<AuditAction>,
    #[schemars(range(min = 1, max = 30))]
    pub interval_days: u16,
}

/// What an agent should show its user when a topic first comes up.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct TopicNotice {
    pub controls: Vec<Control>,
    /// In a record, and for an id that this document cannot hold, the conversation's pseudonym.
    pub conversation_id: String,
    pub schema: NoticeVersion,
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub shown_at: Timestamp,
    pub text: String,
    pub topic: Topic,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ControlRequest {
    pub control: Control,
    /// The notice to dismiss. Without one, all that have been raised are.
    pub topic: Option<Topic>,
}

/// The controls that are in force in a conversation.
#[derive(Clone, Default, Serialize, JsonSchema)]
pub struct Controls {
    pub private: bool,
    pub memory_disabled: bool,
    pub dismissed: Vec<Topic>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct RetentionAudit {
    pub id: Uuid,
    pub policy_version: u32,
    #[schemars(with = "String", extend("format" = "date-time"))]
    pub ran_at: Timestamp,
    pub results: Vec<AuditResult>,
    pub schema: AuditVersion,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct AuditResult {
    pub action: AuditAction,
    pub count: u64,
}

#[derive(Serialize, JsonSchema)]
pub struct Retention {
    pub policy: TopicPolicy,
    /// The latest 100, newest first.
    pub audits: Vec<RetentionAudit>,
}

keyword! {
    pub enum Control {
        Forget = "forget_this_conversation",
        Private = "switch_to_private",
        NoMemory = "disable_memory_here",
        Dismiss = "dismiss",
    }
}

keyword! {
    pub enum AuditAction {
        Expire = "expire_memory",
        Decay = "decay_topic_context",
        Purge = "purge_forgotten_content",
        Report = "report",
    }
}

keyword! {
    pub enum MemoryWrite {
        Ask = "ask",
        Deny = "deny",
    }
}

keyword! {
    pub enum Sensitivity {
        Public = "public",
        Personal = "personal",
        Sensitive = "sensitive",
        Restricted = "restricted",
    }
}

keyword! {
    pub enum Sharing {
        Never = "never",
        SameOwner = "same_owner_only",
    }
}

keyword! {
    pub enum TopicPolicyVersion {
        V1 = "hux.privacy_policy.v1",
    }
}

keyword! {
    pub enum NoticeVersion {
        V1 = "hux.privacy_notice.v1",
    }
}

keyword! {
    pub enum AuditVersion {
        V1 = "hux.retention_audit.v1",
    }
}

/// The id of the conversation that an exchange belongs to if it names none.
pub const DEFAULT_CONVERSATION: &str = "_default";

impl TopicPolicy {
    /// What its types cannot say.
    pub fn check(&self) -> Result<(), String> {
        let require = |holds: bool, fault: String| if holds { Ok(()) } else { Err(fault) };
        let AuditPlan { actions, interval_days } = &self.retention_audit;
        for topic in Topic::ALL {
            let count = self.topics.iter().filter(|rule| rule.topic == topic).count();
            require(count == 1, format!("`topics` must name `{topic}` once, and names it {count} times"))?;
        }
        for TopicRule { decay_days, notice, topic, .. } in &self.topics {
            require((1..=365).contains(decay_days), format!("`decay_days` of `{topic}` must be 1 to 365"))?;
            let length = notice.chars().count();
            require(
                (1..=280).contains(&length),
                format!("`notice` of `{topic}` must be 1 to 280 characters"),
            )?;
        }
        let distinct = AuditAction::ALL.iter().filter(|action| actions.contains(action)).count();
        require(distinct == actions.len().max(1), "`actions` must have an action, and none twice".into())?;
        require((1..=30).contains(interval_days), "`interval_days` must be 1 to 30".into())?;
        require(self.topic_scoping.scope_to_conversation, "`scope_to_conversation` must be true".into())?;
        require(self.version >= 1, "`version` must be 1 or more".into())
    }

    /// A checked policy has one for every topic.
    pub fn rule(&self, topic: Topic) -> Option<&TopicRule> {
        self.topics.iter().find(|rule| rule.topic == topic)
    }

    pub fn notice(&self, topic: Topic, conversation_id: &str, shown_at: Timestamp) -> TopicNotice {
        TopicNotice {
            controls: Control::ALL.into(),
            conversation_id: conversation_id.to_owned(),
            schema: NoticeVersion::V1,
            shown_at,
            text: self.rule(topic).map(|rule| rule.notice.clone()).unwrap_or_default(),
            topic,
        }
    }
}
