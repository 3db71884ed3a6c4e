//! Times as people type them on a command line.

use jiff::{Span, Timestamp, civil::DateTime, tz::TimeZone};

const HELP: &str =
    "write a time such as 2027-01-02T15:04:05Z, a date such as 2027-01-02 (UTC), or a span such as 30d or 2h";

/// A span counts forward from now.
pub fn ahead(text: &str) -> Result<Timestamp, &'static str> {
    parse(text, 1).ok_or(HELP)
}

/// A span counts back from now.
pub fn ago(text: &str) -> Result<Timestamp, &'static str> {
    parse(text, -1).ok_or(HELP)
}

fn parse(text: &str, direction: i64) -> Option<Timestamp> {
    let in_utc = || TimeZone::UTC.to_timestamp(text.parse::<DateTime>().ok()?).ok();
    let from_now = || {
        let span = text.parse::<Span>().ok()?.abs().checked_mul(direction).ok()?;
        Some(Timestamp::now().to_zoned_datetime(TimeZone::UTC).checked_add(span).ok()?.timestamp())
    };
    text.parse().ok().or_else(in_utc).or_else(from_now)
}
