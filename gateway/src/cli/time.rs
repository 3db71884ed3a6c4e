//! Times as people type them on a command line or in a table.

use jiff::{Span, Timestamp, civil::DateTime, fmt::strtime, tz::TimeZone};

const HELP: &str =
    "write a time such as 2027-01-02T15:04:05Z, a date such as 2027-01-02 (UTC), or a span such as 30d or 2h";

const DATES: [&str; 13] = [
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%Y-%m-%d",
    "%d.%m.%Y",
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%d-%m-%Y",
    "%m-%d-%Y",
    "%d-%b-%Y",
    "%d %b %Y",
    "%d %B %Y",
    "%b %d, %Y",
    "%B %d, %Y",
];
const CLOCKS: [&str; 6] = ["", " %H:%M", " %H:%M:%S%.f", " %H:%M:%S%.f UTC", " %I:%M %p", " %I:%M:%S %p"];

/// A span counts forward from now.
pub fn ahead(text: &str) -> Result<Timestamp, &'static str> {
    parse(text, 1).ok_or(HELP)
}

/// A span counts back from now.
pub fn ago(text: &str) -> Result<Timestamp, &'static str> {
    parse(text, -1).ok_or(HELP)
}

/// A time in a table, which is in UTC unless it has an offset.
pub fn written(text: &str) -> Result<Timestamp, &'static str> {
    if let Some(time) = iso(text) {
        return Ok(time);
    }
    let formats = DATES.iter().flat_map(|date| CLOCKS.map(|clock| format!("{date}{clock}")));
    let readings = formats.filter_map(|format| strtime::parse(format, text).ok()?.to_datetime().ok());
    let mut times =
        readings.filter(|time| time.year() >= 1970).filter_map(|time| TimeZone::UTC.to_timestamp(time).ok());
    let first = times
        .next()
        .ok_or("is no date with a year of four digits; write it as 2027-01-02 or 2027-01-02T15:04:05Z")?;
    times
        .all(|other| other == first)
        .then_some(first)
        .ok_or("could have the day or the month first; write it as 2027-01-02")
}

fn iso(text: &str) -> Option<Timestamp> {
    text.parse().ok().or_else(|| TimeZone::UTC.to_timestamp(text.parse::<DateTime>().ok()?).ok())
}

fn parse(text: &str, direction: i64) -> Option<Timestamp> {
    let from_now = || {
        let span = text.parse::<Span>().ok()?.abs().checked_mul(direction).ok()?;
        Some(Timestamp::now().to_zoned_datetime(TimeZone::UTC).checked_add(span).ok()?.timestamp())
    };
    iso(text).or_else(from_now)
}
