//! The value of each type of constraint: which fields of facets it is made from, and how they are joined.

use maskgate_schemas::household::Facet;
use maskgate_vocab::{ConstraintType, FacetType};
use serde_json::{Map, Value, json};

use super::{
    implied,
    values::{Form, Unreadable, items},
};

/// What one facet adds to one constraint.
pub(super) type Part = Map<String, Value>;

/// The name of a field in a facet's value, its name in the constraint's, and its form.
type Field = (&'static str, &'static str, Form);

fn fields(wanted: ConstraintType) -> &'static [Field] {
    use ConstraintType as Type;
    use Form::{Least, Money, Most, Scale, Sum, Term, Terms, Window, Windows, Zones};
    match wanted {
        Type::AccessPoint => &[("point", "deliverTo", Term)],
        Type::AllergenBlock => &[("allergens", "allergens", Terms)],
        Type::AvoidIngredient => &[("avoid", "ingredients", Terms), ("avoidWithFood", "ingredients", Terms)],
        Type::BudgetCap => &[
            ("perMealCap", "perMeal", Money),
            ("perOrderCap", "perOrder", Money),
            ("perWeekCap", "perWeek", Money),
            ("perMonthCap", "perMonth", Money),
        ],
        Type::CautionLevel => &[("caution", "level", Scale(&["low", "normal", "high", "maximum"]))],
        Type::ChildSafeZones => &[("childSafeZones", "zones", Terms)],
        Type::CuisinePreference => &[("cuisines", "prefer", Terms)],
        Type::DeliveryWindow => {
            &[("window", "window", Window), ("point", "point", Term), ("receivedBy", "receivedBy", Term)]
        }
        Type::DeviceFaultSummary => &[("faults", "codes", Terms)],
        Type::DietRule => &[("diets", "rules", Terms)],
        Type::EquipmentAvailable => &[("equipment", "available", Terms), ("unusable", "unavailable", Terms)],
        Type::HeatSources => &[
            ("heatSources", "available", Terms),
            ("unavailableHeat", "unavailable", Terms),
            ("maxWatts", "wattLimit", Least),
        ],
        Type::LabelingRequired => &[("labels", "require", Terms)],
        Type::NoMovementZone => &[("busy", "during", Zones), ("keepOut", "always", Terms)],
        Type::PackagingPreference => &[("packaging", "prefer", Terms)],
        Type::PetSafeStorage => &[("toxicFoods", "keepClosed", Terms)],
        Type::PortionCount => &[("portions", "count", Most), ("extraPortions", "extra", Sum)],
        Type::PresenceRequired => &[("supervise", "adultDuring", Terms)],
        Type::QuietHours => &[("quiet", "windows", Windows)],
        Type::RobotRuntimeMinutes => &[("runtimeMinutes", "minutes", Least)],
        Type::ServeWindow => &[("mealTimes", "windows", Windows), ("noMeals", "notDuring", Windows)],
        Type::ServingForm => &[("serving", "forms", Terms)],
        Type::SpiceLevel => &[("level", "atMost", Scale(&["very_hot", "hot", "medium", "mild", "none"]))],
        Type::TextureLevel => {
            &[("texture", "level", Scale(&["regular", "easy_to_chew", "soft", "minced", "pureed", "liquid"]))]
        }
    }
}

/// Whether somebody's safety may depend on it.
pub(super) fn is_for_safety(wanted: ConstraintType) -> bool {
    use ConstraintType as Type;
    matches!(
        wanted,
        Type::AllergenBlock
            | Type::AvoidIngredient
            | Type::CautionLevel
            | Type::ChildSafeZones
            | Type::DietRule
            | Type::HeatSources
            | Type::LabelingRequired
            | Type::NoMovementZone
            | Type::PetSafeStorage
            | Type::PresenceRequired
            | Type::TextureLevel
    )
}

/// Returns `None` if `facet` says nothing of the sort.
pub(super) fn read(
    wanted: ConstraintType,
    facet: &Facet,
    entry: &FacetType,
) -> Result<Option<Part>, Unreadable> {
    let (value, mut part) = (implied::completed(facet, entry)?, Part::new());
    for &(from, to, form) in fields(wanted) {
        if let Some(field) = value.get(from).filter(|field| !field.is_null()) {
            add(&mut part, to, form, form.read(from, field)?);
        }
    }
    let is_whole =
        !part.is_empty() && (wanted != ConstraintType::DeliveryWindow || part.contains_key("window"));
    Ok(is_whole.then_some(part))
}

/// `parts` are in the order in which their facets were observed.
pub(super) fn value(wanted: ConstraintType, parts: impl Iterator<Item = Part>) -> Value {
    let mut all = Part::new();
    for mut part in parts {
        for &(_, name, form) in fields(wanted) {
            part.remove(name).into_iter().for_each(|field| add(&mut all, name, form, field));
        }
    }
    settle(&mut all);
    all.into()
}

fn add(part: &mut Part, name: &str, form: Form, field: Value) {
    let joined = match part.remove(name) {
        Some(earlier) => form.join(earlier, field),
        None => field,
    };
    part.insert(name.into(), joined);
}

/// Works out the fields that depend on one another.
fn settle(all: &mut Part) {
    if let Some(Value::Object(window)) = all.remove("window") {
        all.extend(window);
    }
    if let Some(count) = all.get("count").and_then(Value::as_i64) {
        let extra = all.remove("extra").and_then(|extra| extra.as_i64()).unwrap_or(0);
        all["count"] = json!((count + extra).max(count.min(1)));
    }
    let unavailable = all.get("unavailable").map(|list| items(list).to_vec()).unwrap_or_default();
    if let Some(Value::Array(available)) = all.get_mut("available") {
        available.retain(|item| !unavailable.contains(item));
    }
}
