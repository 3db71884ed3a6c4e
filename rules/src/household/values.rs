//! The forms that a field of a constraint can have. A value is rebuilt from its parts and never copied, so
//! nothing rides along in it.

use jiff::civil::Time;
use serde_json::{Value, json};

const MAX_TERM_CHARS: usize = 48;
const MAX_LIST: usize = 64;
const MAX_NUMBER: f64 = 1e6;

/// How a field is read from one facet, and joined with the same field of another.
#[derive(Clone, Copy)]
pub(super) enum Form {
    /// Short terms. Lists are joined and sorted, so their order says nothing about their sources.
    Terms,
    /// Times of day, each perhaps with its days.
    Windows,
    /// Such windows, each with a zone.
    Zones,
    /// Of these two, the one that was observed last counts.
    Term,
    Window,
    /// One of these words, of which the later is the stricter and counts.
    Scale(&'static [&'static str]),
    /// Numbers, of which the least, the most or the sum counts.
    Least,
    Most,
    Sum,
    /// An amount with its currency. The least counts.
    Money,
}

#[derive(Debug, Clone, thiserror::Error)]
#[error("`{field}` must be {expected}")]
pub struct Unreadable {
    pub(super) field: &'static str,
    pub(super) expected: String,
}

impl Form {
    pub(super) fn read(self, field: &'static str, value: &Value) -> Result<Value, Unreadable> {
        let read = match self {
            Self::Terms => list(value, term),
            Self::Windows => list(value, window),
            Self::Zones => list(value, zone),
            Self::Term => term(value),
            Self::Window => window(value),
            Self::Scale(words) => term(value).filter(|word| words.iter().any(|known| word == known)),
            Self::Least | Self::Most => number(value).filter(|&number| number >= 0).map(Value::from),
            Self::Sum => number(value).map(Value::from),
            Self::Money => money(value),
        };
        read.ok_or_else(|| Unreadable { field, expected: self.expected() })
    }

    /// Both have been read, and `later` was observed no earlier.
    pub(super) fn join(self, earlier: Value, later: Value) -> Value {
        let (first, second) = (earlier.as_i64(), later.as_i64());
        match self {
            Self::Terms | Self::Windows | Self::Zones => {
                sorted([earlier, later].iter().filter_map(Value::as_array).flatten().cloned().collect())
            }
            Self::Scale(words) => {
                let place = |word: &Value| words.iter().position(|known| word == known);
                std::cmp::max_by_key(earlier, later, place)
            }
            Self::Least => json!(first.min(second)),
            Self::Most => json!(first.max(second)),
            Self::Sum => json!(first.into_iter().chain(second).sum::<i64>()),
            Self::Money if earlier["currency"] == later["currency"] && amount(&earlier) < amount(&later) => {
                earlier
            }
            Self::Money | Self::Term | Self::Window => later,
        }
    }

    fn expected(self) -> String {
        let term = format!("1 to {MAX_TERM_CHARS} letters, digits, spaces and characters of `_-'./()&%`");
        let window = r#"like {"from": "17:00", "to": "18:00"}"#;
        match self {
            Self::Terms => format!("a list of at most {MAX_LIST} terms, each of {term}"),
            Self::Windows | Self::Zones => format!("a list of at most {MAX_LIST} windows, each {window}"),
            Self::Term => format!("a term of {term}"),
            Self::Window => window.into(),
            Self::Scale(words) => format!("one of: {}", words.join(", ")),
            Self::Least | Self::Most => format!("a number from 0 to {MAX_NUMBER}"),
            Self::Sum => format!("a number from -{MAX_NUMBER} to {MAX_NUMBER}"),
            Self::Money => r#"like {"amount": "18.00", "currency": "USD"}"#.into(),
        }
    }
}

pub(super) fn time(value: &Value) -> Option<Time> {
    Time::strptime("%H:%M", value.as_str()?.trim()).ok()
}

pub(super) fn clock(time: Time) -> String {
    time.strftime("%H:%M").to_string()
}

/// One item may stand for a list of it.
pub(super) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

fn list(value: &Value, read: fn(&Value) -> Option<Value>) -> Option<Value> {
    let items = Some(items(value)).filter(|items| items.len() <= MAX_LIST)?;
    items.iter().map(read).collect::<Option<_>>().map(sorted)
}

fn sorted(mut items: Vec<Value>) -> Value {
    items.sort_by_cached_key(Value::to_string);
    items.dedup();
    items.into()
}

fn term(value: &Value) -> Option<Value> {
    let text = value.as_str()?.trim();
    let is_allowed =
        |c: char| c.is_alphanumeric() || " _-'./()&%".contains(c) || !(c.is_ascii() || c.is_control());
    ((1..=MAX_TERM_CHARS).contains(&text.chars().count()) && text.chars().all(is_allowed))
        .then(|| text.to_lowercase().into())
}

fn window(value: &Value) -> Option<Value> {
    let to = if value["to"] == "24:00" { "24:00".into() } else { clock(time(&value["to"])?) };
    let mut window = json!({"from": clock(time(&value["from"])?), "to": to});
    match &value["days"] {
        Value::Null => {}
        days @ Value::Array(_) => window["days"] = list(days, term)?,
        days => window["days"] = term(days)?,
    }
    Some(window)
}

fn zone(value: &Value) -> Option<Value> {
    let mut window = window(value)?;
    window["zone"] = term(&value["zone"])?;
    Some(window)
}

fn number(value: &Value) -> Option<i64> {
    value.as_f64().filter(|number| number.abs() <= MAX_NUMBER).map(|number| number as i64)
}

fn money(value: &Value) -> Option<Value> {
    let written = value["amount"].as_str().map_or_else(|| value["amount"].to_string(), str::to_owned);
    let currency = value["currency"].as_str()?.to_ascii_uppercase();
    let is_plain = written.len() <= 16
        && written.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.')
        && currency.len() == 3
        && currency.bytes().all(|byte| byte.is_ascii_uppercase());
    Some(json!({"amount": written, "currency": currency})).filter(|money| is_plain && amount(money).is_some())
}

fn amount(money: &Value) -> Option<f64> {
    money["amount"].as_str()?.parse().ok()
}
