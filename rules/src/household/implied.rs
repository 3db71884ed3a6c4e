//! The fields that follow from a facet without being written in it.

use jiff::SignedDuration;
use maskgate_schemas::household::Facet;
use maskgate_vocab::FacetType;
use serde_json::{Map, Value, json};

use super::values::{Form, Unreadable, clock, items, time};

/// How long the entrance is kept clear when somebody comes home.
const ARRIVAL: SignedDuration = SignedDuration::from_mins(30);

/// The facet's value with those fields. What it says itself comes first.
pub(super) fn completed(facet: &Facet, entry: &FacetType) -> Result<Map<String, Value>, Unreadable> {
    let value = &facet.value;
    let implied = match entry.name() {
        "commerce.receiving_rules" => {
            json!({"receivedBy": if value["robotReceives"] == true { "robot" } else { "person" }})
        }
        "household.health.allergies" if !value["allergens"].is_null() => json!({"labels": ["allergens"]}),
        "household.health.pregnancy" => json!({
            "avoid": ["alcohol", "liver", "raw egg", "raw fish", "unpasteurised dairy"],
            "diets": ["fully_cooked"],
        }),
        "household.people.children" => json!({"childSafeZones": ["kitchen"], "supervise": ["cooking"]}),
        "household.people.composition" => json!({"portions": head_count(value)?}),
        "household.people.schedule" => arrivals(value)?,
        "household.pets.animals" => {
            json!({"toxicFoods": ["chocolate", "garlic", "grapes", "onion", "xylitol"]})
        }
        _ => Value::Null,
    };
    let objects = [&implied, value].into_iter().filter_map(Value::as_object);
    let mut fields: Map<_, _> = objects.flat_map(Map::clone).filter(|(_, field)| !field.is_null()).collect();
    if let Some(busy) = fields.get_mut("busy") {
        let of_subject = facet.subject.as_str().strip_prefix("zone:");
        *busy = placed(busy, value["zone"].as_str().or(of_subject).unwrap_or("everywhere"));
    }
    Ok(fields)
}

fn head_count(value: &Value) -> Result<Option<i64>, Unreadable> {
    let groups = ["adults", "children", "olderAdults"].into_iter().filter(|group| !value[group].is_null());
    let counts = groups.map(|group| Form::Most.read(group, &value[group])).collect::<Result<Vec<_>, _>>()?;
    Ok(counts.iter().filter_map(Value::as_i64).reduce(|sum, count| sum + count))
}

/// Meals wait for the last to come home, and robots keep out of the way of each arrival.
fn arrivals(value: &Value) -> Result<Value, Unreadable> {
    let (mut busy, mut meals) = (Vec::new(), Vec::new());
    for (key, days) in [("weekday", "weekdays"), ("weekend", "weekends")] {
        let mut times = Vec::new();
        for field in ["adults_home_from", "children_home_from"] {
            let written = Some(&value[key][field]).filter(|written| !written.is_null());
            let unreadable = || Unreadable { field, expected: "a time of day, like 17:30".into() };
            times.extend(written.map(|written| time(written).ok_or_else(unreadable)).transpose()?);
        }
        busy.extend(times.iter().map(|&from| {
            json!({"zone": "entrance", "from": clock(from), "to": clock(from.wrapping_add(ARRIVAL)), "days": days})
        }));
        meals.extend(
            times.iter().max().map(|&last| json!({"from": clock(last), "to": "24:00", "days": days})),
        );
    }
    Ok(if busy.is_empty() { Value::Null } else { json!({"busy": busy, "mealTimes": meals}) })
}

/// Gives `zone` to each window that names none.
fn placed(busy: &Value, zone: &str) -> Value {
    let mut windows = items(busy).to_vec();
    for window in windows.iter_mut().filter_map(Value::as_object_mut) {
        window.entry("zone").or_insert_with(|| zone.into());
    }
    windows.into()
}
