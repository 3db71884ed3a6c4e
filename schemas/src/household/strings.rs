//! Strings of a fixed form, which are kept as they were written.

use jiff::{Span, Timestamp, civil::Date, tz::TimeZone};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

macro_rules! string {
    ($(#[$meta:meta])* $name:ident, $is_valid:expr, $help:literal) => {
        #[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
        #[serde(try_from = "String")]
        #[schemars(inline)]
        $(#[$meta])*
        pub struct $name(String);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl TryFrom<String> for $name {
            type Error = &'static str;

            fn try_from(text: String) -> Result<Self, Self::Error> {
                let is_valid: fn(&str) -> bool = $is_valid;
                if is_valid(&text) { Ok(Self(text)) } else { Err($help) }
            }
        }
    };
}

string!(
    #[schemars(extend("pattern" = "^[a-z0-9][a-z0-9._:-]{2,95}$"))]
    Id,
    |text| text.len() >= 3 && is_label(text),
    "an id is 3 to 96 lower-case letters, digits and characters of `._:-`, and starts with a letter or digit"
);
string!(
    /// Whom or what a facet is about, such as `household`, `person:adult-1` or `zone:hallway`. Never a name.
    #[schemars(extend("pattern" = "^[a-z0-9][a-z0-9._:-]{0,95}$"))]
    SubjectRef,
    is_label,
    "a subject is never a name; write a lower-case label such as `household`, `person:adult-1` or `zone:hallway`"
);
string!(
    #[schemars(extend("format" = "duration"))]
    Duration,
    |text| text.starts_with('P') && text.parse::<Span>().is_ok(),
    "write a duration as in ISO 8601, such as `P30D` or `PT2H`"
);
string!(
    /// A date or a time, as in RFC 3339.
    #[schemars(extend("anyOf" = [{"format": "date"}, {"format": "date-time"}]))]
    Day,
    |text| text.parse::<Timestamp>().is_ok() || (text.len() == 10 && text.parse::<Date>().is_ok()),
    "write a date such as `2027-01-02`, or a time such as `2027-01-02T15:04:05Z`"
);

impl Duration {
    /// Months and years are those of the calendar in UTC.
    pub fn after(&self, start: Timestamp) -> Option<Timestamp> {
        let end = TimeZone::UTC.to_datetime(start).checked_add(self.0.parse::<Span>().ok()?).ok()?;
        TimeZone::UTC.to_timestamp(end).ok()
    }
}

fn is_label(text: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    text.len() <= 96 && text.starts_with(is_plain) && text.chars().all(|c| is_plain(c) || "._:-".contains(c))
}
