//! A hold or a grant in plain words.

use maskgate_schemas::{Ask, GrantTerms, Purpose};
use maskgate_vocab::{FacetType, Kind, Topic};

use crate::policy::{Policy, Recipient};

pub struct Terms {
    /// Who asks.
    pub controller: String,
    pub recipients: String,
    pub what: String,
    pub why: String,
    pub how_long: String,
}

impl Terms {
    pub fn asked(policy: &Policy, ask: &Ask) -> Self {
        let recipient = policy
            .recipient(ask.recipient.as_str())
            .map_or_else(|| ask.recipient.to_string(), |recipient| named(recipient));
        let how_long =
            if ask.days == 1 { "For one day".to_owned() } else { format!("For {} days", ask.days) };
        Self::new(policy, recipient, &ask.kinds, &ask.purpose, how_long)
    }

    pub fn granted(policy: &Policy, terms: &GrantTerms) -> Self {
        let reached =
            policy.recipients.iter().filter(|one| terms.reaches(one.name(), one.consent.role.as_ref()));
        let how_long = terms.expires_at.map_or_else(
            || "With no end date".to_owned(),
            |end| format!("Until {} (UTC)", end.strftime("%-d %B %Y")),
        );
        let words = Self::new(
            policy,
            listed(reached.map(|recipient| named(recipient)).collect(), "Nobody at present"),
            &terms.kinds,
            &terms.purpose,
            how_long,
        );
        let facets = terms.facets.iter().filter_map(|id| Some(FacetType::named(id)?.label.en.to_lowercase()));
        Self { what: sentence(&listed(facets.collect(), &words.what)), ..words }
    }

    pub fn rows(&self) -> [(&'static str, &str); 4] {
        [
            ("Who gets it", &self.recipients),
            ("What", &self.what),
            ("Why", &self.why),
            ("How long", &self.how_long),
        ]
    }

    pub fn request(&self) -> String {
        format!(
            "{} would like your agreement before its automated assistant shares this. \
             You can withdraw it at any time.",
            self.controller
        )
    }

    /// All that the page says, to keep with the grant.
    pub fn notice(&self) -> String {
        self.rows().iter().fold(self.request(), |notice, (label, text)| format!("{notice}\n{label}: {text}"))
    }

    fn new(policy: &Policy, recipients: String, kinds: &[Kind], purpose: &Purpose, how_long: String) -> Self {
        let kinds = listed(
            kinds.iter().copied().map(shared).collect(),
            "messages about you, with your personal details hidden",
        );
        Self {
            controller: policy
                .controller
                .as_ref()
                .map_or("The service that sent you this link", |controller| &controller.name)
                .to_owned(),
            recipients,
            what: sentence(&kinds),
            why: sentence(&purpose.as_str().replace('_', " ")),
            how_long,
        }
    }
}

fn shared(kind: Kind) -> String {
    match Topic::named(kind.as_str()) {
        Some(topic) => format!("a lasting memory of what is said about {}", topic.in_plain_words()),
        None => format!("your {}", kind.in_plain_words()),
    }
}

fn named(recipient: &Recipient) -> String {
    recipient
        .destination
        .origin()
        .map_or_else(|| recipient.title.clone(), |origin| format!("{} ({})", recipient.title, origin.host))
}

fn listed(mut items: Vec<String>, none: &str) -> String {
    match items.pop() {
        None => none.to_owned(),
        Some(only) if items.is_empty() => only,
        Some(last) => format!("{} and {last}", items.join(", ")),
    }
}

/// `text` starts with an ASCII character.
fn sentence(text: &str) -> String {
    let (first, rest) = text.split_at_checked(1).unwrap_or_default();
    first.to_ascii_uppercase() + rest
}
